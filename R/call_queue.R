# A session's queue of requests. A thread of the bridge serves it, as
# src/channel/request_queue.h describes. R steps in when that thread has
# stopped: to judge a failure, and to start a worker.

# Sets the queue going if it has work, and gives its status.
tend_queue <- function(model, task) {
  session <- session_of(model)
  repeat {
    status <- queue_status(session$queue)
    if (status$is_serving || status$open == 0) {
      return(status)
    }
    if (!is.null(status$failure)) {
      judge_failure(session, status$failure)
    } else {
      # Whoever happened to ask is not to blame if no worker starts.
      tryCatch(
        serve_queue(model, session, task),
        ferry_error = \(error) queue_end_first(session$queue, as_outcome(error))
      )
    }
  }
}

serve_queue <- function(model, session, task) {
  if (!has_open_worker(session)) {
    starting <- new_task("No worker could be started.", frame = task$frame)
    start_worker(session, model$options, starting, bytes = model$image)
  }
  session$last_call <- NULL
  unwrap(queue_serve(session$queue, session$worker, session$most_batch), task)
}

as_outcome <- function(error) {
  list(
    error = list(
      kind = sub("ferry_error_", "", class(error)[[1]]),
      message = conditionMessage(error)
    )
  )
}

# A request that a GPU failed runs again, wherever predict() would.
judge_failure <- function(session, failure) {
  task <- new_task("")
  task$running <- !is.null(failure$plan)
  if (task$running) {
    note_placement(session, failure$plan)
  }
  tryCatch(check_outcome(failure, Inf, Inf, task), ferry_error = identity)
  if (!is.null(task$gpu_failure) && recovers(session, task)) {
    queue_retry_first(session$queue)
  } else {
    queue_end_first(session$queue, NULL)
  }
}

# Signals the error that a request's outcome stands for, if any.
check_outcome <- function(outcome, timeout, stall_timeout, task) {
  state <- outcome[["state"]]
  if (isTRUE(outcome[["is_cancelled"]])) {
    abort_task(
      task,
      kind = "cancelled",
      x = "The request was cancelled.",
      i = "{.fn ferry_cancel} and {.fn ferry_close} do that. Submit it again."
    )
  } else if (isTRUE(outcome[["is_late"]])) {
    abort_late(timeout, state, task)
  } else if (!is.null(state$failure)) {
    abort_crash(state, as.character(state$log), task)
  } else if (!is.null(state)) {
    abort_stalled(min(stall_timeout, signif(state$stalled, 2)), state, task)
  }
  unwrap(outcome, task)
}

# Waits for a request's `handle`, or with NULL for all the requests. Giving up
# on the wait harms none of them.
await_queue <- function(model, handle, task) {
  queue <- session_of(model)$queue
  repeat {
    status <- tend_queue(model, task)
    has_ended <- queue_wait(queue, handle, wait_slice(task))
    if (has_ended && (!is.null(handle) || status$open == 0)) {
      return(invisible())
    }
    check_interrupt()
    if (elapsed(task) >= task$timeout) {
      abort_late(task$timeout, NULL, task)
    }
    show_progress(task, list(phase = "Waiting for requests"))
  }
}

# Any other use of the worker takes its turn behind the requests.
finish_requests <- function(model, task) {
  if (!is.null(session_of(model)$queue)) {
    await_queue(model, NULL, task)
  }
}
