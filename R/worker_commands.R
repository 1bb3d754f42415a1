# Giving a worker a command, and waiting for its outcome. An outcome is the
# worker's `result`, or else one of the failures in R/worker_outcome.R.

# Gives the result of a command to the model's worker, which is started if need
# be. The command is given again after a GPU's failure that can be got round.
# `...` are for abort_engine().
ask_worker <- function(model, task, command, arrays = NULL, ...) {
  session <- session_of(model)
  finish_requests(model, task)
  repeat {
    is_old <- has_open_worker(session)
    if (!is_old) {
      start_worker(session, model$options, task, bytes = model$image)
    }
    command$most_batch <- session$most_batch
    send(session, task, command, arrays)
    outcome <- receive(session, task)
    # A worker that was killed a moment ago may still have looked alive.
    tries_again <- is.null(outcome[["result"]]) &&
      ((is_old && never_began(outcome)) || recovers(session, outcome, FALSE))
    if (!tries_again) {
      return(result_of(outcome, task, ...))
    }
  }
}

# The same, once only, for any child process that has been started.
exchange <- function(session, task, command, arrays = NULL) {
  send(session, task, command, arrays)
  result_of(receive(session, task), task)
}

# Gives the `results` and the `misfit`, which fill while receive() waits.
send <- function(
  session,
  task,
  command,
  arrays,
  layout = if (!is.null(arrays)) new_layout()
) {
  sent <- worker_send(session$worker, command, arrays, layout)
  if (is.null(sent[["error"]])) sent else unwrap(sent, task, session)
}

# However this function is left, by a time limit, an error or an interrupt, a
# worker that still owes a reply is ended. So a late reply can never be taken
# for the answer to the next command. `rows` is the total for progress.
receive <- function(session, task, rows = NULL, meanwhile = NULL) {
  worker <- session$worker
  on.exit(if (is.na(worker_pid(session))) end_worker(session, lost = TRUE))
  if (!is.null(meanwhile)) {
    worker_stream_during(worker, meanwhile)
  }
  started <- NULL
  repeat {
    outcome <- worker_await(worker, wait_slice(task))
    state <- outcome[["state"]]
    if (is.null(state)) {
      if (is.null(outcome[["error"]])) {
        # If the worker has died since, it is the next command that reports it.
        on.exit()
      } else {
        distrust(session, outcome$error)
      }
      return(outcome)
    }
    if (!is.null(state$failure)) {
      outcome$state$log <- read_log(session)
      return(outcome)
    }
    check_interrupt()
    late <- overdue(task, state)
    if (!is.null(late)) {
      return(late)
    }
    started <- started %||% steady_seconds()
    show_progress(task, state, rows, started)
  }
}

# A worker that has caused a crash error is not trusted again.
distrust <- function(session, error) {
  if (identical(error[["kind"]], "crash")) {
    end_worker(session, lost = TRUE)
  }
}

# For what the bridge returns, which is a value or else has an `error`.
unwrap <- function(reply, task, session = NULL) {
  error <- reply[["error"]]
  if (is.null(error)) {
    return(reply)
  }
  if (!is.null(session)) {
    distrust(session, error)
  }
  abort_engine(error, task)
}
