# Compares workflows, parsnip fits and caret models with their own predict().
source("tools/peers/round_trip.R")
suppressPackageStartupMessages({
  library(recipes)
  library(parsnip)
  library(workflows)
  library(caret)
})

make_rows <- function(n) {
  pick <- \(labels, odds = NULL) sample(labels, n, TRUE, odds)
  sizes <- c("small", "medium", "large")
  colours <- c("red", "dark blue", "green", "1e+05", "teal")
  rows <- data.frame(
    id = sprintf("row %d", seq_len(n)),
    a = rnorm(n, 3, 2),
    b = rlnorm(n),
    share = runif(n),
    count = rpois(n, 2),
    constant = 1,
    colour = factor(pick(colours, c(8, 6, 5, 1, 1)), colours),
    size = ordered(pick(sizes), sizes),
    shop = pick(c("north", "south", "east", "west"), c(8, 6, 5, 1)),
    flag = pick(c(TRUE, FALSE))
  )
  rows$twin <- 2 * rows$a + 1
  score <- with(rows, a / 2 - log(b) + (colour == "red") + flag - share * count)
  score <- score + (rows$shop == "east") - (rows$size == "large") + rnorm(n)
  rows$y <- exp(score / 4)
  rows$two <- factor(ifelse(score > 1, "yes", "no"), c("yes", "no"))
  rows$three <- cut(score, c(-Inf, 0, 2, Inf), c("low", "mid", "high"))
  rows
}

with_holes <- function(rows) {
  for (name in c("a", "b", "count", "colour", "shop")) {
    rows[[name]][sample(nrow(rows), nrow(rows) / 12)] <- NA
  }
  rows
}

set.seed(1)
train <- make_rows(400)
test <- make_rows(120)
holed_train <- with_holes(train)
holed <- with_holes(test)
novel <- transform(
  holed,
  colour = replace(as.character(colour), 1:4, "pink"),
  shop = replace(shop, 3:8, "online")
)

parsnip_answers <- function(fit, data) {
  model <- if (inherits(fit, "workflow")) extract_fit_parsnip(fit) else fit
  if (model$spec$mode == "regression") {
    return(list(raw = predict(fit, data)$.pred))
  }
  # parsnip puts a network's probabilities through a second softmax.
  is_network <- inherits(model$spec, "mlp")
  prob <- as.matrix(predict(fit, data, if (is_network) "raw" else "prob"))
  if (ncol(prob) == 1) {
    prob <- cbind(1 - prob, prob)
  }
  list(prob = prob, class = predict(fit, data)$.pred_class)
}

caret_answers <- function(fit, data) {
  if (fit$modelType == "Regression") {
    list(raw = predict(fit, data))
  } else {
    list(prob = predict(fit, data, "prob"), class = predict(fit, data))
  }
}

# The first argument of the script, if any, is a pattern for the cases to run.
add_fit <- function(name, fit, data = test) {
  if (!grepl(c(commandArgs(TRUE), "")[[1]], name, perl = TRUE)) {
    return(invisible())
  }
  set.seed(1)
  suppressWarnings(force(fit))
  answers <- if (inherits(fit, "train")) caret_answers else parsnip_answers
  add_case(name, as_ferry(fit), data, suppressWarnings(answers(fit, data)))
}

# Steps -------------------------------------------------------------------

numbers <- recipe(y ~ a + b + share + count, train)
labels <- recipe(y ~ a + colour + size + shop + flag, train)
gaps <- recipe(y ~ a + b + count + colour + shop, holed_train)
everything <- update_role(
  recipe(y ~ ., train[setdiff(names(train), c("two", "three"))]),
  id,
  new_role = "id"
)
predictors <- all_numeric_predictors
nominal <- all_nominal_predictors

# A network is not indifferent to its inputs' scales, as a linear model is.
network <- mlp("regression", "nnet", hidden_units = 3, penalty = 1, epochs = 30)
add_steps <- function(name, recipe, data = test, training = train, ...) {
  flow <- add_recipe(workflow(spec = network), recipe, ...)
  add_fit(paste("steps:", name), fit(flow, training), data)
}

