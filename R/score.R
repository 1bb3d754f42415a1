#' Score a data set that is larger than memory
#'
#' Predicts for every row of a set of files, and writes the answers to a folder
#' of Parquet files. It reads a few megabytes at a time, so the data may be of
#' any size. It needs the arrow package. See `vignette("large-data")`.
#'
#' If the call is killed or fails, run it again. It carries on from where it
#' stopped, and every row appears once.
#'
#' @section Sources:
#' ferry reads Parquet, Arrow IPC, CSV and TSV (plain or gzipped), and TFRecord
#' files of `tf.Example` (plain, gzip or zlib), whatever their names end in. An
#' image model also reads PNG and JPEG files, and columns that hold their bytes.
#'
#' Subfolders are read too, and one with a name such as `year=2024` adds that
#' column. Files and folders whose names start with `.` or `_` are ignored.
#'
#' S3 takes its credentials as arrow does: from the environment, from `~/.aws`
#' or from the instance. A URI may end in arrow's options, as in
#' `s3://bucket/data?region=eu-west-1`.
#'
#' @section Columns:
#' The model decides which columns are read:
#'
#' * One that knows its columns' names, from a formula, a recipe or
#'   [ferry_annotate()], takes those.
#' * A text model takes a column of text, as [ferry_annotate()] describes.
#'   Embeddings are written as one list column, `.pred`, and labelled stretches
#'   of text as a list column, `.pred_class`.
#' * A model with several inputs takes the columns that are named as they are,
#'   and so does one that takes a single number, if there is such a column.
#' * Otherwise it takes the one list column, or else all columns but `keep`,
#'   UUIDs and JSON, in the order of the first file.
#'
#' A list column holds one array in each row, nested or flat. In a flat one the
#' last dimension varies fastest, as Python writes it. Arrow's fixed-shape
#' tensors are read as they describe themselves. A row with a null gives `NA`.
#'
#' @section GPUs and clusters:
#' A model on `"auto"` or `"gpu"` runs on every usable GPU. Under a
#' [future::plan()], the files go to its workers, which must all see `source`
#' and `dest`. A sparklyr table is scored on Spark's executors. In both cases
#' each host needs ferry and arrow.
#'
#' @inheritParams ferry_save
#' @param source A file, a folder, a glob or an `s3://` URI; or a sparklyr
#'   table.
#' @param dest The folder to write, on a disk or on S3. Leave it out for a
#'   sparklyr table.
#' @param keep The names of columns to copy to the output, exactly as they are.
#'   Those of a text file stay text, and those of Arrow's extension types, such
#'   as UUIDs, have the type that they are stored as.
#' @inheritParams augment.ferry_model
#' @param overwrite Whether to start again if `dest` has the scores of another
#'   model, other options or other input, or of this call once it has finished.
#'   Files that ferry did not write are never deleted.
#' @param on_error What to do about a damaged file: `"stop"`, or `"skip"` all of
#'   its rows, with a `ferry_warning_skipped`. An image that cannot be decoded
#'   always gives `NA`, with a `ferry_warning_image`.
#' @inheritParams predict.ferry_model
#' @param csv A list that states, for CSV and TSV files, what would otherwise be
#'   worked out from each:
#'   * `delim`: the one character between fields.
#'   * `decimal_mark`: `"."` or `","`.
#'   * `encoding`: any that [iconv()] knows.
#'   * `quote`: the character around fields, or `""` if quotes are ordinary
#'     text. Unless it is stated, it is `"`, and a quoted field whose lines look
#'     like rows is an error if the header is not quoted.
#'   * `skip`: how many lines come before the header.
#'   * `skip_empty_rows`: `FALSE` makes a row of `NA` from each line whose
#'     fields are all empty, which is how pandas and arrow write such a row.
#' @returns A list of class `ferry_scores`:
#'   * `dest`: where the scores are. They have the `keep` columns, those of
#'     [augment()][augment.ferry_model()], and each row's `.file` and its `.row`
#'     in that file, from 1.
#'   * `rows`, `na_rows`: how many rows are there, and how many are `NA`.
#'   * `new_rows`, `seconds`, `rate`: the rows that this call scored, its time,
#'     and their ratio.
#'   * `devices`: where they ran.
#'   * `skipped`: a data frame with each damaged `file` and the `reason`.
#'   * `ignored`: files that are not data, such as a `README`.
#'   * `empty_rows`: how many lines of empty fields were left out of text files.
#'
#'   For a sparklyr table, a sparklyr table of `keep` and the predictions.
#' @export
#' @examplesIf rlang::is_installed(c("arrow", "nnet"))
#' model <- as_ferry(nnet::multinom(Species ~ ., iris, trace = FALSE))
#' source <- tempfile(fileext = ".csv")
#' write.csv(cbind(id = 1:150, iris), source, row.names = FALSE)
#'
#' dest <- tempfile()
#' ferry_score(model, source, dest, keep = "id", type = "class")
#' head(as.data.frame(arrow::open_dataset(dest)))
#' unlink(c(source, dest), recursive = TRUE)
ferry_score <- function(
  model,
  source,
  dest,
  ...,
  keep = NULL,
  type = NULL,
  overwrite = FALSE,
  on_error = c("stop", "skip"),
  batch_size = NULL,
  csv = list()
) {
  rlang::local_error_call(quote(ferry_score()))
  without_arguments({
    check_no_dots(...)
    check_model(model)
    settings <- score_settings(model, keep, type, batch_size)
    csv <- csv_settings(csv, current_env())
    if (!rlang::is_bool(overwrite)) {
      abort_argument(overwrite, "`TRUE` or `FALSE`", "overwrite", current_env())
    }
    on_error <- if (identical(on_error, c("stop", "skip"))) "stop" else on_error
    check_choice(on_error, c("stop", "skip"))
    task <- new_task("Can't score the data.")
    check_installed(
      c("arrow", ask_encoders(model$annotations, "packages")),
      "Scoring",
      task
    )
    if (!missing(source) && inherits(source, "tbl_spark")) {
      score_in_spark(model, source, !missing(dest), settings, task)
    } else {
      check_score_paths(source, dest)
      asked <- list(
        source = as_location(source, "source", task),
        dest = as_location(dest, "dest", task),
        overwrite = overwrite,
        on_error = on_error,
        csv = csv
      )
      score_files(model, c(asked, settings), task)
    }
  })
}

