# Numbers and logicals, for any input but one of strings.

number_elements <- function() {
  list(
    from_array = encode_numbers,
    from_columns = encode_number_columns,
    from_batch = batch_array,
    given = given_numbers,
    settle = with_checked_integers
  )
}

encode_numbers <- function(data, input, task) {
  if (!is_numbers(data)) {
    if (is.character(data)) {
      abort_text(data, input, task)
    }
    abort_not_numbers(data, input, task)
  }
  sizes <- dim(data)
  if (length(sizes) < 2) {
    return(vector_as_examples(data, input$expected))
  }
  list(
    data = data,
    shape = table_shape(sizes, input$expected),
    row_names = dimnames(data)[[1]]
  )
}

encode_number_columns <- function(columns, frame, input, task) {
  blocks <- number_columns(columns, .row_names_info(frame, 2L), task)
  blocks_as_examples(blocks, frame, input$expected)
}

# `columns` are numbers in the span's batch, from 1. With a `shape`, each row is
# that already, in R's order.
batch_array <- function(span, columns, input, task, shape = NULL) {
  # Rows that are all null do not show how wide they are.
  example <- if (is.null(shape)) input$expected[-1] %||% NA else prod(shape)
  array <- unwrap(
    batch_examples(
      span$values,
      columns - 1,
      span$first,
      span$rows,
      span$position + 1,
      replace(as.double(example), is.na(example), -1),
      integer_ranges[[input$type]]
    ),
    task
  )
  array$shape <- c(span$rows, shape %||% array$shape[-1])
  checked_array(array, input, task)
}

given_numbers <- function(data, input, task) {
  if (!is_numbers(data)) {
    abort_not_numbers(data, input, task)
  }
  list(data = data)
}

# The values of a handle are checked by the bridge.
with_checked_integers <- function(array, allow_missing, task) {
  input <- array$input
  if (input$stored == "int64" && typeof(array$data) != "externalptr") {
    values <- unlist(array$data, use.names = FALSE)
    check_integers(values, input, allow_missing, task)
  }
  array
}

abort_not_numbers <- function(data, input, task) {
  abort_task(
    task,
    x = paste(
      "Input {quoted(input$name)} takes numbers,",
      "not {.obj_type_friendly {data}}."
    ),
    i = if (is.factor(data)) {
      "Give it the numbers that the levels stood for when it was trained."
    } else {
      "Convert it to a numeric vector, matrix or array."
    }
  )
}

# One column of text makes as.matrix() turn every column into text.
abort_text <- function(data, input, task) {
  names <- if (is.matrix(data)) colnames(data)
  texts <- Filter(\(j) length(first_text(data[, j])) > 0, seq_along(names))
  abort_task(
    task,
    x = if (input$is_alone) {
      "The model takes numbers, not {.obj_type_friendly {data}}."
    } else {
      "Input {quoted(input$name)} takes numbers, not text."
    },
    i = if (length(texts) > 0) {
      "These columns hold text: {format_names(names[texts])}."
    },
    i = if (any(grepl("[.](png|jpe?g)$", data, TRUE, useBytes = TRUE))) {
      "For images, first call {.code ferry_annotate(model, image = list())}."
    } else {
      "Convert it to numbers, or give a data frame."
    }
  )
}
