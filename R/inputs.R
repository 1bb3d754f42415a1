# Checking users' data against a model's inputs. The result for each input is
# list(data, shape): its numbers in R's order, and the shape to read them in.

# Puts a named list in the order of the model's inputs.
match_inputs <- function(values, ports, arg, task) {
  wanted <- names(ports)
  given <- rlang::names2(values)
  if (!is.list(values) || !setequal(given, wanted) || anyDuplicated(given)) {
    named <- is.list(values) && any(nzchar(given))
    abort_task(task, c(
      x = "{.arg {arg}} must be a list with the names {format_names(wanted)}.",
      i = if (named) "It has the names {format_names(given)}."
    ))
  }
  as.list(values)[wanted]
}

check_numeric <- function(data, port, task) {
  # bit64's integers pass for doubles, but their bits are not.
  if (!(is.numeric(data) || is.logical(data)) || inherits(data, "integer64")) {
    abort_task(task, c(
      x = "Input {quoted(port$name)} takes numbers, not {.obj_type_friendly {data}}.",
      i = "Convert it to a numeric vector, matrix or array."
    ))
  }
}

# `examples` is for predict(), where the first axis may have any length, and
# where NA is allowed.
check_array <- function(array, port, annotations, task, examples) {
  required <- required_shape(port, annotations)
  if (examples && length(required) > 0) required[[1]] <- NA
  if (!is.null(required) && !shapes_agree(array$shape, required)) {
    signal_error(
      "input",
      c(task$heading(), shape_mismatch(array, port, annotations, examples)),
      call = task$frame
    )
  }
  if (!is_float_type(port$type)) {
    check_integers(array$data, port, allow_missing = examples, task)
  }
  check_scaling(annotations, array$shape[-1], task)
  array
}

shape_mismatch <- function(array, port, annotations, examples) {
  expected <- expected_shape(port, annotations)
  given <- array$shape
  fits <- \(shape) shapes_agree(shape[-1], expected[-1])
  rank <- length(given)
  rearranged <- if (rank != length(expected) || fits(given)) {
    NULL
  } else if (rank == 2 && fits(rev(given))) {
    "The data look transposed. Use {.code t(x)}."
  } else if (rank == 4 && fits(given[c(1, 4, 2, 3)])) {
    "The channels seem to come last. Use {.code aperm(x, c(1, 4, 2, 3))}."
  }
  interpolate(c(
    x = if (is.null(expected)) {
      "Input {quoted(port$name)} got shape {format_shape(given)}."
    } else {
      paste(
        "Input {quoted(port$name)} expects shape",
        "{format_shape(expected, examples)}, and got {format_shape(given)}."
      )
    },
    i = rearranged %||% if (examples) "Examples go on the first axis."
  ))
}

# For a layer's complaint, which may or may not be about shapes.
shapes_context <- function(arrays, ports, annotations, examples) {
  lines <- Map(shape_mismatch, arrays, ports, list(annotations), examples)
  lines <- unlist(unname(lines))
  lines[names(lines) == "x" | !duplicated(lines)]
}

# Data for predict(): one array for each input, all with the same rows.
as_examples <- function(newdata, ports, annotations, task, arg = "newdata") {
  if (length(ports) == 1 && (!is.list(newdata) || is.data.frame(newdata))) {
    newdata <- rlang::set_names(list(newdata), names(ports))
  }
  arrays <- match_inputs(newdata, ports, arg, task)
  for (i in seq_along(ports)) {
    array <- as_example_array(arrays[[i]], ports[[i]], annotations, task)
    arrays[[i]] <- check_array(array, ports[[i]], annotations, task, TRUE)
  }
  rows <- vapply(arrays, \(array) array$shape[[1]], 0)
  if (length(unique(rows)) != 1) {
    abort_task(task, c(
      x = "The inputs must have the same number of examples.",
      i = if (length(rows) > 0) "They have {toString(format_count(rows))}.",
      i = "Use {.fn ferry_run} for inputs that share no first axis."
    ))
  }
  arrays
}

as_example_array <- function(data, port, annotations, task) {
  expected <- expected_shape(port, annotations)
  features <- annotations[["features"]]
  if (is.data.frame(data)) {
    data <- frame_to_matrix(data, features, task)
  }
  check_numeric(data, port, task)
  if (length(dim(data)) < 2) {
    if (length(features) < 2 || is.null(names(data))) {
      return(vector_as_examples(data, expected))
    }
    data <- t(data)
  }
  if (is.matrix(data) && !is.null(features) && !is.null(colnames(data))) {
    if (!identical(colnames(data), features)) {
      data <- data[, match_columns(colnames(data), features, task), drop = FALSE]
    }
  }
  shape <- as.double(dim(data))
  if (length(expected) == 1 && identical(shape[-1], 1)) shape <- shape[[1]]
  list(data = data, shape = shape, row_names = rownames(data))
}

# A vector is many examples if the model takes one number, and otherwise one.
# It is never folded into an image, whose layout would be a guess.
vector_as_examples <- function(data, expected) {
  example <- if (is.null(expected)) NA else expected[-1]
  long <- is.na(example) | example != 1
  if (!any(long)) {
    shape <- c(length(data), example)
    return(list(data = data, shape = as.double(shape), row_names = names(data)))
  }
  example <- if (sum(long) == 1) replace(example, long, length(data))
  list(data = data, shape = c(1, example %||% length(data)))
}

match_columns <- function(present, features, task) {
  absent <- setdiff(features, present)
  repeated <- intersect(features, present[duplicated(present)])
  if (length(absent) > 0 || length(repeated) > 0) {
    abort_task(task, c(
      x = if (length(absent) > 0) "Missing columns: {format_names(absent)}.",
      x = if (length(repeated) > 0) "Repeated columns: {format_names(repeated)}.",
      i = "Columns are matched by name to the model's features."
    ))
  }
  match(features, present)
}

frame_to_matrix <- function(frame, features, task) {
  columns <- as.list(frame)
  if (!is.null(features)) {
    columns <- columns[match_columns(names(columns), features, task)]
  }
  usable <- vapply(columns, is_number_column, NA)
  if (!all(usable)) {
    abort_task(task, c(
      x = "Columns must hold plain numbers: {format_names(names(columns)[!usable])}.",
      i = "Convert or drop them, or name the features with {.fn ferry_annotate}."
    ))
  }
  values <- as.double(unlist(columns, use.names = FALSE))
  dim(values) <- c(nrow(frame), length(columns))
  if (.row_names_info(frame) > 0) rownames(values) <- row.names(frame)
  values
}

is_number_column <- function(column) {
  (is.numeric(column) || is.logical(column)) && NCOL(column) == 1 &&
    !inherits(column, "integer64")
}
