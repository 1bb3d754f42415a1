train <- shoppers()
new <- shoppers(80, seed = 2)
columns <- c("year", "income", "time", "region")
abroad <- transform(new, region = factor(rep("abroad", 80)))

expect_unseen <- function(model, expected) {
  expect_warning(
    expect_answers(model, abroad, expected),
    "default way",
    class = "ferry_warning_levels"
  )
}

boost <- function(x, y, ...) {
  xgboost::xgboost(x, y, nrounds = 5, nthreads = 1, verbosity = 0, ...)
}

test_that("xgboost's objectives and boosters match", {
  skip_if_not_installed("xgboost", "3.0.0")
  x <- train[columns]
  both <- data.matrix(train[c("spend", "visits")])
  fits <- list(
    boost(x, train$bought),
    boost(x, train$tier, num_parallel_tree = 2, subsample = 0.8),
    boost(x, train$visits, objective = "count:poisson"),
    boost(x, both, booster = "dart", rate_drop = 0.5),
    boost(x, train$spend, eval_set = 1:9, early_stopping_rounds = 1),
    boost(x[1:2], train$visits, tree_method = "exact", min_split_loss = 9),
    boost(x[1:2], both, booster = "gblinear")
  )
  for (fit in fits) {
    expect_answers(as_ferry(fit), new, predict(fit, new))
  }
  model <- saved_copy(as_ferry(fits[[2]]))
  expected <- predict(fits[[2]], new, type = "class")
  expect_identical(predict(model, new, "class"), unname(expected))
  expected <- predict(fits[[1]], new, iteration_range = 1:2)
  expect_answers(as_ferry(fits[[1]], trees = 2), new, expected)
  expect_error(as_ferry(fits[[1]], trees = 6), class = "ferry_error_input")
})

test_that("xgboost compares in float32, at any precision", {
  skip_if_not_installed("xgboost", "3.0.0")
  fit <- boost(iris[2:4], iris$Sepal.Length)
  model <- as_ferry(fit, precision = "double")
  expect_answers(model, iris, predict(fit, iris))
})

test_that("xgboost's factors go by label if those are known, or else by code", {
  skip_if_not_installed("xgboost", "3.0.0")
  fit <- xgboost::xgboost(
    train[columns],
    train$spend,
    nrounds = 5,
    nthreads = 1
  )
  as_text <- transform(new, region = as.character(region))
  expect_answers(saved_copy(as_ferry(fit)), as_text, predict(fit, new))
  missing <- transform(new, region = region[NA])
  expect_unseen(as_ferry(fit), predict(fit, missing))
  expect_error(
    predict(as_ferry(fit), data.matrix(new)),
    "holds numbers",
    class = "ferry_error_input"
  )

  attr(fit, "call") <- NULL
  model <- saved_copy(as_ferry(fit))
  codes <- transform(new, region = as.integer(region) - 0.5)
  expect_answers(model, codes, predict(fit, new))
  for (data in list(as_text, abroad)) {
    expect_error(predict(model, data), "levels", class = "ferry_error_input")
  }
  expect_answers(model, new, predict(fit, new))
  for (levels in list(list(area = "a"), list(region = c("a", "a")), "a")) {
    expect_error(as_ferry(fit, levels = levels), class = "ferry_error_input")
  }
})

test_that("what a sparse matrix leaves out is missing only to xgboost", {
  skip_if_not_installed("xgboost", "3.0.0")
  skip_if_not_installed("glmnet")
  x <- Matrix::Matrix(data.matrix(mtcars[c("vs", "am", "wt")]), sparse = TRUE)
  fit <- boost(x, mtcars$mpg)
  x@x[1:3] <- 0
  expect_answers(saved_copy(as_ferry(fit)), x[, 3:1], predict(fit, x))
  expect_gt(max(abs(predict(fit, x) - predict(fit, as.matrix(x)))), 0.1)
  fit <- glmnet::glmnet(x, mtcars$mpg, lambda = 0.1)
  expect_answers(as_ferry(fit), x, predict(fit, x))
})

grow <- function(outcome, ...) {
  formula <- reformulate(columns, outcome)
  ranger::ranger(formula, train, 11, num.threads = 1, seed = 1, ...)
}

