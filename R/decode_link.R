# What a model's scores mean, and so what turns them into probabilities.
# src/ops/ranges.h gives each output's `meaning`.

# The number of the output with the scores, or NULL if that is not known.
scored_output <- function(description, annotations) {
  names <- names(description$outputs)
  chosen <- annotations[["output"]] %||% names
  if (length(chosen) == 1) match(chosen, names)
}

is_link_stated <- function(annotations) {
  (annotations[["link"]] %||% "auto") != "auto"
}

link_of <- function(port, annotations, columns) {
  link <- if (is_link_stated(annotations)) {
    annotations$link
  } else if (port$meaning == "scores") {
    "softmax"
  } else {
    "identity"
  }
  # A softmax over two classes, with the first one's score at zero.
  if (link == "softmax" && isTRUE(columns == 1)) "sigmoid" else link
}

# Whether it is an R fit with a linear output, and nothing says that it has
# classes. An ONNX file has lost its origin, so it states its `outcome`.
is_regression <- function(description, annotations) {
  is_linear_fit <- description$origin %in% c("nnet", "neuralnet") &&
    description$outputs[[1]]$meaning == "scores"
  (is_linear_fit || !is.null(annotations[["outcome"]])) &&
    is.null(annotations[["classes"]]) &&
    !is_link_stated(annotations)
}

# sentence-transformers gives its output this name.
is_embedding <- function(description, annotations) {
  identical(names(description$outputs), "sentence_embedding") &&
    !is.null(annotations[["text"]]) &&
    is.null(annotations[["classes"]]) &&
    !is_link_stated(annotations)
}

check_has_classes <- function(description, annotations, task) {
  if (is_embedding(description, annotations)) {
    abort_task(
      task,
      x = "The model gives embeddings, and has no classes or probabilities.",
      i = "Use {.code type = \"raw\"}, or teach it some with {.fn ferry_train}."
    )
  }
  if (is_regression(description, annotations)) {
    abort_task(
      task,
      x = "The model predicts numbers, and has no classes or probabilities.",
      i = "It was fitted to a numeric outcome, with a linear output.",
      i = paste(
        "Use {.code type = \"raw\"}. If its outputs do score classes, give",
        "{.fn ferry_annotate} a {.arg link}."
      )
    )
  }
}

# Bounds could not show these to be probabilities, so each is looked at.
check_presumed <- function(scores, scoring, type, task) {
  # The best of several columns is the same under any link.
  if (!scoring$is_presumed || (type == "class" && scoring$columns > 1)) {
    return()
  }
  bounds <- c(min(scores, 0, na.rm = TRUE), max(scores, 1, na.rm = TRUE))
  outside <- bounds[abs(bounds - 0.5) > 0.505]
  if (length(outside) > 0) {
    abort_task(
      task,
      x = paste(
        "The output is made from probabilities, but holds",
        "{signif(outside[[1]], 3)}, which is not one."
      ),
      i = "Say what its scores mean with {.code ferry_annotate(link = )}."
    )
  }
}

# For print(). NULL unless the scores could be one row for each example.
describe_link <- function(description, annotations) {
  if (is_regression(description, annotations)) {
    return("none (a numeric outcome)")
  }
  if (is_embedding(description, annotations)) {
    return(NULL)
  }
  output <- scored_output(description, annotations)
  if (is.null(output)) {
    return(annotations[["link"]])
  }
  port <- description$outputs[[output]]
  example <- port$shape[-1]
  could_score <- is_float_type(port$type) && sum(example > 1, na.rm = TRUE) < 2
  if (!could_score && !is_link_stated(annotations)) {
    return(NULL)
  }
  columns <- if (is.null(port$shape)) NA else prod(example)
  link <- link_of(port, annotations, columns)
  if (link == "softmax" && is.na(columns)) {
    link <- "softmax, or sigmoid for one column"
  }
  paste0(link, if (!is_link_stated(annotations)) " (auto)")
}
