test_that("half precision moves answers a little, and verifying shows it", {
  local_gpus("4096:8.0")
  case <- dense_case()
  expect_no_warning(model <- ferry_load(case$path, precision = "half"))
  expect_no_warning(answer <- predict(model, case$x))
  expect_identical(ferry_status(model)$device, "gpu:0")
  expect_match(ferry_status(model)$log, "half precision", all = FALSE)
  expect_gt(relative_error(answer, case$y), 1e-4)
  expect_lt(relative_error(answer, case$y), 1e-2)

  checked <- ferry_verify(model, case$x[1, , drop = FALSE])
  expect_true(all(checked$ok))
  expect_gt(max(checked$error), 1e-4)
})

test_that("on the CPU, half precision runs as single", {
  case <- dense_case()
  model <- ferry_load(case$path, "cpu", precision = "half")
  expect_identical(glance(model)$precision, "half")
  expect_no_warning(predict(model, case$x * 1e6))
  expect_dense_answer(model)
  expect_identical(attr(ferry_verify(model), "tolerance"), 1e-3)
})

test_that("numbers that do not fit half precision are run in single", {
  local_gpus("4096:8.0")
  weights <- matrix(sin(1:12), 4)
  x <- matrix(cos(1:20), 5)
  model <- ferry_load(linear_onnx(weights), "gpu", precision = "half")
  error_for <- function(x, run = predict) {
    relative_error(run(model, x), x %*% weights)
  }
  large <- replace(x, 7, -123456)

  warning <- expect_warning(
    error <- error_for(large),
    "It got -123456, and half precision ends at 65504",
    class = "ferry_warning_precision"
  )
  expect_lt(error, 1e-6)
  expect_identical(warning$value, -123456)
  expect_identical(warning$input, "x")
  expect_identical(ferry_status(model)$device, "gpu:0")
  expect_no_warning(expect_lt(error_for(large), 1e-6))

  ferry_close(model)
  expect_gt(error_for(x), 1e-5)
  expect_warning(
    error <- error_for(x * 1e-9, \(...) ferry_collect(ferry_submit(...))),
    "too small",
    class = "ferry_warning_precision"
  )
  expect_lt(error, 1e-6)
})

test_that("every Hugging Face family stays on a GPU, in both precisions", {
  local_gpus("4096:8.0")
  families <- c(
    "bert-sharded",
    "dinov2-swiglu",
    "distilbert-bfloat16",
    "mpnet-score",
    "resnet",
    "sentence-every-module",
    "vit",
    "xlm-roberta"
  )
  for (name in families) {
    for (precision in c("single", "half")) {
      expect_no_warning({
        model <- ferry_load(hub_folder(name), precision = precision) |>
          ferry_annotate(center = NULL, scale = NULL)
        error <- hub_error(model, hub_case(name))
      })
      expect_identical(ferry_status(model)$device, "gpu:0")
      expect_lt(error, if (precision == "half") 1e-2 else 1e-4, label = name)
      ferry_close(model)
    }
  }
})
