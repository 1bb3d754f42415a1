test_that("an omitted fact stays, and NULL clears one, in a copy", {
  plain <- ferry_load(linear_onnx(diag(2)))
  both <- ferry_annotate(
    ferry_annotate(plain, classes = c("a", "b")),
    scale = 2
  )
  expect_equal(predict(both, c(2, 4)), cbind(1, 2))
  expect_equal(levels(predict(both, c(2, 4), "class")), c("a", "b"))
  expect_equal(
    predict(ferry_annotate(both, scale = NULL), c(2, 4)),
    cbind(2, 4)
  )
  expect_equal(levels(predict(plain, c(2, 4), "class")), c("1", "2"))
})

test_that("scaling is done in double, however the model is run", {
  model <- ferry_annotate(
    ferry_load(linear_onnx(diag(2))),
    center = c(1e12, 1),
    scale = c(0.5, 4)
  )
  x <- cbind(1e12 + 1, 9)
  expect_equal(predict(model, x), cbind(2, 2))
  expect_equal(ferry_run(model, list(x = x))$y, cbind(2, 2))
})

test_that("images are scaled by channel, or by a whole example", {
  model <- ferry_load(write_onnx(list(), onnx_port("x", c(NA, 3, 2, 4)), "x"))
  x <- array(as.double(1:48), c(2, 3, 2, 4))
  mean_image <- x[1, , , ]
  expect_equal(
    predict(ferry_annotate(model, center = 1:3), x),
    sweep(x, 2, 1:3)
  )
  expect_equal(
    predict(ferry_annotate(model, center = mean_image), x),
    sweep(x, 2:4, mean_image)
  )
  expect_ferry_error(ferry_annotate(model, center = aperm(mean_image)), "input")
  expect_ferry_error(ferry_annotate(model, center = 1:2), "input")
})

test_that("scaling keeps its place in examples that are sent in many parts", {
  shape <- c(7, 201, 203)
  model <- ferry_load(write_onnx(list(), onnx_port("x", c(NA, shape)), "x")) |>
    ferry_annotate(center = 1:7, scale = 2^(1:7))
  x <- array(seq_len(5 * prod(shape)) %% 101, c(5, shape))
  expect_identical(predict(model, x), sweep(sweep(x, 2, 1:7), 2, 2^(1:7), "/"))
})

test_that("columns are matched to features by name", {
  model <- ferry_load(linear_onnx(diag(2))) |>
    ferry_annotate(features = c("a", "b"), center = c(b = 10, a = 0))
  expect_equal(predict(model, data.frame(id = "x", b = 12, a = 1)), cbind(1, 2))
  expect_equal(predict(model, cbind(b = 12, z = 0, a = 1)), cbind(1, 2))
  expect_equal(predict(model, c(b = 12, a = 1)), cbind(1, 2))
  expect_equal(predict(model, cbind(1, 12)), cbind(1, 2))
  expect_ferry_error(predict(model, data.frame(a = 1, B = 2)), "input")
})

test_that("`output` picks the scores", {
  path <- write_onnx(
    list(onnx_node("Neg", "x", "y")),
    onnx_port("x", c(NA, 2)),
    c("x", "y")
  )
  model <- ferry_load(path)
  expect_ferry_error(predict(model, 1:2, "class"), "input")
  expect_equal(
    as.integer(predict(ferry_annotate(model, output = "y"), 1:2, "class")),
    1
  )
  expect_equal(
    as.integer(predict(ferry_annotate(model, output = 1), 1:2, "class")),
    2
  )
})

test_that("every fact is saved exactly, and text stays text", {
  model <- ferry_annotate(
    ferry_load(linear_onnx(matrix(1, 1, 4))),
    features = "{stop()}",
    classes = c("\u4e2d", "a\"\\\t\n", "inf", ""),
    center = 0.1,
    scale = 1e-300,
    input_shape = 1,
    output = "y",
    link = "sigmoid"
  )
  path <- withr::local_tempfile()
  ferry_save(model, path)
  expect_identical(ferry_load(path)$annotations, model$annotations)
  expect_output(print(model), "{stop()}", fixed = TRUE)
})

