fit_mlp <- function(...) {
  withr::local_seed(1)
  ferry_mlp(...)
}

rms <- \(x) sqrt(mean(x^2))

test_that("the defaults do as well as a linear model, on rows held out", {
  odd <- seq(1, 150, 2)
  model <- fit_mlp(Species ~ ., iris[odd, ])
  expect_identical(ferry_status(model)$pid, NA_integer_)
  expect_gt(accuracy_of(model, iris[-odd, ], iris$Species[-odd]), 0.93)
  expect_lt(max(abs(rowSums(predict(model, iris, "prob")) - 1)), 1e-6)

  odd <- seq(1, 31, 2)
  error_of <- \(fit) rms(predict(fit, trees[-odd, ]) - trees$Volume[-odd])
  expect_lt(
    error_of(fit_mlp(Volume ~ ., trees[odd, ], c(16, 16))),
    1.25 * error_of(lm(Volume ~ ., trees[odd, ]))
  )
})

test_that("with no hidden layer, it finds lm()'s fit on any scale", {
  formula <- y ~ log(hp) + wt * factor(am) + poly(disp, 2)
  for (units in list(c(0, 1), c(1.7e9, 1), c(0, 1e-40))) {
    data <- transform(mtcars, y = units[[1]] + units[[2]] * mpg)
    model <- fit_mlp(formula, data, integer(), learn_rate = 0.1, epochs = 100)
    in_miles <- \(fit) (c(predict(fit, data)) - units[[1]]) / units[[2]]
    expected <- in_miles(lm(formula, data))
    expect_lt(rms(in_miles(model) - expected), 0.3)
    expect_identical(predict(saved_copy(model), data), predict(model, data))
  }
  expect_input_error(predict(model, data, "prob"), "predicts numbers")
})

test_that("several outcomes train, and train again, on their own scales", {
  y <- cbind(mtcars$mpg, 1e6 * mtcars$qsec)
  model <- fit_mlp(y ~ wt + hp, mtcars, 8, epochs = 60)
  again <- ferry_train(saved_copy(model), mtcars, y, optimizer = "sgd")
  for (fit in list(model, again)) {
    errors <- apply(predict(fit, mtcars) - y, 2, rms)
    expect_true(all(errors < 0.7 * apply(y, 2, sd)))
  }
})

test_that("a date is a predictor", {
  data <- data.frame(day = as.Date("2024-01-01") + 0:39 * 9, y = 0:39 / 4)
  model <- fit_mlp(y ~ ., data, integer(), learn_rate = 0.1, epochs = 60)
  expect_lt(rms(predict(model, data) - data$y), 0.1)
})

test_that("awkward columns are taken", {
  data <- transform(
    iris,
    is_wide = Sepal.Width > 3,
    lot = c("x", "y", "z"),
    site = "here",
    year = 2020,
    id = as.character(1:150)
  )
  data$Petal.Length[[3]] <- NA
  data$id[[4]] <- NA
  formula <- I(Species == "setosa") ~ . - id
  warning <- expect_warning(
    model <- fit_mlp(formula, data, 4, epochs = 10, validation = data[-3, ]),
    class = "ferry_warning_rows"
  )
  expect_equal(warning$inputs, 1)
  classes <- predict(model, data, "class")
  expected <- replace(factor(data$Species == "setosa"), 3, NA)
  expect_identical(unname(classes), expected)
  expect_equal(
    predict(model, transform(data, year = 2030)),
    predict(model, data)
  )
})

test_that("a level that was not trained on gives NA", {
  model <- fit_mlp(Sepal.Length ~ Species, iris[51:150, ], 4, epochs = 40)
  expect_warning(
    found <- predict(model, iris[c(1, 51, 101), ]),
    class = "ferry_warning_levels"
  )
  expect_identical(is.na(c(found)), c(TRUE, FALSE, FALSE))
  expect_lt(max(abs(found[2:3] - c(5.936, 6.588))), 0.05)
})

test_that("a scaled outcome keeps its scale for validation", {
  heavy <- mtcars$wt > 3.5
  held <- mtcars[heavy, ]
  model <- fit_mlp(scale(mpg) ~ wt, mtcars, 4, epochs = 5, validation = held)
  y <- scale(mtcars$mpg)
  errors <- (predict(model, mtcars) - y) / rms(y)
  expect_equal(
    tail(ferry_history(model)$validation_loss, 1),
    mean(errors[heavy]^2),
    tolerance = 1e-4
  )
})

test_that("text that looks like quantities is reported", {
  data <- transform(mtcars, weight = paste(wt, "t"))
  expect_input_error(ferry_mlp(weight ~ mpg, data), "looks like quantities")
  expect_warning(
    fit_mlp(mpg ~ weight, data, 2, epochs = 1),
    "weight",
    class = "ferry_warning_labels"
  )
  data[1, c("mpg", "wt")] <- list(NA, "tons")
  warnings <- capture_warnings(fit_mlp(mpg ~ wt, data, 2, epochs = 1))
  expect_match(warnings[[1]], "holds \"tons\"")
})

test_that("each activation trains and exports, and only training drops out", {
  x <- as.matrix(iris[1:4])
  for (activation in names(mlp_activations)) {
    model <- fit_mlp(
      Species ~ .,
      iris,
      16,
      activation = activation,
      dropout = 0.1,
      batch_size = 8,
      epochs = 5
    )
    expect_gt(accuracy_of(model, iris, iris$Species), 0.8)
    exported <- saved_copy(model, ".onnx")
    expect_answers(exported, x, predict(model, iris))
    ferry_close(model)
  }
  loss_with <- function(dropout) {
    fit <- fit_mlp(mpg ~ ., mtcars, 8, dropout = dropout, epochs = 30)
    ferry_history(fit)$loss[[30]]
  }
  expect_gt(loss_with(0.8), 2 * loss_with(0))
})

