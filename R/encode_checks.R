# Checking users' data against a model's inputs, and explaining a misfit.

# Puts a named list in the order of the model's inputs.
match_inputs <- function(values, inputs, arg, task) {
  wanted <- names(inputs)
  given <- if (is.list(values)) rlang::names2(values)
  is_match <- length(given) == length(wanted) && all(wanted %in% given)
  if (!is.list(values) || !is_match) {
    named <- is.list(values) && any(nzchar(given))
    abort_task(
      task,
      x = "{.arg {arg}} must be a list with the names {format_names(wanted)}.",
      i = if (named) "It has the names {format_names(given)}.",
      i = if (is.character(values) && "input_ids" %in% wanted) {
        "For text, use {.fn predict} after {.code ferry_annotate(text = )}."
      }
    )
  }
  as.list(values)[wanted]
}

# bit64's integers pass for doubles, but their bits are not.
is_numbers <- function(data) {
  (is.numeric(data) || is.logical(data)) &&
    !(is.object(data) && inherits(data, "integer64"))
}

# Gives the array with its `input`. With `examples`, the first axis may have any
# length, and NA is allowed.
checked_array <- function(array, input, task, examples = TRUE) {
  array$input <- input
  required <- input$required
  if (!is.null(required)) {
    if (examples) {
      required[[1]] <- NA
    }
    if (!shapes_agree(array$shape, required)) {
      lines <- c(task$heading(), shape_mismatch(array, examples))
      signal_error("input", lines, call = task$frame)
    }
  }
  array <- elements_of(input)$settle(array, examples, task)
  if (length(input$center) > 1 || length(input$scale) > 1) {
    check_scaling(input, array$shape[-1], task)
  }
  array
}

shape_mismatch <- function(array, examples) {
  input <- array$input
  expected <- input$expected
  given <- array$shape
  fits <- \(shape) shapes_agree(shape[-1], expected[-1])
  rank <- length(given)
  long <- \(shape) shape[is.na(shape) | shape != 1]
  is_example <- \(shape) identical(long(shape), long(expected[-1]))
  lacks_ones <- rank < length(expected) &&
    (is_example(given) || is_example(given[-1]))
  rearranged <- if (rank == 2 && length(expected) == 3) {
    sequence_advice(given, expected, examples)
  } else if (examples && rank > 1 && lacks_ones) {
    "Axes of size 1 are missing. Index with {.code drop = FALSE} to keep them."
  } else if (!examples || rank != length(expected) || fits(given)) {
    NULL
  } else if (rank == 2 && fits(rev(given))) {
    "The data look transposed. Use {.code t(x)}."
  } else if (rank == 4 && fits(given[c(1, 4, 2, 3)])) {
    "The channels seem to come last. Use {.code aperm(x, c(1, 4, 2, 3))}."
  }
  advice <- input[["note"]] %||%
    rearranged %||%
    if (examples && !fits(given)) "Examples go on the first axis."
  interpolate(c(
    x = if (is.null(expected)) {
      "Input {quoted(input$name)} got shape {format_shape(given)}."
    } else {
      paste(
        "Input {quoted(input$name)} expects shape",
        "{format_shape(expected, examples)}, and got {format_shape(given)}."
      )
    },
    rlang::set_names(as.character(advice), "i")
  ))
}

# A matrix can stand for sequences in several ways, so none is guessed.
sequence_advice <- function(given, expected, examples) {
  example <- expected[-1]
  if_each_row <- function(meaning, code, ...) {
    sprintf("If each row is %s, use {.code %s}.", meaning, sprintf(code, ...))
  }
  ways <- c(
    if (shapes_agree(given, example)) {
      if_each_row("a step of one example", "array(x, c(1, dim(x)))")
    },
    if (shapes_agree(c(given[[2]], 1), example)) {
      if_each_row("a sequence of single values", "array(x, c(dim(x), 1))")
    },
    if (shapes_agree(c(1, given[[2]]), example)) {
      if_each_row("a sequence of one step", "array(x, c(nrow(x), 1, ncol(x)))")
    },
    if (isTRUE(all(example > 1) && prod(example) == given[[2]])) {
      if_each_row(
        "a whole sequence, step after step",
        "aperm(array(x, c(nrow(x), %.0f, %.0f)), c(1, 3, 2))",
        example[[2]],
        example[[1]]
      )
    }
  )
  c(
    paste(
      "A matrix has 2 axes, but this input takes an array of 3. For a sequence",
      "model, they are usually examples, time steps and features."
    ),
    if (examples) ways,
    if (examples) "Indexing an array keeps its axes with {.code drop = FALSE}."
  )
}

# Lines to go with a layer's complaint, which may or may not be about shapes.
shapes_context <- function(arrays, examples = TRUE) {
  arrays <- Filter(\(array) is.null(array[["texts"]]), arrays)
  lines <- unlist(lapply(unname(arrays), shape_mismatch, examples))
  lines[names(lines) == "x" | !duplicated(lines)]
}
