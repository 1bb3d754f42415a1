test_that("bfloat16 moves answers a little, and verifying shows how far", {
  case <- dense_case()
  model <- ferry_load(case$path, "cpu", precision = "bfloat16")
  answer <- predict(model, case$x)
  expect_gt(relative_error(answer, case$y), 1e-4)
  expect_lt(relative_error(answer, case$y), 2e-2)
  expect_match(ferry_status(model)$log, "CPU: bfloat16", all = FALSE)

  checked <- ferry_verify(model, case$x[1, , drop = FALSE])
  expect_true(all(checked$ok))
  expect_gt(max(checked$error), 1e-3)

  copy <- unserialize(serialize(model, NULL))
  expect_identical(glance(copy)$precision, "bfloat16")
  expect_identical(predict(copy, case$x), answer)
  expect_identical(ferry_collect(ferry_submit(model, case$x)), answer)
})

test_that("a plan counts weights in bfloat16 at half their size", {
  needed <- function(precision) {
    model <- ferry_load(dense_case()$path, "cpu", precision = precision)
    plan <- ferry_plan(model, batch_size = 1)
    plan$needed[plan$device == "cpu"]
  }
  saved <- needed("single") - needed("bfloat16")
  expect_equal(saved, file.size(dense_case()$path) / 2, tolerance = 0.1)
})

test_that("a file that is saved from bfloat16 loses nothing", {
  case <- dense_case()
  path <- withr::local_tempfile(fileext = ".ferry")
  ferry_save(ferry_load(case$path, "cpu", precision = "bfloat16"), path)
  model <- ferry_load(path, "cpu")
  expect_lt(relative_error(predict(model, case$x), case$y), 1e-5)
  expect_lt(max(ferry_verify(model)$error), 1e-5)
})

test_that("on a GPU, bfloat16 runs as single", {
  local_gpus("4096:8.0")
  case <- dense_case()
  expect_no_warning(model <- ferry_load(case$path, precision = "bfloat16"))
  expect_identical(ferry_status(model)$device, "gpu:0")
  expect_lt(relative_error(predict(model, case$x), case$y), 1e-5)
  expect_identical(attr(ferry_verify(model), "tolerance"), 1e-3)
})
