# DALEX::explain() finds these by itself. Its defaults would take logits for
# probabilities, and every model for a regression.

# nolint start: object_name_linter.

#' @exportS3Method DALEX::yhat
yhat.ferry_model <- function(X.model, newdata, ...) {
  answer <- predict(X.model, newdata, type = "response")
  is_single <- NCOL(answer) == 1 + knows_classes(X.model)
  column <- attr(X.model, "predict_function_target_column") %||%
    if (is_single) NCOL(answer)
  if (is.null(column)) answer else unname(as.matrix(answer)[, column])
}

#' @exportS3Method DALEX::model_info
model_info.ferry_model <- function(model, is_multiclass = FALSE, ...) {
  type <- if (!knows_classes(model)) {
    "regression"
  } else if (is_multiclass) {
    "multiclass"
  } else {
    "classification"
  }
  version <- format(utils::packageVersion("ferry"))
  info <- list(package = "ferry", ver = version, type = type)
  structure(info, class = "model_info")
}

# nolint end
