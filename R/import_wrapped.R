#' Preprocessing from tidymodels and caret
#'
#' [as_ferry()] takes a fitted workflow, a parsnip fit or a caret model, with
#' its preprocessing. The result takes the same raw data as the fit's own
#' `predict()`, and no longer needs tidymodels or caret. This page lists the
#' engines and the steps that ferry supports.
#'
#' @section Engines:
#' * parsnip: `"lm"`, `"glm"`, `"glmnet"`, `"nnet"`, `"xgboost"`, `"ranger"`,
#'   `"lightgbm"` and `"ferry"`, for regression and classification.
#' * caret: `"lm"`, `"glm"`, `"lmStepAIC"`, `"glmStepAIC"`, `"glmnet"`,
#'   `"nnet"`, `"multinom"`, `"neuralnet"` and `"ranger"`, from a formula, a
#'   recipe, or `x` and `y`.
#'
#' Classes are in the outcome's order. Where two classes share one column,
#' `type = "raw"` is the probability of the second.
#'
#' For `mlp()` with nnet, parsnip puts the network's probabilities through a
#' second softmax, which draws them together. ferry gives the network's own, as
#' `predict(fit, type = "raw")` does. The classes are the same.
#'
#' @section Workflows:
#' A workflow may have a recipe, a formula or variables, and a formula for its
#' model. Formulas may use the functions that [as_ferry()] lists. A
#' postprocessor is refused.
#'
#' For `factor(x)` in `add_formula()`, a workflow keeps only the levels that
#' have a column. Any other counts as the first, with no warning.
#'
#' @section Steps of a recipe:
#' These are taken, each with `step_` before its name:
#'
#' * Scaling: `center`, `scale`, `normalize`, `range` and `spatialsign`.
#' * Transforms: `log`, `sqrt`, `inverse`, `logit`, `invlogit`, `BoxCox`,
#'   `YeoJohnson` and `relu`.
#' * Factors: `dummy`, `other`, `novel`, `unknown`, `relevel`, `unorder`,
#'   `string2factor` and `factor2string`.
#' * Missing values: `impute_mean`, `impute_median`, `impute_mode` and
#'   `indicate_na`.
#' * Filters: `zv`, `nzv`, `corr`, `lincomb`, `filter_missing`, `rm`, and
#'   `select` without renaming.
#' * New columns: `pca`, `interact`, `ratio`, `intercept`, `poly`, `ns`, `bs`,
#'   `spline_b`, `spline_natural`, `spline_nonnegative`, `spline_monotone`,
#'   `spline_convex` and `poly_bernstein`. Periodic splines are refused.
#'
#' Any other step gives a `ferry_error_unsupported` that names it. Do that work
#' on your data before the recipe, both when you fit and when you predict.
#'
#' A step with `skip = TRUE` is always allowed, and is skipped, as in `bake()`.
#' So after `step_log(y, skip = TRUE)`, answers are logs, as the workflow's are.
#'
#' @section caret's preProcess:
#' `"center"`, `"scale"`, `"range"`, `"BoxCox"`, `"YeoJohnson"`, `"expoTrans"`,
#' `"invHyperbolicSine"`, `"medianImpute"`, `"pca"`, `"spatialSign"`, and the
#' filters are taken, in caret's order. `"knnImpute"`, `"bagImpute"` and `"ica"`
#' are refused.
#'
#' @section New data:
#' Only the columns that reach the model are needed. The outcome, ids, and
#' columns that a filter drops may be absent.
#'
#' A missing value is imputed where the fit imputes it, and otherwise goes to
#' trees that take one, or gives `NA` for its row. No row is dropped.
#'
#' A level that the fit has not seen counts as missing, with a
#' `ferry_warning_levels`, unless `step_novel()` or `step_other()` handles it.
#' As in tidymodels, those steps do so only if the column was text in training,
#' or the blueprint has `allow_novel_levels = TRUE`. Where the fit's own
#' `predict()` would stop with an error at such a level, its row gives `NA`.
#'
#' @section ONNX:
#' An ONNX file has no place for the preprocessing. [ferry_save()] writes a
#' model that takes the processed columns, and gives a
#' `ferry_warning_preprocessing`. A column `x` that was changed is there called
#' `processed(x)`, so that raw data are an error and not a wrong answer.
#'
#' @name ferry-preprocessing
#' @examplesIf rlang::is_installed(c("parsnip", "recipes", "workflows"))
#' \donttest{
#' recipe <- recipes::recipe(mpg ~ wt + hp, mtcars) |>
#'   recipes::step_log(hp) |>
#'   recipes::step_normalize(wt)
#' fit <- workflows::workflow(recipe, parsnip::linear_reg()) |>
#'   parsnip::fit(mtcars)
#' predict(as_ferry(fit), head(mtcars))
#' }
NULL

