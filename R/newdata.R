# Turning the data that users hold into examples.

# One array for each input, all with the same rows.
examples_for <- function(model, newdata, task, arg = "newdata") {
  if (missing(newdata)) {
    abort_task(task, x = "{.arg newdata} is absent; a model keeps no data.")
  }
  ports <- description_of(model, task)$inputs
  annotations <- model$annotations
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
    abort_task(
      task,
      x = "The inputs must have the same number of examples.",
      i = if (length(rows) > 0) "They have {toString(format_count(rows))}.",
      i = "Use {.fn ferry_run} for inputs that share no first axis."
    )
  }
  task$rows <- rows[[1]]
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
      data <- data[,
        match_columns(colnames(data), features, task),
        drop = FALSE
      ]
    }
  }
  shape <- as.double(dim(data))
  if (length(expected) == 1 && identical(shape[-1], 1)) {
    shape <- shape[[1]]
  }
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
    abort_task(
      task,
      x = if (length(absent) > 0) "Missing columns: {format_names(absent)}.",
      x = if (length(repeated) > 0) {
        "Repeated columns: {format_names(repeated)}."
      },
      i = "Columns are matched by name to the model's features."
    )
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
    abort_task(
      task,
      x = "Not numeric columns: {format_names(names(columns)[!usable])}.",
      i = "Convert or drop them, or name features with {.fn ferry_annotate}."
    )
  }
  values <- as.double(unlist(columns, use.names = FALSE))
  dim(values) <- c(nrow(frame), length(columns))
  if (.row_names_info(frame) > 0) {
    rownames(values) <- row.names(frame)
  }
  values
}

is_number_column <- function(column) {
  (is.numeric(column) || is.logical(column)) &&
    length(column) == NROW(column) &&
    !inherits(column, "integer64")
}