test_that("facts that cannot hold are refused", {
  model <- ferry_load(linear_onnx(diag(2)))
  expect_ferry_error(
    ferry_annotate(model, features = c("a", "b", "c")),
    "input"
  )
  expect_ferry_error(ferry_annotate(model, classes = c("a", NA)), "input")
  expect_ferry_error(
    predict(ferry_annotate(model, classes = 1:3), 1:2, "class"),
    "input"
  )
  expect_ferry_error(ferry_annotate(model, scale = 0), "input")
  expect_ferry_error(ferry_annotate(model, center = NA), "input")
  expect_ferry_error(ferry_annotate(model, input_shape = c(1, 2)), "input")
  expect_ferry_error(ferry_annotate(model, output = "z"), "input")
  expect_ferry_error(ferry_annotate(model, link = "probit"), "input")
  expect_ferry_error(ferry_annotate(model, labels = "a"), "input")
  expect_ferry_error(ferry_annotate("model"), "input")
})

test_that("scaling keeps to its names and its axes", {
  model <- ferry_load(linear_onnx(diag(2)))
  later <- ferry_annotate(model, center = c(b = 9, a = 1)) |>
    ferry_annotate(features = c("a", "b"))
  row <- ferry_annotate(later, center = rbind(c(b = 9, a = 1)))
  expect_equal(predict(later, c(1, 9)), cbind(0, 0))
  expect_equal(predict(row, c(1, 9)), cbind(0, 0))

  open <- ferry_load(write_onnx(list(), onnx_port("x", c(NA, 3, NA, NA)), "x"))
  x <- array(as.double(1:72), c(2, 3, 4, 3))
  first <- ferry_annotate(open, center = array(1:3, c(1, 3, 1, 1)))
  expect_equal(predict(first, x), sweep(x, 2, 1:3))
  center <- array(1:3, c(1, 1, 3))
  last <- ferry_annotate(open, center = center, input_shape = c(3, 4, 3))
  expect_equal(predict(last, x), sweep(x, 4, 1:3))
  expect_ferry_error(ferry_annotate(open, center = center), "input")
})

test_that("each of several inputs may have its own features", {
  weights <- matrix(c(1, -2, 0.5, 3), 2)
  path <- build_onnx(
    \(op) op("Mul", op("Add", op("MatMul", "left", weights), "right"), "gain"),
    list(
      onnx_port("left", c(NA, 2)),
      onnx_port("right", c(NA, 2)),
      onnx_port("gain", c(NA, 1))
    )
  )
  plain <- ferry_load(path, "cpu")
  features <- list(right = c("c", "a"), left = c("a", "b"))
  model <- ferry_annotate(plain, features = features)
  data <- data.frame(c = 5:7, gain = 2, b = c(1, NA, 0), id = "x", a = 1:3)
  x <- as.matrix(data[-4])
  expected <- 2 * unname(x[, c("a", "b")] %*% weights + x[, c("c", "a")])
  expect_equal(predict(model, data), expected)
  expect_equal(predict(model, x), expected)
  expect_equal(predict(model, x[1, ]), expected[1, , drop = FALSE])
  expect_equal(
    predict(model, list(left = data, right = x, gain = data$gain)),
    expected
  )
  expect_identical(rownames(predict(model, data[3:2, ])), c("3", "2"))
  expect_error(
    predict(model, data[-1]),
    "Missing columns",
    class = "ferry_error_input"
  )

  saved <- withr::local_tempfile(fileext = ".ferry")
  ferry_save(model, saved)
  expect_equal(predict(ferry_load(saved), data), expected)
  expect_length(grepRaw("features.inputs", readBin(saved, raw(), 1e4)), 1)

  for (wrong in list(c("a", "b"), list(other = "a"), list(left = "a"))) {
    expect_error(
      ferry_annotate(plain, features = wrong),
      class = "ferry_error_input"
    )
  }

  skip_if_not_installed("arrow")
  source <- withr::local_tempfile(fileext = ".parquet")
  arrow::write_parquet(data, source)
  ferry_score(model, source, dest <- local_dest())
  scores <- arrow::read_parquet(parts_in(dest)[[1]])
  expect_equal(scores$.pred_2, expected[, 2])
})

test_that("classes of many megabytes do not crash R, and are made distinct", {
  long <- strrep("a", 1e7)
  model <- ferry_load(linear_onnx(diag(4)))
  withr::defer(ferry_close(model))
  model <- ferry_annotate(model, classes = c(long, "b", long, "b"))
  classes <- levels(predict(model, diag(4), type = "class"))
  expect_true(identical(classes, c(long, "b", paste0(long, ".1"), "b.1")))
})
