test_that("work within a row is proved, and the same across rows is refused", {
  x <- some_rows(9)
  for (name in names(axis_layers)) {
    within <- layer_model(axis_layers[[name]], 1L)
    expect_equal(
      predict(within, x, batch_size = 2),
      whole_answer(within, x),
      tolerance = 1e-5,
      label = name
    )
    expect_identical(ferry_status(within)$doubt, NA_character_, label = name)

    across <- layer_model(axis_layers[[name]], 0L)
    expect_null(predict_or_null(across, x, batch_size = 2), label = name)
    lapply(list(within, across), ferry_close)
  }
})

test_that("a refusal names the layer, and even one row is refused", {
  x <- some_rows(1)
  expect_snapshot(error = TRUE, {
    predict(layer_model(axis_layers$divided_by_size, 0L), x)
    predict(layer_model(axis_layers$reversed, 0L), x)
  })
})

test_that("rows that mix around an If or NonZero are refused", {
  x <- some_rows(9)
  for (layer in staged_layers) {
    expect_null(predict_or_null(layer_model(layer, 0L), x))
  }
})

test_that("one rare row that changes the others' branch is found", {
  branched <- function(op, x, axis) {
    branch_on(op, op("Greater", op("ReduceMax", x, keepdims = 0), 20), x)
  }
  x <- some_rows(400)
  for (batch in c(8, NA)) {
    model <- layer_model(branched, 0L, batch)
    expect_equal(predict(model, x), tanh(x), tolerance = 1e-6)
    expect_null(predict_or_null(model, replace(x, 18, 50)))
  }
})

test_that("the padding of a fixed batch never reaches an answer", {
  x <- some_rows(3)
  for (name in c("centred", "lagged_by_gather", "position_added", "reversed")) {
    model <- layer_model(axis_layers[[name]], 0L, batch = 4)
    expect_null(predict_or_null(model, x), label = name)
  }
  model <- layer_model(harmless_layers$sorted_and_back, 0L, batch = 4)
  expect_equal(
    predict(model, some_rows(9)),
    tanh(some_rows(9)),
    tolerance = 1e-6
  )
})

test_that("a model that passes its trial runs whole, in every verb", {
  model <- layer_model(harmless_layers$sorted_and_back, 0L)
  x <- some_rows(50)
  x[7, 2] <- NA
  expected <- tanh(x)
  expected[7, ] <- NA
  expect_equal(predict(model, x, batch_size = 3), expected, tolerance = 1e-6)
  expect_match(ferry_status(model)$doubt, "TopK")
  expect_equal(ferry_status(model)$batch_size, 50)
  expect_equal(dim(predict(model, x[0, ])), c(0, 4))
  expect_true(all(ferry_verify(model, x)$ok))
  expect_contains(ferry_profile(model, x)$operator, "TopK")
})

test_that("a model on trial is batched if memory is short", {
  path <- build_onnx(function(op) {
    sorted <- harmless_layers$sorted_and_back(op, "x", 0L)
    wide <- op("Relu", op("MatMul", sorted, matrix(1, 4, 2048)))
    op("MatMul", wide, matrix(1 / 2048, 2048, 1))
  })
  model <- ferry_load(path, "cpu", memory_limit = 1e8)
  x <- some_rows(20000)
  expect_equal(
    predict(model, x)[, 1],
    pmax(rowSums(tanh(x)), 0),
    tolerance = 1e-5
  )
  expect_lt(ferry_status(model)$batch_size, 20000)
})

test_that("a first axis with a maximum loads, and takes any number of rows", {
  model <- ferry_load(build_onnx(function(op) {
    op("Mul", "x", window_of(op, matrix(3, 6, 4), "x", 0L, 0L))
  }))
  for (n in c(1, 6, 7, 100)) {
    expect_equal(
      predict(model, some_rows(n)),
      3 * some_rows(n),
      tolerance = 1e-6
    )
  }
})

