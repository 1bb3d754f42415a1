# Torch7 itself wrote these fixtures and their answers.
for (stem in list_cases(test_path("fixtures", "torch7"))) {
  test_that(paste("the model", basename(stem), "gives Torch7's answers"), {
    case <- read_case(stem)
    saved <- withr::local_tempfile(fileext = ".ferry")
    exported <- withr::local_tempfile(fileext = ".onnx")
    shape <- if (!is.list(case$input)) dim(case$input)[-1]
    model <- ferry_load(case$path, input_shape = shape)
    ferry_save(ferry_save(model, saved), exported)
    newdata <- case$input
    if (is.list(newdata)) {
      names(newdata) <- c("input1", "input2")
    }
    for (copy in list(model, ferry_load(saved), ferry_load(exported))) {
      error <- case_error(as_list(predict(copy, newdata)), case)
      expect_lt(error, 1e-5, label = paste("The error of", names(error)))
      expect_identical(ferry_status(copy)$doubt, NA_character_)
      ferry_close(copy)
    }
  })
}

torch7_case <- \(name) read_case(test_path("fixtures", "torch7", name))

test_that("a Torch7 classifier needs no shape, and gives probabilities", {
  case <- torch7_case("resnet-cuda")
  model <- ferry_load(case$path)
  expect_equal(
    unname(as.matrix(predict(model, case$input, type = "prob"))),
    exp(case$expected),
    tolerance = 1e-5
  )
  expect_error(
    predict(model, array(0, c(2, 2, 17, 10))),
    class = "ferry_error_input"
  )
})

test_that("Torch7's indices count from 1", {
  model <- ferry_load(torch7_case("transposed-weight")$path)
  for (index in c(0, 10)) {
    expect_error(predict(model, cbind(1, index)), class = "ferry_error_input")
  }
})

test_that("a Torch7 model that needs its input's shape asks for it", {
  expect_error(
    ferry_load(torch7_case("shapes")$path),
    "input_shape",
    class = "ferry_error_input"
  )
})

test_that("a truncated Torch7 file is a format error", {
  path <- withr::local_tempfile(fileext = ".t7")
  writeBin(readBin(torch7_case("resnet-cuda")$path, "raw", 5000), path)
  expect_error(ferry_load(path), "truncated", class = "ferry_error_format")
})
