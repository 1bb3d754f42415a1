linear <- lm(mpg ~ wt + hp, mtcars)
logistic <- glm(am ~ wt + hp, binomial, mtcars)
numbers <- as_ferry(linear)
classes <- as_ferry(logistic)
# Its output is logits.
weights <- matrix(sin(1:6), 2) / c(1, 100)
logits <- ferry_load(linear_onnx(weights)) |>
  ferry_annotate(features = c("wt", "hp"), classes = c("p", "q", "r"))
powers <- exp(as.matrix(mtcars[c("wt", "hp")]) %*% weights)
shares <- powers / rowSums(powers)

test_that("the data may be called new_data", {
  expected <- predict(numbers, mtcars)
  expect_identical(predict(numbers, new_data = mtcars), expected)
  request <- ferry_submit(numbers, new_data = mtcars)
  expect_identical(ferry_collect(request), expected)
  expect_identical(augment(numbers, new_data = mtcars)$.pred, c(expected))
  expect_error(
    predict(numbers, mtcars, new_data = mtcars),
    "not both",
    class = "ferry_error_input"
  )
})

test_that("the response is probabilities if the classes are known", {
  same <- function(model, type) {
    expected <- predict(model, mtcars, type)
    expect_identical(predict(model, mtcars, "response"), expected)
    request <- ferry_submit(model, mtcars, "response")
    expect_identical(ferry_collect(request), expected)
    expect_identical(
      augment(model, mtcars, type = "response"),
      augment(model, mtcars, type = type)
    )
  }
  same(numbers, "raw")
  same(logits, "prob")
  same(ferry_annotate(logits, classes = NULL), "raw")
})

test_that("tidy() gives the layers, and glance() the model", {
  layers <- tidy(classes)
  expect_identical(class(layers), "data.frame")
  expect_named(layers, c("layer", "operator", "output", "parameters"))
  expect_identical(layers$operator, c("Gemm", "Sigmoid"))
  expect_equal(
    as.list(glance(classes)[c("origin", "classes", "layers", "parameters")]),
    list(origin = "glm", classes = 2, layers = 2, parameters = 3)
  )
  expect_identical(glance(numbers)$classes, NA_integer_)
})

test_that("DALEX explains a model with no wrapper", {
  skip_if_not_installed("DALEX")
  explain <- \(model, y) DALEX::explain(model, mtcars, y, verbose = FALSE)
  pairs <- list(
    list(numbers, linear, mtcars$mpg),
    list(classes, logistic, mtcars$am)
  )
  for (pair in pairs) {
    ours <- explain(pair[[1]], pair[[3]])
    theirs <- explain(pair[[2]], pair[[3]])
    expect_identical(ours$model_info$type, theirs$model_info$type)
    expect_equal(ours$y_hat, unname(theirs$y_hat))
    parts <- \(x) DALEX::predict_parts(x, mtcars[1, c("wt", "hp")])$contribution
    expect_equal(parts(ours), parts(theirs))
  }
  ours <- explain(logits, factor(c("p", "q", "r")[max.col(shares, "first")]))
  expect_identical(ours$model_info$type, "multiclass")
  expect_equal(unname(ours$y_hat), unname(shares), tolerance = 1e-5)
})
