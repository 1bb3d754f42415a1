# Each of parsnip's engines, behind each kind of preprocessor.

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
local({
  # The column must be used, and not this.
  b <- 2
  flow <- workflow(step_sqrt(numbers, b))
  for (engine in c("lm", "nnet", "glmnet")) {
    hidden <- add_model(flow, specs$y[[engine]], formula = y ~ a + I(a / b))
    add_fit(paste0(engine, ": a column that hides a value"), fit(hidden, train))
  }
})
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
