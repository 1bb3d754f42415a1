# Workflows, parsnip fits and caret models. tools/peers/wrapped_fits.R compares
# many more, with every engine.

skip_without_tidymodels <- function(...) {
  for (package in c("recipes", "parsnip", "workflows", ...)) {
    skip_if_not_installed(package)
  }
}

shop_rows <- function(n, seed) {
  withr::local_seed(seed)
  pick <- \(labels, odds = NULL) sample(labels, n, TRUE, odds)
  sizes <- c("small", "medium", "large")
  rows <- data.frame(
    id = paste0("row", seq_len(n)),
    a = stats::rnorm(n, 3),
    b = stats::rlnorm(n),
    share = stats::runif(n),
    constant = 1,
    colour = factor(pick(c("red", "dark blue", "1e+05"))),
    size = ordered(pick(sizes), sizes),
    shop = pick(c("north", "south", "east"), c(9, 9, 1)),
    flag = pick(c(TRUE, FALSE))
  )
  rows$y <- rows$a - log(rows$b) + rows$flag + (rows$colour == "red")
  rows$y <- rows$y + stats::rnorm(n) + (rows$shop == "east")
  rows$class <- factor(ifelse(rows$y > 4, "yes", "no"), c("yes", "no"))
  rows
}

train <- shop_rows(150, 1)
test <- shop_rows(30, 2)
gaps <- within(test, {
  a[1:2] <- NA
  colour[2:3] <- NA
  shop[4:5] <- c(NA, "online")
})

# Its answers depend on its inputs' scales, as a linear model's do not.
small_network <- function(mode = "regression") {
  parsnip::mlp(mode, "nnet", hidden_units = 2, penalty = 1, epochs = 20)
}

fit_workflow <- function(preprocessor, spec = small_network()) {
  flow <- workflows::workflow(preprocessor, spec)
  withr::with_seed(1, suppressWarnings(generics::fit(flow, train)))
}

expect_own_answers <- function(model, fit, data = test) {
  own <- suppressWarnings(predict(fit, data))
  ours <- suppressWarnings(
    predict(model, data),
    classes = "ferry_warning_levels"
  )
  expect_equal(c(ours), unname(unlist(own)), tolerance = 1e-5)
}

test_that("a workflow takes raw data in every verb, and is saved", {
  skip_without_tidymodels("nnet")
  fit <- recipes::recipe(y ~ ., train[names(train) != "class"]) |>
    recipes::update_role(id, new_role = "id") |>
    recipes::step_filter(a > 0) |>
    recipes::step_zv(recipes::all_predictors()) |>
    recipes::step_indicate_na(a, shop) |>
    recipes::step_impute_median(a) |>
    recipes::step_impute_mode(colour) |>
    recipes::step_other(shop, threshold = 0.1) |>
    recipes::step_unknown(shop) |>
    recipes::step_log(b, base = 2) |>
    recipes::step_range(a) |>
    recipes::step_dummy(colour, size, shop) |>
    recipes::step_interact(~ a:shop_south) |>
    recipes::step_ns(share) |>
    recipes::step_normalize(a, b) |>
    recipes::step_pca(a, b, num_comp = 1, keep_original_cols = TRUE) |>
    fit_workflow()
  model <- as_ferry(fit, "cpu")
  expect_own_answers(model, fit, gaps)
  expected <- expect_silent(predict(model, gaps))

  lean <- gaps[c("shop", "flag", "size", "colour", "share", "b", "a")]
  expect_equal(predict(model, lean), expected)
  expect_equal(c(predict(model, lean[2, ])), expected[[2]], tolerance = 1e-5)
  expect_equal(dim(predict(model, lean[0, ])), c(0, 1))
  expect_equal(ferry_collect(ferry_submit(model, lean)), expected)
  expect_equal(augment(model, lean)$.pred, c(expected))
  expect_true(all(ferry_verify(model, lean)$ok))
  expect_s3_class(ferry_profile(model, lean), "ferry_profile")
  expect_output(print(model), "Steps +levels, indicate_na, impute_median")
  expect_error(predict(model, lean[-1]), "shop", class = "ferry_error_input")
  expect_error(
    predict(model, transform(lean, b = "many")),
    "Not numeric",
    class = "ferry_error_input"
  )
  expect_warning(
    predict(model, transform(lean, colour = "pink")),
    class = "ferry_warning_levels"
  )

  folder <- withr::local_tempdir()
  path <- file.path(folder, "model.ferry")
  ferry_save(model, path, example = lean)
  expect_equal(predict(ferry_load(path, "cpu"), lean), expected)
  header <- rawToChar(readBin(path, raw(), 400)[-(1:8)])
  expect_match(header, 'requires":"[^]]*recipe')
  expect_equal(predict(unserialize(serialize(model, NULL)), lean), expected)

  skip_if_not_installed("arrow")
  utils::write.csv(gaps, file.path(folder, "rows.csv"), row.names = FALSE)
  arrow::write_parquet(gaps, file.path(folder, "rows.parquet"))
  for (name in c("rows.csv", "rows.parquet")) {
    dest <- file.path(folder, paste0("scores-", name))
    suppressMessages(ferry_score(model, file.path(folder, name), dest))
    scores <- as.data.frame(arrow::open_dataset(dest))
    expect_equal(
      scores$.pred[order(scores$.row)],
      c(expected),
      tolerance = 1e-5
    )
  }
})

