test_that("a cut fit gives its hidden units, from the same raw data", {
  skip_if_not_installed("nnet")
  set.seed(1)
  fit <- nnet::nnet(Species ~ ., iris, size = 3, maxit = 5, trace = FALSE)
  hidden <- plogis(cbind(1, as.matrix(iris[1:4])) %*% matrix(fit$wts[1:15], 5))
  model <- as_ferry(fit, "cpu", threads = 1)
  before <- predict(model, iris)
  cut <- ferry_cut(model)
  expect_equal(predict(cut, iris[5:1]), hidden, tolerance = 1e-5)
  expect_null(cut$annotations$classes)
  expect_identical(ferry_status(cut)$threads, 1L)
  expect_identical(predict(model, iris), before)

  for (extension in c(".ferry", ".onnx")) {
    path <- withr::local_tempfile(fileext = extension)
    ferry_save(cut, path)
    expect_equal(predict(ferry_load(path), iris), hidden, tolerance = 1e-5)
  }
})

test_that("any layer that the summary lists can be the last", {
  images <- readRDS(ferry_example("fashion-test"))$images[
    1:3,
    ,
    ,
    ,
    drop = FALSE
  ]
  model <- ferry_load(ferry_example("fashion"), "cpu")
  up_to <- \(layer) predict(ferry_cut(model, layer), images)
  expect_equal(up_to("relu3"), predict(ferry_cut(model), images))
  logits <- up_to("dense2")
  expect_equal(
    exp(logits) / rowSums(exp(logits)),
    predict(model, images),
    tolerance = 1e-5
  )
  layers <- summary(model <- ferry_annotate(model, input_shape = c(1, 28, 28)))
  first <- ferry_cut(model, layers$layer[[1]])
  expect_identical(summary(first)$output, layers$output[[1]])
  expect_length(dim(predict(first, images)), 4)
  expect_lt(length(first$image), length(model$image) / 10)
})

test_that("features are a matrix wherever their number is fixed", {
  weights <- matrix(c(1, -2, 0.5, 0, 3, -1), 3)
  x <- array(1:12 - 6, c(2, 2, 3))
  features <- function(shape) {
    path <- build_onnx(
      \(op) op("MatMul", op("Relu", "x"), weights),
      onnx_port("x", shape)
    )
    predict(ferry_cut(ferry_load(path, "cpu")), x)
  }
  # Each row is in the order of the model's own axes, with the last fastest.
  expect_equal(features(c(NA, 2, 3)), matrix(aperm(pmax(x, 0), c(1, 3, 2)), 2))
  expect_equal(features(c(NA, NA, 3)), pmax(x, 0))
  linear <- ferry_load(linear_onnx(weights), "cpu")
  expect_equal(predict(ferry_cut(linear), x[, 1, ]), x[, 1, ])
})

test_that("a layer that is absent is an error, and leaves no file", {
  model <- ferry_load(build_onnx(\(op) op("Relu", "x")), "cpu")
  expect_error(ferry_cut(model), "no dense layer", class = "ferry_error_input")
  expect_error(ferry_cut(model, "{a}"), "summary", class = "ferry_error_input")
  expect_error(ferry_cut(model, 1), "`layer`", class = "ferry_error_input")
  expect_length(list.files(tempdir(), "^(cut|draft).*ferry$"), 0)
})
