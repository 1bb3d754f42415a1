# A task is one call by the user, which may take several exchanges with a
# worker. It holds their shared time limit, progress bar and error heading.
#
# `heading` is a cli template for the caller's frame, used only on failure.
#
# The `misfit_` fields, and a `shape_note`, say how to report shapes that do not
# suit a layer. `gpu_failure` is set on the way to an error for which a GPU is
# to blame.
new_task <- function(heading, timeout = Inf, frame = parent.frame()) {
  check_positive(timeout, "seconds", call = frame)
  task <- new.env(FALSE, emptyenv())
  task$frame <- frame
  task$heading <- \() interpolate(heading, frame)
  task$started <- steady_seconds()
  task$timeout <- timeout
  task$running <- FALSE
  task$misfit_kind <- "input"
  task$misfit_context <- \() NULL
  task
}

elapsed <- function(task) {
  steady_seconds() - task$started
}

# Short enough that an interrupt is seen promptly.
wait_slice <- function(task) {
  if (task$timeout == Inf) {
    return(0.05)
  }
  max(min(0.05, task$timeout - elapsed(task)), 0)
}

check_time <- function(task, state) {
  stall_timeout <- getOption("ferry.stall_timeout", 300)
  check_positive(
    stall_timeout,
    "seconds",
    arg = "options(ferry.stall_timeout)",
    call = task$frame
  )
  if (elapsed(task) >= task$timeout) {
    cause <- "The time limit of {task$timeout} second{?s} passed."
    remedy <- "Raise {.arg timeout} to allow longer."
  } else if (state$stalled >= stall_timeout) {
    cause <- "The worker made no progress for {stall_timeout} second{?s}."
    remedy <- "Raise {.code options(ferry.stall_timeout)} to allow longer."
    if (nzchar(state$gpu) && !state$stopped) {
      cause <- "{state$gpu} made no progress for {stall_timeout} second{?s}."
      task$gpu_failure <- list(
        status = "timeout",
        reason = unname(interpolate(cause))
      )
    }
  } else {
    return(invisible())
  }
  lines <- interpolate(c(
    x = cause,
    i = if (state$stopped) "The worker had been stopped by a signal.",
    i = if (nzchar(state$layer)) "It was running layer {state$layer}.",
    i = "The worker was ended; the next call starts another.",
    i = remedy
  ))
  signal_error(
    "timeout",
    c(task$heading(), lines),
    layer = if (nzchar(state$layer)) state$layer,
    call = task$frame
  )
}

# `...` are bullets: cli templates for the caller's frame.
abort_task <- function(task, ..., kind = "input", .envir = parent.frame()) {
  lines <- c(task$heading(), interpolate(c(...), .envir))
  signal_error(kind, lines, call = task$frame)
}
