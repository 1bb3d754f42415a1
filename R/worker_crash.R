# Explaining a worker's death.

abort_crash <- function(state, log, task) {
  failure <- state$failure
  layer <- if (nzchar(state$layer)) state$layer
  on_gpu <- nzchar(state$gpu)
  signal_error(
    "crash",
    c(
      task$heading(),
      bullets("x", how_it_ended(failure)),
      bullets(
        "i",
        where_it_was(layer, state$phase, if (on_gpu) state$gpu else "the CPU")
      ),
      bullets("i", likely_cause(failure)),
      bullets("i", "R is unharmed, and the next call starts a new worker."),
      bullets("i", if (length(log) > 0) "The end of its log:"),
      bullets(" ", strtrim(utils::tail(log, 5), 300))
    ),
    signal = signal_of(failure),
    device = if (on_gpu) state$gpu else "cpu",
    layer = layer,
    log = log,
    call = task$frame
  )
}

signal_of <- function(failure) {
  failure[["signal"]] %||% windows_fault(failure)$signal %||% NA_character_
}

how_it_ended <- function(failure) {
  fault <- windows_fault(failure)
  if (!is.null(failure[["garbage"]])) {
    failure[["garbage"]]
  } else if (!is.null(failure[["signal"]])) {
    paste0("The worker died of ", failure[["signal"]], ".")
  } else if (!is.null(fault)) {
    paste0("The worker died of ", fault$name, " (", fault$status, ").")
  } else if (!is.null(failure[["status"]])) {
    paste0("The worker exited with status ", format_status(failure$status), ".")
  } else {
    "The worker died."
  }
}

# Only the CPU's layers are named, since a GPU runs behind its worker.
where_it_was <- function(layer, phase, device) {
  if (!is.null(layer)) {
    paste0("It was running layer ", layer, " on the CPU.")
  } else if (nzchar(phase)) {
    phase <- paste0(tolower(substr(phase, 1, 1)), substring(phase, 2))
    paste0("It was ", phase, " on ", device, ", in no layer.")
  } else {
    paste0("It was on ", device, ", in no layer.")
  }
}

likely_cause <- function(failure, windows = is_windows()) {
  less_memory <- "Set `memory_limit` or a smaller `batch_size`, or free memory."
  if (failure$out_of_memory) {
    return(c("The kernel's out-of-memory killer ended it.", less_memory))
  }
  if (isTRUE(failure[["status"]] %in% missing_library_statuses)) {
    return(c(
      "A library that it needs is probably missing.",
      "Reinstall ferry."
    ))
  }
  # This is the status that Task Manager and taskkill give.
  if (windows && identical(failure[["status"]], 1)) {
    return(c(
      "Another program may have ended it.",
      "Look for a virus scanner or a clean-up script that ends processes."
    ))
  }
  report <- "If it happens again, please report it with the model."
  switch(
    signal_of(failure),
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
