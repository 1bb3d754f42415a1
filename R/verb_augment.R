#' @importFrom generics augment
#' @export
generics::augment

#' Add a model's predictions to its data
#'
#' Like [predict()][predict.ferry_model()], but returns your data with the
#' predictions as new columns, named as tidymodels names them.
#'
#' @param x A model from [ferry_load()] or [as_ferry()].
#' @param newdata,new_data Data as for [predict()][predict.ferry_model()].
#' @param ... Must be empty.
#' @param type Which columns to add:
#'   * `"class"`: `.pred_class`.
#'   * `"prob"`: `.pred_<level>`, for each class.
#'   * `"raw"`: `.pred`, or `.pred_1` and so on if an example has several
#'     values, counted in R's order. Of several outputs, the one that
#'     [ferry_annotate()] names; otherwise each, as `.pred_<output>`.
#'   * `"response"`: `"prob"` if the classes are known, and otherwise `"raw"`.
#'   * `NULL`: the class and the probabilities if the classes are known, and
#'     otherwise `"raw"`.
#' @returns `newdata` with the new columns. A data frame keeps its class. A
#'   matrix becomes a data frame, a vector its column `x`, and image files its
#'   column `file`. Arrays and lists of inputs give the new columns alone.
#' @export
#' @examplesIf rlang::is_installed("nnet")
#' model <- as_ferry(nnet::multinom(Species ~ ., iris, trace = FALSE))
#' augment(model, iris[c(1, 51, 150), ])
augment.ferry_model <- function(x, newdata, ..., type = NULL, new_data) {
  check_no_dots(...)
  check_model(x)
  types <- column_types(type, x)
  if (!missing(new_data)) {
    newdata <- renamed_data(new_data, missing(newdata))
  }
  task <- new_task("Can't predict.")
  predictions <- predict_data(x, newdata, types, NULL, task)
  columns <- as_columns(predictions, types, x$annotations)
  frame <- as_frame(newdata, length(columns[[1]]), x$annotations)
  taken <- c(names(frame), names(columns))
  clashes <- intersect(names(columns), taken[duplicated(taken)])
  if (length(clashes) > 0) {
    abort_task(
      task,
      x = "These columns would be overwritten: {format_names(clashes)}.",
      i = "Rename or drop them, or the classes that they are named for."
    )
  }
  frame[names(columns)] <- columns
  frame
}

as_columns <- function(predictions, types, annotations) {
  # Spans have their own probabilities.
  if (is.data.frame(predictions[[1]])) {
    return(list(.pred_class = by_example(predictions[[1]])))
  }
  columns <- Map(prediction_columns, predictions, types, list(annotations))
  do.call(c, unname(columns))
}

prediction_columns <- function(
  prediction,
  type,
  annotations,
  prefix = ".pred"
) {
  if (type == "class") {
    return(list(.pred_class = unname(prediction)))
  }
  if (is.list(prediction)) {
    chosen <- annotations[["output"]]
    if (is.null(chosen)) {
      prefixes <- paste0(".pred_", names(prediction))
      return(do.call(
        c,
        unname(Map(
          prediction_columns,
          prediction,
          type,
          list(annotations),
          prefixes
        ))
      ))
    }
    prediction <- prediction[[chosen]]
  }
  # Texts differ in length, so their tokens cannot share columns.
  if (length(dim(prediction)) == 3 && !is.null(annotations[["text"]])) {
    return(rlang::set_names(list(by_example(prediction)), prefix))
  }
  width <- prod(dim(prediction)[-1])
  values <- matrix(prediction, NROW(prediction), width)
  suffixes <- if (type == "prob") {
    colnames(prediction)
  } else if (width != 1) {
    seq_len(width)
  }
  rlang::set_names(
    lapply(seq_len(width), \(j) values[, j]),
    if (is.null(suffixes)) prefix else sprintf("%s_%s", prefix, suffixes)
  )
}

as_frame <- function(newdata, rows, annotations) {
  if (is.data.frame(newdata)) {
    newdata
  } else if (is.matrix(newdata)) {
    as.data.frame(newdata)
  } else if (is_texts(newdata) && !is.null(annotations[["text"]])) {
    data.frame(text = unname(newdata))
  } else if (is.character(newdata) && !is.null(annotations[["image"]])) {
    data.frame(file = unname(newdata))
  } else if (
    !is.atomic(newdata) || is.raw(newdata) || length(dim(newdata)) > 2
  ) {
    data.frame(row.names = seq_len(rows))
  } else if (length(newdata) == rows) {
    data.frame(x = as.vector(newdata))
  } else {
    as.data.frame(t(newdata))
  }
}
