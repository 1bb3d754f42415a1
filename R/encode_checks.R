# Checking users' data against a model's inputs. The result for each input is
# list(data, shape): its numbers in R's order, and the shape to read them in.
# `data` may be a list of vectors and matrices, which stand side by side.

# Puts a named list in the order of the model's inputs.
match_inputs <- function(values, ports, arg, task) {
  wanted <- names(ports)
  given <- rlang::names2(values)
  if (!is.list(values) || !setequal(given, wanted) || anyDuplicated(given)) {
    named <- is.list(values) && any(nzchar(given))
    abort_task(
      task,
      x = "{.arg {arg}} must be a list with the names {format_names(wanted)}.",
      i = if (named) "It has the names {format_names(given)}."
    )
  }
  as.list(values)[wanted]
}

check_numeric <- function(data, port, task) {
  # bit64's integers pass for doubles, but their bits are not.
  if (!(is.numeric(data) || is.logical(data)) || inherits(data, "integer64")) {
    abort_task(
      task,
      x = paste(
        "Input {quoted(port$name)} takes numbers,",
        "not {.obj_type_friendly {data}}."
      ),
      i = "Convert it to a numeric vector, matrix or array."
    )
  }
}

# `examples` is for predict(), where the first axis may have any length, and
# where NA is allowed.
check_array <- function(array, port, annotations, task, examples) {
  required <- required_shape(port, annotations)
  if (examples && !is.null(required)) {
    required[[1]] <- NA
  }
  if (!is.null(required) && !shapes_agree(array$shape, required)) {
    signal_error(
      "input",
      c(
        task$heading(),
        shape_mismatch(array, port, annotations, examples, task)
      ),
      call = task$frame
    )
  }
  if (!is_float_type(port$type)) {
    values <- unlist(array$data, use.names = FALSE)
    check_integers(values, port, allow_missing = examples, task)
  }
  check_scaling(annotations, array$shape[-1], task)
  array
}

shape_mismatch <- function(array, port, annotations, examples, task) {
  expected <- expected_shape(port, annotations)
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
  advice <- task$shape_note %||%
    rearranged %||%
    if (examples && !fits(given)) "Examples go on the first axis."
  interpolate(c(
    x = if (is.null(expected)) {
      "Input {quoted(port$name)} got shape {format_shape(given)}."
    } else {
      paste(
        "Input {quoted(port$name)} expects shape",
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

# For a layer's complaint, which may or may not be about shapes.
shapes_context <- function(arrays, ports, annotations, examples, task) {
  lines <- Map(
    shape_mismatch,
    arrays,
    ports,
    list(annotations),
    examples,
    list(task)
  )
  lines <- unlist(unname(lines))
  lines[names(lines) == "x" | !duplicated(lines)]
}
