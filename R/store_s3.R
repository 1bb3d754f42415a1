# S3, through arrow: its URIs, its passing errors, and keeping its secrets.

# From "key:secret@bucket/path?option=value". The key may hold a glob's "?".
s3_location <- function(text) {
  parts <- regmatches(
    text,
    regexec("^(?:([^/:@]+):([^@]*)@)?(.*?)(\\?[a-z_]+=.*)?$", text, perl = TRUE)
  )[[1]]
  path <- sub("/+$", "", parts[[4]])
  written <- parts[2:3][nzchar(parts[[2]])]
  credentials <- vapply(written, utils::URLdecode, "", USE.NAMES = FALSE)
  escaped <- utils::URLencode(credentials, reserved = TRUE, repeated = TRUE)
  list(
    path = path,
    shown = paste0("s3://", path),
    bucket = paste0(
      "s3://",
      if (length(escaped) > 0) paste0(escaped[[1]], ":", escaped[[2]], "@"),
      sub("/.*", "", path),
      parts[[5]]
    ),
    secrets = c(written, credentials, escaped)
  )
}

without_secrets <- function(text, secrets) {
  secrets <- c(
    secrets,
    Sys.getenv(c(
      "AWS_ACCESS_KEY_ID",
      "AWS_SECRET_ACCESS_KEY",
      "AWS_SESSION_TOKEN"
    ))
  )
  # Replacing a very short one would garble the text, and so give it away.
  secrets <- secrets[nchar(secrets) > 3]
  for (secret in secrets[order(-nchar(secrets))]) {
    text <- gsub(secret, "***", text, fixed = TRUE)
  }
  text
}

is_s3_error <- function(error) {
  !inherits(error, "ferry_error") &&
    grepl("AWS Error|When resolving region", conditionMessage(error))
}

# Calls `attempt()` until S3 answers, with ever longer pauses.
with_retries <- function(task, attempt) {
  lasting <- paste0(
    "ACCESS_DENIED|INVALID_ACCESS_KEY|SIGNATURE_DOES_NOT_MATCH|NO_SUCH_|",
    "RESOURCE_NOT_FOUND|HTTP status (301|40[0-7])"
  )
  allowed <- getOption("ferry.retry_timeout", 120)
  started <- NULL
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
    cause <- conditionMessage(outcome)
    if (grepl(lasting, cause) || left <= 0) {
      abort_task(
        task,
        kind = "io",
        x = "{cause}",
        i = if (grepl(lasting, cause)) {
          "Check the bucket, its region and your credentials."
        } else {
          "S3 kept failing for {allowed} second{?s}. Try again later."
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
  retrying <- \(attempt) with_retries(task, attempt)
  s3 <- retrying(\() arrow::FileSystem$from_uri(location$bucket)$fs)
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
  list(
    info = \(name) entries(below(root, name)),
    list = function(name, recursive) {
      entries(arrow::FileSelector$create(below(root, name), TRUE, recursive))
    },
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
        retrying(\() s3$DeleteFile(below(root, name)))
      }
    }
  )
}
