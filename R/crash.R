# Explaining a worker's death.

abort_crash <- function(state, log, task) {
  failure <- state$failure
  layer <- if (nzchar(state$layer)) state$layer
  signal_error(
    "crash",
    c(
      task$heading(),
      bullets("x", how_it_ended(failure)),
      bullets("i", where_it_was(layer, state$phase)),
      bullets("i", likely_cause(failure)),
      bullets("i", "R is unharmed, and the next call starts a new worker."),
      bullets("i", if (length(log) > 0) "The end of its log:"),
      bullets(" ", strtrim(utils::tail(log, 5), 300))
    ),
    signal = failure[["signal"]] %||% NA_character_,
    device = "cpu",
    layer = layer,
    log = log,
    call = task$frame
  )
}

how_it_ended <- function(failure) {
  if (!is.null(failure[["garbage"]])) {
    failure[["garbage"]]
  } else if (!is.null(failure[["signal"]])) {
    paste0("The worker died of ", failure[["signal"]], ".")
  } else if (!is.null(failure[["status"]])) {
    paste0("The worker exited with status ", failure[["status"]], ".")
  } else {
    "The worker died."
  }
}

where_it_was <- function(layer, phase) {
  if (!is.null(layer)) {
    paste0("It was running layer ", layer, " on the CPU.")
  } else if (nzchar(phase)) {
    paste0("It was ", tolower(phase), " on the CPU, in no layer.")
  } else {
    "It was on the CPU, in no layer."
  }
}

likely_cause <- function(failure) {
  less_memory <- "Set `memory_limit` or a smaller `batch_size`, or free memory."
  if (failure$out_of_memory) {
    return(c("The kernel's out-of-memory killer ended it.", less_memory))
  }
  if (identical(failure[["status"]], 127)) {
    return(c(
      "A library that it needs is probably missing.",
      "Reinstall ferry."
    ))
  }
  report <- "If it happens again, please report it with the model."
  switch(
    failure[["signal"]] %||% "",
    SIGKILL = c(
      "Someone killed it, or the system ran out of memory.",
      less_memory
    ),
    SIGTERM = ,
    SIGINT = ,
    SIGHUP = ,
    SIGQUIT = c(
      "Another program told it to stop.",
      "Look for a job scheduler or a clean-up script that ends processes."
    ),
    SIGXCPU = c("It used up its CPU time.", "Raise `ulimit -t`."),
    SIGILL = c(
      "ferry was probably compiled for a newer processor than this one.",
      "Reinstall ferry on this machine."
    ),
    SIGBUS = c(
      "A file was probably cut short while it was being read.",
      "Try again once nothing else is writing the model's file."
    ),
    c("This is probably a fault in ferry.", report)
  )
}
