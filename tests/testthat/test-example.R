test_that("the example gives MXNet's predictions, on both paths", {
  test <- fashion_test()
  for (precision in c("single", "double")) {
    model <- ferry_load(ferry_example("fashion"), precision = precision)
    expect_lt(max(abs(predict(model, test$images) - test$mxnet)), 1e-5)
  }
})

test_that("it still does in a new R, after saving and deleting its sources", {
  folder <- withr::local_tempdir()
  sources <- Sys.glob(paste0(ferry_example("fashion"), "-[0s]*"))
  file.copy(sources, folder)
  model <- ferry_load(file.path(folder, "fashion"))
  unlink(folder, recursive = TRUE)
  saved <- withr::local_tempfile(fileext = ".ferry")
  ferry_save(model, saved)

  test <- fashion_test()
  answers <- in_new_r(predict(ferry_load(!!saved), fashion_test()$images))
  expect_lt(max(abs(answers - test$mxnet)), 1e-5)
})

test_that("the examples are listed", {
  expect_equal(
    ferry_example(),
    c("blocks", "fashion", "fashion-test", "passengers", "stripes")
  )
  expect_ferry_error(ferry_example("cats"), "input")
})

test_that("everyday calls load no package but those that ferry imports", {
  loaded <- in_new_r({
    before <- loadedNamespaces()
    model <- ferry_load(ferry_example("fashion"), input_shape = c(1, 28, 28))
    images <- readRDS(ferry_example("fashion-test"))$images
    ferry_save(model, tempfile())
    utils::capture.output(
      summary(model),
      predict(model, images, type = "class"),
      ferry_sitrep(),
      ferry_plan(model, instance = "all"),
      ferry_verify(model),
      ferry_profile(model, images)
    )
    setdiff(loadedNamespaces(), before)
  })
  base <- rownames(utils::installed.packages(priority = "base"))
  imports <- c("cli", "generics", "Rcpp", "rlang")
  expect_identical(setdiff(loaded, c(base, imports)), character())
})
