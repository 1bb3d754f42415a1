# A session's queue of requests. A thread of the bridge serves it, as
# src/channel/request_queue.h describes. R steps in when that thread has
# stopped: to judge a failure, and to start a worker.

# As submit(), but the arrays are copied, and the call waits its turn. Gives an
# environment, so that all copies see it end. Its parent holds no data.
enqueue <- function(model, arrays, task, types, batch_size) {
  session <- session_of(model)
  limits <- list(
    time = task$timeout - elapsed(task),
    stall = stall_timeout(task),
    memory = whole_memory_limit(model$options)
  )
  session$queue <- session$queue %||% queue_new()
  parcel <- text_parcel(model, arrays[[1]], task)
  command <- rows_command(arrays, batch_size, parcel)
  command$seed <- draw_seed(session)
  arrays[[1]]$attachment <- parcel$attachment
  added <- unwrap(queue_add(session$queue, command, arrays, limits), task)
  request <- rlang::new_environment(list(
    handle = added$handle,
    model = model,
    types = types,
    arrays = lapply(
      arrays,
      replace,
      c("data", "strings", "attachment"),
      list(NULL)
    ),
    limits = list(time_limit = task$timeout, stall_limit = limits$stall)
  ))
  tend_queue(model, task)
  if (added$misfit[[2]] > 0) {
    warn_of_misfit(added$misfit, arrays, task)
  }
  request
}

# As collect(), for a request.
collect_request <- function(request, task) {
  model <- request$model
  if (!is.null(request$handle)) {
    await_queue(model, request$handle, task)
    # Those that a failure held up go on while this one is dealt with.
    tend_queue(model, task)
    request$outcome <- c(request_outcome(request$handle), request$limits)
  }
  plan <- request$outcome[["plan"]]
  reply <- result_of(
    request$outcome,
    task,
    context = if (is.null(plan)) shapes_context(request$arrays)
  )
  session <- session_of(model)
  note_plan(session, plan)
  decoder <- new_decoder(model, plan, request$types, task)
  arrays <- request$arrays
  layout <- new_layout(by_rows = TRUE, decoder = decoder)
  taken <- unwrap(request_results(request$handle, arrays, layout), task)
  new_answer(session, reply, taken$results, decoder, arrays, task)
}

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
judge_failure <- function(session, outcome) {
  was_running <- !is.null(outcome[["plan"]])
  if (was_running) {
    note_plan(session, outcome$plan)
  }
  if (recovers(session, outcome, was_running)) {
    session$plans <- NULL
    queue_retry_first(session$queue)
  } else {
    queue_end_first(session$queue, NULL)
  }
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
    check_time(task)
    show_progress(task, list(phase = "Waiting for requests"))
  }
}

# Any other use of the worker takes its turn behind the requests.
finish_requests <- function(model, task) {
  if (!is.null(session_of(model)$queue)) {
    await_queue(model, NULL, task)
  }
}
