# Calling one of ferry's functions in a reader, without waiting for it.
#
# There the function gets a task first, whose errors have no heading. Errors and
# warnings come back as plain data, without credentials.

# R's own format keeps every type and encoding, and its text form fits in JSON.
# Version 2 leaves the bytes of file names alone, whatever the two locales.
pack <- function(value) serialize(value, NULL, ascii = NA, version = 2)

unpack <- function(text) unserialize(charToRaw(text))

# A session whose reader, once started, has the model's bytes.
new_reader <- function(model, secrets) {
  reader <- new_session(1L, "cpu")
  reader$image <- model$image
  reader$secrets <- secrets
  reader
}

send_call <- function(reader, task, name, ...) {
  if (is.null(reader$worker)) {
    launch_worker(reader, task, reader$image, reader_command())
  }
  call <- list(
    name = name,
    arguments = list(...),
    options = options()[startsWith(names(options()), "ferry.")],
    secrets = reader$secrets
  )
  command <- list(command = "call", call = pack(call))
  unwrap(worker_send(reader$worker, command, NULL, NULL), task)
  reader$is_busy <- TRUE
}

# NULL while the call runs. Then its `value` or its `error`, and its `warnings`.
# The error for a reader's death has the `note` that it left.
poll_call <- function(reader, task, seconds) {
  reply <- unwrap(worker_await(reader$worker, seconds), task, reader)
  state <- reply[["state"]]
  if (!is.null(state) && is.null(state$failure)) {
    reader$rows <- state$rows
    state$layer <- ""
    check_interrupt()
    check_time(task, state)
    show_progress(task, state)
    return(NULL)
  }
  reader$is_busy <- FALSE
  if (is.null(state)) {
    return(unpack(reply$result$outcome))
  }
  log <- without_secrets(read_log(reader), reader$secrets)
  end_worker(reader)
  list(error = reader_death(state, log))
}

reader_death <- function(state, log) {
  failure <- state$failure
  lines <- c(
    x = sub("worker", "reader", how_it_ended(failure)),
    i = likely_cause(failure)[[1]],
    i = if (length(log) > 0) "The end of its log:",
    bullets(" ", strtrim(utils::tail(log, 5), 300))
  )
  list(
    class = c("ferry_error_crash", "ferry_error"),
    message = rlang::format_error_bullets(lines),
    fields = list(signal = signal_of(failure), log = log),
    note = state$layer
  )
}

await_call <- function(reader, task) {
  repeat {
    outcome <- poll_call(reader, task, wait_slice(task))
    if (!is.null(outcome)) {
      return(outcome)
    }
  }
}

call_reader <- function(reader, task, name, ..., .heading = task$heading()) {
  send_call(reader, task, name, ...)
  outcome <- await_call(reader, task)
  task$warnings <- c(task$warnings, outcome$warnings)
  if (!is.null(outcome$error)) {
    resignal(outcome$error, task, .heading)
  }
  outcome$value
}

resignal <- function(error, task, heading, remedy = NULL) {
  lines <- c(
    heading,
    error$message,
    rlang::format_error_bullets(bullets("i", remedy))
  )
  rlang::abort(
    paste(lines, collapse = "\n"),
    class = error$class,
    !!!error$fields,
    call = task$frame
  )
}

as_plain_condition <- function(condition, secrets) {
  is_ours <- startsWith(class(condition), "ferry_")
  is_bug <- inherits(condition, "error") && !any(is_ours)
  fields <- c(
    "signal",
    "device",
    "layer",
    "log",
    "needed",
    "free",
    "status",
    "reason"
  )
  list(
    class = if (is_bug) {
      c("ferry_error_crash", "ferry_error")
    } else {
      class(condition)[is_ours]
    },
    message = without_secrets(as_utf8(conditionMessage(condition)), secrets),
    fields = unclass(condition)[intersect(fields, names(condition))]
  )
}

new_headless_task <- function(secrets = NULL) {
  task <- new_task("", frame = emptyenv())
  task$frame <- NULL
  task$heading <- \() NULL
  task$secrets <- secrets
  task
}

# Evaluates `code`, and gives what poll_call() does.
outcome_of <- function(code, secrets) {
  warnings <- list()
  outcome <- tryCatch(
    withCallingHandlers(list(value = code), warning = function(warning) {
      plain <- as_plain_condition(warning, secrets)
      if (length(plain$class) > 0) {
        warnings <<- unique(c(warnings, list(plain)))
      }
      invokeRestart("muffleWarning")
    }),
    error = \(error) list(error = as_plain_condition(error, secrets))
  )
  c(outcome, list(warnings = warnings))
}

answer_call <- function(text) {
  call <- unpack(text)
  options(c(call$options, cli.progress_show_after = Inf))
  task <- new_headless_task(call$secrets)
  code <- \() do.call(call$name, c(list(task), call$arguments))
  pack(outcome_of(code(), call$secrets))
}
