# Parquet and Arrow IPC. arrow's own scanner reads ahead without a useful bound,
# so it gets only small files. Of others, a few row groups are read at a time.

schema_shard <- function(schema, chunks) {
  names <- schema$names
  fields <- fields_of(schema)
  without_views <- NULL
  list(
    names = names,
    plain = names[fields$is_number],
    descriptive = names[fields$is_descriptive],
    permuted = names[are_permuted(fields$form)],
    type_of = function(name) {
      without_views <<- without_views %||% retyped(schema, "without_views")
      without_views[[match(name, names)]]$type
    },
    chunks = function(wanted, unit, skip) {
      places <- wanted_places(wanted, names)
      read <- chunks(places, fields$leaves, unit, skip)
      \() c(read(), list(form = fields$form[places]))
    }
  )
}

# Parquet numbers the leaves of nested columns, from 0. Those that are `coded`
# are read with wide codes, since a row group may have more values than the
# codes that its writer had.
parquet_reader <- function(file, size, coded = integer()) {
  # Waking threads costs more than decoding a tiny file.
  use_threads <- size > 2^16
  options <- remembered(paste(c(use_threads, coded), collapse = " "), {
    props <- arrow::ParquetArrowReaderProperties$create(use_threads)
    lapply(coded, props$set_read_dictionary, TRUE)
    list(props = props, reader_props = arrow::ParquetReaderProperties$create())
  })
  arrow::ParquetFileReader$create(
    file,
    options$props,
    reader_props = options$reader_props
  )
}

parquet_shard <- function(file, size, scan) {
  reader <- parquet_reader(file, size)
  schema <- reader$GetSchema()
  schema_shard(schema, function(places, leaves, unit, skip) {
    is_wanted <- leaves$field %in% places
    has_codes <- any(is_wanted & leaves$is_coded)
    # Wide codes would lose an order, which one file's row groups share anyway.
    coded <- which(is_wanted & leaves$is_coded & !leaves$is_ordered) - 1L
    if (length(coded) > 0) {
      reader <- parquet_reader(file, size, coded)
    }
    rows <- reader$num_rows
    bytes <- max(size * mean(is_wanted), 4 * rows * length(places))
    suits_scan <- unit$slices == 1 && !has_codes && bytes <= 4 * chunk_bytes()
    if (!is.null(scan) && suits_scan) {
      batches <- scan(schema, names(schema)[places])
      read <- batch_chunks(batches$schema, batches$read_next_batch, NULL, rows)
      return(\() c(read(), is_apart = TRUE))
    }
    columns <- lapply(places, \(place) which(leaves$field == place) - 1L)
    row_group_chunks(reader, columns, bytes, unit, skip, has_codes)
  })
}

# `columns` has the leaves of each, and `bytes` is their size in the whole file.
row_group_chunks <- function(reader, columns, bytes, unit, skip, has_codes) {
  # With no columns, only the footer is consulted.
  rows_in <- function(groups) {
    if (length(groups) == 0) {
      0
    } else {
      reader$ReadRowGroups(groups, integer())$num_rows
    }
  }
  count <- as.double(reader$num_row_groups)
  bounds <- (count * (unit$slice - 1:0)) %/% unit$slices
  groups <- bounds[[1]] + seq_len(bounds[[2]] - bounds[[1]]) - 1
  before <- rows_in(seq_len(bounds[[1]]) - 1)
  at_once <- max(floor(chunk_bytes() * count / bytes), 1)
  read <- \(some) read_row_groups(reader, some, columns, bytes / max(count, 1))
  start <- 0
  function() {
    repeat {
      taken <- utils::head(groups, at_once)
      groups <<- groups[-seq_along(taken)]
      first <- start
      if (length(groups) == 0) {
        break
      }
      start <<- start + rows_in(taken)
      if (start > skip) break
    }
    # arrow cannot join row groups whose lists have different dictionaries.
    reads <- if (has_codes && length(taken) > 1) taken else list(taken)
    list(
      table = join_tables(lapply(reads, read)),
      is_apart = TRUE,
      start = first,
      position = before + first,
      is_last = length(groups) == 0
    )
  }
}

# arrow holds the stored bytes of all that it decodes at once, so a large row
# group is read a few columns at a time.
read_row_groups <- function(reader, groups, leaves, group_bytes) {
  rounds <- min(ceiling(group_bytes / chunk_bytes()), length(leaves))
  read <- \(some) reader$ReadRowGroups(groups, as.integer(unlist(some)))
  if (rounds <= 4) {
    return(read(leaves))
  }
  shares <- split(leaves, ceiling(seq_along(leaves) * rounds / length(leaves)))
  do.call(cbind, lapply(unname(shares), read))
}

ipc_file_shard <- function(file) {
  reader <- arrow::RecordBatchFileReader$create(file)
  taken <- 0
  ipc_shard(reader$schema, function() {
    taken <<- taken + 1
    if (taken <= reader$num_record_batches) reader$get_batch(taken - 1)
  })
}

ipc_stream_shard <- function(stream) {
  reader <- arrow::RecordBatchStreamReader$create(stream)
  ipc_shard(reader$schema, reader$read_next_batch)
}

ipc_shard <- function(schema, next_batch) {
  schema_shard(schema, \(places, ...) batch_chunks(schema, next_batch, places))
}

# Small batches are joined, since each chunk has a fixed cost. Without `places`,
# all the columns are wanted.
batch_chunks <- function(schema, next_batch, places, rows_left = Inf) {
  sequential_chunks(function() {
    batches <- list()
    bytes <- 0
    while (bytes < chunk_bytes() / 4 && !is.null(batch <- next_batch())) {
      batches[[length(batches) + 1]] <- batch
      bytes <- bytes + batch$nbytes()
      rows_left <<- rows_left - batch$num_rows
    }
    table <- if (length(batches) > 0) {
      arrow::Table$create(!!!batches)
    } else {
      arrow::Table$create(schema = schema)
    }
    list(
      table = if (is.null(places)) table else table$SelectColumns(places - 1L),
      is_last = is.null(batch) || rows_left == 0
    )
  })
}
