#' Turn a model in R into a ferry model
#'
#' Converts a network from the nnet or neuralnet package, or a model from
#' MXNet's `mx.serialize()`. The result needs none of those packages, and can be
#' saved with [ferry_save()]. Given a ferry model, it places a copy anew.
#'
#' nnet's logistic units give exactly 0 below -15 and 1 above 15, and so do
#' these. Use `precision = "double"` for inputs that are not scaled.
#'
#' A fit with a numeric outcome and a linear output has no classes, and refuses
#' `type = "class"` and `"prob"` until it is given `classes` or a `link`.
#'
#' @section Formulas:
#' Column names, factor levels, contrasts and classes are kept as data, and
#' never as code. So a formula may use interactions, and may apply only these
#' functions to its columns:
#'
#' * `I()`, arithmetic, comparisons, `&`, `|`, `!`, `%in%`, `ifelse()`,
#'   `is.na()` and `cbind()`;
#' * `log()`, `log2()`, `log10()`, `log1p()`, `exp()`, `expm1()`, `sqrt()`,
#'   `abs()`, `sign()`, `sin()`, `cos()`, `tan()`, `tanh()`, `floor()`,
#'   `ceiling()`, `round()`, `pmin()` and `pmax()`;
#' * `poly()`, `scale()`, `splines::ns()` and `splines::bs()`, as whole terms;
#' * `cut()`, with its breaks given;
#' * `factor()`, `ordered()`, `as.factor()`, `as.ordered()`, `relevel()` and
#'   `addNA()`, without `labels`.
#'
#' Any other is a `ferry_error_unsupported` that names it.
#'
#' Whatever uses no column, such as `cutoff` in `I(x > cutoff)`, is worked out
#' once, in the formula's environment, and its value is kept. As in R, a column
#' of that name in new data takes the place of a single value.
#'
#' Levels that are numbers match however R prints them, so `100000` is
#' `"1e+05"`. If `NA` is a level, a missing value in a file is that level. In a
#' data frame it must be a level too, as for the fit's own `predict()`.
#'
#' To keep what `I(size >= "medium")` needs, the order of `size`, `as_ferry()`
#' evaluates the fit's `data` argument again, where the formula was written or
#' else where it is called. If those data are gone, the order must come from new
#' data. A text file has none, and is refused, unless the levels are numbers:
#' those are compared as such, with a `ferry_warning_levels`.
#'
#' @param x A model from `nnet::nnet()`, `nnet::multinom()`,
#'   `neuralnet::neuralnet()`, `mx.serialize()` or [ferry_load()].
#' @inheritParams ferry_load
#' @param ... `input_shape`, `threads`, `memory_limit`, `precision` and
#'   `timeout`, as for [ferry_load()]. A ferry model keeps those that are left
#'   out.
#' @param rep Which of a neuralnet model's repetitions to take.
#' @returns A `ferry_model`.
#' @export
#' @examplesIf rlang::is_installed("nnet")
#' fit <- nnet::multinom(Species ~ log(Petal.Length), iris, trace = FALSE)
#' model <- as_ferry(fit)
#' predict(model, iris[c(1, 51, 150), ], type = "class")
as_ferry <- function(x, device = "auto", ...) {
  UseMethod("as_ferry")
}

#' @export
as_ferry.default <- function(
  x,
  device = "auto",
  ...,
  penalty = NULL,
  trees = NULL,
  levels = NULL
) {
  if (is.null(fit_kind(x)) && !is_torch_model(x)) {
    expected <- paste(
      "a fit of lm, glm, glmnet, xgboost, ranger, lightgbm, nnet or neuralnet;",
      "a fitted workflow, parsnip or caret model; a serialized Keras or MXNet",
      "model; or a ferry model"
    )
    abort_argument(x, expected, "x", current_env())
  }
  settings <- list(penalty = penalty, trees = trees, levels = levels)
  convert_fit(x, device, ..., .settings = settings, .caller = caller_env())
}

#' @export
as_ferry.ferry_model <- function(x, device = "auto", ...) {
  check_model(x)
  load <- new_load("Can't place the model.", device, ..., .kept = x$options)
  anchor <- new.env(parent = emptyenv())
  register_session(new_load_session(load$options), load$options$id, anchor)
  finish_load(new_model(x$image, load$options, x$annotations, anchor), load)
}

#' @export
as_ferry.nnet <- function(x, device = "auto", ...) {
  convert_fit(x, device, ..., .caller = caller_env())
}

#' @rdname as_ferry
#' @export
as_ferry.nn <- function(x, device = "auto", ..., rep = 1) {
  settings <- list(rep = rep %||% 0)
  convert_fit(x, device, ..., .settings = settings, .caller = caller_env())
}

#' @export
as_ferry.MXFeedForwardModel <- function(x, device = "auto", ...) {
  load <- new_load("Can't convert the model.", device, ...)
  load_source(serialized_source(x, load$task), load)
}
