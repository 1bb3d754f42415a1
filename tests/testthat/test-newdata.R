difference_model <- function(a = c(NA, 1), b = a) {
  ferry_load(write_onnx(
    list(onnx_node("Sub", c("a", "b"), "y")),
    list(onnx_port("a", a), onnx_port("b", b))
  ))
}

identity_model <- function(shape) {
  nodes <- list(onnx_node("Identity", "x", "y"))
  ferry_load(write_onnx(nodes, onnx_port("x", c(NA, shape))))
}

test_that("columns that no input is named for are ignored", {
  model <- difference_model()
  frame <- data.frame(id = c("p", "q", "r"), b = 1:3, a = c(5, 9, 2), z = NA)
  expected <- matrix(c(4, 7, -1))
  expect_equal(predict(model, frame), expected)
  expect_equal(predict(model, as.list(frame)), expected)
  expect_equal(predict(model, as.matrix(frame[-1])), expected)
  expect_equal(predict(model, c(z = 0, b = 1, a = 5)), matrix(4))
  expect_equal(predict(model, cbind(frame, id = 1)), expected)
  expect_equal(predict(model, frame[0, ]), matrix(0, 0, 1))
  expect_equal(augment(model, frame), cbind(frame, .pred = c(4, 7, -1)))
  expect_identical(rownames(predict(model, frame[3:2, ])), c("3", "2"))

  expect_no_error(ferry_verify(model, frame))
  expect_no_error(ferry_profile(model, frame))
  path <- withr::local_tempfile(fileext = ".ferry")
  expect_no_error(ferry_save(model, path, example = frame))

  expect_ferry_error(predict(model, data.frame(a = 1, B = 2)), "input")
  expect_ferry_error(predict(model, cbind(frame, a = 1)), "input")
  expect_ferry_error(predict(model, list(a = 1, b = 2, a = 3)), "input")
})

test_that("a data frame's rows stay examples where an input's width is open", {
  frame <- data.frame(a = c(5, 9, 2), b = 1:3)
  model <- difference_model(c(NA, NA))
  expect_equal(predict(model, frame), matrix(c(4, 7, -1)))
})

test_that("a lone input takes the column of its name, if that fills it", {
  frame <- data.frame(id = c(7, 8), x = c(1, 2))
  expect_equal(predict(identity_model(1), frame), matrix(c(1, 2)))
  expect_equal(predict(identity_model(1), as.matrix(frame)), matrix(c(1, 2)))
  expect_equal(predict(identity_model(2), frame), cbind(7:8, 1:2))
  expect_equal(predict(identity_model(NA), frame), cbind(7:8, 1:2))
  frame$x <- matrix(1:6, 2)
  expect_equal(predict(identity_model(3), frame), matrix(1:6, 2))
})

test_that("a matrix given to a sequence model is told how to become an array", {
  steps <- matrix(1:6, 2)
  expect_ferry_error(predict(identity_model(c(NA, 3)), steps), "input")
  expect_ferry_error(predict(identity_model(c(3, 1)), steps), "input")
  expect_ferry_error(predict(identity_model(c(5, 5)), steps), "input")

  model <- identity_model(c(2, 3))
  x <- rbind(1:6, 7:12, 13:18)
  error <- expect_ferry_error(predict(model, x), "input")
  code <- sub(".*`(aperm[^`]*)`.*", "\\1", conditionMessage(error))
  expect_equal(predict(model, eval(str2lang(code)))[2, 2, ], 10:12)
})

test_that("scoring takes the column that a lone input is named for", {
  skip_if_not_installed("arrow")
  model <- ferry_load(linear_onnx(matrix(2)))
  source <- local_shards(data.frame(id = c("p", "q"), z = 1, x = 3:4), 1)
  expect_identical(scores_of(model, source)$.pred, c(6, 8))
})
