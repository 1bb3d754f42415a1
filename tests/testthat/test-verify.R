test_that("a sound model agrees with the reference and its saved example", {
  model <- ferry_load(dense_case()$path, "cpu")
  checked <- ferry_verify(model)
  expect_identical(checked$layer, c(paste0("dense", 1:4), "y"))
  expect_identical(checked$operator[[1]], "MatMul+Tanh")
  expect_identical(
    checked$against,
    rep(c("reference", "saved example"), c(4, 1))
  )
  expect_true(all(checked$ok & checked$error > 0 & checked$error < 1e-5))
  expect_output(
    print(checked),
    "agrees with the reference path.*agrees with its saved example"
  )

  x <- dense_case()$x
  x[1, 1] <- NA
  given <- ferry_verify(model, x)
  expect_true(all(given$ok))
  expect_false(any(given$error[1:4] == checked$error[1:4]))
  expect_dense_answer(model)
})

test_that("a GPU that goes wrong after its first check is found out", {
  local_gpus("4096:8.0", "wrong-product:1020,wrong-from:2")
  checked <- ferry_verify(ferry_load(dense_case()$path))
  expect_identical(checked$ok, c(TRUE, TRUE, FALSE, FALSE, FALSE))
  expect_output(
    print(checked),
    "differs from the reference path, first at \"dense3\""
  )
  expect_output(print(checked), "differs from its saved example")
})

test_that("verifying needs data if the shape is not known", {
  model <- ferry_load(ferry_example("fashion"))
  expect_ferry_error(ferry_verify(model), "input")
  expect_true(all(ferry_verify(model, fashion_test()$images)$ok))
})

test_that("a profile has each layer's device and time", {
  local_gpus("144:8.0")
  model <- suppressWarnings(ferry_load(dense_case()$path))
  profile <- ferry_profile(model, dense_case()$x)
  expect_identical(profile$device, ferry_verify(model)$device)
  expect_setequal(profile$device, c("gpu:0", "cpu", "gpu:0+cpu"))
  expect_true(all(profile$seconds > 0))
  expect_equal(sum(profile$share), 1)
  expect_ferry_error(ferry_profile(model, dense_case()$x[0, ]), "input")
})

test_that("a profile prints its shares as percentages", {
  profile <- ferry_profile(ferry_load(dense_case()$path, "cpu"), dense_case()$x)
  profile$share <- 0.1234
  expect_output(print(profile), " 12.3%", fixed = TRUE)
  expect_output(print(profile["layer"]), "(moving data)", fixed = TRUE)
})

test_that("both results plot, and leave the device's settings alone", {
  withr::local_pdf(NULL)
  margins <- graphics::par("mai")
  model <- ferry_load(dense_case()$path, "cpu")
  plot(ferry_verify(model), main = "Mine")
  expect_true(graphics::par("ylog"))
  plot(ferry_profile(model, dense_case()$x))
  expect_identical(graphics::par("mai"), margins)
})
