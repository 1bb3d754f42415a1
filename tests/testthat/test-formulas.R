skip_if_not_installed("nnet")
skip_if_not_installed("arrow")

sizes <- c("small", "medium", "large")
orders <- withr::with_seed(1, {
  draw <- \(values) sample(values, 60, TRUE)
  data.frame(
    y = factor(draw(c("u", "v", "w"))),
    a = round(rnorm(60), 3),
    b = round(runif(60), 3),
    band = addNA(draw(c("low", "high", NA))),
    note = draw(c("x", "y", NA)),
    size = ordered(draw(sizes), sizes),
    wanted = ordered(draw(sizes), sizes),
    pack = ordered(draw(c(2, 5, 10))),
    rank = ordered(draw(c(2, 5, 10)), c(10, 2, 5)),
    limit = draw(c(1e5, 2e5, 1e-4, 0.5)),
    count = draw(c(100000L, 200000L, 3L)),
    code = draw(c("1", "01", "1.0")),
    day = as.Date("2020-01-01") + draw(0:400),
    open = draw(c(TRUE, FALSE))
  )
})

# Weights that are not trained leave no column without effect.
fit_orders <- function(formula) {
  withr::with_seed(1, {
    nnet::nnet(formula, orders, size = 2, skip = TRUE, maxit = 0, trace = FALSE)
  })
}

expect_near <- function(actual, expected) {
  expect_lt(relative_error(unname(actual), unname(expected)), 1e-10)
}

scores_from <- function(model, write, ending = "csv", data = orders) {
  source <- local_shards(data, 1, write, ending)
  predictions_in(scores_of(model, source, type = "raw"))
}
write_csv <- \(rows, path) utils::write.csv(rows, path, row.names = FALSE)
write_plain <- function(rows, path) {
  rows[] <- lapply(rows, \(x) if (is.factor(x)) as.character(x) else x)
  arrow::write_parquet(rows, path)
}

# After both ways of saving: for a data frame, single rows, none, and files.
expect_like_fit <- function(formula, requires = character()) {
  fit <- fit_orders(formula)
  expected <- suppressWarnings(predict(fit, orders))
  path <- withr::local_tempfile(fileext = ".ferry")
  ferry_close(ferry_save(as_ferry(fit), path))
  expect_setequal(features_in(path), sprintf("formula.%s", requires))
  loaded <- ferry_load(path, precision = "double")
  model <- unserialize(serialize(loaded, NULL))
  withr::defer(ferry_close(model))
  expect_no_warning({
    expect_near(predict(model, orders), expected)
    for (row in 1:3) {
      expect_near(predict(model, orders[row, ]), expected[row, , drop = FALSE])
    }
    expect_identical(dim(predict(model, orders[0, ])), c(0L, 3L))
    expect_near(scores_from(model, write_csv), expected)
    expect_near(scores_from(model, write_plain, "parquet"), expected)
  })
  invisible(fit)
}

test_that("a date is a count of days, and nothing else passes for one", {
  fit <- lm(cbind(a, b) ~ day * open, orders)
  model <- saved_copy(as_ferry(fit))
  orders$day[[2]] <- NA
  expected <- predict(fit, orders)
  expect_near(predict(model, orders), expected)
  expect_near(predict(model, orders[1, ]), expected[1, , drop = FALSE])
  expect_identical(dim(predict(model, orders[0, ])), c(0L, 2L))
  expect_near(scores_from(model, write_csv, data = orders), expected)
  expect_near(scores_from(model, write_plain, "parquet", orders), expected)
  path <- withr::local_tempfile(fileext = ".ferry")
  ferry_save(model, path)
  expect_identical(features_in(path), "formula.dates")

  for (day in list(3, "02/01/1970", "1970-02-30", .POSIXct(60, "UTC"))) {
    wrong <- data.frame(day = day, open = TRUE)
    expect_input_error(predict(model, wrong), "must hold dates")
  }
  orders$time <- .POSIXct(1:60)
  fit <- lm(a ~ time, orders)
  expect_error(as_ferry(fit), "POSIXct", class = "ferry_error_unsupported")
})

test_that("NA may be a level", {
  fit <- expect_like_fit(y ~ a * band, "missing")
  # R tells that level from a value that is missing.
  plain <- transform(orders, band = as.character(band))
  model <- as_ferry(fit, precision = "double")
  expect_near(predict(model, plain), predict(fit, plain))
  expect_like_fit(
    y ~ addNA(note) +
      factor(note, exclude = NULL):a +
      is.na(note):b +
      I(band == "low") +
      I(note %in% c("x", NA)) +
      addNA(factor(size, levels = c("small", "large"))),
    c("missing", "levels")
  )
})

