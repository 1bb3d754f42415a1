test_that("an export keeps annotations, and scales for itself", {
  weights <- matrix(1:6 / 4, 3)
  model <- ferry_load(linear_onnx(weights)) |>
    ferry_annotate(
      features = c("a", "b", "c"),
      classes = c("no", "yes"),
      center = 1:3,
      scale = 2
    )
  path <- withr::local_tempfile(fileext = ".ONNX")
  ferry_save(model, path)
  copy <- ferry_load(path)
  expect_named(copy$annotations, c("features", "classes"))
  x <- cbind(c = c(1, 9), b = 2, a = 4)
  expect_equal(predict(copy, x), sweep(x[, 3:1], 2, 1:3) %*% weights / 2)
})

test_that("an export has float32, unless its source declared other floats", {
  exported_type <- function(model) {
    stored <- withr::local_tempfile(fileext = ".ferry")
    path <- withr::local_tempfile(fileext = ".onnx")
    ferry_save(model, stored)
    ferry_save(ferry_load(stored), path)
    grep("^Input", utils::capture.output(ferry_load(path)), value = TRUE)
  }
  doubles <- build_onnx(
    \(op) op("Neg", "x"),
    onnx_port("x", c(NA, 4), "double")
  )
  expect_match(exported_type(ferry_load(doubles)), "float64")
  skip_if_not_installed("nnet")
  fit <- nnet::nnet(diag(2), 0:1, size = 1, trace = FALSE)
  expect_match(exported_type(as_ferry(fit)), "float32")
})

test_that("an export asks for a shape only if it needs one", {
  model <- ferry_load(ferry_example("fashion"))
  path <- withr::local_tempfile(fileext = ".onnx")
  expect_ferry_error(ferry_save(model, path), "input")
  expect_false(file.exists(path))
  images <- fashion_test()$images
  ferry_save(model, path, example = images)
  expect_equal(
    predict(ferry_load(path), images),
    predict(model, images),
    tolerance = 1e-6
  )
})

test_that("a batch that is baked into a Reshape predicts any number of rows", {
  weights <- matrix(1:12 / 4, 6)
  for (declared in c(4, NA)) {
    path <- write_onnx(
      list(
        onnx_node("Reshape", c("x", "shape"), "flat"),
        onnx_node("MatMul", c("flat", "w"), "y")
      ),
      onnx_port("x", c(declared, 1, 6)),
      weights = list(shape = c(4L, -1L), w = weights)
    )
    for (rows in c(1, 4, 7)) {
      x <- array(sin(seq_len(rows * 6)), c(rows, 1, 6))
      expect_equal(
        predict(ferry_load(path), x),
        matrix(x, rows) %*% weights,
        tolerance = 1e-6
      )
    }
  }
})

test_that("shapes may depend on the data", {
  model <- ferry_load(write_onnx(
    list(onnx_node("NonZero", "x", "y")),
    onnx_port("x", c(NA, 3))
  ))
  x <- rbind(c(0, 5, 0), c(7, 0, 1))
  expect_identical(
    ferry_run(model, list(x = x))$y,
    rbind(c(0, 1, 1), c(1, 0, 2))
  )
  expect_identical(dim(ferry_run(model, list(x = 0 * x))$y), c(2L, 0L))
  expect_ferry_error(predict(model, x), "input")

  ports <- list(onnx_port("x", 6), onnx_port("shape", 2, "int64"))
  model <- ferry_load(write_onnx(
    list(onnx_node("Reshape", c("x", "shape"), "y")),
    ports
  ))
  expect_identical(
    ferry_run(model, list(x = 1:6, shape = c(2, -1)))$y,
    matrix(1:6 + 0, 2, byrow = TRUE)
  )
  expect_ferry_error(ferry_run(model, list(x = 1:6, shape = c(4, 2))), "input")
  expect_identical(
    dim(ferry_run(model, list(x = 1:6, shape = c(6, 1)))$y),
    c(6L, 1L)
  )
})

test_that("a model that runs along its first axis is not taken for rows", {
  path <- write_onnx(
    list(onnx_node("CumSum", c("x", "axis"), "y")),
    onnx_port("x", c(NA, 2)),
    weights = list(axis = 0L)
  )
  expect_ferry_error(predict(ferry_load(path), diag(2)), "input")
})

test_that("scikit-learn's classifiers bring their classes", {
  case <- read_case(fixture("sklearn-names"))
  classes <- predict(ferry_load(case$path), case$input, type = "class")
  expect_identical(
    classes,
    factor(levels(iris$Species)[case$expected[[1]] + 1])
  )
  case <- read_case(fixture("sklearn-binary"))
  probabilities <- predict(ferry_load(case$path), case$input, type = "prob")
  expect_identical(colnames(probabilities), c("3", "7"))
  expect_lt(relative_error(probabilities, case$expected[[2]]), 1e-5)
})

test_that("an export has the IR version that its opset needs", {
  # From onnx.helper.VERSION_TABLE.
  versions <- c(8, 8, 9, 9, 10, 10, 11, 12, 13, 13, 13, 14, 14)
  source <- linear_onnx(diag(2))
  bytes <- readBin(source, "raw", 1e4)
  path <- withr::local_tempfile(fileext = ".onnx")
  written <- vapply(17:29, FUN.VALUE = 0, function(opset) {
    # The source ends with its opset, and an export begins with its IR version.
    writeBin(replace(bytes, length(bytes), as.raw(opset)), source)
    ferry_save(ferry_load(source), path)
    as.double(readBin(path, "raw", 2)[[2]])
  })
  expect_identical(written, versions)
})
