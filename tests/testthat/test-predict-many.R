# Enough rows that each thread takes tiles of its own.
weights <- matrix(sin(1:60), 20)
many_rows <- matrix(cos(seq_len(20 * 30011)), ncol = 20)

test_that("tiles keep rows apart and in order, with NA and several outputs", {
  path <- write_onnx(
    list(
      onnx_node("Sub", c("a", "b"), "x"),
      onnx_node("MatMul", c("x", "w"), "y"),
      onnx_node("Cast", "b", "whole", to = 7)
    ),
    list(onnx_port("a", c(NA, 20)), onnx_port("b", c(NA, 1))),
    c("y", "whole"),
    list(w = weights)
  )
  a <- replace(many_rows, c(1, 4000, 30011), NA)
  b <- matrix(seq_len(nrow(a)) %% 7)
  for (threads in c(1, 2)) {
    model <- ferry_load(path, "cpu", threads = threads)
    result <- predict(model, list(a = a, b = b))
    expect_equal(result$y, (a - c(b)) %*% weights, tolerance = 1e-5)
    expect_equal(result$whole, replace(b, c(1, 4000, 30011), NA))
  }
})

test_that("tiles of one row keep every axis in order", {
  path <- write_onnx(
    list(
      onnx_node("MatMul", c("x", "w"), "y"),
      onnx_node("Cast", "x", "whole", to = 7)
    ),
    onnx_port("x", c(NA, 3, 601, 20)),
    c("y", "whole"),
    list(w = weights)
  )
  model <- ferry_load(path, "cpu", threads = 2)
  for (rows in c(8, 19)) {
    x <- array(seq_len(rows * 3 * 601 * 20) %% 1009, c(rows, 3, 601, 20))
    x[rows - 1, , , ] <- NA
    result <- predict(model, x)
    expect_equal(result$whole, x)
    expect_equal(
      result$y,
      array(matrix(x, ncol = 20) %*% weights, c(rows, 3, 601, 3)),
      tolerance = 1e-5
    )
  }
})

test_that("a fixed batch is tiled at its own size", {
  model <- ferry_load(linear_onnx(weights, batch = 4), "cpu")
  x <- many_rows[1:1001, ]
  expect_equal(predict(model, x), x %*% weights, tolerance = 1e-5)
  expect_equal(ferry_status(model)$batch_size, 4)
})

test_that("an error in one tile ends the call, and not the worker", {
  model <- ferry_load(embedding_onnx(weights), "cpu")
  ids <- matrix(seq_len(4e5) %% 20, ncol = 2)
  pid <- ferry_status(model)$pid
  expect_error(
    predict(model, replace(ids, 123456, 20)),
    class = "ferry_error_input"
  )
  expect_equal(
    predict(model, ids),
    array(weights[ids + 1, ], c(dim(ids), 3)),
    tolerance = 1e-6
  )
  expect_identical(ferry_status(model)$pid, pid)
})

test_that("a data frame's columns may be of any numeric type, or matrices", {
  frame <- data.frame(
    a = c(1.5, NA, 3),
    b = 1:3,
    c = c(TRUE, FALSE, TRUE),
    d = I(c(2, 4, 8))
  )
  frame$e <- scale(1:3)
  model <- ferry_load(linear_onnx(weights[1:5, ]))
  expect_equal(
    predict(model, frame),
    unname(sapply(frame, as.double) %*% weights[1:5, ]),
    tolerance = 1e-6
  )
  expect_equal(dim(predict(model, frame[0, ])), c(0, 3))
})
