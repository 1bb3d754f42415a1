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
# now and not at its first prediction. `...` are for abort_engine().
place <- function(model, task, ...) {
  command <- c(list(command = "place"), known_shapes(model, task))
  session <- session_of(model)
  note_plan(session, ask_worker(model, task, command, ...))
  warn_of_fallback(session, task)
}

note_plan <- function(session, plan) {
  session$plan_id <- plan[["id"]] %||% 0
  session$memory <- plan[["memory"]]
  session$batch_size <- plan[["largest_batch"]] %||%
    plan[["batch"]] %||%
    session$batch_size
  session$least_batch <- plan[["least_batch"]]
  session$doubt <- plan[["doubt"]]
  session$may_move <- FALSE
  note_placement(session, plan[["placement"]])
}

note_placement <- function(session, placement) {
  session$placement <- session$retreat %||% placement
}

# Whether a failed outcome is a GPU's fault that can be got round. If so, the
# session is changed so that another try goes differently.
recovers <- function(session, outcome, was_running) {
  failure <- gpu_failure(outcome)
  if (is.null(failure)) {
    return(FALSE)
  }
  if (identical(outcome[["error"]][["kind"]], "input")) {
    leave_half(session, outcome$error)
    return(TRUE)
  }
  can_halve <- was_running && isTRUE(session$batch_size > session$least_batch)
  if (failure$status == "memory" && can_halve) {
    session$most_batch <- session$batch_size %/% 2
    return(TRUE)
  }
  # CUDA does not work again in a process that has had a fault.
  end_worker(session, lost = session$device == "auto" || was_running)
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
  warn_of_half(session, task)
  placement <- session$placement
  notice <- session$notice
  warned <- session$warned
  session$warned <- if (placement$fallback) {
    c(placement$device, placement$status)
  }
  is_news <- placement$fallback && !identical(session$warned, warned)
  if (!is_news && is.null(notice)) {
    return(invisible())
  }
  session$notice <- NULL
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
