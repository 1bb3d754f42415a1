# From predicted pieces to Parquet parts. This runs in a reader.

# A part is cut when it has this many pieces, or a chunk's bytes.
most_pieces <- 8

write_piece <- function(lane, piece) {
  check_lease(lane)
  work <- piece$work
  if (!is.null(piece$columns)) {
    columns <- piece$columns()
    stored <- if (is.null(lane$model$annotations[["text"]])) {
      list(columns = columns, na_rows = sum(is.na(columns[[1]])))
    } else {
      stored_text_columns(columns, lane)
    }
    table <- output_table(piece, stored$columns, lane$task)
    work$tables <- c(work$tables, list(table))
    work$na_rows <- sum(work$na_rows, stored$na_rows)
  }
  bytes <- sum(vapply(work$tables, \(table) table$nbytes(), 0))
  if (
    !piece$is_last && length(work$tables) < most_pieces && bytes < chunk_bytes()
  ) {
    return(invisible())
  }
  number <- work$unit$number
  receipt <- work$receipt
  if (length(work$tables) > 0) {
    table <- join_tables(work$tables)
    part <- parquet_bytes(table)
    receipt$sizes <- c(receipt$sizes, length(part))
    receipt$rows <- receipt$rows + table$num_rows
    receipt$na_rows <- receipt$na_rows + work$na_rows
    lane$dest$write(part_name(lane$job$id, number, length(receipt$sizes)), part)
  }
  receipt$finished <- piece$is_last
  receipt$empty_rows <- piece$empty_rows %||% receipt$empty_rows
  # A bundle is done whole or not at all.
  if (is_bundle(work$unit)) {
    receipt$units <- length(work$unit$members)
  }
  if (piece$is_last || !is_bundle(work$unit)) {
    write_receipt(lane$dest, lane$job$id, number, receipt)
  }
  work$receipt <- receipt
  work$tables <- list()
  work$na_rows <- 0
  if (piece$is_last) {
    end_unit(lane, work, list(receipt = receipt))
  }
}

check_output_names <- function(names, task) {
  clashes <- unique(names[duplicated(names)])
  if (length(clashes) > 0) {
    abort_task(
      task,
      x = "The output would have two columns named {format_names(clashes)}.",
      i = "Drop them from {.arg keep}, or rename the classes."
    )
  }
}

output_table <- function(piece, columns, task) {
  files <- as_utf8(piece$file)
  origin <- list(
    .file = if (length(files) == 1) {
      arrow::Scalar$create(files)$as_array(length(piece$row))
    } else {
      files
    },
    .row = arrow::Array$create(piece$row)$cast(arrow::int64())
  )
  columns <- c(piece$kept, columns, origin)
  check_output_names(names(columns), task)
  numbered_table(columns)$RenameColumns(names(columns))
}

# Users' names must not be taken for arrow's arguments.
numbered_table <- function(columns) {
  table_of(rlang::set_names(columns, paste0("c", seq_along(columns))))
}

parquet_bytes <- function(table) {
  names <- names(table)
  # R could not read back a column of one of arrow's extension types.
  schema <- retyped(table$schema, "without_extensions")
  sink <- arrow::BufferOutputStream$create()
  # Numbers seldom repeat, and looking for repeats costs more than all the rest.
  properties <- arrow::ParquetWriterProperties$create(
    names,
    use_dictionary = !fields_of(schema)$is_number,
    write_statistics = !startsWith(names, ".")
  )
  writer <- arrow::ParquetFileWriter$create(schema, sink, properties)
  writer$WriteTable(table, chunk_size = table$num_rows)
  writer$Close()
  as.raw(sink$finish())
}
