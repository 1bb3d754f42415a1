# What a newcomer is likely to try, and whether the error points the way.

expect_advice <- function(code, advice) {
  error <- expect_error(code, class = "ferry_error_input")
  expect_match(gsub("\\s+", " ", conditionMessage(error)), advice, fixed = TRUE)
}

fit <- lm(mpg ~ wt + hp, mtcars)
economy <- as_ferry(fit)

test_that("a fit and a file are each sent to their own function", {
  expect_advice(ferry_load(fit), "use `as_ferry()`")
  expect_advice(ferry_save(fit, tempfile()), "with `as_ferry()` first")
  expect_advice(as_ferry("model.onnx"), "use `ferry_load()`")
})

test_that("tidymodels' other objects are told apart from its fits", {
  skip_if_not_installed("parsnip")
  expect_advice(as_ferry(parsnip::linear_reg()), "`fit()` that first")
  results <- structure(data.frame(), class = c("last_fit", "data.frame"))
  expect_advice(as_ferry(results), "extract_workflow")
})

test_that("a model of columns asks for a data frame of numbers", {
  expect_advice(predict(economy, list(wt = 3, hp = 90)), "takes a data frame")
  expect_advice(predict(economy, data.frame(wt = "3", hp = 90)), "as.numeric")
})

test_that("arrow's tables and files are each sent to their own function", {
  skip_if_not_installed("arrow")
  table <- arrow::arrow_table(mtcars)
  pipeline <- ferry_load(ferry_example("passengers"))
  expect_advice(predict(pipeline, table), "`as.data.frame()`")
  expect_advice(ferry_run(pipeline, table), "must be a list")

  dest <- tempfile()
  expect_advice(ferry_score(economy, mtcars, dest), "use `predict()`")
  expect_advice(ferry_score(economy, c("a.csv", "b.csv"), dest), "their folder")
  expect_advice(ferry_score(economy, "a.csv"), "a folder for the scores")
  expect_advice(ferry_score(economy, dest = dest), "not absent")
})

test_that("an embedding model takes texts, and has no classes", {
  model <- ferry_load(hub_folder("sentence-mean"))
  expect_advice(predict(model, list("a", "b")), "takes texts, not a list")
  expect_advice(predict(model, "a", type = "class"), "gives embeddings")
  expect_no_match(capture_output(print(model)), "Link")

  scored <- ferry_annotate(model, link = "softmax")
  expect_equal(sum(predict(scored, "a", type = "prob")), 1, tolerance = 1e-6)
})

test_that("a Keras model is led to its images' layout, and a folder's files", {
  skip_if_not_installed("png")
  skip_if_not_installed("jpeg")
  model <- ferry_load(ferry_example("stripes"))
  expect_advice(ferry_annotate(model, image = list()), "channels_last")

  model <- ferry_annotate(model, image = list(layout = "channels_last"))
  expect_warning(
    predict(model, tempdir()),
    "is a folder",
    class = "ferry_warning_image"
  )
})
