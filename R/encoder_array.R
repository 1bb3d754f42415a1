# Numbers or strings as they stand: an array, a vector, or a table's columns.

array_encoder <- function() {
  new_encoder(encode_array, array_feed, encode_batch, is_in_place = TRUE)
}

encode_array <- function(data, input, task) {
  elements <- elements_of(input)
  if (is.list(data) && is.data.frame(data)) {
    elements$from_columns(as.list(data), data, input, task)
  } else {
    elements$from_array(data, input, task)
  }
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
    elements_of(input)$from_batch(span, match(names, span$names), input, task)
  }
  Map(encode_one, inputs, feed$by_input)
}
