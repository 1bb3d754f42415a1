# What ferry_score() tells its user, as it goes and when it is done.

total_of <- function(receipts, field) {
  sum(vapply(receipts, \(receipt) receipt[[field]], 0))
}

# Gives a function that takes the rows so far. The time left goes by bytes,
# since rows are not counted beforehand.
progress_reporter <- function(units, is_due, tally, task) {
  bytes <- vapply(units, \(unit) sum(unit$sizes, na.rm = TRUE) / unit$slices, 0)
  started <- steady_seconds()
  shown <- -Inf
  function(rows) {
    seconds <- steady_seconds() - started
    if (seconds - shown < 0.1) {
      return(invisible())
    }
    shown <<- seconds
    done <- sum(bytes[as.integer(names(tally$receipts))])
    left <- sum(bytes[is_due]) - done
    filled <- floor(12 * (1 - left / max(sum(bytes), 1)))
    task$phase <- paste0(
      "[",
      strrep("=", filled),
      strrep(" ", 12 - filled),
      "] ",
      format_count(rows),
      " rows | ",
      format_count(signif(rows / max(seconds, 0.05), 3)),
      " rows/s",
      if (done > 0) {
        paste(" |", format_count(ceiling(seconds * left / done)), "s left")
      }
    )
  }
}

# A skipped file is left out whole, so all of its units are `dropped`.
summarise_job <- function(prepared, tally) {
  before <- prepared$receipts
  after <- replace(before, as.integer(names(tally$receipts)), tally$receipts)
  skipped <- sort(as.character(names(tally$skipped)), method = "radix")
  firsts <- vapply(prepared$units, \(unit) unit$names[[1]], "")
  counts <- !as_utf8(firsts) %in% skipped
  list(
    rows = total_of(after[counts], "rows"),
    na_rows = total_of(after[counts], "na_rows"),
    empty_rows = total_of(after[counts], "empty_rows"),
    new_rows = total_of(after[counts], "rows") -
      total_of(before[counts], "rows"),
    devices = sort(tally$devices),
    skipped = data.frame(
      file = skipped,
      reason = as.character(unlist(tally$skipped[skipped]))
    ),
    ignored = prepared$ignored,
    dropped = which(!counts),
    parts = vapply(after, \(receipt) length(receipt$sizes), 0)
  )
}

new_scores <- function(summary, dest, seconds) {
  structure(
    c(
      list(dest = dest),
      summary[c("rows", "na_rows", "new_rows")],
      list(seconds = seconds, rate = summary$new_rows / seconds),
      summary[c("devices", "skipped", "ignored", "empty_rows")]
    ),
    class = "ferry_scores"
  )
}

# Gives the warnings that the task's readers have had.
relay_warnings <- function(task, call) {
  kinds <- vapply(task$warnings, \(warning) warning$class[[1]], "")
  # Each piece may give these with values of its own, and the first will do.
  of_values <- kinds %in%
    c(
      "ferry_warning_levels",
      "ferry_warning_precision",
      "ferry_warning_truncation"
    )
  for (warning in task$warnings[!of_values | !duplicated(kinds)]) {
    rlang::warn(warning$message, warning$class, !!!warning$fields, call = call)
  }
  task$warnings <- NULL
}

warn_of_scoring <- function(tally, task) {
  call <- quote(ferry_score())
  relay_warnings(task, call)
  warn_of_unreadable(tally$unreadable, call)
  if (length(tally$skipped) > 0) {
    lines <- paste0(quoted(names(tally$skipped)), ": ", tally$skipped)
    rlang::warn(
      c(
        fill_in(
          "{length(lines)} damaged file{?s} {?was/were} skipped."
        ),
        bullets("!", utils::head(lines, 5))
      ),
      class = "ferry_warning_skipped",
      call = call
    )
  }
}

#' @export
print.ferry_scores <- function(x, ...) {
  earlier <- x$rows - x$new_rows
  writeLines(c(
    paste0("<ferry_scores> ", quoted(x$dest)),
    report_field(
      "Rows",
      paste0(
        format_count(x$rows),
        if (x$na_rows > 0) paste0(", ", format_count(x$na_rows), " of them NA"),
        if (earlier > 0) {
          paste0("; ", format_count(earlier), " from earlier calls")
        }
      )
    ),
    report_field(
      "Left out",
      if (isTRUE(x$empty_rows > 0)) {
        paste0(
          format_count(x$empty_rows),
          if (x$empty_rows == 1) " line" else " lines",
          " of empty fields"
        )
      }
    ),
    report_field(
      "Time",
      sprintf("%.1f s, %s rows/s", x$seconds, format_count(signif(x$rate, 3)))
    ),
    report_field("Devices", if (length(x$devices) > 0) toString(x$devices)),
    report_field(
      "Skipped",
      if (nrow(x$skipped) > 0) format_names(x$skipped$file)
    ),
    report_field("Ignored", if (length(x$ignored) > 0) format_names(x$ignored))
  ))
  invisible(x)
}
