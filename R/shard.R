# A shard is one data file, open in a reader. Whatever its format, it has:
#   names          of its columns; NULL if it is empty
#   plain          some of those that are known to hold ordinary numbers
#   descriptive    those that are known to hold UUIDs or JSON
#   type_of(name)  a column's arrow type
#   is_text        whether that is text for all columns, whatever they hold
#   decimal_mark   of such text, unless its numbers show another
#   permuted       the names of tensors whose axes are stored in another order
#   chunks(wanted, unit, skip)  as below
#   close()        for the file
#   can_slice      whether chunks() heeds a unit's `slice` of its `slices`
#
# `wanted` has the names of the model's `inputs`, those of them that are
# `labels`, those of these that are free `texts`, and those to `keep`; and by
# column, the model's `blank_labels`. The first `skip` rows of the unit are not
# needed, but may come all the same.
# chunks() gives a function that gives the next chunk:
#   table       or a batch, of the wanted columns. Where a name comes twice, the
#               first is the input and the last is to keep
#   form        the same for two chunks only if their tables can be joined
#   is_apart    TRUE if its columns are known to share no memory
#   start       the rows of the unit that come before it
#   position    the rows of the file that come before it
#   is_last
#   empty_rows  in text, the lines of empty fields that were left out so far

chunk_bytes <- function() getOption("ferry.chunk_bytes", 2^25)

# Enough to tell a format by, even under compression.
# S3's reason for a refusal is lost unless it fits in the bytes asked for.
head_bytes <- 2^12

# Gives what `code` gave when this `key` was last used. arrow's options are slow
# to make, and most files need the same ones.
remembered <- function(key, code) {
  if (length(the$remembered) > 100) {
    the$remembered <- NULL
  }
  if (is.null(the$remembered[[key]])) {
    value <- list(code)
    the$remembered[[key]] <- value
  }
  the$remembered[[key]][[1]]
}

# The format is told by content. `needed` are the names to find a header by, and
# `csv` is what the user has stated.
open_shard <- function(store, name, size, needed, csv, task) {
  forget_extension_types()
  file <- store$open(name)
  opened <- FALSE
  on.exit(if (!opened) file$close())
  if (file$GetSize() != size) {
    abort_task(task, x = "It has changed since this call began.")
  }
  # Where the name leaves no doubt, that saves a request to S3.
  is_parquet <- endsWith(name, ".parquet")
  head <- if (!is_parquet) as.raw(file$ReadAt(0, head_bytes))
  shard <- if (is_parquet || starts_with_bytes(head, charToRaw("PAR1"))) {
    scan <- if (!is.null(store$scan)) \(...) store$scan(name, ...)
    c(parquet_shard(file, size, scan), can_slice = TRUE)
  } else if (starts_with_bytes(head, charToRaw("ARROW1"))) {
    ipc_file_shard(file)
  } else {
    streamed_shard(file, head, name, needed, csv, task)
  }
  opened <- TRUE
  c(shard, close = \() file$close())
}

starts_with_bytes <- function(bytes, start) {
  length(bytes) >= length(start) && all(bytes[seq_along(start)] == start)
}

# TensorFlow also writes zlib's format, which arrow's gzip reads too. Text can
# start as that does, with "x^" or "HK", so its rarer headers are put to a test.
is_compressed <- function(head) {
  if (length(head) < 2 || tfrecord_starts(head)) {
    return(FALSE)
  }
  header <- sum(as.integer(head[1:2]) * c(256, 1))
  holds_records <- function() {
    stream <- arrow::CompressedInputStream$create(arrow::BufferReader$create(
      head
    ))
    start <- tryCatch(as.raw(stream$Read(12)), error = \(error) NULL)
    !is.null(start) && (length(start) == 0 || tfrecord_starts(start))
  }
  is_zlib <- header %% 31 == 0 && header %/% 256 %% 16 == 8
  header %in% c(0x1f8b, 0x7801, 0x789c, 0x78da) || (is_zlib && holds_records())
}

streamed_shard <- function(file, head, name, needed, csv, task) {
  file$seek(0)
  if (starts_with_bytes(head, rep(0xff, 4))) {
    return(ipc_stream_shard(file))
  }
  blocks <- if (is_compressed(head)) {
    byte_blocks(arrow::CompressedInputStream$create(file))
  } else {
    is_all <- length(head) < min(head_bytes, chunk_bytes() %/% 4)
    byte_blocks(file, if (is_all) head)
  }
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
    csv_shard(blocks, needed, csv, task)
  }
}

# A stream as raw vectors, of which only the last is short. The first may be
# `held` already.
byte_blocks <- function(stream, held = NULL) {
  size <- chunk_bytes() %/% 4
  peek <- \() held <<- held %||% as.raw(stream$Read(size))
  take <- function() {
    bytes <- peek()
    held <<- NULL
    list(bytes = bytes, is_last = length(bytes) < size)
  }
  list(peek = peek, take = take)
}

# Chunks for a format that can only be read from its start. `read()` gives a
# chunk without its `start` and `position`.
sequential_chunks <- function(read) {
  rows <- 0
  function() {
    chunk <- c(read(), start = rows, position = rows)
    rows <<- rows + chunk$table$num_rows
    chunk
  }
}

wanted_names <- function(wanted) c(wanted$inputs, wanted$keep)

# The places of the wanted columns among `names`, each once.
wanted_places <- function(wanted, names) {
  which(names %in% wanted_names(wanted) & !duplicated(names))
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

# One after another. They are all tables or all batches, of one form.
join_tables <- function(tables) {
  if (inherits(tables[[1]], "RecordBatch")) {
    arrow::Table$create(!!!tables)
  } else if (length(tables) == 1) {
    tables[[1]]
  } else {
    arrow::concat_tables(!!!tables)
  }
}

# Gives arrow's errors ferry's classes. What is not the system's fault or the
# network's is taken to be the file's, unless the `table` in hand is sound.
with_arrow_errors <- function(task, code, table = NULL) {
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
    is_refusal <- grepl("^(Invalid|IOError|[A-Z][a-z]+ error): ", cause)
    if (grepl("^NotImplemented", cause) || (is_refusal && is_sound(table))) {
      abort_task(task, kind = "unsupported", x = "{cause}")
    }
    if (is_refusal) {
      abort_task(task, kind = "format", x = "It is damaged. {cause}")
    }
  })
}

is_sound <- function(table) {
  !is.null(table) &&
    tryCatch(join_tables(list(table))$ValidateFull(), error = \(error) FALSE)
}
