test_that("a no-data mark spoils only the cells whose windows hold it", {
  withr::local_seed(1)
  filters <- array(rnorm(24 * 24 * 9, sd = 0.05), c(24, 24, 3, 3))
  model <- ferry_load(write_onnx(
    list(onnx_node("Conv", c("x", "w"), "y")),
    onnx_port("x", c(NA, 24, 18, 18)),
    weights = list(w = filters)
  ))
  x <- array(rnorm(2 * 24 * 18 * 18), c(2, 24, 18, 18))
  expected <- array(0, c(2, 24, 16, 16))
  for (i in 1:16) {
    for (j in 1:16) {
      windows <- matrix(x[, , i + 0:2, j + 0:2], 2)
      expected[, , i, j] <- tcrossprod(windows, matrix(filters, 24))
    }
  }
  expected[1, , 5:7, 8:10] <- 0
  for (mark in c(-3.4e38, 1e20, -9999, Inf)) {
    x[1, , 7, 10] <- mark
    actual <- predict(model, x)
    actual[1, , 5:7, 8:10] <- 0
    expect_lt(relative_error(actual, expected), 1e-5)
  }
})

test_that("subnormal numbers have logarithms, in one row or many", {
  path <- write_onnx(
    list(onnx_node("Log", "x", "y")),
    onnx_port("x", c(NA, 1))
  )
  for (precision in c("single", "double")) {
    model <- ferry_load(path, precision = precision)
    for (rows in c(1, 1e5)) {
      x <- matrix(rep_len(2^(-149:-120), rows))
      expect_lt(relative_error(predict(model, x), log(x)), 1e-6)
    }
  }
})
