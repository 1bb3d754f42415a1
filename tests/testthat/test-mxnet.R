skip_if_not_installed("jsonlite")

for (stem in list_cases(test_path("fixtures", "public"))) {
  test_that(paste(basename(stem), "matches MXNet, in both conventions"), {
    case <- read_case(stem)
    folder <- shared_file("mxnet-checkpoints", basename(stem))
    prefix <- sub(
      "-symbol.json$",
      "",
      list.files(folder, "-symbol.json$", full.names = TRUE)
    )
    expect_lt(
      relative_error(predict(ferry_load(prefix), case$input), case$expected),
      1e-4
    )
    reversed <- predict(
      mx.model.load(prefix),
      aperm(case$input),
      array.layout = "colmajor"
    )
    expect_lt(relative_error(reversed, aperm(case$expected)), 1e-4)
  })
}

test_that("a script written for MXNet runs as it is", {
  withr::local_dir(withr::local_tempdir())
  write_checkpoint(dense_symbol(), dense_arrays, "A3.MXmodel")
  file.rename("A3.MXmodel-0003.params", "A3.MXmodel-3000.params")
  v <- c(1, 2, 3, 0)
  m <- mx.model.load("A3.MXmodel", iteration = 3000)
  expect_warning(
    pred <- predict(m, as.matrix(v)),
    "colmajor",
    class = "ferry_warning_layout"
  )
  expect_equal(pred, dense_scores(v))
  expect_identical(max.col(t(pred)) - 1, 2)
})

test_that("the result is outputs by examples, whatever the layout", {
  model <- mx.model.load(write_checkpoint(dense_symbol(), dense_arrays), 3)
  x <- matrix(1:28, 4)
  expected <- dense_scores(x)
  expect_warning(expect_equal(predict(model, t(x)), expected), "rowmajor")
  expect_equal(
    predict(model, t(x), array.layout = "rowmajor", array.batch.size = 2),
    expected
  )
  expect_identical(ferry_status(model)$batch_size, 2L)
  expect_equal(
    predict(model = model, X = array(x, c(2, 2, 1, 7)), ctx = mx.cpu()),
    expected
  )
  expect_ferry_error(predict(model, x[, 1:4]), "input")
  expect_ferry_error(predict(model, x[1:3, ]), "input")
  expect_ferry_error(
    predict(model, x[1:3, ], array.layout = "colmajor"),
    "input"
  )
  expect_ferry_error(predict(model, 1:4), "input")

  # The conventions belong to the stand-in, and to no file.
  path <- withr::local_tempfile(fileext = ".ferry")
  ferry_save(model, path)
  expect_equal(predict(ferry_load(path), t(x)), t(expected))
  expect_equal(predict(as_ferry(model), t(x)), t(expected))
})

test_that("a GPU context is used if it can be, and warns if not", {
  model <- mx.model.load(write_checkpoint(dense_symbol(), dense_arrays))
  on_gpu <- \() {
    expect_equal(
      predict(model, diag(4), mx.gpu(), array.layout = "colmajor"),
      dense_scores(diag(4))
    )
  }
  expect_fallback(on_gpu(), "no_gpu")
  expect_fallback(on_gpu(), "no_gpu")
  local_gpus("4096:8.0")
  expect_no_warning(on_gpu())
  expect_identical(ferry_status(model)$device, "gpu:0")
})

test_that("a serialized model is read, and dead pointers are explained", {
  serialized <- structure(
    list(
      symbol_json = dense_symbol(),
      arg.params = dense_arrays,
      aux.params = list(),
      is.serialized = TRUE
    ),
    class = "MXFeedForwardModel"
  )
  x <- matrix(1:8, 4)
  expect_equal(
    predict(mx.unserialize(serialized), x, array.layout = "colmajor"),
    dense_scores(x)
  )
  expect_equal(predict(as_ferry(serialized), t(x)), t(dense_scores(x)))

  pointer <- structure(methods::new("externalptr"), class = "MXNDArray")
  dead <- structure(
    list(symbol = pointer, arg.params = list(fc_weight = pointer)),
    class = "MXFeedForwardModel"
  )
  expect_ferry_error(mx.unserialize(dead), "format")
  expect_error(predict(dead, x), "dead pointers", class = "ferry_error_format")
})

test_that("a missing weight is an error, wherever it is used", {
  expect_ferry_error(
    ferry_load(write_checkpoint(dense_symbol(), dense_arrays[1])),
    "format"
  )
  scaled <- chain_symbol(list("broadcast_mul", c(unused = "1"), "gain_weight"))
  expect_error(
    ferry_load(write_checkpoint(scaled, dense_arrays)),
    "gain_weight",
    class = "ferry_error_format"
  )
})