test_that("a quantised network with GELU exports in one opset", {
  model <- fit_mlp(mpg ~ wt, mtcars, c(64, 64), activation = "gelu", epochs = 1)
  path <- withr::local_tempfile(fileext = ".onnx")
  ferry_save(ferry_quantize(model), path)
  bytes <- readBin(path, "raw", file.size(path))
  # From opset 18, a reduction's axes are an input and no attribute.
  expect_length(grepRaw("ReduceMax", bytes), 1)
  expect_length(grepRaw("axes", bytes), 0)
})

test_that("a source is trained on, and resumed with any seed", {
  skip_if_not_installed("arrow")
  local_shared_reader()
  source <- withr::local_tempfile(fileext = ".csv")
  utils::write.csv(iris, source, row.names = FALSE)
  path <- withr::local_tempfile()
  model <- fit_mlp(Species ~ ., source, 8, epochs = 30, checkpoint = path)
  expect_gt(accuracy_of(model, iris, iris$Species), 0.93)
  again <- ferry_mlp(Species ~ ., source, 8, epochs = 30, checkpoint = path)
  expect_identical(again$image, model$image)
  expect_input_error(ferry_mlp(log(Sepal.Width) ~ ., source), "as it stands")
})

test_that("a text file's dates are days, and its names are as in scoring", {
  skip_if_not_installed("arrow")
  local_shared_reader()
  days <- as.Date("2024-01-01") + 0:39 * 9
  fit <- function(rows) {
    source <- withr::local_tempfile(lines = c("Start Day,Y", rows))
    fit_mlp(y ~ start_day, source, integer(), learn_rate = 0.1, epochs = 60)
  }
  model <- fit(paste0(days, ",", 0:39 / 4))
  unseen <- data.frame(start_day = days + 3)
  expect_lt(rms(predict(model, unseen) - (0:39 + 1 / 3) / 4), 0.1)
  expect_warning(
    fit(paste0(format(days, "%d/%m/%Y"), ",", 0:39 / 4)),
    "looks like dates",
    class = "ferry_warning_labels"
  )
  expect_input_error(fit(NULL), "has no rows")
})

test_that("what cannot be fitted is refused", {
  expect_input_error(ferry_mlp(~wt, mtcars), "`formula`")
  expect_input_error(ferry_mlp(mpg ~ wt, 1), "`data`")
  expect_input_error(ferry_mlp(mpg ~ wt, mtcars, 0), "`hidden_units`")
  expect_input_error(ferry_mlp(mpg ~ wt, mtcars, epoch = 1), "`epoch`")
  expect_input_error(ferry_mlp(mpg ~ wt, mtcars, dropout = 1), "`dropout`")
  expect_input_error(ferry_mlp(mpg ~ wt, mtcars, layers = "head"), "`layers`")
  expect_input_error(ferry_mlp(mpg ~ weight, mtcars), "weight")
  garbled <- cbind(mtcars, make = `Encoding<-`(c("caf\xe9", "b"), "UTF-8"))
  expect_input_error(ferry_mlp(mpg ~ make, garbled), "encoding")
  expect_input_error(ferry_mlp(mpg ~ 1, mtcars), "predictors")
  expect_input_error(ferry_mlp(mpg ~ wt + offset(hp), mtcars), "offset")
  expect_input_error(ferry_mlp(mpg ~ log(am), mtcars), "infinite.*log")
  expect_input_error(ferry_mlp(mpg ~ wt, mtcars[0, ]), "no row")
  expect_input_error(ferry_mlp(factor(am > 2) ~ wt, mtcars), "two classes")
  expect_input_error(ferry_mlp(Species ~ ., iris, loss = "mse"), "loss")
})

test_that("it is parsnip's engine, and leaves no worker", {
  skip_if_not_installed("parsnip")
  withr::local_seed(1)
  spec <- parsnip::mlp("classification", "ferry", hidden_units = 8, epochs = 30)
  fit <- parsnip::fit(spec, Species ~ ., iris)
  expect_gt(mean(predict(fit, iris)$.pred_class == iris$Species), 0.93)
  probabilities <- predict(fit, iris, "prob")
  expect_named(probabilities, paste0(".pred_", levels(iris$Species)))
  expect_identical(nrow(predict(fit, iris[1, ], "prob")), 1L)
  expect_identical(ferry_status(fit$fit)$pid, NA_integer_)
  expect_identical(nrow(ferry_history(fit$fit)), 30L)
  expect_answers(as_ferry(fit), iris, probabilities, "prob")
})

test_that("a workflow with that engine becomes one model", {
  skip_if_not_installed("recipes")
  skip_if_not_installed("workflows")
  withr::local_seed(1)
  data <- transform(mtcars, cyl = factor(cyl))
  recipe <- recipes::recipe(mpg ~ wt + hp + cyl, data) |>
    recipes::step_log(hp)
  spec <- parsnip::mlp("regression", "ferry", epochs = 30, activation = "tanh")
  fit <- parsnip::fit(workflows::workflow(recipe, spec), data)
  expected <- predict(fit, data)$.pred
  expect_gt(cor(expected, data$mpg), 0.9)
  model <- as_ferry(fit)
  expect_identical(nrow(ferry_history(model)), 30L)
  expect_answers(saved_copy(model), data, expected)
})