test_that("an ONNX file refuses raw columns for processed ones", {
  skip_without_tidymodels("nnet")
  recipe <- recipes::step_normalize(recipes::recipe(y ~ a + b, train), a)
  model <- as_ferry(fit_workflow(recipe), "cpu")
  path <- withr::local_tempfile(fileext = ".onnx")
  expect_warning(ferry_save(model, path), class = "ferry_warning_preprocessing")

  exported <- ferry_load(path, "cpu")
  expect_error(
    predict(exported, test),
    "processed",
    class = "ferry_error_input"
  )
  processed <- cbind((test$a - mean(train$a)) / stats::sd(train$a), test$b)
  expect_equal(
    predict(exported, processed),
    predict(model, test),
    tolerance = 1e-5
  )
})

test_that("transforms and bases match their steps", {
  skip_without_tidymodels("nnet")
  fit <- recipes::recipe(y ~ a + b + share + colour + shop, train) |>
    recipes::step_ratio(a, denom = recipes::denom_vars(b)) |>
    recipes::step_relu(a, shift = 3) |>
    recipes::step_BoxCox(b) |>
    recipes::step_logit(share) |>
    recipes::step_YeoJohnson(share) |>
    recipes::step_spatialsign(a_o_b, b) |>
    recipes::step_poly(a) |>
    recipes::step_bs(share, deg_free = 4) |>
    recipes::step_novel(shop) |>
    recipes::step_relevel(colour, ref_level = "red") |>
    recipes::step_dummy(shop, one_hot = TRUE) |>
    fit_workflow()
  expect_own_answers(as_ferry(fit, "cpu"), fit, within(test, shop[1] <- "web"))
})

test_that("a workflow's formula, and parsnip's, code factors as they do", {
  skip_without_tidymodels("glmnet")
  formula <- y ~ a * shop + poly(share, 2) + size + factor(flag)
  spec <- parsnip::linear_reg(engine = "glmnet", penalty = 0.03)
  for (fit in list(
    fit_workflow(formula, spec),
    generics::fit(spec, formula, train)
  )) {
    model <- as_ferry(fit, "cpu")
    expect_own_answers(model, fit)
    expect_warning(
      answers <- predict(model, gaps),
      class = "ferry_warning_levels"
    )
    expect_equal(which(is.na(answers)), c(1, 2, 4, 5))
  }
})

test_that("columns may have the names that an engine gives unnamed ones", {
  skip_without_tidymodels("glmnet")
  rows <- data.frame(V1 = train$a, V2 = train$b, y = train$y)
  flow <- workflows::workflow(
    recipes::step_log(recipes::recipe(y ~ ., rows), V2),
    parsnip::linear_reg(engine = "glmnet", penalty = 0.03)
  )
  fit <- generics::fit(flow, rows)
  expect_own_answers(as_ferry(fit, "cpu"), fit, rows[2:1])
})

test_that("a network keeps its own probabilities, and parsnip's classes", {
  skip_without_tidymodels("nnet")
  fit <- fit_workflow(class ~ a + log(b), small_network("classification"))
  model <- as_ferry(fit, "cpu")
  expect_equal(predict(model, test, "class"), predict(fit, test)$.pred_class)
  expect_equal(
    predict(model, test, "prob")[, "no"],
    c(predict(fit, test, "raw")),
    tolerance = 1e-5
  )
})

test_that("xgboost gets its event, its gaps and its sparse zeros", {
  skip_without_tidymodels("xgboost")
  # Its formulas look for contr_one_hot() on the search path.
  withr::local_package("parsnip")
  spec <- parsnip::boost_tree("classification", trees = 5)
  recipe <- recipes::recipe(class ~ a + b + colour, train) |>
    recipes::step_dummy(colour, sparse = "yes")
  fit <- fit_workflow(recipe, spec)
  expect_equal(
    predict(as_ferry(fit, "cpu"), gaps, "prob"),
    as.matrix(suppressWarnings(predict(fit, gaps, "prob"))),
    tolerance = 1e-5,
    ignore_attr = TRUE
  )

  # parsnip's own formula stops at a new level, so trees must not be given it.
  model <- as_ferry(generics::fit(spec, class ~ a + shop, train), "cpu")
  expect_warning(
    answers <- predict(model, gaps),
    class = "ferry_warning_levels"
  )
  expect_equal(which(is.na(answers)), 5)
})