test_that("ordered factors are compared by their order", {
  fit <- expect_like_fit(
    y ~ I(size >= "medium") +
      I(size < wanted) +
      I(size == wanted) +
      ifelse("5" <= pack, a, b) +
      I(rank > 2) +
      I(ordered(count) > "3") +
      I(ordered(code, c("1.0", "1", "01")) > "1") +
      I(code > "1") +
      I(day >= "2020/7/1"),
    c("comparisons", "levels")
  )
  model <- as_ferry(fit, precision = "double")
  reversed <- orders
  reversed[c("size", "wanted")] <- lapply(
    orders[c("size", "wanted")],
    ordered,
    rev(sizes)
  )
  expect_near(predict(model, reversed), predict(fit, reversed))
  text <- transform(orders, size = as.character(size))
  text$wanted <- as.character(text$wanted)
  text$size[[2]] <- "huge"
  expect_warning(answer <- predict(model, text), class = "ferry_warning_levels")
  expect_near(answer, replace(predict(fit, orders), cbind(2, 1:3), NA))
})

test_that("without the training data, no order is guessed quietly", {
  lost <- function(formula) {
    fit <- fit_orders(formula)
    fit$call$data <- quote(gone)
    model <- as_ferry(fit, precision = "double")
    expect_near(predict(model, orders), predict(fit, orders))
    list(model = model, expected = predict(fit, orders))
  }
  a <- 100
  cutoff <- 0.3
  limit <- 1:3
  case <- lost(y ~ I(a > cutoff) + I(a * b) + I(b * log(limit)))
  expect_near(scores_from(case$model, write_csv), case$expected)
  lost(y ~ I(factor(count) %in% c(2e5, 3)) + I(factor(count) == 100000L))
  lost(y ~ I(size < wanted) + I(ordered(count) > "3") + I(code > "1"))

  case <- lost(y ~ I(size >= "medium"))
  expect_error(
    scores_from(case$model, write_csv),
    "order",
    class = "ferry_error_input"
  )
  write <- \(rows, path) arrow::write_parquet(rows["size"], path)
  expect_near(scores_from(case$model, write, "parquet"), case$expected)
  case <- lost(y ~ size + I(size >= "medium"))
  expect_near(scores_from(case$model, write_csv), case$expected)
  case <- lost(y ~ I(pack >= "5"))
  expect_warning(
    answer <- scores_from(case$model, write_csv),
    "compared as numbers",
    class = "ferry_warning_levels"
  )
  expect_near(answer, case$expected)
})

test_that("levels that are numbers match however they are printed", {
  fit <- expect_like_fit(
    y ~ factor(limit) +
      factor(count) +
      log(limit) +
      code +
      open +
      I(factor(limit) == "1e+05") +
      I(factor(count) == 100000L) +
      I(factor(count) %in% c(2e5, 3))
  )
  model <- as_ferry(fit, precision = "double")
  respelled <- transform(
    orders,
    limit = sprintf("%.6f", limit),
    open = ifelse(open, "true", "false")
  )
  expected <- predict(fit, orders)
  expect_near(scores_from(model, write_csv, data = respelled), expected)
  write_commas <- \(rows, path) utils::write.csv2(rows, path, row.names = FALSE)
  expect_near(scores_from(model, write_commas), expected)

  fit <- fit_orders(y ~ factor(count) + factor(limit))
  model <- as_ferry(fit, precision = "double")
  expected <- predict(fit, orders)
  expect_near(predict(model, transform(orders, count = count + 0)), expected)
  write_floats <- function(rows, path) {
    limit <- arrow::Array$create(rows$limit, arrow::float32())
    table <- arrow::arrow_table(limit = limit, count = rows$count)
    arrow::write_parquet(table, path)
  }
  expect_near(scores_from(model, write_floats, "parquet"), expected)
  expect_warning(
    predict(model, data.frame(count = "003", limit = 0.5)),
    class = "ferry_warning_levels"
  )
})

test_that("constants come from the formula's environment", {
  cutoff <- 0.3
  kept <- c("small", "large")
  settings <- list(power = 2, breaks = c(-Inf, 0, 1, Inf))
  degree <- 2
  # Columns win over these.
  a <- 100
  count <- 1:60
  expect_like_fit(
    y ~ I(a > cutoff) +
      I(size %in% kept) +
      I(b^settings$power - mean(orders$b)) +
      cut(a, settings$breaks) +
      poly(b, degree) +
      I(a * b / count),
    c("constants", "intervals")
  )

  fit <- fit_orders(y ~ I(b > cutoff))
  model <- as_ferry(fit, precision = "double")
  expected <- predict(fit, orders)
  own <- transform(orders, cutoff = rev(b))
  cutoff <- 0.9
  expect_near(predict(model, orders), expected)
  expect_near(predict(model, own), predict(fit, own))
  expect_near(scores_from(model, write_csv, data = own), predict(fit, own))
})