check_score_paths <- function(source, dest, call = caller_env()) {
  is_path <- \(x) !missing(x) && rlang::is_string(x) && nzchar(x)
  if (!is_path(source)) {
    hint <- if (missing(source)) {
      NULL
    } else if (is.data.frame(source)) {
      "For data in memory, use `predict()` or `augment()`."
    } else {
      'For several files, give their folder, or a pattern such as "data/*.csv".'
    }
    expected <- "the path of one file or folder"
    abort_argument(source, expected, "source", call, hint)
  }
  if (!is_path(dest)) {
    abort_argument(dest, "the path of a folder for the scores", "dest", call)
  }
}

# A backtrace would show the call as it was typed, with a URI's credentials.
without_arguments <- function(code, call = quote(ferry_score())) {
  withCallingHandlers(code, ferry_error = function(error) {
    error$trace <- NULL
    error$call <- call
    stop(error)
  })
}

score_settings <- function(model, keep, type, batch_size, call = caller_env()) {
  if (
    !is.null(keep) &&
      (!is.character(keep) || anyNA(keep) || anyDuplicated(keep))
  ) {
    abort_argument(keep, "distinct names of columns", "keep", call)
  }
  check_count(batch_size, call = call)
  check_reading_options(call)
  list(
    keep = as_utf8(as.character(keep)),
    types = column_types(type, model, call),
    batch_size = batch_size
  )
}

check_reading_options <- function(call) {
  check_count(chunk_bytes(), 2^12, 2^30, "options(ferry.chunk_bytes)", call)
  retry_timeout(call)
}

score_files <- function(model, asked, task) {
  task$heading <- \() paste0("Can't score ", quoted(asked$source$shown), ".")
  if (!identical(asked$types, "raw")) {
    check_has_classes(description_of(model, task), model$annotations, task)
  }
  task$phase <- "Listing the files"
  asked <- c(
    asked,
    list(
      ports = description_of(model, task)$inputs,
      annotations = model$annotations,
      precision = model$options$precision,
      layout = default_layout()
    )
  )
  # Lanes have their own workers, and may need the memory that this one holds.
  finish_requests(model, task)
  end_worker(session_of(model))
  reader <- new_reader(model, c(asked$source$secrets, asked$dest$secrets))
  on.exit(end_worker(reader))
  prepared <- call_reader(reader, task, "prepare_job", asked)
  job <- prepared$job
  job$seed <- draw_seed(session_of(model))
  receipts <- prepared$receipts
  is_due <- !vapply(receipts, \(receipt) receipt$finished, NA)
  units <- Map(
    \(unit, receipt) c(unit, is_begun = receipt$rows > 0),
    prepared$units,
    receipts
  )[is_due]
  units <- bundle_units(units, prepared$units, job)

  tally <- new_tally()
  progress <- progress_reporter(prepared$units, is_due, tally, task)
  if (length(units) > 0 && has_future_plan()) {
    score_in_futures(model, job, units, tally, task, reader, progress)
  } else if (length(units) > 0) {
    score_locally(model, job, units, tally, task, reader, progress)
  }
  summary <- summarise_job(prepared, tally)
  call_reader(
    reader,
    task,
    "finish_job",
    job,
    summary$dropped,
    summary$parts,
    list(
      rows = summary$rows,
      na_rows = summary$na_rows,
      empty_rows = summary$empty_rows,
      skipped = lapply(summary$skipped, I)
    )
  )
  warn_of_scoring(tally, task)
  new_scores(summary, job$dest$shown, elapsed(task))
}
