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

stall_timeout <- function(task) {
  seconds <- getOption("ferry.stall_timeout", 300)
  check_positive(seconds, "seconds", "options(ferry.stall_timeout)", task$frame)
  seconds
}

check_time <- function(task, state) {
  stall_timeout <- stall_timeout(task)
  if (elapsed(task) >= task$timeout) {
    abort_late(task$timeout, state, task)
  } else if (state$stalled >= stall_timeout) {
    abort_stalled(stall_timeout, state, task)
  }
}

# Without a `state`, the time passed while requests had the worker.
abort_late <- function(seconds, state, task) {
  cause <- interpolate("The time limit of {seconds} second{?s} passed.")
  abort_timeout(cause, "Raise `timeout` to allow longer.", state, task)
}

abort_stalled <- function(seconds, state, task) {
  is_gpu <- nzchar(state$gpu) && !state$stopped
  cause <- paste(
    if (is_gpu) state$gpu else "The worker",
    interpolate("made no progress for {seconds} second{?s}.")
  )
  if (is_gpu) {
    task$gpu_failure <- list(status = "timeout", reason = cause)
  }
  remedy <- "Raise `options(ferry.stall_timeout)` to allow longer."
  abort_timeout(cause, remedy, state, task)
}

abort_timeout <- function(cause, remedy, state, task) {
  layer <- if (isTRUE(nzchar(state$layer))) state$layer
  facts <- c(
    if (isTRUE(state$stopped)) "The worker had been stopped by a signal.",
    if (!is.null(layer)) paste0("It was running layer ", layer, "."),
    if (is.null(state)) {
      "The worker was busy with other requests, which go on."
    } else {
      "The worker was ended; the next call starts another."
    }
  )
  signal_error(
    "timeout",
    c(task$heading(), bullets("x", cause), bullets("i", c(facts, remedy))),
    layer = layer,
    call = task$frame
  )
}

# `...` are bullets: cli templates for the caller's frame.
abort_task <- function(task, ..., kind = "input", .envir = parent.frame()) {
  lines <- c(task$heading(), interpolate(c(...), .envir))
  signal_error(kind, lines, call = task$frame)
}