test_that("pooling has the meaning of the version that wrote it", {
  pooled <- function(type, version) {
    settings <- c(
      kernel = "(2,2)",
      pad = "(1,1)",
      stride = "(2,2)",
      pool_type = type,
      count_include_pad = "0"
    )
    prefix <- write_checkpoint(
      chain_symbol(list("Pooling", settings), version = version),
      dense_arrays
    )
    as.vector(predict(ferry_load(prefix), array(-(1:4), c(1, 1, 2, 2))))
  }
  expect_identical(pooled("max", 904), -c(1, 2, 3, 4))
  expect_identical(pooled("max", 903), c(0, 0, 0, 0))
  expect_identical(pooled("avg", 903), -(1:4) / 4)
})

test_that("the oldest pooling rounds up, if the next weight says so", {
  # A side of 5 pools to 3 then, and to 2 later. Only the latter has a side of
  # 7.
  symbol <- chain_symbol(
    list(
      "Convolution",
      c(kernel = "(1,1)", num_filter = "1", no_bias = "True"),
      "one_weight"
    ),
    list("Pooling", c(kernel = "(2,2)", stride = "(2,2)", pool_type = "max")),
    list("FullyConnected", c(num_hidden = "1", no_bias = "True"), "sum_weight")
  )
  prefix <- write_checkpoint(
    symbol,
    list(one_weight = array(1, c(1, 1, 1, 1)), sum_weight = matrix(1, 9))
  )
  total <- \(side) {
    c(predict(
      ferry_load(prefix, input_shape = c(1, side, side)),
      array(seq_len(side^2), c(1, 1, side, side))
    ))
  }
  expect_identical(
    total(5),
    sum(matrix(as.double(1:25), 5)[c(2, 4, 5), c(2, 4, 5)])
  )
  expect_identical(
    total(7),
    sum(matrix(as.double(1:49), 7)[c(2, 4, 6), c(2, 4, 6)])
  )
})

test_that("a symbol from 0.8, with settings in two places, predicts", {
  symbol <- readLines(
    shared_file("mxnet-checkpoints", "apache-legacy", "save_000800.json"),
    warn = FALSE
  )
  sizes <- list(
    fc1_weight = c(5, 128),
    fc1_bias = 128,
    fc2_weight = c(128, 64),
    fc2_bias = 64,
    fc3_weight = c(64, 10),
    fc3_bias = 10
  )
  sizes[paste0(
    "batchnorm0_",
    c("gamma", "beta", "moving_mean", "moving_var")
  )] <- 10
  a <- withr::with_seed(
    1,
    lapply(sizes, \(size) {
      drop(array(
        runif(prod(size), if (length(size) > 1) -0.3 else 0, 0.3),
        size
      ))
    })
  )
  x <- matrix(1:10 / 4, 5)
  layer <- \(x, i) crossprod(a[[2 * i - 1]], x) + c(a[[2 * i]])
  scores <- exp(
    (layer(pmax(layer(pmax(layer(x, 1), 0), 2), 0), 3) - c(a[[9]])) /
      sqrt(c(a[[10]]) + 0.001) +
      c(a[[8]])
  )
  actual <- predict(
    mx.model.load(write_checkpoint(symbol, a)),
    x,
    array.layout = "colmajor"
  )
  expect_lt(relative_error(actual, proportions(scores, 2)), 1e-5)
})

test_that("a sparse array is weighed before its zeros take any memory", {
  # Row-sparse and of int32, with only its second row stored.
  sparse_file <- function(rows) {
    settings <- c(num_hidden = format(rows, scientific = FALSE), no_bias = "1")
    symbol <- chain_symbol(list("FullyConnected", settings, "w"))
    prefix <- write_checkpoint(symbol, list())
    bytes <- c(
      mx_long(c(0x112, 0, 1)),
      mx_int(c(0xF993FAC9 - 2^32, 1)),
      c(mx_int(2), mx_long(c(1, 4)), mx_int(2), mx_long(c(rows, 4))),
      c(mx_int(c(1, 0, 4, 6, 1)), mx_long(1)),
      c(mx_int(c(1, -2, 3, 4)), mx_long(1)),
      c(mx_long(c(1, 1)), charToRaw("w"))
    )
    path <- paste0(prefix, "-0003.params")
    writeBin(bytes, path)
    path
  }
  model <- ferry_load(sparse_file(3), input_shape = 4)
  expect_equal(c(predict(model, rbind(c(1, 1, 1, 10)))), c(0, 42, 0))

  # There is room to map its 4 GB, but not for a copy of them.
  skip_unless_linux()
  error <- in_new_r(shell = "ulimit -v 7000000", {
    tryCatch(
      ferry_load(!!sparse_file(2.5e8), input_shape = 4, memory_limit = 1e8),
      error = identity
    )
  })
  expect_s3_class(error, "ferry_error_memory")
  expect_match(conditionMessage(error), "Holding the model")
})