test_that("what cannot be kept is refused by name", {
  skip_without_tidymodels()
  refuses <- function(fit, pattern) {
    expect_error(
      as_ferry(fit, "cpu"),
      pattern,
      class = "ferry_error_unsupported"
    )
  }
  linear <- parsnip::linear_reg()
  recipe <- recipes::recipe(y ~ a + b, train)
  coded <- recipes::step_percentile(recipes::step_mutate(recipe, a = -a), b)
  refuses(fit_workflow(coded, linear), "step_mutate, step_percentile")
  refuses(fit_workflow(recipes::step_center(recipe, y), linear), "outcome")
  refuses(fit_workflow(y ~ ordered(shop), linear), "ordered[(]shop[)]")

  fit <- fit_workflow(recipe, linear)
  fit$post$actions$tailor <- list()
  refuses(fit, "postprocessor")
  fit$fit$fit$spec$engine <- "brulee"
  refuses(fit, "brulee.*not supported yet")
  expect_error(
    as_ferry(workflows::workflow(recipe, linear)),
    "not been fitted",
    class = "ferry_error_input"
  )
})

test_that("caret's models keep their preProcess, bounds and classes", {
  skip_if_not_installed("caret")
  skip_if_not_installed("nnet")
  # train() attaches these.
  withr::local_package("ggplot2")
  withr::local_package("lattice")
  withr::local_package("caret")
  withr::local_seed(1)
  once <- \(...) caret::trainControl("none", ...)
  columns <- c("a", "b", "share", "constant")
  fit <- caret::train(
    train[columns],
    train$y,
    "nnet",
    preProcess = c("zv", "BoxCox", "medianImpute", "pca", "spatialSign"),
    trControl = once(predictionBounds = c(3.5, NA)),
    tuneGrid = data.frame(size = 2, decay = 0.1),
    linout = TRUE,
    trace = FALSE
  )
  expect_own_answers(as_ferry(fit, "cpu"), fit, gaps)

  fit <- caret::train(
    class ~ a + shop,
    train,
    method = "glm",
    preProcess = "range",
    trControl = once()
  )
  model <- as_ferry(fit, "cpu")
  expect_equal(predict(model, test, "class"), predict(fit, test))
  expect_equal(
    as.data.frame(predict(model, test, "prob")),
    predict(fit, test, "prob"),
    ignore_attr = "row.names"
  )

  fit$preProcess$method$knnImpute <- "a"
  expect_error(as_ferry(fit), "knnImpute", class = "ferry_error_unsupported")
  fit$method <- "svmRadial"
  expect_error(as_ferry(fit), "svmRadial", class = "ferry_error_unsupported")
})

test_that("a recipe from a file is checked, and calls nothing of its own", {
  step <- list(
    kind = "clip",
    label = "range",
    from = "a",
    to = "a",
    low = "-inf"
  )
  load_with <- function(..., outputs = "a") {
    recipe <- list(
      columns = "a",
      steps = list(utils::modifyList(step, list(...))),
      outputs = outputs
    )
    network <- new_network()
    source <- network_source(network, "x", c(1, 1), "lm", list())
    source$model$annotations$recipe <- recipe
    load_source(source, new_load("Can't load.", "cpu"))
  }
  expect_equal(c(predict(load_with(high = 2), data.frame(a = 1:3))), c(1, 2, 2))

  call <- list(call = "system", arguments = list(), names = list())
  variables <- list(list(expression = call))
  damaged <- list(
    list(kind = "system"),
    list(label = 1),
    list(low = "quit()"),
    list(low = 1:2),
    list(from = "b"),
    list(to = c("a", "a")),
    list(outputs = "b"),
    list(outputs = c("a", "a")),
    list(kind = "levels"),
    list(kind = "coding", levels = c("u", "v"), coding = 1:3),
    list(kind = "project", weights = 1:2, least = 0),
    list(kind = "spatial_sign"),
    list(kind = "design"),
    list(
      kind = "design",
      design = list(intercept = FALSE, variables = variables, terms = list())
    )
  )
  for (change in damaged) {
    expect_error(do.call(load_with, change), class = "ferry_error_format")
  }
})

test_that("dummies of many levels are stored without their square matrix", {
  skip_without_tidymodels("nnet")
  withr::local_seed(1)
  rows <- data.frame(code = factor(1:1001), y = stats::rnorm(1001))
  spec <- parsnip::mlp("regression", hidden_units = 1, epochs = 1) |>
    parsnip::set_engine("nnet", MaxNWts = Inf)
  for (one_hot in c(FALSE, TRUE)) {
    fit <- recipes::recipe(y ~ code, rows) |>
      recipes::step_dummy(code, one_hot = one_hot) |>
      workflows::workflow(spec) |>
      generics::fit(rows)
    path <- withr::local_tempfile(fileext = ".ferry")
    ferry_close(ferry_save(as_ferry(fit), path))
    expect_lt(file.size(path), 2e5)
    expect_own_answers(ferry_load(path), fit, rows[c(1, 2, 500, 1001), ])
  }
})
