skip_if_not_installed("nnet")

flowers <- withr::with_seed(1, {
  data.frame(
    iris,
    soil = sample(c("clay", "loam", "sand"), 150, TRUE),
    shade = ordered(sample(1:4, 150, TRUE)),
    wild = runif(150) > 0.5,
    `bed {1}` = sample(2:4, 150, TRUE),
    check.names = FALSE
  )
})
measures <- scale(as.matrix(iris[1:4]))

quiet_nnet <- function(...) withr::with_seed(1, nnet::nnet(..., trace = FALSE))

fit_formula <- function(formula, ..., data = flowers) {
  withr::with_seed(
    1,
    nnet::nnet(formula, data, size = 3, decay = 0.05, trace = FALSE, ...)
  )
}

expect_same_answers <- function(fit, data, expected = predict(fit, data), ...) {
  expected <- unname(as.matrix(expected))
  tolerances <- c(single = 1e-5, double = 1e-10)
  for (precision in names(tolerances)) {
    model <- as_ferry(fit, precision = precision, ...)
    expect_lt(
      relative_error(predict(model, data), expected),
      tolerances[[precision]]
    )
    ferry_close(model)
  }
}

test_that("every kind of nnet fit matches nnet", {
  classes <- nnet::class.ind(iris$Species)
  fits <- list(
    quiet_nnet(measures, classes, size = 3, decay = 0.01),
    quiet_nnet(
      measures,
      classes,
      size = 2,
      softmax = TRUE,
      skip = TRUE,
      decay = 0.01
    ),
    quiet_nnet(measures, classes[, 2], size = 4, entropy = TRUE, decay = 0.01),
    quiet_nnet(measures, iris[1:2], size = 1, linout = TRUE, decay = 0.01),
    quiet_nnet(measures, iris[[1]], size = 0, linout = TRUE, skip = TRUE)
  )
  for (fit in fits) {
    expect_same_answers(fit, measures)
  }
})

test_that("logistic units are clamped at 15, as nnet's are", {
  fit <- quiet_nnet(
    matrix(0:1),
    0:1,
    size = 0,
    skip = TRUE,
    Wts = c(0, 1),
    maxit = 0
  )
  x <- matrix(c(-15.01, -14.99, 14.99, 15.01))
  expect_identical(predict(fit, x)[c(1, 4)], c(0, 1))
  expect_equal(
    predict(as_ferry(fit, precision = "double"), x),
    unname(predict(fit, x)),
    tolerance = 1e-14
  )
  expect_identical(predict(as_ferry(fit), x)[c(1, 4)], c(0, 1))
})

test_that("formulas give nnet's answers", {
  formulas <- list(
    Species ~ .,
    Species ~ . - soil - Petal.Width,
    wild ~ log(Sepal.Length) + I(Petal.Width^2 / pi) + Sepal.Width:Petal.Length,
    Species ~ soil * shade + wild:Sepal.Width + soil:Petal.Width,
    Species ~ 0 + Sepal.Width + soil:wild + shade,
    Species ~ poly(Petal.Length, 2) * soil + scale(Sepal.Width),
    Species ~ factor(`bed {1}`) +
      I(soil %in% c("clay", "sand")) +
      pmax(Petal.Width, 1),
    Species ~ ifelse(soil == "loam", 1, sqrt(Petal.Width)) +
      relevel(factor(soil), "sand")
  )
  for (formula in formulas) {
    expect_same_answers(fit_formula(formula), flowers)
  }
  coded <- fit_formula(
    Species ~ soil + shade,
    contrasts = list(soil = "contr.sum", shade = contr.helmert(4))
  )
  expect_same_answers(coded, flowers)
  expect_same_answers(
    fit_formula(Sepal.Length ~ Species, linout = TRUE),
    flowers
  )
})

test_that("matrix columns must have the widths that they were fitted with", {
  data <- data.frame(Species = iris$Species)
  data$few <- as.matrix(iris[1:2])
  data$many <- sqrt(as.matrix(iris[2:4]))
  fit <- nnet::multinom(Species ~ few + many, data, maxit = 5, trace = FALSE)
  expect_same_answers(fit, data, predict(fit, data, type = "probs"))

  path <- withr::local_tempfile(fileext = ".ferry")
  ferry_save(as_ferry(fit), path)
  expect_error(
    predict(ferry_load(path), rlang::set_names(data[-1], c("many", "few"))),
    "few.* gives 3 columns, but the model was fitted with 2",
    class = "ferry_error_input"
  )
})