add_steps(
  "center, scale",
  numbers |> step_center(a, b) |> step_scale(b, count, factor = 2)
)
add_steps("normalize", numbers |> step_normalize(predictors()))
add_steps(
  "range",
  numbers |>
    step_range(a, b, min = -1, max = 2) |>
    step_range(count, clipping = FALSE)
)
add_steps(
  "log",
  numbers |>
    step_log(b) |>
    step_log(count, base = 2, offset = 1) |>
    step_log(a, signed = TRUE, base = 3)
)
add_steps(
  "sqrt, inverse",
  numbers |> step_sqrt(count) |> step_inverse(b, offset = 2)
)
add_steps(
  "logit, invlogit",
  numbers |>
    step_range(count) |>
    step_logit(share, count, offset = 0.01) |>
    step_invlogit(a)
)
add_steps(
  "BoxCox, YeoJohnson",
  numbers |> step_BoxCox(b, share) |> step_YeoJohnson(a, count)
)
add_steps("spatialsign", numbers |> step_spatialsign(a, b, count))
add_steps(
  "relu, ratio, intercept",
  numbers |>
    step_relu(a, shift = 3) |>
    step_relu(b, reverse = TRUE, smooth = TRUE) |>
    step_ratio(a, count, denom = denom_vars(b, share)) |>
    step_intercept(value = 2)
)
add_steps("pca", numbers |> step_pca(predictors(), num_comp = 2))
add_steps(
  "pca, scaled and kept",
  numbers |>
    step_pca(
      a,
      b,
      count,
      threshold = 0.5,
      keep_original_cols = TRUE,
      options = list(center = TRUE, scale. = TRUE)
    )
)
add_steps(
  "poly",
  numbers |>
    step_poly(a, b, degree = 3) |>
    step_poly(share, options = list(raw = TRUE))
)
add_steps(
  "ns, bs",
  numbers |>
    step_ns(a, deg_free = 11) |>
    step_ns(count, deg_free = 1) |>
    step_bs(b, deg_free = 5, degree = 2) |>
    step_bs(share)
)
if (rlang::is_installed("splines2")) {
  wide <- transform(test, a = 2 * a - 3)
  add_steps(
    "spline_b",
    numbers |>
      step_spline_b(a, deg_free = 6) |>
      step_spline_b(b, degree = 2, complete_set = TRUE),
    wide
  )
  add_steps(
    "spline_natural",
    numbers |> step_spline_natural(a, b, deg_free = 4),
    wide
  )
  add_steps("spline_nonnegative", numbers |> step_spline_nonnegative(a), wide)
  add_steps("spline_monotone", numbers |> step_spline_monotone(a), wide)
  add_steps("spline_convex", numbers |> step_spline_convex(a), wide)
  add_steps(
    "poly_bernstein",
    numbers |> step_poly_bernstein(a, role = "predictor", degree = 4),
    train
  )
}
add_steps("no step", labels)
add_steps("dummy", labels |> step_dummy(nominal()))
add_steps("dummy, one-hot", labels |> step_dummy(nominal(), one_hot = TRUE))
add_steps(
  "dummy, contrasts and names",
  labels |>
    step_dummy(colour, contrasts = "contr.sum", naming = \(var, lvl, ordinal) {
      paste0(var, seq_along(lvl))
    }) |>
    step_dummy(size, contrasts = "contr.helmert")
)
add_steps(
  "relevel, unorder",
  labels |>
    step_relevel(shop, ref_level = "south") |>
    step_unorder(size) |>
    step_dummy(shop, size)
)
add_steps(
  "string2factor",
  recipe(y ~ a + shop + colour, train, strings_as_factors = FALSE) |>
    step_string2factor(shop) |>
    step_factor2string(colour) |>
    step_string2factor(colour) |>
    step_dummy(shop, colour),
  blueprint = hardhat::default_recipe_blueprint(strings_as_factors = FALSE)
)
add_steps(
  "interact",
  labels |>
    step_dummy(shop) |>
    step_interact(~ a:starts_with("shop") + a:colour + a:flag:size)
)
add_steps(
  "filters",
  everything |>
    step_zv(all_predictors()) |>
    step_nzv(all_predictors()) |>
    step_lincomb(predictors()) |>
    step_corr(predictors()) |>
    step_rm(share) |>
    step_filter_missing(all_predictors())
)
add_steps(
  "skipped",
  numbers |>
    step_log(y, skip = TRUE) |>
    step_filter(a > 0) |>
    step_naomit(b) |>
    step_sqrt(count, skip = TRUE)
)
imputed <- gaps |>
  step_indicate_na(a, shop) |>
  step_impute_mean(a, count) |>
  step_impute_median(b)
add_steps("impute", imputed |> step_impute_mode(nominal()), holed, holed_train)
add_steps(
  "unknown, other",
  imputed |>
    step_other(nominal(), threshold = 0.1) |>
    step_unknown(nominal()) |>
    step_dummy(nominal()),
  novel,
  holed_train
)
with_novel <- imputed |>
  step_novel(nominal()) |>
  step_unknown(nominal()) |>
  step_dummy(nominal())
add_steps("novel", with_novel, novel, holed_train)
add_steps(
  "novel, allowed",
  with_novel,
  novel,
  holed_train,
  blueprint = hardhat::default_recipe_blueprint(
    allow_novel_levels = TRUE,
    intercept = TRUE
  )
)

# parsnip's engines -------------------------------------------------------

