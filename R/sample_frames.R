# Some columns of a data frame or a source, a few rows at a time. A reader saves
# those of files in a temporary folder, as plain R data (R/sample_reading.R).

# Gives three functions:
#   each(visit)  calls visit(frame) with the `columns`, for all rows in turn
#   take(rows)   gives those rows, with every column, or writes them to `dest`
#   close()      ends the reader, and deletes the files
# A text file's header is found by the names that are `sought`.
source_frames <- function(source, columns, sought, csv, task, dest = NULL) {
  csv <- csv_settings(csv, task$frame)
  check_reading_options(task$frame)
  location <- if (!is.data.frame(source)) as_location(source, "source", task)
  if (!is.null(location$bucket)) {
    check_installed("arrow", "Reading from S3", task)
  }
  job <- list(
    folder = tempfile("ferry-sample-", tempdir(check = TRUE)),
    source = location,
    columns = columns,
    sought = sought,
    csv = csv,
    dest = dest
  )
  reader <- new_reader(NULL, c(location$secrets, dest$secrets))
  close <- function() {
    end_worker(reader)
    unlink(job$folder, recursive = TRUE)
  }
  frames <- NULL
  on.exit(if (is.null(frames)) close())
  dir.create(job$folder, mode = "0700")
  task$phase <- "Reading the data"
  frames <- if (is.null(location)) {
    frames_in_memory(source, job, reader, task)
  } else {
    frames_in_files(job, reader, task)
  }
  c(frames, close = close)
}

# arrow's lazy vectors would load arrow when read, and version 2 has none.
save_in <- function(folder, name, value) {
  saveRDS(value, paste0(folder, "/", name), version = 2, compress = FALSE)
}

saved_in <- function(folder, name) readRDS(paste0(folder, "/", name))

frames_in_memory <- function(source, job, reader, task) {
  measures <- wanted_measures(job$columns, names(source), task)
  columns <- as.list(source)[setdiff(job$columns, measures)]
  if (length(measures) > 0) {
    columns[measures] <- measure_frame(source, job$folder, reader, task)[
      measures
    ]
  }
  rows <- nrow(source)
  size <- chunk_bytes() %/% 2^9
  list(
    each = function(visit) {
      for (first in seq(0, by = size, length.out = ceiling(rows / size))) {
        taken <- first + seq_len(min(size, rows - first))
        some <- lapply(columns[job$columns], some_rows_of, taken)
        visit(new_frame(some, length(taken)))
      }
    },
    take = function(rows) {
      sample <- source[rows, , drop = FALSE]
      if (is.null(job$dest)) {
        return(sample)
      }
      save_in(job$folder, "sample", as.list(sample))
      call_reader(reader, task, "write_saved_sample", job)
    }
  )
}

frames_in_files <- function(job, reader, task) {
  found <- begin_decoder_call(reader, task, "save_frames", job)()
  read <- function(visit) {
    for (name in found$frames) {
      visit(saved_in(job$folder, name))
    }
  }
  relay_warnings(task, quote(ferry_sample()))
  report_unmeasured(found$causes, found$rows, task)
  # A text file's column is numbers only if all of it is.
  mark <- found$decimal_mark
  are_numbers <- TRUE
  if (!is.null(mark)) {
    read(\(frame) {
      are_numbers <<- are_numbers & vapply(frame, holds_number_fields, NA, mark)
    })
  }
  typed <- function(frame) {
    if (!is.null(mark)) {
      frame[] <- Map(as_typed_fields, frame, mark, are_numbers)
    }
    frame
  }
  list(
    each = \(visit) read(\(frame) visit(typed(frame))),
    take = function(rows) {
      save_in(job$folder, "rows", rows)
      call_reader(reader, task, "gather_sample", job)
      if (is.null(job$dest)) saved_in(job$folder, "sample")
    }
  )
}

holds_number_fields <- function(column, mark) {
  is.character(column) && are_number_fields(column, text_numbers(column, mark))
}

as_typed_fields <- function(column, mark, is_number) {
  if (!is.character(column)) {
    column
  } else if (is_number) {
    text_numbers(column, mark)
  } else {
    replace(column, column %in% "NA", NA)
  }
}
