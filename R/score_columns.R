# Which columns of a data set feed which of the model's inputs.

# The names that the model and the user state, before any file is seen.
stated_columns <- function(annotations, keep) {
  by_name <- Find(\(x) !is.null(x$columns), encoders_of(annotations))
  c(if (!is.null(by_name)) by_name$columns(), keep)
}

# The feed of the first encoder that takes the shard, as R/encoder.R describes
# it, with that `encoder`'s name. It is chosen once, from one shard, so that
# others may order their columns as they like.
choose_feed <- function(shard, inputs, keep, partitions, task) {
  if (length(inputs) == 0) {
    abort_task(task, x = "The model has no input for the data to go to.")
  }
  others <- list(keep = keep, partitions = partitions)
  encoders <- inputs[[1]]$encoders
  for (name in names(encoders)) {
    feed <- encoders[[name]]$feed(shard, others, inputs, task)
    if (!is.null(feed)) {
      return(c(feed, encoder = name))
    }
  }
}

encoder_of_feed <- function(feed, inputs) inputs[[1]]$encoders[[feed$encoder]]

columns_of_type <- function(shard, test) {
  Filter(\(name) test(shard$type_of(name)), setdiff(shard$names, shard$plain))
}

check_columns <- function(present, feed, keep, task) {
  match_columns(present, feed$inputs, task)
  absent <- setdiff(keep, present)
  repeated <- intersect(keep, present[duplicated(present)])
  if (length(absent) > 0 || length(repeated) > 0) {
    abort_task(
      task,
      x = if (length(absent) > 0) {
        "Missing columns to keep: {format_names(absent)}."
      },
      x = if (length(repeated) > 0) {
        "Repeated columns: {format_names(repeated)}."
      },
      i = "It has {format_names(present, 12)}."
    )
  }
}

check_column_names <- function(x, arg, call) {
  are_names <- is.character(x) && length(x) > 0 && !anyNA(x) && all(nzchar(x))
  if (!are_names || anyDuplicated(x)) {
    abort_argument(x, "distinct names of columns", arg, call)
  }
}

# The places of the columns that the argument `arg` names.
named_places <- function(present, wanted, arg, task) {
  counts <- vapply(wanted, \(name) sum(present %in% name), 0)
  if (any(counts != 1)) {
    abort_task(
      task,
      x = "No one column is named {format_names(wanted[counts != 1])}.",
      i = "{.arg {arg}} may name any of {format_names(present, 12)}."
    )
  }
  match(wanted, present)
}

# Some rows of a file, for an encoder:
#   values    what hold_table() gave for the feed's columns, which have `names`
#   rows      how many, after the `first` of those values
#   position  the rows of the file that come before them, for messages
#   map_rows(read, decode)  gives decode(read(i)) for each row, or NULL where
#             that fails or has crashed a reader before
new_span <- function(
  values,
  names,
  rows,
  first = 0,
  position = 0,
  map_rows = NULL
) {
  list(
    values = values,
    names = names,
    rows = rows,
    first = first,
    position = position,
    map_rows = map_rows
  )
}

hold_table <- function(table, encoder) {
  if (encoder$is_in_place) take_batch(table) else table
}

# Hands a table's columns to the bridge, without a copy if each is in one piece.
take_batch <- function(table) {
  rows <- table$num_rows
  take <- \(x) batch_take(arrow::as_record_batch_reader(x)$export_to_c, rows)
  take(table) %||% take(in_one_piece(table, rows))
}

# R's collector cannot see the memory behind a handle, so it is freed by hand.
release_held <- function(x) {
  if (typeof(x) == "externalptr") handle_release(x)
}

release_array <- function(array) release_held(array$data)