test_that("ranger's forests match, with each way of taking factors", {
  skip_if_not_installed("ranger", "0.17.0")
  for (way in c("ignore", "order", "partition")) {
    fit <- grow("tier", probability = TRUE, respect.unordered.factors = way)
    model <- saved_copy(as_ferry(fit))
    expect_answers(model, new, predict(fit, new)$predictions, "prob")
    expect_unseen(model, predict(fit, abroad)$predictions)
  }
  fit <- grow("bought")
  expected <- predict(fit, new)$predictions
  expect_identical(predict(as_ferry(fit), new, "class"), expected)
  fit <- grow("spend")
  expected <- predict(fit, new, num.trees = 3)$predictions
  expect_answers(as_ferry(fit, trees = 3), new, expected)
})

test_that("a forest that is damaged or of another kind is refused", {
  skip_if_not_installed("ranger", "0.17.0")
  fit <- grow("spend")
  with_part <- function(name, change) {
    fit$forest[[name]] <- change(fit$forest[[name]])
    fit
  }
  in_first <- \(change) \(trees) replace(trees, 1, list(change(trees[[1]])))
  damaged <- list(
    with_part("split.values", \(x) x[-1]),
    with_part("split.varIDs", in_first(\(x) x + 99)),
    with_part("child.nodeIDs", in_first(\(x) lapply(x, pmin, 1))),
    with_part("child.nodeIDs", in_first(\(x) lapply(x, `*`, 999)))
  )
  for (one in damaged) {
    expect_error(as_ferry(one), class = "ferry_error_format")
  }
  expect_error(
    as_ferry(with_part("treetype", \(x) "Survival")),
    "Survival",
    class = "ferry_error_unsupported"
  )
})

light <- function(y, ...) {
  data <- lightgbm::lgb.Dataset(
    data.matrix(transform(train[columns], year = (year - 2005) %/% 6)),
    label = y,
    categorical_feature = "region"
  )
  settings <- list(num_threads = 1, verbose = -1, min_data_per_group = 5, ...)
  lightgbm::lgb.train(settings, data, 5)
}

test_that("lightgbm's objectives and kinds of missing value match", {
  skip_if_not_installed("lightgbm", "4.0.0")
  years <- transform(new, year = c(NA, (year[-1] - 2005) %/% 6))
  x <- data.matrix(years[columns])
  bagging <- list(boosting = "rf", bagging_freq = 1, bagging_fraction = 0.7)
  fits <- list(
    light(train$bought == "yes", objective = "binary", sigmoid = 2),
    light(train$visits %% 3, objective = "multiclass", num_class = 3),
    light(train$spend, objective = "regression", zero_as_missing = TRUE),
    rlang::inject(light(train$visits, objective = "poisson", !!!bagging))
  )
  for (fit in fits) {
    expect_answers(as_ferry(fit), x, predict(fit, x))
  }
  model <- as_ferry(fit, levels = list(region = levels(train$region)))
  expect_answers(saved_copy(model), years, predict(fit, x))
  expect_error(
    as_ferry(light(train$spend, objective = "regression", linear_tree = TRUE)),
    "linear_tree",
    class = "ferry_error_unsupported"
  )
})

test_that("a booster that has lost its trees is an error", {
  skip_if_not_installed("xgboost", "3.0.0")
  skip_if_not_installed("lightgbm", "4.0.0")
  fit <- light(train$spend, objective = "regression")
  fit$drop_raw()
  lost <- unserialize(serialize(fit, NULL))
  for (one in list(lost, structure(list(), class = "xgb.Booster"))) {
    expect_error(as_ferry(one), class = "ferry_error_format")
  }
})

test_that("a forest scores files with gaps and text", {
  skip_if_not_installed("ranger", "0.17.0")
  skip_if_not_installed("arrow")
  withr::local_dir(withr::local_tempdir())
  write.csv(new[columns], "new.csv", row.names = FALSE)
  fit <- grow("spend")
  ferry_score(as_ferry(fit), "new.csv", "scores", type = "response")
  expected <- predict(fit, new)$predictions
  expect_equal(read_scores("scores")$.pred, expected, tolerance = 1e-5)
})
