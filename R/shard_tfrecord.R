# TFRecord files. They are parsed in src/data/tfrecord.cpp, which gives every
# feature as a list. The first records decide which of them are single values,
# and which bytes are text.

tfrecord_shard <- function(blocks, task) {
  parser <- tfrecord_parser()
  read <- function() {
    repeat {
      block <- blocks$take()
      batch <- import_batch(
        tfrecord_parse(parser, block$bytes, block$is_last),
        task
      )
      if (batch$num_rows > 0 || block$is_last) {
        return(list(batch = batch, is_last = block$is_last))
      }
    }
  }
  first <- read()
  type_of <- function(name) {
    lists <- first$batch[[name]]
    if (longest_list(lists) > 1) {
      return(lists$type)
    }
    values <- lists$values()
    is_text <- is_binary_type(values$type) &&
      !is.null(cast_or_null(values, arrow::utf8()))
    if (is_text) arrow::utf8() else values$type
  }
  chunks <- function(wanted, unit, skip) {
    names <- unique(wanted_names(wanted))
    types <- lapply(names, type_of)
    form <- vapply(types, \(type) type$ToString(), "")
    sequential_chunks(function() {
      part <- first %||% read()
      first <<- NULL
      columns <- Map(
        \(name, type) as_feature(part$batch[[name]], name, type, task),
        names,
        types
      )
      list(table = table_of(columns), form = form, is_last = part$is_last)
    })
  }
  list(names = names(first$batch), type_of = type_of, chunks = chunks)
}

longest_list <- function(lists) {
  lengths <- arrow::call_function("list_value_length", lists)
  max(as.vector(lengths), 0, na.rm = TRUE)
}

as_feature <- function(lists, name, type, task) {
  if (is_list_type(type)) {
    return(lists)
  }
  if (longest_list(lists) > 1) {
    abort_task(
      task,
      x = "Feature {quoted(name)} has one value at first, and more later."
    )
  }
  arrow::call_function("list_element", lists, arrow::Scalar$create(0L))$cast(
    type
  )
}
