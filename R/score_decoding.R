# Reading images one at a time, so that each may fail alone. This runs in a
# reader.

# Gives a function that gives the bytes of one of the `files`. The root's
# `store` is needed only for S3.
file_reader <- function(files, root, store, task) {
  if (is.null(root$bucket)) {
    paths <- below(root$path, files)
    \(i) read_image_file(paths[[i]])
  } else {
    \(i) with_retries(task, \() read_whole(store, files[[i]]))
  }
}

# A span's map_rows(), for the rows that follow the unit's first `before`. The
# `labels` name them in messages, and are worked out only if it is called. The
# `lane` gathers why rows are `unreadable`, and has the latest that `failed`.
row_mapper <- function(lane, unit, before, labels) {
  function(read, decode) {
    values <- vector("list", length(labels))
    notes <- sprintf("%d:%.0f", unit$number, before + seq_along(labels))
    has_crashed <- notes %in% unit$crashes
    idle <- as.character(unit$number)
    lane$failed <- NULL
    i <- 0
    # Setting up a handler costs as much as a small image, so it is seldom done.
    until_failure <- function() {
      while (i < length(values)) {
        i <<- i + 1
        if (has_crashed[[i]]) {
          stop("Its decoder crashed.")
        }
        bytes <- read(i)
        reader_note(notes[[i]])
        if (!is.null(bytes)) {
          values[[i]] <<- decode(bytes)
        }
        reader_note(idle)
      }
    }
    while (i < length(values)) {
      tryCatch(until_failure(), error = function(error) {
        reader_note(idle)
        if (inherits(error, "ferry_error")) {
          stop(error)
        }
        cause <- paste0(labels[[i]], ": ", conditionMessage(error))
        lane$unreadable <- c(lane$unreadable, cause)
        lane$failed <- c(lane$failed, i)
      })
    }
    values
  }
}
