cast_model <- function(from, to) {
  node <- onnx_node("Cast", "x", "y", to = onnx_types[[to]])
  ferry_load(write_onnx(list(node), onnx_port("x", type = from)))
}

test_that("inputs need share no axis, and NaN is left to the model", {
  model <- ferry_load(write_onnx(
    list(
      onnx_node("MatMul", c("a", "b"), "h"),
      onnx_node("Mul", c("h", "k"), "y")
    ),
    list(
      onnx_port("a", c(2, 3)),
      onnx_port("b", c(3, 4)),
      onnx_port("k", double())
    )
  ))
  a <- matrix(1:6, 2)
  b <- matrix(c(NaN, 2:12), 3)
  expect_equal(
    ferry_run(model, list(b = b, k = 2, a = a)),
    list(y = 2 * a %*% b)
  )
  expect_ferry_error(ferry_run(model, list(a = b, b = b, k = 2)), "input")
  expect_ferry_error(ferry_run(model, a), "input")
})

test_that("outputs take R's nearest type", {
  x <- list(x = c(-2.5, 0, 7))
  expect_identical(ferry_run(cast_model("float", "int64"), x)$y, c(-2, 0, 7))
  expect_identical(ferry_run(cast_model("float", "int32"), x)$y, c(-2L, 0L, 7L))
  expect_identical(
    ferry_run(cast_model("float", "bool"), x)$y,
    c(TRUE, FALSE, TRUE)
  )
  expect_identical(
    ferry_run(cast_model("int64", "int64"), list(x = 2^53))$y,
    2^53
  )
  expect_ferry_error(
    ferry_run(cast_model("float", "int64"), list(x = 2^54)),
    "unsupported"
  )
})

test_that("narrow integers and masks reach the model and come back", {
  path <- write_onnx(
    list(
      onnx_node("Add", c("x", "x"), "twice"),
      onnx_node("Cast", "x", "nonzero", to = onnx_types[["bool"]])
    ),
    onnx_port("x", c(NA, 3), "int32"),
    c("twice", "nonzero")
  )
  model <- ferry_load(path, "cpu", threads = 2)
  x <- matrix(seq_len(3e5) %% 7L - 3L, ncol = 3)
  expect_identical(
    ferry_run(model, list(x = x)),
    list(twice = 2L * x, nonzero = x != 0)
  )
  for (rows in c(2, nrow(x))) {
    some <- x[seq_len(rows), ]
    expect_identical(
      predict(model, some),
      list(twice = 2L * some, nonzero = some != 0)
    )
  }
  wrapped <- ferry_run(model, list(x = rbind(c(2e9, -2e9, 1))))$twice
  expect_identical(wrapped, rbind(c(-294967296L, 294967296L, 2L)))

  # A file's example keeps its outputs as int64.
  saved <- withr::local_tempfile(fileext = ".ferry")
  ferry_save(model, saved)
  bytes <- readBin(saved, "raw", 1e4)
  expect_length(grepRaw('"I64"', bytes, all = TRUE), 2)
  expect_length(grepRaw('"BOOL"', bytes), 0)
})

test_that("integer inputs must be whole and in range", {
  model <- cast_model("int32", "float")
  expect_ferry_error(ferry_run(model, list(x = c(1, 1.5))), "input")
  for (x in list(2^31, NA, Inf)) {
    expect_error(ferry_run(model, list(x = x)), class = "ferry_error_input")
  }
})

test_that("a model whose open first axes are not a batch loads and runs", {
  model <- ferry_load(write_onnx(
    list(onnx_node("MatMul", c("b", "a"), "y")),
    list(onnx_port("a", c(NA, 3)), onnx_port("b", c(NA, 4)))
  ))
  inputs <- list(a = matrix(1:12, 4), b = matrix(1:8, 2))
  expect_equal(ferry_run(model, inputs)$y, inputs$b %*% inputs$a)

  pairs <- ferry_load(write_onnx(
    list(onnx_node("Reshape", c("x", "shape"), "y")),
    onnx_port("x", c(NA, 2)),
    weights = list(shape = c(-1L, 4L))
  ))
  expect_equal(ferry_run(pairs, list(x = rbind(1:2, 3:4)))$y, rbind(1:4))
  expect_equal(summary(pairs)$output, "?")
})
