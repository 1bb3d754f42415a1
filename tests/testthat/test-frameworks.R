for (stem in list_cases(test_path("fixtures"))) {
  test_that(paste(basename(stem), "matches the framework that wrote it"), {
    case <- read_case(stem)
    saved <- withr::local_tempfile(fileext = ".ferry")
    exported <- withr::local_tempfile(fileext = ".onnx")
    model <- ferry_load(case$path, input_shape = dim(case$input)[-1])
    ferry_save(ferry_save(model, saved), exported)
    copies <- list(
      model,
      ferry_load(saved),
      ferry_load(saved, precision = "double"),
      ferry_load(exported)
    )
    for (copy in copies) {
      error <- case_error(case_answers(copy, case), case)
      expect_lt(error, 1e-5, label = paste("The error of", names(error)))
      ferry_close(copy)
    }
  })
}

test_that("a checkpoint from R's mxnet package predicts", {
  prefix <- shared_file(
    "mxnet-checkpoints",
    "r-mlp-iris",
    "multilayer_perceptron"
  )
  # The file has four float32 arrays, each after a header of known length.
  file <- withr::local_connection(file(paste0(prefix, "-0000.params"), "rb"))
  readBin(file, "raw", 24)
  read_array <- function(...) {
    readBin(file, "raw", 20 + 8 * ...length())
    array(readBin(file, "double", prod(...), size = 4), rev(c(...)))
  }
  layers <- list(
    read_array(12, 4),
    read_array(12),
    read_array(3, 12),
    read_array(3)
  )
  x <- unname(as.matrix(iris[1:4]))
  hidden <- plogis(sweep(x %*% layers[[1]], 2, layers[[2]], "+"))
  scores <- exp(sweep(hidden %*% layers[[3]], 2, layers[[4]], "+"))

  expect_equal(
    predict(ferry_load(prefix), x),
    scores / rowSums(scores),
    tolerance = 1e-6
  )
})
