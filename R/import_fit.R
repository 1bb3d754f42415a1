#' Turn a model in R into a ferry model
#'
#' Converts a fit of `lm()`, `glm()`, glmnet, xgboost, ranger, lightgbm, nnet or
#' neuralnet, or a model from MXNet's `mx.serialize()`. The result needs none of
#' those packages, and can be saved with [ferry_save()]. `vignette("models")`
#' has examples. Given a ferry model, it makes a copy with another `device` or
#' other settings.
#'
#' A fitted workflow, a parsnip fit or a caret model brings its preprocessing
#' along; see [ferry-preprocessing].
#'
#' Other kinds of model give a `ferry_error_unsupported`. That includes those of
#' R's torch, luz and brulee, and those that only build on one of the above, as
#' `gam` builds on `glm`.
#'
#' @section What a fit predicts:
#' `type = "raw"` is on the scale of the outcome, like the library's own
#' `"response"`. It is never the linear predictor, or the margin that xgboost
#' and lightgbm call raw.
#'
#' | Outcome | `"raw"` | `"prob"` | `"response"` |
#' |---|---|---|---|
#' | Numbers | A column for each | Refused | `"raw"` |
#' | Two classes | The second one's probability | Two columns | `"prob"` |
#' | More, or ranger's | A probability for each | The same | `"prob"` |
#' | Binomial counts or shares | The chance of success | Two columns | `"raw"` |
#'
#' `"class"` is the likeliest class. Classes without labels are `"0"`, `"1"` and
#' so on; [ferry_annotate()] renames them.
#'
#' @section Linear models:
#' These compute in double precision by default, also once saved, because large
#' coefficients that nearly cancel would lose digits otherwise. To use a GPU,
#' give `precision = "single"`.
#'
#' * `lm()`, `aov()`, `glm()` and `MASS::glm.nb()` may have offsets and aliased
#'   coefficients, and any link of [make.link()] or [power()].
#' * glmnet may have any family; a Cox model gives the relative risk. An offset
#'   is a last column, `offset`, or `offset1` and so on for several outcomes.
#'
#' @section Trees:
#' Each row takes the same branches as in the original library. That includes a
#' row with `NA`, and one with a level that the model has not seen, which also
#' gives a `ferry_warning_levels`. Answers are rounded to single precision,
#' about seven digits. Columns are matched by name, if the fit has their names.
#'
#' * **xgboost**, from version 3, may have any booster and any built-in
#'   objective. `multi:softmax` gives probabilities too, and `binary:logitraw`
#'   gives its margin as `"raw"`. A `base_margin` is not kept. A cell that a
#'   sparse matrix leaves out is missing, so if the fit had such a matrix, give
#'   one too, or else `NA` in place of each zero.
#' * **ranger**'s survival forests are refused. A forest that votes gives the
#'   shares of its votes as probabilities, and a tie goes to the first class,
#'   where ranger draws lots.
#' * **lightgbm**'s linear trees are refused. It spells a space in a column's
#'   name as `_`, which `ferry_annotate(features = )` can undo.
#'
#' xgboost and lightgbm remember a factor only as numbers. Give `levels`, and
#' the model takes factors and text, matched by label. For `xgboost::xgboost()`,
#' ferry finds the levels itself if the fit's `x` still exists. Without levels,
#' give the numbers. xgboost then also takes a factor, whose levels must be in
#' the same order as in training.
#'
#' Trees and glmnet also take a sparse matrix, which is made dense in memory.
#'
#' @section Networks:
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
#' A few cases need care:
#'
#' * A variable from outside the data, such as `cutoff` in `I(x > cutoff)`, is
#'   looked up once, by `as_ferry()`, and its value is kept. As in R, if it is a
#'   single value, a column of that name in new data takes its place.
#' * Calls may nest 60 deep. In a sum, each `+` nests one deeper, so group the
#'   parts of a longer one in brackets.
#' * Levels that are numbers match however R prints them, so `100000` matches
#'   `"1e+05"`.
#' * A column of dates may be a predictor as it is. New data then need dates, or
#'   text such as `"2024-12-31"`. Date-times are refused.
#' * If `NA` is a level, a missing value in a file is that level. In a data
#'   frame it must be a level too, as for the fit's own `predict()`.
#' * A comparison such as `I(size >= "medium")` needs the order of the levels,
#'   which the fit does not keep. So `as_ferry()` looks for the training data,
#'   by evaluating the fit's `data` argument again. If they are gone, `size`
#'   must be an ordered factor in new data. A CSV file cannot say the order, and
#'   is an error unless the levels are numbers. Those are compared as numbers,
#'   with a `ferry_warning_levels`.
#'
#' @param x One of those fits, or a model from [ferry_load()].
#' @inheritParams ferry_load
#' @param ... `input_shape`, `threads`, `memory_limit`, `precision` and
#'   `timeout`, as for [ferry_load()]. A ferry model keeps those that are left
#'   out.
#' @param penalty For glmnet, what it calls `s`: one number, which a path of
#'   several needs. `cv.glmnet()` also takes `"lambda.min"`, and defaults to
#'   `"lambda.1se"`.
#' @param trees How many of ranger's trees, or of a booster's rounds, to take.
#'   By default all, or up to the best if training stopped early.
#' @param levels For xgboost and lightgbm, a list named by columns. Each is the
#'   levels that a factor had in training, or codes named by their labels.
#'   Levels count from 0 for xgboost, and from 1 for lightgbm, as they do in
#'   [data.matrix()].
#' @param rep Which of a neuralnet model's repetitions to take.
#' @returns A `ferry_model`.
#' @export
#' @examples
#' model <- as_ferry(glm(am ~ wt + hp, binomial, mtcars))
#' predict(model, new_data = head(mtcars), type = "response")
#'
#' @examplesIf rlang::is_installed("nnet")
#' fit <- nnet::multinom(Species ~ log(Petal.Length), iris, trace = FALSE)
#' model <- as_ferry(fit)
#' predict(model, iris[c(1, 51, 150), ], type = "class")
as_ferry <- function(x, device = "auto", ...) {
  UseMethod("as_ferry")
}

#' @rdname as_ferry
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
    hint <- if (is.character(x)) {
      "For a model in a file, use `ferry_load()`."
    } else if (inherits(x, "last_fit")) {
      "Take its workflow with `tune::extract_workflow()`."
    } else if (inherits(x, c("recipe", "model_spec"))) {
      "Put it in a workflow, and `fit()` that first."
    }
    abort_argument(x, expected, "x", current_env(), hint)
  }
  settings <- list(penalty = penalty, trees = trees, levels = levels)
  convert_fit(x, device, ..., .settings = settings, .caller = caller_env())
}

#' @export
as_ferry.ferry_model <- function(x, device = "auto", ...) {
  check_model(x)
  load <- new_load("Can't place the model.", device, ..., .kept = x$options)
  place_anew(x$image, x$annotations, load)
}

place_anew <- function(image, annotations, load) {
  anchor <- new.env(parent = emptyenv())
  register_session(new_load_session(load$options), load$options$id, anchor)
  finish_load(new_model(image, load$options, annotations, anchor), load)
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
