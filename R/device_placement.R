# Where a model runs, and what happens when its GPU fails.
#
# The worker decides the placement, and reports it with every plan. R only keeps
# a worker off the GPU, or caps its batch, after a failure.

check_device <- function(device, precision, task) {
  if (
    !rlang::is_string(device) || !grepl("^(auto|cpu|gpu(:[0-9]+)?)$", device)
  ) {
    expected <- "\"auto\", \"cpu\", \"gpu\" or a GPU such as \"gpu:0\""
    abort_argument(device, expected, "device", task$frame)
  }
  wants_gpu <- startsWith(device, "gpu")
  if (precision == (if (wants_gpu) "double" else "tf32") && device != "auto") {
    abort_task(
      task,
      x = "Precision {quoted(precision)} does not exist on {quoted(device)}.",
      i = "Use {.code precision = \"single\"}, or {.code device = \"auto\"}."
    )
  }
}

# Plans for the shapes that are known, so that a model which cannot run fails
# now and not at its first prediction.
place <- function(model, task) {
  request <- c(list(command = "place"), known_shapes(model, task))
  with_recovery(model, task, function() {
    note_placement(session_of(model), ask_worker(model, task, request))
  })
}

note_placement <- function(session, plan) {
  session$memory <- plan[["memory"]]
  session$batch_size <- plan[["batch"]] %||% session$batch_size
  session$least_batch <- plan[["least_batch"]]
  session$doubt <- plan[["doubt"]]
  session$placement <- session$retreat %||% plan[["placement"]]
  session$may_move <- FALSE
}

# A model that is planned as it runs is placed anew by each run.
note_review <- function(session, reply) {
  if (!is.null(reply[["placement"]])) {
    session$placement <- session$retreat %||% reply[["placement"]]
  }
}

# Calls `attempt()`, and calls it again after each failure of a GPU that can be
# got round. Nothing of a failed attempt is kept, since a GPU's fault may be
# older than its report.
with_recovery <- function(model, task, attempt) {
  session <- session_of(model)
  repeat {
    task$gpu_failure <- NULL
    task$running <- FALSE
    outcome <- callCC(function(retry) {
      withCallingHandlers(
        list(attempt()),
        ferry_error = function(error) {
          if (!is.null(task$gpu_failure) && recovers(session, task)) retry(NULL)
        }
      )
    })
    if (!is.null(outcome)) {
      warn_of_fallback(session, task)
      return(outcome[[1]])
    }
  }
}

recovers <- function(session, task) {
  failure <- task$gpu_failure
  can_halve <- task$running && isTRUE(session$batch_size > session$least_batch)
  if (failure$status == "memory" && can_halve) {
    session$most_batch <- session$batch_size %/% 2
    return(TRUE)
  }
  # CUDA does not work again in a process that has had a fault.
  end_worker(session, lost = session$device == "auto" || task$running)
  if (session$device != "auto" && session$may_move) {
    session$notice <- paste0(
      "The device ",
      quoted(session$device),
      " cannot be used here, so the model is placed automatically. ",
      failure$reason
    )
    session$device <- "auto"
    return(TRUE)
  }
  if (session$device == "auto") {
    session$retreat <- list(
      device = "cpu",
      status = failure$status,
      reason = failure$reason,
      remedy = "See `ferry_sitrep()`. `ferry_close()` allows a fresh try.",
      fallback = TRUE
    )
    session$most_batch <- NULL
    session$warned <- NULL
  }
  session$device == "auto"
}

# Once for each change of placement, and not at every call.
warn_of_fallback <- function(session, task) {
  placement <- session$placement
  state <- c(placement$device, placement$status)
  is_news <- isTRUE(placement$fallback) && !identical(state, session$warned)
  notice <- session$notice
  session$warned <- state
  session$notice <- NULL
  if (!is_news && is.null(notice)) {
    return(invisible())
  }
  rlang::warn(
    c(
      switch(
        sub("gpu:[0-9]+", "", placement$device),
        cpu = "The model runs on the CPU.",
        "+cpu" = "Part of the model runs on the CPU.",
        paste0("The model runs on ", placement$device, ".")
      ),
      bullets("!", notice),
      bullets(
        "!",
        if (is_news && !isTRUE(endsWith(notice %||% "", placement$reason))) {
          placement$reason
        }
      ),
      bullets("i", if (nzchar(placement$remedy)) placement$remedy)
    ),
    class = "ferry_warning_fallback",
    device = placement$device,
    status = placement$status,
    reason = placement$reason,
    call = task$frame
  )
}

probe_timeout <- function(task) {
  seconds <- getOption("ferry.probe_timeout", 30)
  check_positive(seconds, "seconds", "options(ferry.probe_timeout)", task$frame)
  seconds
}
