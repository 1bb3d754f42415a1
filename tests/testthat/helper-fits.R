# Unscaled data for R's fits, with gaps in `income` and `region`.
shoppers <- function(rows = 200, seed = 1) {
  withr::local_seed(seed)
  data <- data.frame(
    year = sample(1990:2024, rows, TRUE),
    income = rlnorm(rows, 11, 0.5),
    time = 1.7e9 + sample(200, rows, TRUE),
    region = factor(sample(c("east", "north", "south", "west"), rows, TRUE))
  )
  signal <- rowSums(scale(data[1:3])) + 3 * (as.integer(data$region) %% 2 - 0.5)
  data$spend <- 100 * signal + (data$year - 2000)^2
  data$visits <- rpois(rows, exp(1 + signal / 8))
  data$bought <- factor(signal > rlogis(rows), labels = c("no", "yes"))
  data$tier <- cut(signal, 3, c("low", "mid", "high"))
  data$income[sample(rows, rows / 10)] <- NA
  data$region[sample(rows, rows / 10)] <- NA
  data
}

# Compares a model with a library's answers, and closes it.
expect_answers <- function(model, data, expected, type = "raw", within = 1e-5) {
  on.exit(ferry_close(model))
  actual <- predict(model, data, type)
  testthat::expect_lt(relative_error(actual, as.matrix(expected)), within)
}

saved_copy <- function(model, extension = ".ferry") {
  path <- withr::local_tempfile(fileext = extension)
  ferry_close(ferry_save(model, path))
  ferry_load(path)
}
