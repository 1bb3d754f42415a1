# A task's progress bar.

# The bar is made only once it is due, so that short calls pay nothing for it.
# For a run, `rows` is their total, and `started` is when it began.
show_progress <- function(task, state, rows = NULL, started = NULL) {
  if (elapsed(task) < getOption("cli.progress_show_after", 2)) {
    return(invisible())
  }
  first <- is.null(task$bar)
  if (first) {
    template <- "{cli::pb_spin} {cli::pb_status}"
    task$bar <- open_bar(format = template, envir = task$frame)
  }
  phase <- if (is.function(task$phase)) task$phase(state) else task$phase
  status <- phase %||% progress_text(state, rows, started)
  update_bar(task$bar, status = status, force = first)
}

# The bar closes as `envir` exits. Interrupts wait whenever cli is at work, for
# the reason that fill_in() gives, so cli is not left to close it.
open_bar <- function(..., envir = parent.frame()) {
  suspendInterrupts({
    id <- cli::cli_progress_bar(
      ...,
      auto_terminate = FALSE,
      current = FALSE,
      .auto_close = FALSE,
      .envir = envir
    )
    closing <- as.call(list(close_bar, id))
    do.call(on.exit, list(closing, add = TRUE, after = FALSE), envir = envir)
    id
  })
}

close_bar <- function(id, envir = parent.frame()) {
  suspendInterrupts(cli::cli_progress_done(id, envir, result = "auto"))
}

update_bar <- function(id, ..., envir = parent.frame()) {
  suspendInterrupts(cli::cli_progress_update(..., id = id, .envir = envir))
}

progress_text <- function(state, rows, started) {
  if (is.null(rows)) {
    return(if (nzchar(state$phase)) state$phase else "Starting the worker")
  }
  if (state$rows <= 0) {
    return(paste("Predicting", format_count(rows), "rows: first batch"))
  }
  done <- min(state$rows, rows)
  rate <- done / max(steady_seconds() - started, 0.05)
  paste0(
    bar_text(done / rows),
    " ",
    format_count(done),
    "/",
    format_count(rows),
    " rows | ",
    format_count(signif(rate, 3)),
    " rows/s | ",
    format_count(ceiling((rows - done) / rate)),
    " s left"
  )
}

bar_text <- function(share) {
  filled <- floor(12 * share)
  paste0("[", strrep("=", filled), strrep(" ", 12 - filled), "]")
}
