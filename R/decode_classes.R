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
  by_token <- isTRUE(plan[["by_token"]][output])
  example <- planned$shape[-seq_len(1 + by_token)]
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
    by_token = by_token,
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

classify <- function(scores, scoring, type, row_names, block, task) {
  check_presumed(scores, scoring, type, task)
  rows <- length(scores) / scoring$columns
  convert <- if (type == "prob") as_probabilities else best_class
  answer <- if (rows > 0 && length(scores) <= block) {
    convert(
      if (is.matrix(scores)) scores else matrix(scores, rows),
      scoring$link
    )
  } else {
    width <- if (type == "prob") length(scoring$classes) else 1
    convert_in_blocks(scores, scoring, convert, width, block)
  }
  attributes(answer) <- if (type == "prob") {
    list(
      dim = c(rows, length(scoring$classes)),
      dimnames = list(row_names, scoring$classes)
    )
  } else {
    list(names = row_names, levels = scoring$classes, class = "factor")
  }
  answer
}

# `convert(scores, link)` gives `width` values for each row.
convert_in_blocks <- function(scores, scoring, convert, width, block) {
  rows <- length(scores) / scoring$columns
  answer <- matrix(if (width == 1) NA_integer_ else NA_real_, rows, width)
  height <- ceiling(block / scoring$columns)
  offsets <- rows * (seq_len(scoring$columns) - 1)
  for (i in seq_len(ceiling(rows / height))) {
    at <- ((i - 1) * height + 1):min(i * height, rows)
    some <- if (is.matrix(scores)) {
      scores[at, , drop = FALSE]
    } else {
      matrix(scores[at + rep(offsets, each = length(at))], length(at))
    }
    answer[at, ] <- convert(some, scoring$link)
  }
  answer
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
