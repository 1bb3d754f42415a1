train <- shoppers()
new <- shoppers(50, seed = 2)

expect_response <- function(fit, data = new) {
  expected <- suppressWarnings(predict(fit, data, type = "response"))
  expect_answers(as_ferry(fit), data, expected, within = 1e-7)
}

test_that("lm keeps its offsets, and drops what is aliased", {
  expect_response(lm(spend ~ 0 + region * log(income), train))
  expect_response(lm(spend ~ year + I(2 * year) + region, train))
  expect_response(lm(spend ~ offset(year) + region, train, offset = income / 9))
  expect_response(lm(spend ~ 1, train))
  expect_response(lm(spend ~ offset(year), train))
  expect_response(lm(spend ~ 0 + offset(year), train))
  expect_response(lm(cbind(spend, visits) ~ year + region, train))
  expect_response(aov(spend ~ region, train))
})

test_that("training changes only the coefficients that were fitted", {
  x <- cbind(a = sin(1:20), b = cos(1:20))
  data <- data.frame(x, offset = 1:20 / 10, y = 1:20 %% 3)
  other <- rev(data$y)
  # One step of gradient descent, on the mean of the squared errors.
  expect_step <- function(fit, design, before, ...) {
    slope <- 2 * crossprod(design, before - other) / 20
    trained <- ferry_train(
      as_ferry(fit, ...),
      data,
      other,
      optimizer = "sgd",
      learn_rate = 0.1,
      epochs = 1
    )
    expected <- before - 0.1 * design %*% slope
    expect_answers(trained, data, expected, within = 1e-9)
  }
  fit <- lm(y ~ a + b + offset(offset), data)
  expect_step(fit, cbind(1, x), fitted(fit))
  fit <- lm(y ~ 0 + a + b, data)
  expect_step(fit, x, fitted(fit))

  skip_if_not_installed("glmnet")
  fit <- glmnet::glmnet(x, data$y, offset = data$offset, intercept = FALSE)
  before <- predict(fit, x, 0.001, newoffset = data$offset)
  expect_step(fit, x, before, penalty = 0.001)
})

test_that("a linear model keeps double precision, unless told otherwise", {
  fit <- lm(spend ~ poly(year, 3, raw = TRUE), train)
  model <- as_ferry(fit)
  expected <- predict(fit, new)
  expect_answers(saved_copy(model), new, expected, within = 1e-9)
  design <- model.matrix(fit$terms, new)[, -1]
  expect_answers(saved_copy(model, ".onnx"), design, expected, within = 1e-9)
  single <- as_ferry(fit, precision = "single")
  expect_identical(glance(single)$precision, "single")
  expect_identical(glance(as_ferry(single))$precision, "single")
  expect_error(as_ferry(fit, "gpu"), "single", class = "ferry_error_input")
  expect_error(predict(model, new, "prob"), class = "ferry_error_input")
})

test_that("glm has each of R's links", {
  for (link in c("logit", "probit", "cauchit", "cloglog")) {
    expect_response(glm(bought ~ year + income, binomial(link), train))
  }
  families <- list(
    poisson(),
    poisson("sqrt"),
    Gamma(),
    inverse.gaussian(),
    quasi(power(1 / 3), "mu")
  )
  for (family in families) {
    expect_response(glm(visits + 1 ~ year + region, family, train))
  }
})

test_that("a probit's small probabilities keep their digits", {
  fit <- glm(bought ~ 0 + visits, binomial("probit"), train)
  fit$coefficients[] <- 1
  x <- c(-Inf, seq(-37, 9, 0.05), 1e6)
  p <- c(predict(as_ferry(fit), data.frame(visits = x)))
  expect_identical(p[[1]], 0)
  expect_lt(max(abs(p / pnorm(x) - 1)[-1]), 1e-10)
})

test_that("a binomial outcome gives its classes", {
  classes <- function(outcome) {
    fit <- glm(reformulate("year", outcome), quasibinomial, train)
    model <- as_ferry(fit)
    on.exit(ferry_close(model))
    colnames(predict(model, new, "response"))
  }
  expect_identical(classes("bought"), c("no", "yes"))
  expect_identical(classes("tier"), c("low", "not low"))
  expect_identical(classes(quote(spend > 0)), c("FALSE", "TRUE"))
  expect_identical(classes(quote(visits %% 2)), c("0", "1"))
  expect_null(classes(quote(cbind(visits, 3))))
})

test_that("glmnet is taken at a penalty between those of its path", {
  skip_if_not_installed("glmnet")
  withr::local_seed(1)
  x <- data.matrix(train[c("year", "visits")])
  fit <- glmnet::glmnet(x, train$tier, "multinomial", nlambda = 9)
  penalty <- mean(fit$lambda[3:4])
  model <- as_ferry(fit, penalty = penalty)
  expect_identical(
    as.character(predict(model, train, "class")),
    c(predict(fit, x, penalty, "class"))
  )
  expect_answers(model, train, drop(predict(fit, x, penalty, "response")))
  expect_error(as_ferry(fit), "penalty", class = "ferry_error_input")
  expect_error(as_ferry(fit, penalty = -1), class = "ferry_error_input")

  offset <- log(train$time) - 21
  fit <- glmnet::cv.glmnet(x, train$spend, offset = offset, nfolds = 3)
  expected <- predict(fit, x, newoffset = offset)
  expect_answers(as_ferry(fit), cbind(offset, x), expected)
})

test_that("what would predict otherwise is refused by name", {
  refuses <- function(fit, name) {
    expect_error(as_ferry(fit), name, class = "ferry_error_unsupported")
  }
  fit <- glm(bought ~ year, binomial, train)
  refuses(structure(fit, class = c("gam", class(fit))), "gam")
  fit$family$linkinv <- \(eta) 0.1 + 0.9 * plogis(eta)
  refuses(fit, "link")
  for (class in c("nn_module", "luz_module_fitted", "brulee_mlp")) {
    refuses(structure(list(), class = class), "not supported yet")
  }
  expect_error(as_ferry(train), "glmnet, xgboost", class = "ferry_error_input")
})

test_that("a damaged fit, or a setting of another kind, is an error", {
  fit <- lm(spend ~ year + region, train)
  expect_error(as_ferry(fit, trees = 2), "trees", class = "ferry_error_input")
  for (part in c("coefficients", "terms", "xlevels")) {
    damaged <- replace(fit, part, list(NULL))
    expect_error(as_ferry(damaged), class = "ferry_error_format")
  }
  fit$coefficients <- fit$coefficients[-2]
  expect_error(as_ferry(fit), class = "ferry_error_format")
})
