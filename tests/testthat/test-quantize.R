test_that("a quantised model is small, keeps what it knew, and says its cost", {
  test <- fashion_test()
  model <- ferry_load(ferry_example("fashion"), "cpu") |>
    ferry_annotate(classes = letters[1:10])
  before <- predict(model, test$images)
  report <- expect_message(
    small <- ferry_quantize(model, example = test$images),
    "class changed for [0-2] of 100",
    class = "ferry_message_quantized"
  )
  after <- predict(small, test$images)
  expect_equal(report$error, relative_error(after, before))
  expect_true(report$error > 1e-5 && report$error < 0.1)
  expect_identical(predict(model, test$images), before)
  expect_identical(small$annotations, model$annotations)
  expect_identical(ferry_status(small)$doubt, NA_character_)
  expect_output(print(small), "Weights +quantised")
  expect_no_match(capture.output(print(model)), "quantised")

  path <- withr::local_tempfile(fileext = ".ferry")
  ferry_save(small, path)
  copy <- ferry_load(path, "cpu")
  expect_identical(predict(copy, test$images), after)
  checked <- ferry_verify(copy)
  expect_true(all(checked$ok))
  expect_setequal(
    checked$against,
    c("reference", "saved example", "unquantised model")
  )
  expect_equal(
    checked$error[checked$against == "unquantised model"],
    relative_error(after[1, ], before[1, ]),
    tolerance = 0.05
  )
  expect_output(print(checked), "Quantising moved")
})

test_that("its rows are independent, and it works on every path", {
  withr::local_seed(1)
  weights <- \(rows, columns) matrix(rnorm(rows * columns) / 10, rows)
  path <- build_onnx(
    function(op) {
      hidden <- op("Relu", op("MatMul", "x", weights(200, 256)))
      op("MatMul", hidden, weights(256, 64))
    },
    onnx_port("x", c(NA, 200))
  )
  model <- ferry_load(path, "cpu")
  small <- expect_silent(ferry_quantize(model))
  x <- weights(9, 200)
  alone <- predict(small, x, batch_size = 1)
  expect_lt(relative_error(alone, predict(model, x)), 0.05)

  odd <- x
  odd[2:4, 1] <- c(NA, Inf, 1e30)
  answers <- predict(small, odd)
  expect_identical(answers[-(2:4), ], alone[-(2:4), ])
  expect_true(all(is.na(answers[2:3, ])))
  expect_identical(dim(predict(small, x[0, ])), c(0L, 64L))
  expect_identical(dim(predict(ferry_cut(small), x)), c(9L, 256L))
  expect_identical(predict(unserialize(serialize(small, NULL)), x), alone)

  saved <- withr::local_tempfile(fileext = c(".ferry", ".onnx"))
  lapply(saved, ferry_save, model = small)
  expect_lt(max(file.size(saved)) / file.size(path), 0.35)
  header <- rawToChar(readBin(saved[[1]], "raw", 300)[-(1:8)])
  expect_match(header, "operator.ferry.DynamicMatMul", fixed = TRUE)
  others <- list(
    ferry_load(saved[[1]], "cpu", precision = "double"),
    ferry_load(saved[[2]], "cpu")
  )
  for (other in others) {
    expect_lt(relative_error(predict(other, x), alone), 5e-3)
    expect_identical(ferry_status(other)$doubt, NA_character_)
  }
})

test_that("a quantised model falls back from a GPU, with the same answers", {
  x <- dense_case()$x
  expected <- predict(ferry_quantize(ferry_load(dense_case()$path, "cpu")), x)
  local_gpus("4096:8.0")
  model <- ferry_load(dense_case()$path)
  answers <- suppressWarnings(classes = "ferry_warning_fallback", {
    predict(ferry_quantize(model), x)
  })
  expect_lt(relative_error(answers, expected), 2e-2)
  expect_dense_answer(model)
})

test_that("a model with nothing to gain comes back as it is", {
  tiny <- ferry_load(linear_onnx(diag(4)))
  expect_message(same <- ferry_quantize(tiny), "no layer")
  expect_identical(same, tiny)
  trees <- ferry_load(fixture("double-tree.onnx"))
  expect_message(ferry_quantize(trees), "no layer")
  small <- ferry_quantize(ferry_load(linear_onnx(diag(64))))
  expect_message(same <- ferry_quantize(small), "already quantised")
  expect_identical(same, small)

  expect_ferry_error(ferry_quantize(1), "input")
  expect_ferry_error(ferry_quantize(tiny, bits = 4), "input")
  expect_ferry_error(ferry_quantize(tiny, example = "text"), "input")
})

test_that("a mixture of probabilities gets no second softmax", {
  shares <- matrix(1 / 64, 64, 64)
  path <- build_onnx(
    \(op) op("MatMul", op("Softmax", "x"), shares),
    onnx_port("x", c(NA, 64))
  )
  small <- ferry_quantize(ferry_load(path, "cpu"))
  x <- matrix(sin(1:128), 2)
  expect_equal(unname(predict(small, x, "prob")), unname(predict(small, x)))
})

test_that("an embedding's table is quantised, and still checks its ids", {
  table <- matrix(sin(1:6400), 200)
  small <- ferry_quantize(ferry_load(embedding_onnx(table), "cpu"))
  expect_lt(
    relative_error(predict(small, cbind(3, 199))[1, , ], table[c(4, 200), ]),
    5e-3
  )
  expect_ferry_error(predict(small, cbind(3, 200)), "input")
})