test_that("classes are those that nnet and multinom give", {
  fits <- list(
    fit_formula(Species ~ .),
    fit_formula(factor(soil == "clay") ~ Species + Sepal.Width),
    nnet::multinom(Species ~ Sepal.Width + soil, flowers, trace = FALSE),
    nnet::multinom(wild ~ Sepal.Width * shade, flowers, trace = FALSE)
  )
  for (fit in fits) {
    classes <- predict(as_ferry(fit), flowers, type = "class")
    expect_identical(levels(classes), fit$lev)
    expect_identical(
      as.character(classes),
      as.character(predict(fit, flowers, type = "class"))
    )
  }
  for (fit in fits[3:4]) {
    expect_same_answers(fit, flowers, predict(fit, flowers, type = "probs"))
  }
})

test_that("neuralnet fits match neuralnet", {
  skip_if_not_installed("neuralnet")
  data <- data.frame(measures, Species = iris$Species)
  train <- \(formula, ...) {
    withr::with_seed(
      1,
      neuralnet::neuralnet(formula, data, threshold = 0.5, ...)
    )
  }
  classifier <- train(
    Species ~ .,
    hidden = c(3, 2),
    linear.output = FALSE,
    rep = 2
  )
  expect_same_answers(classifier, data[5:1], predict(classifier, data))
  expect_same_answers(
    classifier,
    data,
    predict(classifier, data, rep = 2),
    rep = 2
  )
  expect_identical(
    levels(predict(as_ferry(classifier), data, "class")),
    levels(iris$Species)
  )
  regression <- train(
    Sepal.Length + Sepal.Width ~ Petal.Width,
    hidden = 2,
    act.fct = "tanh",
    exclude = 2
  )
  # Its own predict() gives NA where a weight was excluded.
  expect_same_answers(regression, data, regression$net.result[[1]])
  expect_named(
    augment(as_ferry(regression), data[4]),
    c("Petal.Width", ".pred_1", ".pred_2")
  )

  expect_ferry_error(as_ferry(classifier, rep = 3), "input")
  custom <- train(Sepal.Length ~ Petal.Width, act.fct = \(x) log(1 + exp(x)))
  expect_ferry_error(as_ferry(custom), "unsupported")
  expect_ferry_error(
    as_ferry(suppressWarnings(train(Species ~ ., stepmax = 2))),
    "input"
  )
})

test_that("a saved fit answers in an R that never loads its package", {
  skip_if_not_installed("neuralnet")
  fits <- list(
    fit_formula(
      Species ~ poly(Petal.Length, 2) + soil * log(Sepal.Width) + shade
    ),
    nnet::multinom(Species ~ Sepal.Width + wild, flowers, trace = FALSE),
    withr::with_seed(
      1,
      neuralnet::neuralnet(Petal.Width ~ Sepal.Width, iris, threshold = 0.5)
    )
  )
  expected <- list(
    predict(fits[[1]], flowers),
    predict(fits[[2]], flowers, "probs"),
    predict(fits[[3]], iris)
  )
  paths <- file.path(withr::local_tempdir(), paste0(1:3, ".ferry"))
  Map(\(fit, path) ferry_close(ferry_save(as_ferry(fit), path)), fits, paths)
  result <- in_new_r({
    answer <- \(path, precision) {
      predict(ferry_load(path, precision = precision), !!flowers)
    }
    list(
      single = lapply(!!paths, answer, "single"),
      double = lapply(!!paths, answer, "double"),
      loaded = intersect(c("nnet", "neuralnet"), loadedNamespaces())
    )
  })
  expect_identical(result$loaded, character())
  expect_lt(max(mapply(relative_error, result$single, expected)), 1e-5)
  expect_lt(max(mapply(relative_error, result$double, expected)), 1e-10)
})

test_that("a function that is not known is refused by name", {
  halve <- \(x) x / 2
  expect_ferry_error(
    as_ferry(fit_formula(Species ~ log(halve(Sepal.Width)))),
    "unsupported"
  )
  expect_ferry_error(
    as_ferry(fit_formula(Species ~ I(scale(Sepal.Width)^2))),
    "unsupported"
  )
  sqrt <- halve
  expect_ferry_error(
    as_ferry(fit_formula(Species ~ sqrt(Sepal.Width))),
    "unsupported"
  )
  expect_ferry_error(as_ferry(loess(dist ~ speed, cars)), "input")
  expect_ferry_error(
    as_ferry(fit_formula(Species ~ soil), threads = 1, size = 2),
    "input"
  )
})

