# These fixtures were written by the first release. They are never regenerated.

test_that("version 1 files open, and give their source's answers", {
  for (name in c("windows", "shapes")) {
    case <- read_case(fixture(paste0("onnx-", name)))
    model <- ferry_load(fixture(paste0("format-1-", name, ".ferry")))
    expect_lt(relative_error(predict(model, case$input), case$expected), 1e-5)
  }
})

test_that("version 1 annotations hold, in a file and in an RDS", {
  case <- read_case(fixture("onnx-old-opset"))
  unscaled <- sweep(case$input * 2, 2, 1:4, "+")
  expected <- exp(case$expected)
  colnames(expected) <- c("caf\u00e9", "b", "c")
  models <- list(
    ferry_load(fixture("format-1-annotated.ferry")),
    readRDS(fixture("model-1-annotated.rds"))
  )
  for (model in models) {
    expect_equal(predict(model, unscaled, "prob"), expected, tolerance = 1e-5)
  }
})

test_that("a model kept by a newer ferry is refused as such", {
  model <- readRDS(fixture("model-1-annotated.rds"))
  model$options$version <- 2L
  expect_ferry_error(predict(model, 1), "format")
})

test_that("a file from a newer ferry is refused as such", {
  bytes <- readBin(fixture("format-1-shapes.ferry"), "raw", 1e5)
  bytes[grepRaw('version":"1', bytes) + 10] <- charToRaw("2")
  withr::local_dir(withr::local_tempdir())
  writeBin(bytes, "new.ferry")
  expect_ferry_error(ferry_load("new.ferry"), "format")
})
