# From a model's scores to probabilities and classes.

# Which output holds the scores, how many there are, and what they mean.
class_scoring <- function(description, annotations, plan, task) {
  names <- names(description$outputs)
  check_has_classes(description, annotations, task)
  output <- scored_output(description, annotations)
  if (is.null(output)) {
    abort_task(
      task,
      x = "The model has several outputs: {format_names(names)}.",
      i = "Say which holds the scores with {.code ferry_annotate(output = )}."
    )
  }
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

  port <- description$outputs[[output]]
  list(
    output = output,
    columns = columns,
    classes = classes,
    link = link_of(port, annotations, columns),
    is_presumed = port$meaning == "presumed" && !is_link_stated(annotations)
  )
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

# The outputs, the answer, and the garbage that R lets build up on the way.
result_copies <- function(integers, scoring, type) {
  if (is.null(scoring)) {
    if (length(integers) > 0) 3L else 1L
  } else if (type == "class") {
    3L
  } else if (scoring$columns == 1) {
    6L
  } else {
    4L
  }
}

classify <- function(scores, scoring, type, row_names, task) {
  check_presumed(scores, scoring, type, task)
  rows <- length(scores) / scoring$columns
  answer <- if (type == "prob") {
    names <- list(row_names, scoring$classes)
    matrix(NA_real_, rows, length(scoring$classes), dimnames = names)
  } else {
    integer(rows)
  }
  # In blocks, since each step below makes a copy of what it works on.
  height <- ceiling(2^18 / scoring$columns)
  offsets <- rows * (seq_len(scoring$columns) - 1)
  for (first in seq(1, by = height, length.out = ceiling(rows / height))) {
    at <- first:min(first + height - 1, rows)
    block <- if (is.matrix(scores)) {
      scores[at, , drop = FALSE]
    } else {
      matrix(scores[at + rep(offsets, each = length(at))], length(at))
    }
    if (type == "prob") {
      answer[at, ] <- as_probabilities(block, scoring$link)
    } else {
      answer[at] <- best_class(block, scoring$link)
    }
  }
  if (type == "prob") {
    return(answer)
  }
  structure(
    answer,
    names = row_names,
    levels = scoring$classes,
    class = "factor"
  )
}

# Every link keeps the order of the scores, but may round close ones to a tie.
best_class <- function(scores, link) {
  if (ncol(scores) == 1) {
    1L + (scores > if (link == "identity") 0.5 else 0)
  } else {
    max.col(scores, ties.method = "first")
  }
}

as_probabilities <- function(scores, link) {
  if (link == "softmax") {
    largest <- scores[cbind(seq_len(nrow(scores)), best_class(scores, link))]
    # The largest is set outright, since Inf - Inf is NaN.
    powers <- replace(exp(scores - largest), which(scores == largest), 1)
    return(powers / rowSums(powers))
  }
  if (link == "sigmoid") {
    scores[] <- stats::plogis(scores)
  }
  if (ncol(scores) == 1) cbind(1 - scores, scores) else scores
}