test_that("a flattened output comes back with a row for each example", {
  x <- some_rows(300)
  for (shape in list(-1L, c(-1L, 1L))) {
    model <- ferry_load(build_onnx(\(op) op("Reshape", op("Neg", "x"), shape)))
    expect_equal(predict(model, x), -x, tolerance = 1e-6)
    expect_equal(predict(model, x, batch_size = 7), -x, tolerance = 1e-6)
    expect_equal(
      predict(model, x[1, ]),
      -x[1, , drop = FALSE],
      tolerance = 1e-6
    )
  }
})

gain_model <- function(shape) {
  ports <- list(onnx_port("gain", shape), onnx_port("x", c(NA, 4)))
  ferry_load(build_onnx(\(op) op("Mul", "x", "gain"), ports))
}

test_that("an input of one number is given once for all the examples", {
  for (shape in list(double(), 1, c(1, 1))) {
    model <- gain_model(shape)
    for (n in c(0, 1, 1, 5, 5, 3000)) {
      x <- `rownames<-`(some_rows(n), if (n > 0) seq_len(n))
      gain <- n / 4
      expect_equal(
        predict(model, list(x = x, gain = gain)),
        gain * x,
        tolerance = 1e-6
      )
    }
    inputs <- list(x = some_rows(5), gain = 2)
    expect_true(all(ferry_verify(model, inputs)$ok))
    saved <- tempfile(fileext = ".ferry")
    ferry_save(model, saved, example = inputs)
    expect_equal(
      predict(ferry_load(saved), inputs),
      2 * inputs$x,
      tolerance = 1e-6
    )
  }
})

test_that("a number for each example is used, or else refused", {
  x <- some_rows(3)
  model <- gain_model(1)
  predict(model, list(x = x, gain = 2))
  expect_equal(
    predict(model, list(x = x, gain = 1:3)),
    x * 1:3,
    tolerance = 1e-6
  )

  model <- gain_model(double())
  expect_equal(
    predict(model, list(x = x, gain = c(2, NA, 2))),
    x * c(2, NA, 2),
    tolerance = 1e-6
  )
  expect_snapshot(predict(model, list(x = x, gain = 1:3)), error = TRUE)
})

test_that("a random graph gives the whole input's answer, or is refused", {
  skip_on_cran()
  layers <- c(axis_layers, harmless_layers, staged_layers)
  seeds <- seq_len(as.integer(Sys.getenv("FERRY_RANDOM_GRAPHS", 120)))
  outcomes <- vapply(seeds, FUN.VALUE = "", function(seed) {
    withr::local_seed(seed)
    names <- sample(names(layers), sample(4, 1), replace = TRUE)
    is_harmless <- names %in% names(harmless_layers)
    axes <- rbinom(length(names), 1, ifelse(is_harmless, 0.3, 0.8))
    n <- sample(c(2:12, 70), 1)
    is_fixed <- runif(1) < 0.25
    path <- build_onnx(
      function(op) {
        values <- "x"
        for (i in seq_along(names)) {
          y <- layers[[names[[i]]]](op, values[[1]], axes[[i]])
          values <- c(
            if (runif(1) < 0.3) op("Add", y, sample(values, 1)) else y,
            values
          )
        }
        values[[1]]
      },
      onnx_port("x", c(if (is_fixed) n else NA, 4))
    )
    model <- ferry_load(path, "cpu", precision = "double")
    on.exit(ferry_close(model), add = TRUE)
    x <- matrix(runif(4 * n, -1, 1), n)
    whole <- whole_answer(model, x)
    # A fixed batch has no whole answer for fewer rows, so padding is tried.
    rows <- if (is_fixed) sample(n, n - 1) else seq_len(n)
    answer <- predict_or_null(
      model,
      x[rows, , drop = FALSE],
      batch_size = sample(n, 1)
    )
    label <- paste("seed", seed, toString(paste(names, axes)))
    if (is.null(answer)) {
      may_mix <- axes == 0 & !is_harmless | names %in% names(staged_layers)
      expect_true(any(may_mix), label = label)
      return("refused")
    }
    expect_equal(answer, whole[rows, , drop = FALSE], label = label)
    if (is.na(ferry_status(model)$doubt)) "proved" else "tried"
  })
  expect_gt(min(table(factor(outcomes, c("refused", "proved", "tried")))), 9)
})