boosted <- \(mode, ...) {
  set_engine(boost_tree(mode, trees = 15, tree_depth = 4), "xgboost", ...)
}
forest <- \(mode, ...) set_engine(rand_forest(mode, trees = 15), "ranger", ...)
specs <- list(
  y = list(
    lm = linear_reg(),
    glm = set_engine(linear_reg(), "glm", family = Gamma("log")),
    glmnet = linear_reg(engine = "glmnet", penalty = 0.013, mixture = 0.5),
    nnet = network,
    xgboost = boosted("regression"),
    `xgboost, stopped early` = set_args(
      boosted("regression", validation = 0.3),
      trees = 200,
      stop_iter = 3,
      learn_rate = 0.8
    ),
    ranger = forest("regression"),
    `ranger, ordering levels` = forest(
      "regression",
      respect.unordered.factors = "order"
    )
  ),
  two = list(
    glm = logistic_reg(),
    glmnet = logistic_reg(engine = "glmnet", penalty = 0.02),
    nnet = set_mode(network, "classification"),
    xgboost = boosted("classification"),
    `xgboost, second level` = boosted("classification", event_level = "second"),
    ranger = forest("classification")
  ),
  three = list(
    multinom = multinom_reg(penalty = 0.1),
    glmnet = multinom_reg(engine = "glmnet", penalty = 0.02),
    nnet = set_mode(network, "classification"),
    xgboost = boosted("classification"),
    ranger = forest("classification")
  )
)
if (rlang::is_installed("bonsai")) {
  library(bonsai)
  light <- \(mode) boost_tree(mode, "lightgbm", trees = 15, min_n = 5)
  specs$y$lightgbm <- light("regression")
  specs$two$lightgbm <- specs$three$lightgbm <- light("classification")
}

plain <- c("a", "b", "count")
for (outcome in names(specs)) {
  formula_of <- \(...) reformulate(c(...), outcome)
  rich <- formula_of("a * shop", "log(b)", "poly(share, 2)", "size", "flag")
  simple <- formula_of("a", "log(b)", "colour", "size")
  coded <- recipe(formula_of(plain, "colour", "shop"), train) |>
    step_normalize(a) |>
    step_other(colour, threshold = 0.1)
  for (engine in names(specs[[outcome]])) {
    spec <- specs[[outcome]][[engine]]
    takes_factors <- grepl("ranger|lightgbm", engine)
    formula <- if (takes_factors) simple else rich
    recipe <- if (takes_factors) coded else step_dummy(coded, nominal())
    add <- \(how, ...) add_fit(paste0(engine, " for ", outcome, ": ", how), ...)
    add("formula", fit(spec, formula, train))
    add("x and y", fit_xy(spec, train[plain], train[[outcome]]))
    add("workflow, formula", fit(workflow(formula, spec), train))
    add("workflow, recipe", fit(workflow(recipe, spec), train))
    add(
      "workflow, variables",
      fit(workflow(workflow_variables(!!outcome, !!plain), spec), train)
    )
    add(
      "workflow, model formula",
      fit(
        add_model(
          workflow(coded),
          spec,
          formula = formula_of("a", "sqrt(b)", "colour")
        ),
        train
      )
    )
    if (grepl("xgboost|ranger|lightgbm", engine)) {
      add("missing values", fit(workflow(recipe, spec), holed_train), novel)
    }
  }
}

for (engine in c("lm", "glmnet", "xgboost")) {
  flow <- workflow(y ~ a * factor(count) + as.factor(shop), specs$y[[engine]])
  add_fit(
    paste0(engine, ": factors made in a workflow"),
    fit(flow, train),
    train
  )
}
for (indicators in c("traditional", "one_hot", "none")) {
  for (intercept in c(TRUE, FALSE)) {
    blueprint <- hardhat::default_formula_blueprint(
      intercept = intercept,
      indicators = indicators
    )
    flow <- add_formula(
      workflow(spec = network),
      y ~ a:b + colour + flag + size + splines::ns(share, 2),
      blueprint = blueprint
    )
    add_fit(paste("blueprint:", indicators, intercept), fit(flow, train))
  }
}
for (engine in intersect(c("glmnet", "xgboost", "lightgbm"), names(specs$y))) {
  sparse <- gaps |>
    step_impute_mean(predictors()) |>
    step_unknown(nominal()) |>
    step_dummy(nominal(), sparse = "yes")
  add <- \(how, flow) {
    add_fit(paste0(engine, ": ", how), fit(flow, holed_train), holed)
  }
  spec <- specs$y[[engine]]
  add("sparse dummies", workflow(sparse, spec))
  add(
    "dummies made dense",
    workflow(step_normalize(sparse, predictors()), spec)
  )
  blueprint <- hardhat::default_recipe_blueprint(composition = "dgCMatrix")
  add(
    "sparse blueprint",
    add_recipe(workflow(spec = spec), sparse, blueprint = blueprint)
  )
}
add_fit(
  "xgboost: sparse dummies with gaps",
  fit(
    workflow(step_dummy(gaps, nominal(), sparse = "yes"), specs$y$xgboost),
    holed_train
  ),
  holed
)

