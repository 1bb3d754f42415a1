# Going on with a training after its GPU has failed. The weights went with the
# worker, so the next one starts from the last checkpoint.

may_hand_over <- function(session) {
  session$device == "auto" && session$placement$device != "cpu"
}

# For a call that names none. It serves only to save work, so it is written
# neither at the start nor at the end, and a failure to write it is ignored.
spare_checkpoint <- function() {
  path <- tempfile("checkpoint")
  rlang::new_environment(list(path = path, cost = 0, is_spare = TRUE))
}

# NULL if `code` was cut short by a failure that another worker can get round.
unless_handed_over <- function(code) {
  tryCatch(code, ferry_handover = \(condition) NULL)
}

# The result of a command that has been sent to the trainer's worker.
await_training <- function(trainer, meanwhile = NULL) {
  session <- trainer$session
  outcome <- receive(session, trainer$task, meanwhile = meanwhile)
  if (is.null(outcome[["result"]]) && recovers(session, outcome, FALSE)) {
    rlang::signal("The GPU failed.", "ferry_handover")
  }
  result_of(outcome, trainer$task)
}

ask_trainer <- function(trainer, command, arrays = NULL) {
  send(trainer$session, trainer$task, command, arrays)
  await_training(trainer)
}
