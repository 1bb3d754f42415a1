# What a model is trained towards, and what that makes of its annotations.
# `outcome` is as open_examples() describes it.

# A target has:
#   loss
#   classes      their names, if the rows are labelled
#   are_indices  whether its numbers are those of classes, from 0
#   shape        of one row
#   is_new       whether the model was made for another outcome
#   stored       the type in which it crosses to the worker
#   scaling      the model's `outcome_scaling`, if that applies
new_target <- function(outcome, loss, model, task) {
  has_labels <- outcome$kind == "classes"
  loss <- loss %||% if (has_labels) "cross_entropy" else "mse"
  is_numeric <- loss != "cross_entropy"
  are_indices <- has_labels ||
    (!is_numeric && lacks_class_axis(outcome$shape, model, task))
  float <- if (model$options$precision == "double") "float64" else "float32"
  scaling <- model$annotations[["outcome_scaling"]]
  is_scaled <- is_numeric && length(scaling$center) == prod(outcome$shape)
  list(
    loss = loss,
    classes = outcome$classes,
    are_indices = are_indices,
    shape = outcome$shape,
    is_new = isTRUE(outcome$is_new),
    stored = if (are_indices) "int64" else float,
    scaling = if (is_scaled) scaling
  )
}

# Whether a row of this shape has one axis fewer than the model's scores.
lacks_class_axis <- function(shape, model, task) {
  scores <- output_shape(model, task)
  length(shape) == length(scores) - 1 && !identical(scores, 1)
}

# The members of `train_begin` that describe it.
target_members <- function(target, annotations) {
  list(
    loss = target$loss,
    target = list(
      shape = I(as.double(target$shape)),
      classes = if (!is.null(target$classes)) I(target$classes),
      are_indices = target$are_indices
    ),
    new_head = target$is_new,
    output = annotations[["output"]],
    link = annotations[["link"]],
    scores = target$scaling$layer
  )
}

target_array <- function(target, y, task) {
  if (target$loss == "cross_entropy" && is.null(target$classes)) {
    check_unlabelled(y, target$are_indices, task)
  }
  rows <- NROW(y)
  if (!is.null(target$scaling)) {
    by_column <- \(values) rep(values, each = rows)
    y <- (y - by_column(target$scaling$center)) /
      by_column(target$scaling$scale)
  }
  list(
    data = y,
    shape = as.double(c(rows, target$shape)),
    input = list(name = "y", stored = target$stored)
  )
}

check_unlabelled <- function(y, are_indices, task) {
  if (are_indices && !are_whole(y, 0)) {
    abort_task(
      task,
      x = "{.arg y} must hold the numbers of classes, from 0.",
      i = "Or give probabilities, in the shape of the model's output."
    )
  }
  # Probabilities that were computed in float32 may stray a little.
  if (!are_indices && (min(y) < -1e-5 || max(y) > 1 + 1e-5)) {
    abort_task(
      task,
      x = "For cross-entropy, {.arg y} must hold probabilities, from 0 to 1.",
      i = "Scale a mask of 0 and 255 to that, or give another {.arg loss}."
    )
  }
}

# Numbers of another shape than the output are a mistake, unless a model that
# was made for something else is plainly being turned into a regression.
check_new_head <- function(target, annotations, task) {
  is_regression <- target$loss != "cross_entropy" &&
    prod(target$shape) == 1 &&
    any(c("classes", "image", "text") %in% names(annotations))
  if (is.null(target$classes) && !is_regression) {
    abort_task(
      task,
      x = paste(
        "{.arg y} has shape {format_shape(c(NA, target$shape), TRUE)},",
        "which is not that of the model's output."
      ),
      i = "For classes, give a factor."
    )
  }
}

# `begun` is the worker's reply to `train_begin`.
trained_annotations <- function(annotations, target, begun, description) {
  has_classes <- target$loss == "cross_entropy"
  if (begun$new_head) {
    annotations[c("classes", "link", "outcome_scaling")] <- NULL
    annotations$outcome <- "numeric"
  }
  if (has_classes) {
    annotations[c("outcome", "outcome_scaling")] <- NULL
    annotations$classes <- target$classes %||% annotations[["classes"]]
    annotations$link <- begun$link
  }
  names_output <- has_classes && length(description$outputs) > 1
  if (begun$new_head) {
    annotations$output <- NULL
  } else if (names_output) {
    annotations$output <- begun$output
  }
  annotations
}

# The annotation of a network whose output is that of a `layer`, times a `scale`
# and plus a `center`. Its loss is taken at that layer, where numbers are near 1
# whatever the outcome's units.
read_outcome_scaling <- function(x, description, annotations, task) {
  is_valid <- is.list(x) &&
    rlang::is_string(x[["layer"]]) &&
    is.numeric(x[["center"]]) &&
    is.numeric(x[["scale"]]) &&
    length(x$center) == length(x$scale) &&
    isTRUE(all(x$scale > 0))
  if (!is_valid) {
    abort_task(task, x = "Its outcome's scaling is not one that ferry wrote.")
  }
  x[c("layer", "center", "scale")]
}
