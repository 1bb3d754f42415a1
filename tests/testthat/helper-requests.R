# Stops a model's worker, so that what is submitted next stays open until the
# returned function is called.
hold_worker <- function(model) {
  pid <- ferry_status(model)$pid
  send_signal(pid, "STOP")
  \() send_signal(pid, "CONT")
}

# Runs R's event loop until `condition` holds, or fails after a minute.
run_loop_until <- function(condition) {
  condition <- rlang::enquo(condition)
  deadline <- Sys.time() + 60
  while (!rlang::eval_tidy(condition)) {
    stopifnot(Sys.time() < deadline)
    later::run_now(0.01)
  }
}

# The fate of a promise, as an environment that gets a `value` or an `error`.
watch <- function(promise) {
  fate <- new.env()
  promises::then(
    promise,
    \(value) fate$value <- value,
    \(error) fate$error <- error
  )
  fate
}