test_that("splines and polynomials keep what they learned", {
  knots <- c(-0.5, 0.5)
  bs <- splines::bs
  fit <- expect_like_fit(
    y ~ splines::ns(a, 3) + bs(b, df = 5) + bs(a, knots = knots) + bs(b):open,
    "splines"
  )
  model <- as_ferry(fit, precision = "double")
  beyond <- data.frame(a = c(-9, NA, 9), b = c(2, 0, -1), open = TRUE)
  expected <- suppressWarnings(predict(fit, beyond))
  expect_near(predict(model, beyond), expected)
  expect_near(predict(model, beyond[2, ]), expected[2, , drop = FALSE])

  expect_like_fit(y ~ poly(a, b, degree = 2) + poly(a, limit, raw = TRUE))
  expect_like_fit(y ~ poly(cbind(a, b, limit), degree = 2), "matrices")
})

test_that("what cannot be worked out row by row is refused", {
  a <- orders$a
  pair <- 1:2
  formulas <- c(
    y ~ I(a - mean(a)),
    y ~ I(2 * splines::ns(a, 3)),
    y ~ cut(b, 3),
    y ~ scale(b, 1, 2),
    y ~ I(b * pair),
    y ~ I(size %in% wanted)
  )
  for (formula in formulas) {
    fit <- fit_orders(formula)
    expect_error(as_ferry(fit), class = "ferry_error_unsupported")
  }
})

test_that("a file requires orient only if it is set", {
  path <- withr::local_tempfile(fileext = ".ferry")
  model <- ferry_save(echo_model(c(3, 2, 2), orient = TRUE), path)
  expect_gt(model$options$version, 1)
  expect_identical(features_in(path), "image.orient")
  model <- ferry_annotate(ferry_load(path), image = list(orient = FALSE))
  ferry_save(model, path)
  expect_identical(features_in(path), character())
  expect_identical(model$options$version, 1L)
  expect_length(grepRaw("orient", readBin(path, "raw", 1e4)), 0)
})

test_that("labels that are empty or padded are as read.csv() gave them", {
  skip_if_not_installed("arrow")
  path <- withr::local_tempfile(fileext = ".csv")
  rows <- paste(1:12, c("", "u", "NA"), c(" private", " state"), sep = ",")
  writeLines(c("y,note,work", rows), path)
  data <- utils::read.csv(path)
  formulas <- c(y ~ addNA(note), y ~ work, y ~ I(work == " state"))
  for (formula in formulas) {
    fit <- nnet::nnet(formula, data, size = 2, linout = TRUE, trace = FALSE)
    model <- as_ferry(fit, precision = "double")
    expect_near(scores_of(model, path)$.pred, c(predict(fit, data)))
  }
})

test_that("a factor of many levels is stored without its square matrix", {
  count <- 1001
  withr::local_seed(1)
  rows <- data.frame(code = factor(seq_len(count)), y = stats::rnorm(count))
  new <- rows[c(1, 2, NA, 500, count), ]
  check <- function(formula, contrast, is_compact = TRUE) {
    fit <- nnet::nnet(
      formula,
      rows,
      contrasts = list(code = contrast),
      size = 1,
      linout = TRUE,
      maxit = 0,
      MaxNWts = Inf,
      trace = FALSE
    )
    path <- withr::local_tempfile(fileext = ".ferry")
    ferry_close(ferry_save(as_ferry(fit), path))
    expect_identical(features_in(path), "formula.indicators"[is_compact])
    expect_lt(file.size(path), 1e5)
    model <- ferry_load(path, precision = "double")
    withr::defer(ferry_close(model))
    expect_equal(c(predict(model, new)), c(predict(fit, new)))
  }
  check(y ~ code, "contr.treatment")
  check(y ~ code - 1, "contr.treatment")
  check(y ~ code, stats::contr.treatment(count, base = 500))
  check(y ~ code, cbind(seq_len(count) %% 2), is_compact = FALSE)
  check(y ~ code, cbind(2 * (seq_len(count) == 2)), is_compact = FALSE)
})

test_that("calls may nest 60 deep, and more are refused by name", {
  rows <- data.frame(a = c(1, 2, 4), y = c(1, 3, 2))
  fit_sum <- function(calls) {
    term <- sprintf("I(%s)", paste(rep("a", calls), collapse = " + "))
    # R warns that it cuts a long term's name short.
    suppressWarnings(stats::lm(stats::reformulate(term, "y"), rows))
  }
  deepest <- fit_sum(60)
  expect_answers(saved_copy(as_ferry(deepest)), rows, stats::fitted(deepest))
  for (calls in c(61, 2000)) {
    expect_error(
      as_ferry(fit_sum(calls)),
      "over 60 deep",
      class = "ferry_error_unsupported"
    )
  }
})
