# ONNX Runtime made these fixtures: see tools/peers/quantized_models.py.
quantized_case <- \(name) read_case(file.path(fixture("quantized"), name))

test_that("quantised models answer as ONNX Runtime does, also once saved", {
  for (stem in list_cases(fixture("quantized"))) {
    case <- read_case(stem)
    model <- ferry_load(case$path, "cpu")
    paths <- withr::local_tempfile(fileext = c(".ferry", ".onnx"))
    lapply(paths, ferry_save, model = model)
    for (each in c(model = list(model), lapply(paths, ferry_load, "cpu"))) {
      expect_lt(relative_error(predict(each, case$input), case$expected), 5e-2)
      expect_identical(ferry_status(each)$doubt, NA_character_)
      expect_true(all(ferry_verify(each, case$input)$ok))
      ferry_close(each)
    }
  }
})

test_that("dequantised probabilities get no second softmax", {
  for (name in c("cnn-qdq", "cnn-qoperator")) {
    case <- quantized_case(name)
    model <- ferry_load(case$path, "cpu")
    probabilities <- unname(predict(model, case$input, type = "prob"))
    expect_lt(relative_error(probabilities, case$expected), 5e-2)
  }
})

test_that("a dynamic scale moves other rows by noise at most", {
  case <- quantized_case("dense-dynamic")
  model <- ferry_load(case$path, "cpu")
  x <- case$input
  x[2, 1] <- NA
  x[3, 5] <- Inf
  for (size in list(NULL, 1, 4)) {
    answers <- predict(model, x, batch_size = size)
    expect_lt(relative_error(answers[-(2:3), ], case$expected[-(2:3), ]), 5e-2)
    expect_false(any(is.finite(answers[2:3, ])))
  }
  expect_equal(
    predict(model, x, batch_size = 1)[4, ],
    predict(model, x[4, ])[1, ]
  )
  expect_identical(dim(predict(ferry_cut(model), x)), c(6L, 24L))

  skip_if_not_installed("arrow", "21.0.0")
  frame <- as.data.frame(case$input)
  model <- ferry_annotate(model, features = names(frame))
  scores <- scores_of(model, local_shards(frame, files = 2))
  expect_lt(relative_error(predictions_in(scores), case$expected), 5e-2)
})

test_that("a trial allows for quantisation noise, but not for mixing", {
  rounded <- function(then) {
    build_onnx(function(op) {
      parts <- op("DynamicQuantizeLinear", then(op), outputs = 3)
      op("DequantizeLinear", parts[[1]], parts[[2]], parts[[3]])
    })
  }
  backwards <- \(op, x) op("Slice", x, -1L, -100L, 0L, -1L)
  x <- matrix(sin(1:24) / 1000, 6)
  model <- ferry_load(rounded(\(op) backwards(op, backwards(op, "x"))))
  expect_lt(relative_error(predict(model, x), x), 1e-2)
  expect_false(is.na(ferry_status(model)$doubt))
  model <- ferry_load(rounded(\(op) backwards(op, "x")))
  expect_ferry_error(predict(model, x), "input")
})

test_that("narrow types cross as R's own", {
  cast <- function(code, x) {
    model <- ferry_load(build_onnx(\(op) op("Cast", "x", to = code)))
    c(ferry_run(model, list(x = matrix(x, 1)))[[1]])
  }
  expect_identical(cast(22, c(-8, 7, 8, 2.5)), c(-8L, 7L, -8L, 2L))
  expect_identical(cast(17, c(0.3, 1e6, -17, 0)), c(0.3125, 448, -16, 0))
})
