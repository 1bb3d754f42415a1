echo_port <- function(...) {
  load_graph(
    list(onnx_node("Identity", "x", "y")),
    list(contained_port("x", ...)),
    list(contained_port("y", ...))
  )
}

# The body makes "next" of "state", which starts as "x". With no `count`, the
# loop never ends.
loop_onnx <- function(nodes, count = NULL, weights = list(), gathers = FALSE) {
  body <- c(
    pb(1, c(nodes, list(onnx_node("Identity", "next", "seen")))),
    pb(11, lapply(c("i", "go", "state"), \(name) pb(1, name))),
    pb(12, lapply(c("go", "next", "seen"), \(name) pb(1, name)))
  )
  inputs <- c(if (is.null(count)) "" else "n", "", "x")
  outputs <- if (gathers) c("last", "y") else "y"
  write_onnx(
    list(onnx_node("Loop", inputs, outputs, body = body)),
    onnx_port("x", c(NA, 3)),
    weights = c(weights, if (!is.null(count)) list(n = count))
  )
}

saved_copies <- function(model) {
  lapply(c(".ferry", ".onnx"), function(extension) {
    path <- withr::local_tempfile(fileext = extension)
    ferry_save(model, path)
    ferry_load(path)
  })
}

test_that("a model with a loop works in every verb, with no trial", {
  withr::local_seed(1)
  w <- matrix(rnorm(9, sd = 0.5), 3)
  step <- list(
    onnx_node("MatMul", c("state", "w"), "product"),
    onnx_node("Add", c("product", "x"), "sum"),
    onnx_node("Tanh", "sum", "next")
  )
  model <- ferry_load(loop_onnx(step, 6L, list(w = w)))
  x <- matrix(rnorm(6000), ncol = 3)
  expected <- Reduce(\(state, i) tanh(state %*% w + x), 1:6, x)
  for (copy in c(list(model), saved_copies(model))) {
    expect_lt(relative_error(predict(copy, x), expected), 1e-5)
    expect_identical(ferry_status(copy)$doubt, NA_character_)
  }
  x[2, 1] <- expected[2, ] <- NA
  expect_lt(relative_error(predict(model, x, batch_size = 7), expected), 1e-5)
  expect_true(all(ferry_verify(model)$ok))
  expect_contains(ferry_profile(model, x)$operator, "Loop")
  expect_identical(summary(model)$output, "1 x 3")
  expect_identical(predict(ferry_cut(model, "y"), x), predict(model, x))
})

test_that("an endless loop ends at the time limit, or the limit on memory", {
  step <- list(onnx_node("Neg", "state", "next"))
  x <- matrix(1, 1000, 3)
  expect_error(
    predict(ferry_load(loop_onnx(step)), x, timeout = 0.3),
    class = "ferry_error_timeout"
  )
  model <- ferry_load(loop_onnx(step, gathers = TRUE), memory_limit = 1e8)
  expect_error(ferry_run(model, list(x = x)), class = "ferry_error_memory")
})

test_that("a sequence is a list, whose items may differ in shape", {
  model <- load_graph(
    list(
      onnx_node("SequenceInsert", c("s", "x"), "longer"),
      onnx_node("SequenceLength", "longer", "n")
    ),
    list(contained_port("s", "sequence"), onnx_port("x", c(NA, 3))),
    list(contained_port("longer", "sequence"), onnx_port("n", type = "int64"))
  )
  items <- list(array(1:24 / 2, 2:4), 7, matrix(0, 0, 2), c(1, NaN))
  x <- matrix(1:6 / 4, 2)
  for (copy in c(list(model), saved_copies(model))) {
    expect_identical(
      ferry_run(copy, list(s = items, x = x)),
      list(longer = c(items, list(x)), n = 5)
    )
  }
  expect_identical(ferry_run(model, list(s = list(), x = x))$longer, list(x))
  expect_output(print(model), "s: sequence of float32", fixed = TRUE)
  expect_contains(summary(model)$operator, "SequenceInsert")
  expect_error(
    ferry_run(model, list(s = x, x = x)),
    "takes a sequence",
    class = "ferry_error_input"
  )
  expect_error(
    ferry_run(model, list(s = as.list(1:100001), x = x)),
    "limit of 100,000",
    class = "ferry_error_input"
  )
  expect_error(predict(model, x), "has no rows", class = "ferry_error_input")
})

test_that("a sequence's items have its type and its declared shape", {
  counts <- echo_port("sequence", c(NA, 2), "int32")
  items <- list(matrix(1:6, 3), matrix(7:8, 1))
  expect_identical(ferry_run(counts, list(x = items))$y, items)
  expect_identical(ferry_run(counts, list(x = list()))$y, list())
  for (wrong in list(matrix(1:3, 1), matrix(0.5, 1, 2), "a")) {
    expect_error(
      ferry_run(counts, list(x = list(wrong))),
      class = "ferry_error_input"
    )
  }
  words <- echo_port("sequence", type = "string")
  items <- list(matrix(letters[1:6], 2), c("caf\u00e9", ""))
  expect_identical(ferry_run(words, list(x = items))$y, items)
  expect_identical(ferry_run(words, list(x = list()))$y, list())
})

test_that("an absent optional is NULL, and differs from an empty sequence", {
  tensor <- echo_port("optional", 2)
  expect_identical(ferry_run(tensor, list(x = c(1, 2))), list(y = c(1, 2)))
  expect_identical(ferry_run(tensor, list(x = NULL)), list(y = NULL))
  expect_identical(ferry_run(tensor, list()), list(y = NULL))
  for (model in saved_copies(echo_port(c("sequence", "optional")))) {
    for (x in list(NULL, list(), list(1, 2))) {
      expect_identical(ferry_run(model, list(x = x)), list(y = x))
    }
  }
})

test_that("a model that only gives a sequence is verified, and has no rows", {
  model <- load_graph(
    list(onnx_node("SplitToSequence", "x", "y", axis = 1, keepdims = 0)),
    list(onnx_port("x", c(NA, 2))),
    list(contained_port("y", "sequence"))
  )
  x <- cbind(c(1, 2, 3), c(4, 5, 6))
  for (copy in c(list(model), saved_copies(model))) {
    expect_identical(ferry_run(copy, list(x = x))$y, list(x[, 1], x[, 2]))
  }
  expect_true(all(ferry_verify(model)$ok))
  expect_error(predict(model, x), "ferry_run", class = "ferry_error_input")
})
