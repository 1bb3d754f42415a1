# Numbers or strings as they stand: an array, a vector, or a table's columns.

array_encoder <- function() {
  new_encoder(encode_array, array_feed, encode_batch, is_in_place = TRUE)
}

encode_array <- function(data, input, task) {
  if (input$type == "string") {
    return(encode_strings(data, input, task))
  }
  if (is.list(data) && is.data.frame(data)) {
    return(encode_frame(as.list(data), data, input, task))
  }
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

# `columns` are those of `frame` that the input takes.
encode_frame <- function(columns, frame, input, task) {
  if (input$type == "string") {
    return(encode_string_columns(columns, frame, input, task))
  }
  blocks <- number_columns(columns, .row_names_info(frame, 2L), task)
  blocks_as_examples(blocks, frame, input$expected)
}

# An input with one axis takes a table of one column as a vector.
table_shape <- function(sizes, expected) {
  shape <- as.double(sizes)
  if (length(expected) == 1 && identical(shape[-1], 1)) shape[[1]] else shape
}

# The bridge reads the columns where they are, so that none is copied.
blocks_as_examples <- function(blocks, frame, expected) {
  rows <- .row_names_info(frame, 2L)
  columns <- if (rows > 0) {
    sum(as.double(lengths(blocks))) / rows
  } else {
    sum(vapply(blocks, NCOL, 0))
  }
  list(
    data = blocks,
    shape = table_shape(c(rows, columns), expected),
    row_names = if (.row_names_info(frame) > 0) row.names(frame)
  )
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

# Several inputs take the columns of their names. One input takes its own column
# if that holds the one number it needs, or else the only column of lists, or
# else all the columns that have no other use.
array_feed <- function(shard, others, inputs, task) {
  present <- c(shard$names, others$partitions)
  own <- columns_for(names(inputs), present)
  if (length(inputs) > 1) {
    return(batch_feed(as.list(own), inputs))
  }
  is_named <- all(own %in% present)
  shape <- inputs[[1]]$expected
  if (is_named && length(shape) > 0 && isTRUE(prod(shape[-1]) == 1)) {
    return(batch_feed(list(own), inputs))
  }
  unused <- c(others$keep, others$partitions, shard$descriptive)
  spare <- shard$names[!shard$names %in% unused]
  lists <- columns_of_type(shard, is_list_type)
  if (length(lists) > 1) {
    lists <- intersect(lists, if (is_named) own else spare)
  }
  columns <- if (length(lists) == 1) {
    lists
  } else if (length(spare) > 0) {
    spare
  } else {
    shard$names
  }
  batch_feed(list(columns), inputs)
}

batch_feed <- function(by_input, inputs) {
  c(
    list(inputs = unique(unlist(by_input)), by_input = by_input),
    string_feed(by_input, inputs)
  )
}

encode_batch <- function(span, feed, inputs, task) {
  encode_one <- function(input, names) {
    read <- if (input$type == "string") batch_string_array else batch_array
    read(span, match(names, span$names), input, task)
  }
  Map(encode_one, inputs, feed$by_input)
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
