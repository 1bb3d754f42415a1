# The ways in which a command can fail. They are plain values, the same whether
# R waited or the queue's thread did, so that one can be judged before it is
# signalled. A failed outcome has:
#   error         what the worker replied; or
#   is_cancelled  for a request; or
#   is_late       with the `time_limit`, and the worker's `state` if the command
#                 had begun; or
#   state         of a worker that has died, with its `failure` and `log`, or
#                 that made no progress within the `stall_limit`

# `...` are for abort_engine().
result_of <- function(outcome, task, ...) {
  outcome[["result"]] %||% abort_outcome(outcome, task, ...)
}

abort_outcome <- function(outcome, task, ...) {
  state <- outcome[["state"]]
  if (isTRUE(outcome[["is_cancelled"]])) {
    abort_task(
      task,
      kind = "cancelled",
      x = "The request was cancelled.",
      i = "{.fn ferry_cancel} and {.fn ferry_close} do that. Submit it again."
    )
  } else if (isTRUE(outcome[["is_late"]])) {
    cause <- interpolate(
      "The time limit of {outcome$time_limit} second{?s} passed."
    )
    abort_timeout(cause, "Raise `timeout` to allow longer.", state, task)
  } else if (!is.null(state$failure)) {
    abort_crash(state, as.character(state$log), task)
  } else if (!is.null(state)) {
    remedy <- "Raise `options(ferry.stall_timeout)` to allow longer."
    abort_timeout(stall_cause(outcome), remedy, state, task)
  }
  abort_engine(outcome[["error"]], task, ...)
}

# Whether the worker had died, or had dropped the plan, before the command came.
never_began <- function(outcome) {
  isTRUE(outcome[["state"]]$failure$died_idle) ||
    isTRUE(outcome[["error"]][["is_stale"]])
}

# The `status` and `reason` of a failure for which a GPU is to blame, or NULL.
gpu_failure <- function(outcome) {
  error <- outcome[["error"]]
  state <- outcome[["state"]]
  if (isTRUE(error[["on_gpu"]])) {
    is_memory <- identical(error[["kind"]], "memory")
    lines <- c(error_cause(error), unlist(error[["details"]]))
    return(list(
      status = error[["status"]] %||% if (is_memory) "memory" else "fault",
      reason = paste(lines, collapse = " ")
    ))
  }
  if (!isTRUE(nzchar(state$gpu)) || isTRUE(outcome[["is_late"]])) {
    return(NULL)
  }
  # These come from outside, and the CPU would fare no better.
  sent <- c("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGXCPU")
  if (is.null(state$failure)) {
    if (!state$stopped) list(status = "timeout", reason = stall_cause(outcome))
  } else if (!isTRUE(state$failure[["signal"]] %in% sent)) {
    using <- paste0("It was using ", state$gpu, ".")
    list(status = "fault", reason = paste(how_it_ended(state$failure), using))
  }
}

stall_cause <- function(outcome) {
  state <- outcome$state
  paste(
    if (nzchar(state$gpu) && !state$stopped) state$gpu else "The worker",
    fill_in(
      "made no progress for",
      " {outcome$stall_limit %||% signif(state$stalled, 2)} second{?s}."
    )
  )
}

# Without a `state`, the time passed while requests had the worker.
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
