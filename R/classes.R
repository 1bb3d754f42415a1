# From a model's scores to probabilities and classes.

# Which output holds the scores, how many there are, and what they mean.
class_scoring <- function(description, annotations, plan, task) {
  names <- names(description$outputs)
  if (length(names) > 1 && is.null(annotations[["output"]])) {
    abort_task(
      task,
      x = "The model has several outputs: {format_names(names)}.",
      i = "Say which holds the scores with {.code ferry_annotate(output = )}."
    )
  }
  output <- match(annotations[["output"]] %||% names, names)
  planned <- plan$outputs[[output]]
  example <- planned$shape[-1]
  if (
    sum(example != 1) > 1 || any(example == 0) || !is_float_type(planned$type)
  ) {
    abort_task(
      task,
      x = "Output {quoted(names[[output]])} is not one row of scores each.",
      i = "It is {planned$type}, of shape {format_shape(planned$shape, TRUE)}.",
      i = "Use {.code type = \"raw\"}."
    )
  }
  columns <- prod(example)
  classes <- annotations[["classes"]] %||%
    as.character(seq_len(max(columns, 2)))
  check_class_count(classes, columns, task)

  link <- annotations[["link"]] %||% "auto"
  if (link == "auto") {
    final <- description$outputs[[output]]$operator
    link <- if (final %in% c("Softmax", "Sigmoid")) "identity" else "softmax"
  }
  # A softmax over two classes, with the first one's score at zero.
  if (link == "softmax" && columns == 1) {
    link <- "sigmoid"
  }
  list(output = output, columns = columns, classes = classes, link = link)
}

check_class_count <- function(classes, columns, task) {
  if (length(classes) != max(columns, 2)) {
    abort_task(
      task,
      x = "The model scores {max(columns, 2)} classes, not {length(classes)}.",
      i = "Give {.arg classes} one name for each."
    )
  }
}

classify <- function(scores, scoring, type, row_names) {
  dim(scores) <- c(length(scores) / scoring$columns, scoring$columns)
  if (type == "prob") {
    probabilities <- as_probabilities(scores, scoring$link)
    dimnames(probabilities) <- list(row_names, scoring$classes)
    return(probabilities)
  }
  # Every link keeps the order of the scores, but may round close ones to a tie.
  best <- if (scoring$columns == 1) {
    1L + as.vector(scores > if (scoring$link == "identity") 0.5 else 0)
  } else {
    max.col(scores, ties.method = "first")
  }
  structure(best, names = row_names, levels = scoring$classes, class = "factor")
}

as_probabilities <- function(scores, link) {
  if (link == "softmax") {
    best <- cbind(seq_len(nrow(scores)), max.col(scores, ties.method = "first"))
    scores <- exp(scores - scores[best])
    return(scores / rowSums(scores))
  }
  if (link == "sigmoid") {
    scores[] <- stats::plogis(scores)
  }
  if (ncol(scores) == 1) cbind(1 - scores, scores) else scores
}
