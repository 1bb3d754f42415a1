weights <- matrix(c(1, -2, 0.5, 0, 3, -1), 3)
some_rows <- function(n) matrix(sin(seq_len(3 * n)), n, 3)

test_that("any number of rows comes back in order, at any batch size", {
  model <- ferry_load(linear_onnx(weights))
  for (n in c(0, 1, 2, 7, 200001)) {
    x <- some_rows(n)
    expect_equal(predict(model, x), x %*% weights, tolerance = 1e-6)
    expect_equal(
      predict(model, x, batch_size = 3 + n %/% 50),
      x %*% weights,
      tolerance = 1e-6
    )
  }
})

test_that("a fixed batch is padded", {
  model <- ferry_load(linear_onnx(weights, batch = 4))
  for (n in c(0, 1, 4, 9)) {
    x <- some_rows(n)
    expect_equal(
      predict(model, x, batch_size = 2),
      x %*% weights,
      tolerance = 1e-6
    )
  }
  expect_equal(ferry_status(model)$batch_size, 4)
})

test_that("double precision is double throughout", {
  model <- ferry_load(linear_onnx(weights), precision = "double")
  expect_equal(
    predict(model, some_rows(5)),
    some_rows(5) %*% weights,
    tolerance = 1e-14
  )
})

test_that("arrays are indexed as in Python", {
  # Flatten is row-major: the last axis runs fastest.
  path <- write_onnx(
    list(onnx_node("Flatten", "x", "y")),
    onnx_port("x"),
    c("y", "x")
  )
  x <- array(as.double(1:120), 2:5)
  result <- predict(ferry_load(path), x)
  expect_identical(result$y[2, ], as.vector(aperm(x[2, , , ])))
  expect_identical(result$x, x)
})

test_that("a row with NA gives NA, and disturbs no other", {
  model <- ferry_load(linear_onnx(weights, "Relu"))
  x <- some_rows(9)
  x[2, 3] <- NA
  x[8, 1] <- NaN
  expected <- pmax(x %*% weights, 0)
  expected[c(2, 8), ] <- NA
  expect_equal(predict(model, x, batch_size = 4), expected, tolerance = 1e-6)
  expect_equal(which(is.na(predict(model, x, "class"))), c(2, 8))
  expect_equal(which(is.na(predict(model, x, "prob")[, 2])), c(2, 8))
  expect_equal(
    is.na(predict(model, rbind(1:3, c(1L, NA, 3L)))[, 1]),
    c(FALSE, TRUE)
  )
})

test_that("vectors, data frames and logicals are taken, and row names kept", {
  model <- ferry_load(linear_onnx(weights))
  expect_equal(predict(model, 1:3), 1:3 %*% weights)
  frame <- data.frame(
    a = 1:2,
    b = c(0.5, 1),
    c = c(TRUE, FALSE),
    row.names = c("p", "q")
  )
  expect_equal(predict(model, frame), as.matrix(frame) %*% weights)
  expect_named(predict(model, frame, "class"), c("p", "q"))
  expect_equal(dim(predict(model, frame[0, ])), c(0, 2))
  expect_equal(
    predict(ferry_load(wide_onnx(2, 0)), c(a = 4, b = 5)),
    cbind(c(a = 4, b = 5))
  )
})

test_that("several inputs come as a named list", {
  model <- ferry_load(write_onnx(
    list(onnx_node("Sub", c("a", "b"), "y")),
    list(onnx_port("a", c(NA, 3)), onnx_port("b", c(NA, 1)))
  ))
  x <- some_rows(5)
  expect_equal(
    predict(model, list(b = 1:5, a = x), batch_size = 2),
    x - 1:5,
    tolerance = 1e-6
  )
  expect_ferry_error(predict(model, x), "input")
  expect_ferry_error(predict(model, list(a = x, c = 1)), "input")
  expect_ferry_error(predict(model, list(a = x, b = 1:2)), "input")
})

test_that("a wrong shape's error gives the shapes expected and given", {
  model <- ferry_load(linear_onnx(weights))
  expect_ferry_error(predict(model, diag(4)), "input")
  expect_ferry_error(predict(model, t(some_rows(5))), "input")

  open <- ferry_load(ferry_example("fashion"))
  known <- ferry_annotate(open, input_shape = c(1, 28, 28))
  expect_ferry_error(predict(open, array(0, c(2, 1, 20, 20))), "input")
  expect_ferry_error(predict(known, array(0, c(2, 28, 28, 1))), "input")
  expect_ferry_error(predict(known, numeric(784)), "input")
})

test_that("wrong data and arguments are input errors", {
  model <- ferry_load(linear_onnx(weights))
  expect_ferry_error(predict(model), "input")
  expect_ferry_error(predict(model, letters[1:3]), "input")
  expect_ferry_error(predict(model, factor(1:3)), "input")
  expect_ferry_error(
    predict(model, data.frame(1, 2, "{x}" = "a", check.names = FALSE)),
    "input"
  )
  expect_ferry_error(predict(model, 1:3, "odds"), "input")
  expect_ferry_error(predict(model, 1:3, batchsize = 2), "input")
  expect_ferry_error(predict(model, 1:3, timeout = -1), "input")
})

