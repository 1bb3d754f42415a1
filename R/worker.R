# Starting a model's worker, talking to it, and ending it.

worker_path <- function() {
  file.path(dirname(getLoadedDLLs()[["ferry"]][["path"]]), "ferry-worker")
}

worker_pid <- function(session) {
  if (is.null(session$worker)) NA_integer_ else worker_ready_pid(session$worker)
}

has_open_worker <- function(session) {
  !is.na(worker_pid(session)) && session$opened
}

read_log <- function(session) {
  if (!is.null(session$worker)) {
    session$log <- as.character(worker_log(session$worker)[["log"]])
  }
  session$log
}

# `lost` is for an end that nobody asked for; the next start is a restart.
end_worker <- function(session, lost = FALSE) {
  if (!is.null(session$worker)) {
    read_log(session)
    worker_end(session$worker)
    session$worker <- NULL
    session$memory <- NA_real_
    session$lost <- lost
  }
}

launch_worker <- function(session, task, bytes, command = worker_path()) {
  end_worker(session, lost = TRUE)
  collect_dropped_models()
  started <- worker_start(lapply(command, path_bytes), bytes)
  session$worker <- unwrap(started, task)[["worker"]]
}

# Opens `bytes` in a new worker, or else imports `source`.
start_worker <- function(session, options, task, bytes = NULL, source = NULL) {
  launch_worker(session, task, bytes)
  session$opened <- FALSE
  on.exit(if (!session$opened) end_worker(session, lost = session$lost))
  session$restarts <- session$restarts + session$lost
  request <- list(
    command = "open",
    source = source,
    device = session$retreat$device %||% session$device,
    probe_timeout = probe_timeout(task),
    threads = session$threads,
    precision = options$precision,
    memory_limit = whole_memory_limit(options)
  )
  stream <- NULL
  if (!is.null(source$arrays)) {
    stream <- vector_stream(lapply(source$arrays, \(array) array$values))
    request$source$arrays <- lapply(
      source$arrays,
      `[`,
      c("name", "shape", "type")
    )
  }
  opened <- exchange(session, task, request, stream)
  session$description <- tryCatch(
    read_description(opened$description),
    error = function(error) {
      cause <- "The worker sent a description that makes no sense."
      abort_engine(list(kind = "crash", message = cause), task)
    }
  )
  session$threads <- as.integer(opened$threads)
  session$opened <- TRUE
}

# NULL if there is none.
whole_memory_limit <- function(options) {
  if (isTRUE(options$memory_limit < 2^53)) floor(options$memory_limit)
}

# Sends a request to the model's worker, starting one if need be.
ask_worker <- function(model, task, request, ...) {
  session <- session_of(model)
  finish_requests(model, task)
  if (has_open_worker(session)) {
    # A worker that was killed a moment ago may still look alive.
    reply <- exchange(session, task, request, ..., forgive_idle_death = TRUE)
    if (!is.null(reply)) {
      return(reply)
    }
  }
  start_worker(session, model$options, task, bytes = model$image)
  exchange(session, task, request, ...)
}

# One request and its reply. However this function is left, by an error, a time
# limit or an interrupt, a worker that still owes a reply is ended. So a late
# reply can never be taken for the answer to the next request.
exchange <- function(
  session,
  task,
  request,
  stream = NULL,
  forgive_idle_death = FALSE
) {
  worker <- session$worker
  session$last_call <- NULL
  on.exit(if (is.na(worker_pid(session))) end_worker(session, lost = TRUE))
  sent <- withCallingHandlers(
    worker_request(worker, request, stream),
    # The bridge returns its own errors, so this one is from R's allocator.
    error = function(error) {
      abort_task(
        task,
        kind = "memory",
        x = "R cannot hold the result: {conditionMessage(error)}",
        i = "Predict fewer rows at a time."
      )
    }
  )
  if (!is.null(sent[["error"]])) {
    unwrap(sent, task, session)
  }
  if (!is.null(task$meanwhile)) {
    worker_stream_during(worker, task$meanwhile)
  }
  repeat {
    reply <- unwrap(worker_await(worker, wait_slice(task)), task, session)
    state <- reply[["state"]]
    if (is.null(state)) {
      # If the worker has died since, it is the next exchange that reports it.
      on.exit()
      task$reply <- reply[["result"]]
      if (is.null(stream)) {
        return(task$reply)
      }
      warn_of_misfit(sent$misfit, stream, task)
      return(if (stream$planned) sent$results else task$reply)
    }
    if (!is.null(state$failure)) {
      if (forgive_idle_death && state$failure$died_idle) {
        return(NULL)
      }
      abort_crash(state, read_log(session), task)
    }
    check_interrupt()
    check_time(task, state)
    show_progress(task, state)
  }
}

# A worker that has caused a crash error is not trusted again.
unwrap <- function(reply, task, session = NULL) {
  error <- reply[["error"]]
  if (is.null(error)) {
    return(reply)
  }
  if (!is.null(session) && identical(error[["kind"]], "crash")) {
    end_worker(session, lost = TRUE)
  }
  abort_engine(error, task)
}
