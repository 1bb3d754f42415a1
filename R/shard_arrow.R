# Parquet and Arrow IPC. arrow's own scanner reads ahead without a useful bound,
# so it gets only small files. Of others, a few row groups are read at a time.

# Which columns hold ordinary numbers. arrow takes a millisecond to say of each.
are_plain <- function(schema) schema_numbers(schema$export_to_c)

schema_shard <- function(schema, chunks) {
  list(
    names = names(schema),
    plain = names(schema)[are_plain(schema)],
    type_of = \(name) schema[[match(name, names(schema))]]$type,
    chunks = chunks
  )
}

parquet_shard <- function(file, scan) {
  reader <- arrow::ParquetFileReader$create(file)
  schema <- reader$GetSchema()
  # With no columns, only the footer is consulted.
  rows_in <- function(groups) {
    if (length(groups) == 0) {
      0
    } else {
      reader$ReadRowGroups(groups, integer())$num_rows
    }
  }
  schema_shard(schema, function(wanted, unit, skip) {
    count <- as.double(reader$num_row_groups)
    bounds <- (count * (unit$slice - 1:0)) %/% unit$slices
    groups <- seq(bounds[[1]], length.out = diff(bounds))
    before <- rows_in(seq_len(bounds[[1]]) - 1)
    fields <- sort(unique(match(wanted_names(wanted), names(schema))))
    leaves <- leaves_of(schema, reader$num_columns)[fields]
    bytes <- max(
      file$GetSize() / reader$num_columns * length(unlist(leaves)),
      4 * reader$num_rows * length(fields)
    )
    if (!is.null(scan) && unit$slices == 1 && bytes <= 4 * chunk_bytes()) {
      batches <- scan(schema, names(schema)[fields])
      return(batch_chunks(
        batches$schema,
        batches$read_next_batch,
        wanted,
        reader$num_rows
      ))
    }
    at_once <- max(floor(chunk_bytes() * count / bytes), 1)
    start <- 0
    function() {
      repeat {
        taken <- utils::head(groups, at_once)
        groups <<- groups[-seq_along(taken)]
        first <- start
        start <<- start + rows_in(taken)
        if (start > skip || length(groups) == 0) break
      }
      table <- read_row_groups(reader, taken, leaves, bytes / max(count, 1))
      list(
        table = select_wanted(table, wanted),
        start = first,
        position = before + first,
        is_last = length(groups) == 0
      )
    }
  })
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

# Parquet numbers the leaves of nested columns, and not the columns.
leaves_of <- function(schema, total) {
  count <- function(type) {
    if (inherits(type, "ExtensionType")) {
      count(type$storage_type())
    } else if (type$num_fields == 0) {
      1
    } else {
      sum(vapply(type$fields(), \(field) count(field$type), 0))
    }
  }
  counts <- if (total == schema$num_fields) {
    rep(1, total)
  } else {
    vapply(schema$fields, \(field) count(field$type), 0)
  }
  unname(split(seq_len(total) - 1L, rep(seq_along(counts), counts)))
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
  schema_shard(schema, \(wanted, ...) batch_chunks(schema, next_batch, wanted))
}

# Small batches are joined, since each chunk has a fixed cost.
batch_chunks <- function(schema, next_batch, wanted, rows_left = Inf) {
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
      table = select_wanted(table, wanted),
      is_last = is.null(batch) || rows_left == 0
    )
  })
}
