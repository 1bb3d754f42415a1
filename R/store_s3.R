# S3, through arrow: its passing errors, and its keys as files and folders.

is_s3_error <- function(error) {
  !inherits(error, "ferry_error") &&
    grepl("AWS Error|When resolving region", conditionMessage(error))
}

# Whether an error is "passing" or "lasting". It is "hidden" if it answered a
# read of fewer bytes than its own text, since arrow then loses its status.
s3_error_kind <- function(cause) {
  passing <- paste0(
    "AWS Error (NETWORK_CONNECTION|SLOW_DOWN|THROTTLING|SERVICE_UNAVAILABLE|",
    "INTERNAL_FAILURE|REQUEST_TIME|REQUEST_EXPIRED|",
    "UNKNOWN [(]HTTP status (-1|200|408|409|429|499|5(?!01|07)..)[)]|",
    # The server has lost an upload or its parts, and another can be begun.
    "(NO_SUCH_UPLOAD|RESOURCE_NOT_FOUND) during (UploadPart|CompleteMulti)|",
    ".* ExceptionName: InvalidPart )"
  )
  if (grepl("GetObject.*(Failed to flush response|curlCode: 23,)", cause)) {
    "hidden"
  } else if (grepl(passing, cause, perl = TRUE)) {
    "passing"
  } else {
    "lasting"
  }
}

# Calls `attempt()` until S3 answers, with ever longer pauses. An attempt opens
# its object anew, so hidden errors in a row show that S3 itself is up.
with_retries <- function(task, attempt) {
  most_in_a_row <- c(lasting = 1, hidden = 6, passing = Inf)
  allowed <- retry_timeout(task$frame)
  started <- kind <- NULL
  pause <- 0.25
  repeat {
    outcome <- tryCatch(
      list(attempt()),
      error = \(error) if (is_s3_error(error)) error else stop(error)
    )
    if (!inherits(outcome, "error")) {
      return(outcome[[1]])
    }
    started <- started %||% steady_seconds()
    left <- allowed - (steady_seconds() - started)
    cause <- without_secrets(as_utf8(conditionMessage(outcome)), task$secrets)
    last_kind <- kind
    kind <- s3_error_kind(cause)
    in_a_row <- if (identical(kind, last_kind)) in_a_row + 1 else 1
    if (in_a_row >= most_in_a_row[[kind]] || left <= 0) {
      abort_task(
        task,
        kind = "io",
        x = "{cause}",
        i = if (kind == "passing") {
          "S3 kept failing for {allowed} second{?s}. Try again later."
        } else if (grepl("during (Get|Head)Object", cause)) {
          paste(
            "Check the bucket, its region and your credentials,",
            "and that the object may be read and is not archived."
          )
        } else {
          "Check the bucket, its region and your credentials."
        }
      )
    }
    # The jitter keeps the readers of a cluster from returning all at once.
    Sys.sleep(min(pause * stats::runif(1, 0.5, 1), left))
    pause <- min(2 * pause, 15)
    reader_note("")
  }
}

# Only arrow's scanner has several reads in flight. It goes on in the background
# until the whole file is in memory.
scan_parquet <- function(s3, path, schema, columns) {
  format <- arrow::ParquetFileFormat$create()
  files <- arrow::FileSystemDatasetFactory$create(s3, NULL, path, format)
  scan <- files$Finish(schema)$NewScan()
  scan$Project(columns)$BatchSize(2^20)$Finish()$ToRecordBatchReader()
}

s3_store <- function(location, task) {
  if (!arrow::arrow_with_s3()) {
    abort_task(
      task,
      kind = "unsupported",
      x = "This build of {.pkg arrow} cannot reach S3.",
      i = "Reinstall it with {.code Sys.setenv(LIBARROW_MINIMAL = \"false\")}."
    )
  }
  if (grepl("//", location$path, fixed = TRUE)) {
    abort_task(
      task,
      x = "{quoted(location$path)} holds {.code //}, which arrow cannot open.",
      i = "Write one {.code /} between folders."
    )
  }
  retrying <- \(attempt) with_retries(task, attempt)
  s3 <- retrying(\() connect_s3(location$bucket, task))
  root <- location$path
  entries <- function(query) {
    found <- retrying(\() s3$GetFileInfo(query))
    found <- Filter(\(info) info$type != arrow::FileType$NotFound, found)
    field <- \(name) unlist(lapply(found, \(info) as.vector(info[[name]])))
    new_entries(
      substring(field("path"), nchar(root) + 2),
      field("size"),
      field("mtime"),
      field("type") == arrow::FileType$Directory
    )
  }
  list_folder <- function(name, recursive) {
    selector <- arrow::FileSelector$create(below(root, name), TRUE, recursive)
    found <- entries(selector)
    # arrow gives the keys that go on with "//" as a folder of the same name.
    if (!recursive && name %in% found$name) {
      all <- list_folder(name, TRUE)
      is_past_gap <- startsWith(all$name, below(name, "/")) & !all$is_folder
      found <- rbind(found[found$name != name, ], all[is_past_gap, ])
    }
    found
  }
  list(
    # One name may be both an object and a prefix. It means the prefix if the
    # object is empty, or if it was written with a closing slash.
    info = function(name) {
      found <- entries(below(root, name))
      is_object <- name == "" && identical(found$is_folder, FALSE)
      if (is_object && (found$size == 0 || isTRUE(location$has_slash))) {
        found$is_folder <- nrow(list_folder("", FALSE)) > 0
      }
      found
    },
    list = list_folder,
    open = \(name) s3$OpenInputFile(below(root, name)),
    scan = if (arrow::arrow_with_dataset()) {
      \(name, ...) scan_parquet(s3, below(root, name), ...)
    },
    # An object appears only once its upload is complete.
    write = function(name, bytes) {
      retrying(function() {
        stream <- s3$OpenOutputStream(below(root, name))
        stream$write(bytes)
        stream$close()
      })
    },
    delete = function(names) {
      for (name in names) {
        retrying(\() delete_object(s3, below(root, name)))
      }
    }
  )
}

connect_s3 <- function(uri, task) {
  withCallingHandlers(arrow::FileSystem$from_uri(uri)$fs, error = \(error) {
    cause <- conditionMessage(error)
    if (!is_s3_error(error)) {
      kind <- if (startsWith(cause, "IOError")) "io" else "input"
      abort_task(task, kind = kind, x = "{cause}", i = "Check the URI.")
    }
  })
}

# Another call may have deleted it, or an attempt whose answer was lost.
delete_object <- function(s3, path) {
  tryCatch(s3$DeleteFile(path), error = function(error) {
    if (!grepl("^IOError: Path does not exist", conditionMessage(error))) {
      stop(error)
    }
  })
}