# caret -------------------------------------------------------------------

once <- \(...) trainControl("none", ...)
unit <- data.frame(size = 3, decay = 1)
methods <- list(
  lm = list(outcomes = "y"),
  glm = list(outcomes = c("y", "two")),
  glmStepAIC = list(outcomes = "two", trace = 0),
  glmnet = list(tuneGrid = data.frame(alpha = 0.5, lambda = 0.017)),
  nnet = list(tuneGrid = unit, trace = FALSE, maxit = 30),
  multinom = list(
    outcomes = c("two", "three"),
    tuneGrid = unit["decay"],
    trace = FALSE
  ),
  ranger = list(num.trees = 15)
)
for (method in names(methods)) {
  settings <- methods[[method]]
  outcomes <- settings$outcomes %||% c("y", "two", "three")
  settings$outcomes <- NULL
  for (outcome in outcomes) {
    if (method == "ranger") {
      rule <- if (outcome == "y") "variance" else "gini"
      settings$tuneGrid <- data.frame(
        mtry = 2,
        splitrule = rule,
        min.node.size = 5
      )
    }
    add <- function(how, ...) {
      control <- once(classProbs = outcome != "y")
      arguments <- c(list(..., method = method, trControl = control), settings)
      add_fit(
        paste0("caret's ", method, " for ", outcome, ": ", how),
        do.call(caret::train, arguments)
      )
    }
    add(
      "formula",
      reformulate(c("a * shop", "log(b)", "size", "flag"), outcome),
      data = train,
      preProcess = c("center", "scale")
    )
    add(
      "x and y",
      train[c(plain, if (method != "glmnet") "colour")],
      train[[outcome]],
      preProcess = "range"
    )
    recipe <- recipe(reformulate(c(plain, "shop"), outcome), train) |>
      step_YeoJohnson(b) |>
      step_dummy(shop)
    add("recipe", recipe, data = train)
  }
}

treatments <- list(
  c("BoxCox", "center"),
  c("YeoJohnson", "scale"),
  "expoTrans",
  "invHyperbolicSine",
  c("zv", "nzv", "corr", "center", "scale"),
  c("zv", "pca"),
  c("zv", "pca", "spatialSign"),
  c("zv", "spatialSign"),
  c("zv", "medianImpute", "range"),
  c("zv", "medianImpute", "YeoJohnson", "pca")
)
for (treatment in treatments) {
  has_gaps <- "medianImpute" %in% treatment
  columns <- c(plain, "share", "twin", if ("zv" %in% treatment) "constant")
  training <- if (has_gaps) holed_train else train
  add_fit(
    paste("preProcess:", toString(treatment)),
    caret::train(
      training[columns],
      training$y,
      "nnet",
      preProcess = treatment,
      trControl = once(),
      tuneGrid = unit,
      linout = TRUE,
      trace = FALSE,
      maxit = 30
    ),
    if (has_gaps) holed else test
  )
}
add_fit(
  "caret's formula that leaves out a factor",
  caret::train(
    y ~ a + size + shop - shop,
    train,
    method = "lm",
    trControl = once()
  )
)
add_fit(
  "caret's best tuning",
  caret::train(
    three ~ a + b + colour,
    train,
    method = "glmnet",
    tuneLength = 3,
    trControl = trainControl("cv", 2, classProbs = TRUE)
  )
)
add_fit(
  "caret's bounds",
  caret::train(
    y ~ a + b,
    train,
    method = "lm",
    trControl = once(predictionBounds = c(1.1, 1.6))
  )
)
add_fit(
  "caret's limits",
  caret::train(
    y ~ a + b,
    train,
    method = "lm",
    trControl = once(predictionBounds = c(TRUE, FALSE))
  ),
  transform(test, b = b * 9)
)
add_fit(
  "caret's changed outcome",
  caret::train(
    step_log(numbers, y, b),
    train,
    method = "lm",
    trControl = once()
  )
)
add_fit(
  "caret's neuralnet",
  caret::train(
    y ~ a + share,
    train[1:40, ],
    method = "neuralnet",
    preProcess = "range",
    trControl = once(),
    threshold = 0.1,
    tuneGrid = data.frame(layer1 = 2, layer2 = 0, layer3 = 0)
  )
)

absent <- c("recipes", "hardhat", "parsnip", "workflows", "caret", "nnet")
quit(status = !check_round_trips(c(absent, "glmnet", "xgboost", "ranger")))
