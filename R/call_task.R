# A task is one call by the user, which may take several commands to a worker.
# It is an environment with what they share:
#   heading(), frame  the first line of an error, and the call that it names.
#                     `template` is that line for cli, to fill in that frame
#   started, timeout  the time limit
#   bar, phase        the progress bar, and any text in place of its own.
#                     That may be a function of the worker's state
# A task that scores files also gathers its readers' `warnings`, and has the
# `secrets` that no message may show.
new_task <- function(template, timeout = Inf, frame = parent.frame()) {
  check_positive(timeout, "seconds", call = frame)
  force(frame)
  heading <- \() interpolate(template, frame) # nolint: object_usage_linter.
  started <- steady_seconds() # nolint: object_usage_linter.
  environment()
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

retry_timeout <- function(call) {
  seconds <- getOption("ferry.retry_timeout", 120)
  check_positive(seconds, "seconds", "options(ferry.retry_timeout)", call)
  seconds
}

# The outcome of a command that has run out of time, or else NULL.
overdue <- function(task, state) {
  stall_limit <- stall_timeout(task)
  if (elapsed(task) >= task$timeout) {
    list(state = state, is_late = TRUE, time_limit = task$timeout)
  } else if (isTRUE(state$stalled >= stall_limit)) {
    list(state = state, stall_limit = stall_limit)
  }
}

check_time <- function(task, state = NULL) {
  late <- overdue(task, state)
  if (!is.null(late)) {
    abort_outcome(late, task)
  }
}

# `...` are bullets: cli templates for the caller's frame.
abort_task <- function(task, ..., kind = "input", .envir = parent.frame()) {
  lines <- c(task$heading(), interpolate(c(...), .envir))
  signal_error(kind, lines, call = task$frame)
}
