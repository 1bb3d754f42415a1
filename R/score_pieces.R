# From a unit to pieces: runs of rows that go through the worker in one call.
# This runs in a reader. A piece has:
#   arrays   the examples, for each input
#   kept     arrow arrays, by name
#   file     the rows' file, or each row's
#   row      their numbers in it
#   is_last  of its unit. Only such a piece may have no rows
#   empty_rows  as for a chunk

# Gives a function that gives the next piece, from `skip` rows into the unit.
unit_pieces <- function(lane, unit, skip) {
  if (lane$job$has_image_files) {
    return(image_file_pieces(lane, unit, skip))
  }
  task <- lane$task
  read_chunk <- NULL
  chunk <- NULL
  # After a passing error, the file is opened anew at the same row.
  next_chunk <- function() {
    reader <- read_chunk %||% open_chunks(lane, unit, skip)
    read_chunk <<- NULL
    chunk <- reader()
    read_chunk <<- reader
    chunk
  }
  rows_left <- \() if (is.null(chunk)) 0 else chunk$start + chunk$rows - skip
  function() {
    while (rows_left() <= 0) {
      if (isTRUE(chunk$is_last)) {
        return(list(is_last = TRUE, empty_rows = chunk$empty_rows))
      }
      attempt <- \() with_arrow_errors(task, next_chunk())
      # A bundle is not tried again, since its members will be.
      chunk <<- if (is_bundle(unit)) attempt() else with_retries(task, attempt)
      reader_note(as.character(unit$number))
    }
    first <- skip - chunk$start
    piece <- with_arrow_errors(task, cut_piece(lane, unit, chunk, first))
    skip <<- skip + length(piece$row)
    if (rows_left() == 0) {
      piece$is_last <- chunk$is_last
      piece$is_heavy <- chunk$is_heavy
      piece$empty_rows <- chunk$empty_rows
      release_held(chunk[["values"]])
      chunk <<- NULL
    }
    piece
  }
}

# As file_chunks(), but with the `kept` columns apart from the `values` that the
# encoder takes.
open_chunks <- function(lane, unit, skip) {
  read <- if (is_bundle(unit)) {
    bundle_chunks(lane, unit$members)
  } else {
    file_chunks(lane, unit, skip)
  }
  function() {
    chunk <- read()
    table <- chunk$table
    chunk$table <- NULL
    if (chunk$start + chunk$rows <= skip || chunk$rows == 0) {
      return(chunk)
    }
    task <- lane$task
    c(chunk, with_arrow_errors(task, split_table(lane, table, chunk), table))
  }
}

# As a shard's chunks, with their `file`, their count of `rows`, and what was
# `wanted` of them.
file_chunks <- function(lane, unit, skip) {
  job <- lane$job
  needed <- c(job$feed$inputs, job$keep)
  shard <- open_shard(
    lane$source,
    unit$names,
    unit$sizes,
    needed,
    job$csv,
    lane$task
  )
  # A file that is not Parquet after all is read whole by its first unit.
  if (is.null(shard$names) || (unit$slice > 1 && !isTRUE(shard$can_slice))) {
    shard$close()
    return(\() list(start = 0, rows = 0, is_last = TRUE))
  }
  if (!identical(shard$names, lane$checked$names)) {
    wanted <- wanted_of(shard$names, job, lane$task)
    lane$checked <- list(names = shard$names, wanted = wanted)
  }
  wanted <- lane$checked$wanted
  read <- shard$chunks(wanted, unit, skip)
  function() {
    chunk <- read()
    if (chunk$is_last) {
      shard$close()
    }
    rows <- chunk$table$num_rows
    c(chunk, list(file = unit$names, rows = rows, wanted = wanted))
  }
}

# What to read of a file whose columns have these `names`.
wanted_of <- function(names, job, task) {
  partitions <- setdiff(names(job$partitions), names)
  check_columns(c(names, partitions), job$feed, job$keep, task)
  wanted <- list(
    inputs = setdiff(job$feed$inputs, partitions),
    labels = job$feed$labels,
    blank_labels = job$feed$blank_labels,
    texts = job$feed$texts,
    keep = setdiff(job$keep, partitions)
  )
  # Some column must be read, to count the rows by.
  if (length(wanted_names(wanted)) == 0) {
    wanted$keep <- names[[1]]
  }
  wanted
}

split_table <- function(lane, table, chunk) {
  job <- lane$job
  feed <- job$feed
  rows <- chunk$rows
  wanted <- chunk$wanted
  table <- cast_table(join_tables(list(table)), "without_views")
  names <- names(table)
  keep_column <- function(name, type, is_coded) {
    if (!name %in% wanted$keep) {
      return(partition_column(job, chunk$file, name, rows))
    }
    column <- table$column(max(which(names == name)) - 1)
    column <- as_kept(column, name, type, lane$task)
    # The copy lets go of a buffer that the inputs may share. It would merge
    # dictionaries, which arrow cannot always do.
    needs_copy <- !is_coded && !isTRUE(chunk$is_apart)
    if (needs_copy) in_one_piece(column, rows) else column
  }
  kept <- Map(keep_column, job$keep, lane$kept$types, lane$kept$is_coded)
  inputs <- table$SelectColumns(match(wanted$inputs, names) - 1L)
  for (key in setdiff(feed$inputs, wanted$inputs)) {
    column <- partition_column(job, chunk$file, key, rows)
    if (key %in% feed$strings) {
      column <- column$cast(arrow::utf8())
    } else if (!key %in% feed$labels) {
      column <- cast_or_null(column, arrow::float64()) %||% column
    }
    field <- arrow::field(key, column$type)
    inputs <- inputs$AddColumn(
      inputs$num_columns,
      field,
      arrow::chunked_array(column)
    )
  }
  inputs <- with_orders(cast_table(inputs, "as_readable"), inputs, feed$ranked)
  list(
    kept = kept,
    names = names(inputs),
    is_heavy = inputs$nbytes() > 4 * chunk_bytes(),
    values = hold_table(inputs, lane$encoder)
  )
}