test_that("an output without rows points to ferry_run()", {
  model <- ferry_load(linear_onnx(weights, "Transpose"))
  expect_ferry_error(predict(model, some_rows(2)), "input")
})

test_that("the link follows the last layer", {
  x <- some_rows(6)
  scores <- x %*% weights
  probabilities <- function(weights, then, ...) {
    model <- ferry_annotate(ferry_load(linear_onnx(weights, then)), ...)
    unname(predict(model, x, "prob"))
  }
  softmax <- exp(scores) / rowSums(exp(scores))
  binary <- cbind(1 - plogis(scores[, 1]), plogis(scores[, 1]))
  for (then in c("Identity", "Softmax", "LogSoftmax")) {
    expect_equal(probabilities(weights, then), softmax, tolerance = 1e-6)
  }
  for (then in c("Identity", "Sigmoid")) {
    expect_equal(
      probabilities(weights[, 1, drop = FALSE], then),
      binary,
      tolerance = 1e-6
    )
  }
  expect_equal(
    probabilities(weights, "Identity", link = "sigmoid"),
    plogis(scores),
    tolerance = 1e-6
  )
  expect_equal(
    probabilities(weights, "Identity", link = "identity"),
    scores,
    tolerance = 1e-6
  )
})

test_that("classes have every level, and ties take the first", {
  model <- ferry_load(linear_onnx(diag(3)))
  x <- rbind(c(0, 5, 5), c(1, 1, 1))
  expect_identical(predict(model, x, "class"), factor(c(2, 1), 1:3))
  expect_identical(predict(model, x[0, ], "class"), factor(integer(), 1:3))
  expect_equal(dim(predict(model, x[0, ], "prob")), c(0, 3))

  one_column <- ferry_annotate(
    ferry_load(wide_onnx(2, 0)),
    classes = c("no", "yes")
  )
  expect_identical(
    predict(one_column, c(-1, 0, 1), "class"),
    factor(c("no", "no", "yes"))
  )
})

test_that("a row with NA is not replaced by values that the model refuses", {
  model <- ferry_load(write_onnx(
    list(onnx_node("Div", c("twelve", "x"), "y")),
    onnx_port("x", NA, "int64"),
    weights = list(twelve = 12L)
  ))
  expect_equal(predict(model, c(NA, 3, NA, 4), batch_size = 1), c(NA, 4, NA, 3))
})

test_that("a Squeeze without axes works for any number of rows", {
  model <- ferry_load(write_onnx(
    list(onnx_node("Squeeze", "x", "h"), onnx_node("Gemm", c("h", "w"), "y")),
    onnx_port("x", c(NA, 3, 1, 1)),
    weights = list(w = weights)
  ))
  for (n in c(0, 1, 5)) {
    x <- some_rows(n)
    answer <- predict(model, array(x, c(n, 3, 1, 1)), batch_size = 2)
    expect_equal(answer, x %*% weights, tolerance = 1e-6)
  }
  expect_equal(summary(model)$operator, c("Squeeze", "Gemm"))
})

test_that("a model that combines examples points to ferry_run()", {
  node <- onnx_node("Softmax", "x", "y", axis = 0)
  model <- ferry_load(write_onnx(list(node), onnx_port("x", c(NA, 3))))
  expect_ferry_error(predict(model, some_rows(4)), "input")
})

test_that("probabilities hold for infinite scores, and across blocks", {
  model <- ferry_load(write_onnx(list(), onnx_port("x", c(NA, 2)), "x"))
  x <- rbind(c(Inf, 1), c(-Inf, 1), cbind(0, seq(-3, 3, length.out = 3e5)))
  second <- plogis(x[, 2] - x[, 1])
  answer <- unname(predict(model, x, "prob"))
  expect_equal(
    answer,
    matrix(c(1 - second, second), ncol = 2),
    tolerance = 1e-6
  )
  expect_equal(as.integer(predict(model, x, "class")), 1 + (second > 0.5))
})

test_that("odd arguments are input errors too", {
  model <- ferry_load(write_onnx(list(), onnx_port("x"), "x"))
  frame <- data.frame(a = 1:2)
  frame$b <- array(1:4, c(2, 1, 2))
  expect_error(predict(model, frame), class = "ferry_error_input")
  injected <- catch_error(predict(model, 1, foo = !!stop()))
  expect_s3_class(injected, "ferry_error_input")
  expect_error(
    predict(model, array(1, rep(1, 40))),
    class = "ferry_error_input"
  )
  expect_error(
    ferry_annotate(model, input_shape = c(2e9, 2e9)),
    class = "ferry_error_input"
  )
})

test_that("an image that lost its axes of size 1 is told how to keep them", {
  model <- ferry_load(ferry_example("fashion"), input_shape = c(1, 28, 28))
  images <- fashion_test()$images
  for (dropped in list(images[1, , , ], images[1:5, , , ])) {
    expect_error(predict(model, dropped), "drop = FALSE", fixed = TRUE)
  }
  other <- catch_error(predict(model, images[1:5, , 1:9, ]))
  expect_no_match(conditionMessage(other), "drop = FALSE", fixed = TRUE)
})