test_that("a file cannot make ferry call any other function", {
  model <- as_ferry(fit_formula(Species ~ log(Sepal.Width)))
  model$annotations$design$variables[[1]]$expression$call <- "print"
  path <- withr::local_tempfile(fileext = ".ferry")
  ferry_save(model, path)
  expect_error(ferry_load(path), class = "ferry_error_format")
  expect_error(predict(model, flowers), class = "ferry_error_input")
})

test_that("columns match by name, and levels by label", {
  fit <- fit_formula(Species ~ Sepal.Width + soil + shade + wild)
  model <- as_ferry(fit)
  expected <- unname(predict(fit, flowers))
  shuffled <- rev(flowers)
  shuffled$soil <- factor(shuffled$soil, c("sand", "peat", "clay", "loam"))
  shuffled$shade <- as.character(shuffled$shade)
  expect_lt(relative_error(predict(model, shuffled), expected), 1e-5)

  shuffled$soil[c(2, 9)] <- c("peat", NA)
  shuffled$shade[[4]] <- "{5}"
  expected[c(2, 4, 9), ] <- NA
  withr::local_options(cli.unicode = FALSE, cli.num_colors = 1)
  warnings <- capture_warnings(answer <- predict(model, shuffled))
  expect_length(warnings, 1)
  expect_match(warnings, '"soil": "peat".*"shade": "\\{5\\}"')
  expect_lt(relative_error(answer, expected), 1e-5)

  expect_identical(
    predict(model, flowers[7, ], "class"),
    factor(c(`7` = "setosa"), levels(iris$Species))
  )
  expect_identical(
    predict(model, flowers[0, ], "class"),
    factor(character(), levels(iris$Species))
  )
  expect_ferry_error(
    predict(
      model,
      rlang::set_names(flowers, sub("Sepal.W", "sepal_w", names(flowers)))
    ),
    "input"
  )
  expect_ferry_error(
    predict(model, transform(flowers, Sepal.Width = c("3.1", "n/a"))),
    "input"
  )
  expect_ferry_error(predict(model, matrix(1, 2, 7)), "input")
})

test_that("augment() adds columns, and keeps the class of the data", {
  skip_if_not_installed("tibble")
  skip_if_not_installed("data.table")
  fit <- fit_formula(Species ~ Sepal.Width + soil)
  model <- as_ferry(fit)
  added <- c(".pred_class", paste0(".pred_", levels(iris$Species)))
  for (data in list(
    flowers[c(3, 70), ],
    tibble::as_tibble(flowers),
    data.table::as.data.table(flowers),
    flowers[0, ]
  )) {
    result <- augment(model, data)
    expect_identical(class(result), class(data))
    expect_named(result, c(names(flowers), added))
    expect_identical(row.names(result), row.names(data))
    expect_identical(result$.pred_class, unname(predict(model, data, "class")))
    expect_named(data, names(flowers))
  }
  expect_equal(
    augment(model, flowers)$.pred_virginica,
    unname(predict(fit, flowers)[, 3]),
    tolerance = 1e-5
  )
  expect_named(
    augment(model, flowers[2:6], type = "raw")[-(1:5)],
    paste0(".pred_", 1:3)
  )
  expect_ferry_error(augment(model, result), "input")

  line <- ferry_load(linear_onnx(matrix(2)))
  expect_identical(
    augment(line, c(1, 4)),
    data.frame(x = c(1, 4), .pred = c(2, 8))
  )
})

test_that("a ferry model is placed anew, in a worker of its own", {
  model <- ferry_annotate(
    ferry_load(wide_onnx(2, 0), precision = "double"),
    center = 1
  )
  copy <- as_ferry(model, "cpu", memory_limit = 1e8)
  expect_false(ferry_status(copy)$pid == ferry_status(model)$pid)
  expect_match(ferry_status(copy)$reason, "Double precision")
  expect_identical(predict(copy, 1 + 2^-40), matrix(2^-40))
})

test_that("a column may be a matrix, but is never cut down to one", {
  data <- data.frame(y = iris$Sepal.Length)
  data$m <- as.matrix(iris[3:4])
  for (formula in c(y ~ m, y ~ log(m))) {
    fit <- nnet::nnet(formula, data, size = 1, maxit = 0, trace = FALSE)
    model <- as_ferry(fit, precision = "double")
    expect_equal(c(predict(model, data)), c(predict(fit, data)))
    cube <- data
    cube$m <- array(1, c(150, 2, 2))
    expect_error(predict(model, cube), "\"m\"", class = "ferry_error_input")
  }
})
