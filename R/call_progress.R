# A task's progress bar.

# The bar is made only once it is due, so that short calls pay nothing for it.
show_progress <- function(task, state) {
  if (identical(state$phase, "Predicting")) {
    task$rows_started <- task$rows_started %||% steady_seconds()
  }
  if (elapsed(task) < getOption("cli.progress_show_after", 2)) {
    return(invisible())
  }
  first <- is.null(task$bar)
  if (first) {
    task$bar <- cli::cli_progress_bar(
      format = "{cli::pb_spin} {cli::pb_status}",
      auto_terminate = FALSE,
      current = FALSE,
      .envir = task$frame
    )
  }
  cli::cli_progress_update(
    id = task$bar,
    status = progress_text(task, state),
    force = first
  )
}

progress_text <- function(task, state) {
  if (!is.null(task$phase)) {
    return(task$phase)
  }
  if (is.null(task$rows) || is.null(task$rows_started)) {
    return(if (nzchar(state$phase)) state$phase else "Starting the worker")
  }
  if (state$rows <= 0) {
    return(paste("Predicting", format_count(task$rows), "rows: first batch"))
  }
  done <- min(state$rows, task$rows)
  rate <- done / max(steady_seconds() - task$rows_started, 0.05)
  filled <- floor(12 * done / task$rows)
  paste0(
    "[",
    strrep("=", filled),
    strrep(" ", 12 - filled),
    "] ",
    format_count(done),
    "/",
    format_count(task$rows),
    " rows | ",
    format_count(signif(rate, 3)),
    " rows/s | ",
    format_count(ceiling((task$rows - done) / rate)),
    " s left"
  )
}
