# A shard is one data file, open in a reader. Whatever its format, it has:
#   names          of its columns; NULL if it is empty
#   plain          some of those that are known to hold ordinary numbers
#   type_of(name)  a column's arrow type
#   chunks(wanted, unit, skip)  as below
#   close()        for the file
#   can_slice      whether chunks() heeds a unit's `slice` of its `slices`
#
# `wanted` has the names of the model's `inputs`, those of them that are
# `labels`, and those to `keep`. The first `skip` rows of the unit are not
# needed, but may come all the same. chunks() gives a function that gives the
# next chunk:
#   table     the inputs, and then the kept columns
#   start     the rows of the unit that come before it
#   position  the rows of the file that come before it
#   is_last

chunk_bytes <- function() getOption("ferry.chunk_bytes", 2^25)

# The format is told by content. `needed` are the names to find a header by.
open_shard <- function(store, name, size, needed, task) {
  file <- store$open(name)
  opened <- FALSE
  on.exit(if (!opened) file$close())
  if (file$GetSize() != size) {
    abort_task(task, x = "It has changed since this call began.")
  }
  # Where the name leaves no doubt, that saves a request to S3.
  is_parquet <- endsWith(name, ".parquet")
  head <- if (!is_parquet) as.raw(file$ReadAt(0, 12))
  shard <- if (is_parquet || starts_with_bytes(head, charToRaw("PAR1"))) {
    scan <- if (!is.null(store$scan)) \(...) store$scan(name, ...)
    c(parquet_shard(file, scan), can_slice = TRUE)
  } else if (starts_with_bytes(head, charToRaw("ARROW1"))) {
    ipc_file_shard(file)
  } else {
    streamed_shard(file, head, name, needed, task)
  }
  opened <- TRUE
  c(shard, close = \() file$close())
}

starts_with_bytes <- function(bytes, start) {
  identical(utils::head(bytes, length(start)), as.raw(start))
}

streamed_shard <- function(file, head, name, needed, task) {
  # TensorFlow also writes zlib's format, which arrow's gzip reads too.
  marks <- list(c(0x1f, 0x8b), c(0x78, 0x9c), c(0x78, 0x01), c(0x78, 0xda))
  is_compressed <- !tfrecord_starts(head) &&
    any(vapply(marks, starts_with_bytes, NA, bytes = head))
  file$seek(0)
  stream <- if (is_compressed) {
    arrow::CompressedInputStream$create(file)
  } else {
    file
  }
  if (!is_compressed && starts_with_bytes(head, rep(0xff, 4))) {
    return(ipc_stream_shard(stream))
  }
  blocks <- byte_blocks(stream)
  first <- blocks$peek()
  claims <- \(endings) {
    grepl(paste0("[.](", endings, ")"), basename(name), TRUE, useBytes = TRUE)
  }
  if (tfrecord_starts(first)) {
    return(tfrecord_shard(blocks, task))
  }
  if (claims("(arrow|feather)$") || (length(first) > 0 && claims("tfrec"))) {
    abort_task(
      task,
      kind = "format",
      x = "It does not start as its name says that it should."
    )
  }
  if (length(first) == 0) {
    list(names = NULL)
  } else {
    csv_shard(blocks, needed, task)
  }
}

# A stream as raw vectors, of which only the last is short.
byte_blocks <- function(stream) {
  size <- chunk_bytes() %/% 4
  held <- NULL
  peek <- \() held <<- held %||% as.raw(stream$Read(size))
  take <- function() {
    bytes <- peek()
    held <<- NULL
    list(bytes = bytes, is_last = length(bytes) < size)
  }
  list(peek = peek, take = take)
}

# Chunks for a format that can only be read from its start. `read()` gives a
# `table` and `is_last`.
sequential_chunks <- function(read) {
  rows <- 0
  function() {
    chunk <- c(read(), start = rows, position = rows)
    rows <<- rows + chunk$table$num_rows
    chunk
  }
}

wanted_names <- function(wanted) c(wanted$inputs, wanted$keep)

select_wanted <- function(table, wanted) {
  table$SelectColumns(match(wanted_names(wanted), names(table)) - 1L)
}

# From what one of ferry's parsers gives.
import_batch <- function(parsed, task) {
  parsed <- unwrap(parsed, task)
  arrow::RecordBatch$import_from_c(parsed$array, parsed$schema)
}

# Names may repeat.
table_of <- function(columns) {
  arrow::Table$create(!!!columns)
}

is_list_type <- function(type) {
  inherits(type, c("ListType", "LargeListType", "FixedSizeListType"))
}

is_binary_type <- function(type) {
  type$id %in% c(arrow::Type$BINARY, arrow::Type$LARGE_BINARY)
}

# NULL if the values do not fit the type.
cast_or_null <- function(column, type) {
  tryCatch(column$cast(type), error = \(error) NULL)
}

# Gives arrow's errors ferry's classes. What is not the system's fault or the
# network's is taken to be the file's.
with_arrow_errors <- function(task, code) {
  withCallingHandlers(code, error = function(error) {
    if (inherits(error, "ferry_error") || is_s3_error(error)) {
      return()
    }
    cause <- as_utf8(conditionMessage(error))
    if (grepl("Out of memory|bad_alloc|cannot allocate", cause)) {
      abort_task(task, kind = "memory", x = "{cause}")
    }
    if (grepl("\\[errno|Path does not exist", cause)) {
      abort_task(task, kind = "io", x = "{cause}")
    }
    if (grepl("^NotImplemented", cause)) {
      abort_task(task, kind = "unsupported", x = "{cause}")
    }
    if (grepl("^(Invalid|IOError|[A-Z][a-z]+ error): ", cause)) {
      abort_task(task, kind = "format", x = "It is damaged. {cause}")
    }
  })
}
