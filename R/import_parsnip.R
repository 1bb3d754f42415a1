# parsnip's fits, and the workflows that put a preprocessor before one.

parsnip_models <- c(
  c("linear_reg", "logistic_reg", "multinom_reg", "poisson_reg"),
  c("mlp", "boost_tree", "rand_forest")
)

parsnip_boosters <- c("xgboost", "lightgbm")
parsnip_engines <- c(
  c("lm", "glm", "glmnet", "nnet", "ranger", parsnip_boosters),
  "ferry"
)

parsnip_source <- function(fit, caller, task) {
  check_parsnip_engine(fit$spec, task)
  add_parsnip_fit(new_draft(NULL, task), fit, caller)
}

check_parsnip_engine <- function(spec, task) {
  model <- class(spec)[[1]]
  engine <- spec$engine
  mode <- spec$mode
  is_taken <- model %in%
    parsnip_models &&
    engine %in% parsnip_engines &&
    mode %in% c("regression", "classification")
  if (!is_taken) {
    abort_task(
      task,
      kind = "unsupported",
      x = paste(
        "{.fn {model}} with the engine {quoted(engine)}, for {mode}, is not",
        if (startsWith(engine, "brulee")) "supported yet." else "supported."
      ),
      i = "ferry takes the engines {format_names(parsnip_engines, 10)}."
    )
  }
}

# `is_sparse` is whether the engine is given a sparse matrix.
add_parsnip_fit <- function(draft, fit, caller, is_sparse = FALSE) {
  task <- draft$task
  spec <- fit$spec
  if (inherits(fit$fit, "try-error")) {
    abort_task(task, x = "Its engine failed, so there is no model in it.")
  }
  penalty <- if (spec$engine == "glmnet") rlang::eval_tidy(spec$args$penalty)
  source <- fit_source(fit$fit, caller, task, penalty = penalty)
  columns <- add_parsnip_formula(draft, fit$preproc) %||% fit$preproc$x_names
  if (spec$engine == "lightgbm") {
    # As bonsai does.
    columns <- add_level_numbers(draft, columns, first = 0)
  }
  if (spec$engine == "xgboost" && is_sparse) {
    # To xgboost, what a sparse matrix leaves out is missing.
    draft$label <- "sparse matrix"
    add_step(draft, "zero_as_missing", columns)
  }
  source <- with_draft(source, draft, columns)
  if (spec$mode == "regression") {
    return(as_regression(source))
  }
  is_reversed <- spec$engine == "xgboost" &&
    source$model$graph$outputs[[1]]$shape[[2]] == 1 &&
    event_level(spec, task) == "first"
  if (is_reversed) {
    source <- extend_source(source, \(network, y) {
      add_node(network, "Sub", 1, y)
    })
  }
  as_classifier(source, fit$lvl, task, spec$engine %in% parsnip_boosters)
}

# For an engine that takes no formula, parsnip works out the columns. Gives
# their names, or NULL if it has not.
add_parsnip_formula <- function(draft, preproc) {
  terms <- preproc[["terms"]]
  if (is.null(terms)) {
    return(NULL)
  }
  draft$label <- "model formula"
  indicators <- preproc$options$indicators
  if (indicators == "none") {
    return(add_model_frame(draft, terms, preproc$xlevels))
  }
  is_one_hot <- function(x) {
    indicators == "one_hot" && (is.logical(x) || is_unordered(x))
  }
  names <- add_formula(draft, terms, preproc$xlevels, is_one_hot = is_one_hot)
  setdiff(names, if (preproc$options$remove_intercept) "(Intercept)")
}

is_unordered <- function(x) is.factor(x) && !is.ordered(x)

event_level <- function(spec, task) {
  level <- rlang::get_expr(spec$eng_args[["event_level"]]) %||% "first"
  # parsnip fits with a variable's value, but predicts with its name.
  if (!rlang::is_string(level)) {
    abort_task(
      task,
      kind = "unsupported",
      x = "Its {.arg event_level} is not written as a string.",
      i = "Write {.code event_level = \"first\"} or {.code \"second\"}."
    )
  }
  level
}

workflow_source <- function(fit, caller, task) {
  if (!isTRUE(fit$trained)) {
    abort_task(
      task,
      x = "The workflow has not been fitted.",
      i = "Call {.fn fit} on it first."
    )
  }
  model <- fit$fit$fit
  check_parsnip_engine(model$spec, task)
  if (length(fit$post$actions) > 0) {
    abort_task(
      task,
      kind = "unsupported",
      x = "The workflow has a postprocessor, which ferry lacks.",
      i = "Fit it without {.fn add_tailor}, and adjust ferry's answers."
    )
  }
  blueprint <- fit$pre$mold$blueprint
  is_sparse <- model$spec$engine == "xgboost" && forges_sparse(blueprint, task)
  # butcher empties the first of these.
  molded <- c(
    colnames(fit$pre$mold$predictors),
    unlist(model$preproc[c("x_var", "x_names")])
  )
  draft <- blueprint_draft(blueprint, unique(molded), task)
  add_parsnip_fit(draft, model, caller, is_sparse)
}
