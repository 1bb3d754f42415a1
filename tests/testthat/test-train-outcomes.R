test_that("a classifier of one output becomes a regression", {
  base <- as_ferry(glm(am ~ wt, binomial, mtcars))
  model <- ferry_train(
    base,
    mtcars,
    outcome = "mpg",
    optimizer = "sgd",
    learn_rate = 0.05,
    momentum = 0.8,
    epochs = 150
  )
  expected <- fitted(lm(mpg ~ wt, mtcars))
  expect_lt(max(abs(predict(model, mtcars, "response") - expected)), 0.05)
  expect_input_error(predict(model, mtcars, "class"), "predicts numbers")
})

test_that("a regression becomes a classifier, whatever its outcome's scale", {
  withr::local_seed(1)
  data <- transform(mtcars, y = 1000 + mpg, is_light = wt < 3)
  base <- ferry_mlp(y ~ wt, data, 8, epochs = 10)
  model <- ferry_train(base, data, outcome = "is_light", learn_rate = 0.1)
  expect_gt(accuracy_of(model, data, data$is_light), 0.8)
})

test_that("outcomes and settings that make no sense are refused", {
  model <- two_layer_model()
  data <- blobs(6)
  train <- \(...) ferry_train(model, data$x, ..., epochs = 1)
  entropy <- c(named = "cross_entropy")
  masks <- 255 * diag(3)[data$y, ]
  expect_input_error(train(masks, loss = entropy), "from 0 to 1")
  expect_identical(nrow(ferry_history(train(data$y, loss = entropy))), 1L)
  expect_input_error(train(data$y, validation = 0, patience = 1), "needs")
  expect_input_error(train(data$y, learn_rate = \(i) stop("{oh}")), "[{]oh[}]")
  expect_input_error(ferry_train(model, iris, "Species"), "`outcome`")
  expect_input_error(ferry_train(model, Species ~ ., iris), "formula")
})