# Puts a draft's steps before an engine's source. An engine that has no formula
# takes its features by name, or else the `columns` that it was fitted to.
with_draft <- function(source, draft, columns) {
  annotations <- source_annotations(source)
  design <- annotations[["design"]]
  # lightgbm respells its columns' names.
  features <- if (source$model$origin != "lightgbm") annotations[["features"]]
  outputs <- if (is.null(design)) features %||% columns else features
  if (is.null(design) && source$model$origin == "ranger") {
    # A forest that keeps no labels takes factors as data.matrix() gives them.
    outputs <- add_level_numbers(draft, outputs, first = 1)
  }
  wanted <- if (is.null(design)) outputs else design_inputs(draft, design)
  is_free <- draft$is_open && length(draft$steps) == 0
  absent <- if (!is_free) setdiff(wanted, names(draft$columns))
  if (length(absent) > 0) {
    abort_unmatched(draft, "does not give {format_names(absent)}")
  }
  if (is.null(design)) {
    check_outputs(draft, outputs, source_width(source))
  }
  if (length(finish_recipe(draft, wanted)$steps) == 0) {
    return(with_annotations(source, features = outputs))
  }
  if (!is.null(design)) {
    draft$label <- "model formula"
    outputs <- features %||% numbered("x", source_width(source))
    add_design(draft, design, outputs)
  }
  recipe <- finish_recipe(draft, outputs)
  with_annotations(
    source,
    design = NULL,
    recipe = recipe,
    features = processed_names(recipe)
  )
}

# Gives the `columns`, with one of numbers in the place of each factor.
add_level_numbers <- function(draft, columns, first) {
  draft$label <- "level numbers"
  for (i in which(vapply(draft$columns[columns], is.factor, NA))) {
    levels <- levels(draft$columns[[columns[[i]]]])
    name <- fresh_names(draft, paste0("code(", columns[[i]], ")"))
    coding <- list(coding = seq_along(levels) - 1 + first)
    add_coding(draft, columns[[i]], name, levels, coding)
    columns[[i]] <- name
  }
  columns
}

check_outputs <- function(draft, outputs, width) {
  if (length(outputs) != width) {
    abort_unmatched(draft, "gives {length(outputs)} columns, not {width}")
  }
  labels <- names(Filter(is.factor, draft$columns[outputs]))
  if (length(labels) > 0) {
    abort_unmatched(draft, "leaves labels in {format_names(labels)}")
  }
}

abort_unmatched <- function(draft, how, .envir = parent.frame()) {
  how <- interpolate(how, .envir)
  abort_task(
    draft$task,
    kind = "unsupported",
    x = "For new data, its preprocessing {how}, which its engine cannot take.",
    i = "Check that the fit's own {.fn predict} works."
  )
}

# Without its recipe, as in an ONNX file, a model must not take raw columns for
# those that were changed.
processed_names <- function(recipe) {
  changes <- function(step) {
    design <- step[["design"]]
    outline <- if (!is.null(design)) design_outline(design)
    setdiff(step$to, outline$needed[outline$bare])
  }
  changed <- intersect(recipe$columns, unlist(lapply(recipe$steps, changes)))
  names <- recipe$outputs
  make_unique(ifelse(
    names %in% changed,
    sprintf("processed(%s)", names),
    names
  ))
}

as_regression <- function(source) {
  with_annotations(source, classes = NULL, link = NULL, outcome = "numeric")
}

# An engine that `is_coded` was fitted to numbers, and has no labels of its own.
as_classifier <- function(source, levels, task, is_coded = FALSE) {
  annotations <- source_annotations(source)
  own <- annotations[["classes"]]
  is_labelled <- !is_coded && length(own) > 0 && all(own %in% levels)
  classes <- if (is_labelled) own else as.character(levels)
  width <- source$model$graph$outputs[[1]]$shape[[2]]
  gives_probabilities <- is.null(annotations[["outcome"]]) &&
    (annotations[["link"]] %||% "identity") == "identity"
  if (!gives_probabilities || length(classes) != max(width, 2)) {
    abort_task(
      task,
      kind = "unsupported",
      x = "Its engine gives no probability for each of {format_names(levels)}.",
      i = "Fit it with the usual objective, and with no level that is unused."
    )
  }
  with_annotations(source, classes = classes)
}
