# A call like the last one reuses its plan, which must never show.
weights <- matrix(c(1, -2, 0.5, 0, 3, -1), 3)
row <- matrix(c(1, 2, 3), 1, dimnames = list("first", c("a", "b", "c")))

expect_product <- function(model, x, expected = x %*% weights) {
  testthat::expect_equal(predict(model, x), expected, tolerance = 1e-6)
}

test_that("a like call takes one exchange, with its own values and names", {
  model <- ferry_load(linear_onnx(weights), "cpu")
  expect_product(model, row)
  local_mocked_bindings(ask_for_plan = \(...) stop("It planned again."))
  expect_product(model, `rownames<-`(2 * row, "second"))
  expect_product(model, `rownames<-`(row, NULL))
  expect_product(model, replace(row, 2, NA))
  expect_product(model, as.data.frame(row), row %*% weights)
  expect_error(predict(model, rbind(row, row)), "planned again")
})

test_that("other columns, types and annotations are not taken for the last", {
  plain <- ferry_load(linear_onnx(weights), "cpu")
  model <- ferry_annotate(plain, features = colnames(row))
  for (i in 1:2) {
    expect_product(model, row)
    expect_product(model, row[, 3:1, drop = FALSE], row %*% weights)
    expect_product(model, 2 * row[, 3:1, drop = FALSE], 2 * row %*% weights)
  }
  expect_error(
    predict(model, `colnames<-`(row, c("a", "b", "z"))),
    class = "ferry_error_input"
  )
  expect_product(plain, row)
  expect_product(ferry_annotate(plain, scale = 2), row, row %*% weights / 2)
  classes <- \(x) as.integer(predict(plain, x, "class"))
  expect_identical(c(classes(row), classes(-row), classes(row)), c(2L, 1L, 2L))
})

test_that("whole numbers are checked at every call", {
  model <- ferry_load(embedding_onnx(weights), "cpu")
  expect_equal(c(predict(model, matrix(1))), weights[2, ])
  expect_error(predict(model, matrix(1.5)), class = "ferry_error_input")
})

test_that("a like call outlives other requests, and the worker", {
  skip_unless_posix()
  model <- ferry_load(linear_onnx(weights), "cpu")
  expect_product(model, row)
  ferry_run(model, list(x = diag(3)))
  expect_product(model, row)
  ferry_close(model)
  expect_product(model, row)
  send_signal(ferry_status(model)$pid, "KILL")
  expect_product(model, row)
  forked <- parallel::mclapply(1:2, \(i) predict(model, i * row), mc.cores = 2)
  expect_equal(forked[[2]], 2 * row %*% weights, tolerance = 1e-6)
})

test_that("calls that alternate each keep their plan", {
  model <- ferry_load(linear_onnx(weights), "cpu")
  each_kind <- function() {
    expect_product(model, row)
    expect_product(model, rbind(row, 2 * row))
    expect_identical(as.integer(predict(model, row, "class")), 2L)
    expect_equal(ferry_run(model, list(x = diag(3)))[[1]], weights)
  }
  each_kind()
  local_mocked_bindings(ask_for_plan = \(...) stop("It planned again."))
  each_kind()
})

test_that("a plan that the worker has dropped is made again", {
  model <- ferry_load(linear_onnx(weights), "cpu")
  expect_product(model, row)
  pid <- ferry_status(model)$pid
  # Requests are planned without R, which so keeps the first plan's id.
  for (rows in 2:70) {
    ferry_collect(ferry_submit(model, matrix(1, rows, 3)))
  }
  expect_product(model, 3 * row)
  expect_identical(ferry_status(model)$pid, pid)
})
