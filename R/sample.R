#' Draw a representative or balanced sample
#'
#' Takes `n` different rows from a data set of any size, without loading it all.
#' The sample can follow the distribution of some columns far more closely than
#' a random one would. Or it can give rare classes as many rows as common ones.
#' Use [set.seed()] to get the same rows again.
#'
#' @section Methods:
#' * `"match"` makes the sample look like the source in the columns `by`. It
#'   divides the rows into `n` equal groups of similar rows, and takes one from
#'   each. With several columns, it then swaps rows within those groups to bring
#'   each column's quantiles closer. A missing value counts like any other.
#' * `"balance"` takes equally many rows for each combination of values in `by`.
#'   A combination that has too few gives all its rows, and the others make up
#'   the rest. Numbers are first cut into ten bins of equal width, unless they
#'   have at most 32 values, or at most 1,000 whole ones. Rows with `NA` in `by`
#'   are taken only when no others are left.
#'
#' @section Images:
#' A folder of images has the columns `path` and `class`, which is the name of
#' each image's topmost folder. From S3, it also has each `image`'s bytes.
#'
#' For any source of images, `by` may name `"intensity"` and `"contrast"`: the
#' mean and the standard deviation of an image's grey levels. Every image is
#' then decoded once. A column of lists of numbers counts as images too.
#'
#' @section Files:
#' Sources are read as [ferry_score()] reads them, in a guarded process, and
#' twice: first the columns `by`, which wait in a temporary folder, and then all
#' the columns. Memory grows with `n`, and not with the source.
#'
#' A CSV or TSV file's column becomes numbers, logical values or dates if all of
#' its sampled values can. Dates must be written as `2024-12-31`. Codes such as
#' `007` stay text, and a column with no name is left out. Arrays and images
#' become list columns, which [ferry_train()] takes. Text in `by` is treated as
#' categories, with a `ferry_warning_labels` if it looks like quantities, as
#' `1,250.5` and `12.5 kg` do.
#'
#' @inheritParams ferry_score
#' @param source A data frame; or a file, a folder, a glob or an `s3://` URI.
#' @param n How many rows to take. The source must have that many.
#' @param by The names of columns of numbers, times, text, factors or logical
#'   values. With `NULL`, the sample is simply random.
#' @param method `"match"` or `"balance"`.
#' @param dest A Parquet file to write, on a disk or on S3. It appears, or
#'   replaces an older one, only when it is complete.
#' @returns A data frame, with its rows in the source's order. With `dest`, that
#'   path, invisibly.
#' @seealso [ferry-training-data], for training on all of a source.
#' @export
#' @examples
#' set.seed(1)
#' some <- ferry_sample(quakes, 50, by = c("depth", "mag"))
#' rbind(all = quantile(quakes$depth), some = quantile(some$depth))
#'
#' table(ferry_sample(mtcars, 18, by = "cyl", method = "balance")$cyl)
ferry_sample <- function(
  source,
  n,
  by = NULL,
  method = c("match", "balance"),
  ...,
  dest = NULL,
  csv = list()
) {
  rlang::local_error_call(quote(ferry_sample()))
  without_arguments(call = quote(ferry_sample()), {
    check_no_dots(...)
    if (
      missing(source) || !(is.data.frame(source) || rlang::is_string(source))
    ) {
      expected <- "a data frame, or a single string that names files"
      abort_argument(source, expected, "source", current_env())
    }
    if (missing(n) || is.null(n)) {
      abort_argument(n, "a count of rows", "n", current_env())
    }
    check_count(n)
    method <- if (identical(method, c("match", "balance"))) "match" else method
    check_choice(method, c("match", "balance"))
    if (!is.null(by) || method == "balance") {
      check_column_names(by, "by", current_env())
    }
    task <- new_task("Can't draw the sample.")
    if (is.null(dest)) {
      draw_sample(source, n, task, by, method, csv)
    } else {
      check_string(dest)
      if (grepl("[.](csv|tsv|txt|xlsx?)([.]gz)?$", dest, ignore.case = TRUE)) {
        abort_argument(dest, "a Parquet file's name", "dest", current_env())
      }
      check_installed("arrow", "Writing Parquet", task)
      draw_sample(
        source,
        n,
        task,
        by,
        method,
        csv,
        as_location(dest, "dest", task)
      )
      invisible(dest)
    }
  })
}

# With `at_most`, a small source gives all its rows. With a `seed`, a sample
# that has no `by` leaves R's generator alone.
draw_sample <- function(
  source,
  n,
  task,
  by = NULL,
  method = "match",
  csv = list(),
  dest = NULL,
  at_most = FALSE,
  seed = NULL,
  sought = by
) {
  frames <- source_frames(source, by, sought, csv, task, dest)
  on.exit(frames$close())
  survey <- survey_strata(frames$each, method, task)
  rows <- survey$rows
  if (rows == 0 && at_most) {
    abort_task(task, x = "The source has no rows.")
  }
  if (rows < n && !at_most) {
    abort_task(
      task,
      x = "{.arg n} is too large: there are {format_count(rows)} rows.",
      i = "No row is taken twice."
    )
  }
  chosen <- if (n >= rows) {
    seq_len(rows)
  } else if (is.null(by) && is.null(seed)) {
    sample.int(rows, n)
  } else if (is.null(by)) {
    order_ids(list(rows = rows, held = 0, seed = seed, epoch = 0), seq_len(n))
  } else if (method == "match") {
    matching_rows(frames$each, survey$columns, n)
  } else {
    balancing_rows(frames$each, survey$columns, n, task)
  }
  frames$take(sort(chosen))
}
