log_model <- function(...) {
  ferry_load(build_onnx(\(op) op("Log", op("Abs", "x"))), "cpu", ...)
}

test_that("a finite number that becomes infinite or zero warns once", {
  model <- log_model()
  for (value in c(1e200, -3.5e38, 1e-60)) {
    x <- matrix(1, 5000, 4)
    x[c(4000, 4999), 3] <- value
    for (newdata in list(x, as.data.frame(x), x[4000, ], x[4000, ])) {
      warnings <- list()
      withCallingHandlers(predict(model, newdata), warning = function(warning) {
        warnings <<- c(warnings, list(warning))
        invokeRestart("muffleWarning")
      })
      expect_length(warnings, 1)
      expect_s3_class(warnings[[1]], "ferry_warning_precision")
      expect_identical(warnings[[1]]$value, value)
    }
  }
  x <- cbind(1, 2, NA, 1e200)
  expect_snapshot(y <- ferry_run(model, list(x = x)))
})

test_that("what the precision can hold gives no warning", {
  x <- rbind(c(Inf, -Inf, 0, 3.4e38), c(1e-40, NA, NaN, 1))
  expect_no_warning(predict(log_model(), x))
  x <- matrix(c(1e200, 1e-200), 1, 4)
  expect_no_warning(y <- predict(log_model(precision = "double"), x))
  expect_equal(y, log(x))
})

test_that("a number is judged after it is scaled", {
  x <- matrix(1e45, 1, 4)
  expect_no_warning(predict(ferry_annotate(log_model(), scale = 1e40), x))
  expect_warning(
    predict(ferry_annotate(log_model(), scale = 1e-40), x / 1e40),
    class = "ferry_warning_precision"
  )
})

test_that("scoring warns once for all its shards", {
  skip_if_not_installed("arrow")
  source <- withr::local_tempdir()
  for (i in 1:3) {
    frame <- data.frame(a = 1, b = 2, c = 3, d = c(1, i * 1e200))
    arrow::write_parquet(frame, file.path(source, paste0(i, ".parquet")))
  }
  expect_no_warning(expect_warning(
    ferry_score(log_model(), source, withr::local_tempdir()),
    class = "ferry_warning_precision"
  ))
})