# `files` is the one file of all the `rows`, or each row's.
partition_column <- function(job, files, key, rows) {
  distinct <- unique(files)
  values <- vapply(distinct, \(name) unname(partition_values(name)[key]), "")
  type <- partition_type(job, key)
  if (length(distinct) == 1) {
    arrow::Scalar$create(unname(values))$cast(type)$as_array(rows)
  } else {
    arrow::Array$create(unname(values)[match(files, distinct)])$cast(type)
  }
}

# The `file` and `row` of a chunk's rows that follow the `first`.
origin_of <- function(chunk, first, rows) {
  taken <- first + seq_len(rows)
  if (is.null(chunk[["row"]])) {
    list(file = chunk$file, row = chunk$position + taken)
  } else {
    list(file = chunk$file[taken], row = chunk$row[taken])
  }
}

encode_span <- function(lane, span) {
  lane$encoder$encode_span(span, lane$job$feed, lane$inputs, lane$task)
}

cut_piece <- function(lane, unit, chunk, first) {
  labels_of <- function(rows) {
    origin <- origin_of(chunk, first, rows)
    sprintf("%s, row %.0f", quoted(origin$file), origin$row)
  }
  arrays_of <- function(rows) {
    map_rows <- row_mapper(lane, unit, chunk$start + first, labels_of(rows))
    position <- chunk$position + first
    span <- new_span(chunk$values, chunk$names, rows, first, position, map_rows)
    encode_span(lane, span)
  }
  rows <- min(chunk$rows - first, piece_rows(lane, \() arrays_of(1)))
  c(
    list(
      arrays = arrays_of(rows),
      kept = lapply(chunk$kept, \(column) column$Slice(first, rows)),
      is_last = FALSE
    ),
    origin_of(chunk, first, rows)
  )
}

image_file_pieces <- function(lane, unit, skip) {
  job <- lane$job
  function() {
    rows <- min(length(unit$names) - skip, piece_rows(lane))
    files <- unit$names[skip + seq_len(rows)]
    read <- file_reader(files, job$root, lane$source, lane$task)
    map_rows <- row_mapper(lane, unit, skip, quoted(files))
    span <- new_span(read, NULL, rows, map_rows = map_rows)
    arrays <- encode_span(lane, span)
    skip <<- skip + rows
    list(
      arrays = arrays,
      kept = lapply(rlang::set_names(as.character(job$keep)), \(key) {
        partition_column(job, files, key, rows)
      }),
      file = files,
      row = rep(1, rows),
      is_last = skip == length(unit$names)
    )
  }
}

# Few enough rows that results and decoded images stay small, and that a large
# model does not go long between parts. Neither the device nor the clock has a
# say, so that every call cuts its parts in the same places.
piece_rows <- function(lane, one_example = NULL) {
  encoder <- lane$encoder
  size <- if (!is.null(encoder$example_shape)) {
    prod(encoder$example_shape)
  } else {
    arrays <- one_example()
    on.exit(lapply(arrays, release_array))
    sum(vapply(arrays, \(array) prod(array$shape), 0))
  }
  rows <- min(
    chunk_bytes() / (8 * lane$output_width(size)),
    chunk_bytes() / (if (encoder$is_in_place) 128 else 4 * size),
    2^37 / length(lane$model$image)
  )
  2^max(floor(log2(rows)), 0)
}

# Gives a function from the numbers in an example to those in its outputs. The
# worker is asked now, since it is busy while pieces are cut.
output_width_rule <- function(model, task) {
  description <- description_of(model, task)
  encoded <- ask_encoders(model$annotations, "example_shape")
  examples <- known_examples(description, model$annotations) %||%
    if (!is.null(encoded)) rep(list(encoded), length(description$inputs))
  planned <- if (length(examples) > 0) {
    plan_one_example(model, examples, task)$outputs
  }
  shapes <- lapply(planned %||% description$outputs, \(port) port$shape[-1])
  # A size that is open is taken to be as large as the example.
  function(size) {
    width <- \(shape) prod(shape, if (anyNA(shape)) size, na.rm = TRUE)
    sum(vapply(shapes, width, 0))
  }
}

plan_one_example <- function(model, examples, task) {
  one_row <- \(shape, input) list(shape = c(1, shape), input = input)
  ask_for_plan(model, Map(one_row, examples, inputs_of(model, task)), task)
}
