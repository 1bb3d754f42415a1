# The queue of units, and the lanes that take from it: one for each GPU, or one
# for the CPU. This runs in the user's R, or in a worker of a future plan.

# What a call has got done, which the caller's `progress(tally, rows)` shows.
new_tally <- function() {
  rlang::new_environment(list(
    receipts = list(),
    skipped = list(),
    devices = character(),
    unreadable = character()
  ))
}

# `share` is this process's `rank`, from 0, among `count` on its host. `first`
# is a reader to use.
score_locally <- function(
  model,
  job,
  units,
  tally,
  task,
  first,
  progress,
  share = list(rank = 0, count = 1)
) {
  lanes <- list(first)
  on.exit(lapply(lanes[!vapply(lanes, identical, NA, first)], end_worker))
  seats <- utils::head(choose_seats(model, share, task), length(units))
  lanes <- c(lanes, lapply(seats[-1], \(seat) new_reader(model, first$secrets)))
  busy <- seat_lanes(lanes, seats, model, job, share, task)

  queue <- rlang::new_environment(list(waiting = units, crashes = character()))
  has_work <- \(lane) length(lane$units) > 0
  while (length(queue$waiting) > 0 || any(vapply(busy, has_work, NA))) {
    for (lane in busy) {
      feed_lane(lane, queue, model, job, task)
    }
    working <- Filter(has_work, busy)
    for (lane in working) {
      outcome <- poll_call(lane, task, wait_slice(task) / length(working))
      if (!is.null(outcome)) {
        settle_call(lane, outcome, queue, job, tally, task)
      }
    }
    progress(sum(unlist(lapply(busy, \(lane) lane$rows))))
  }
}

whole_seat <- function(model, share) {
  session <- session_of(model)
  list(
    device = session$device,
    threads = max(session$threads %/% share$count, 1L),
    may_move = session$may_move,
    warned = session$warned
  )
}

# A lane sees only its own GPU, so all that a model does when its GPU is small
# or fails, it does there too.
choose_seats <- function(model, share, task) {
  seat <- whole_seat(model, share)
  is_free <- seat$device %in%
    c("auto", "gpu") &&
    model$options$precision != "double"
  gpus <- if (is_free) Filter(\(gpu) gpu$usable, survey_devices(task)$gpus)
  if (length(gpus) < 2) {
    return(list(seat))
  }
  is_ours <- (seq_along(gpus) - 1) %% share$count == share$rank %% length(gpus)
  gpus <- gpus[is_ours]
  gpus <- gpus[order(-vapply(gpus, \(gpu) gpu$free, 0))]
  visible <- strsplit(Sys.getenv("CUDA_VISIBLE_DEVICES"), ",", fixed = TRUE)[[
    1
  ]]
  lapply(gpus, function(gpu) {
    number <- as.integer(sub("gpu:", "", gpu$device, fixed = TRUE))
    utils::modifyList(
      seat,
      list(
        gpu = gpu$device,
        visible = if (length(visible) > 0) visible[[number + 1]] else number,
        threads = max(seat$threads %/% length(gpus), 1L),
        warned = NULL
      )
    )
  })
}

send_opening <- function(lane, model, job, task) {
  facts <- c(
    model$options[c("memory_limit", "precision")],
    model["annotations"]
  )
  send_call(lane, task, "open_lane", job, facts, lane$seat)
}

# Gives the lanes to use. One that would be on the CPU beside others on GPUs is
# left out, since the job would end by waiting for it.
seat_lanes <- function(lanes, seats, model, job, share, task) {
  for (i in seq_along(lanes)) {
    lanes[[i]]$seat <- seats[[i]]
    send_opening(lanes[[i]], model, job, task)
  }
  outcomes <- lapply(lanes, await_call, task)
  is_used <- vapply(outcomes, \(x) is.null(x$error) && x$value != "cpu", NA)
  if (!any(is_used) && length(lanes) > 1) {
    lapply(lanes[-1], end_worker)
    seats[[1]]$threads <- whole_seat(model, share)$threads
    return(seat_lanes(lanes[1], seats[1], model, job, share, task))
  }
  if (length(lanes) == 1 && !is.null(outcomes[[1]]$error)) {
    resignal(outcomes[[1]]$error, task, task$heading())
  }
  is_used <- is_used | length(lanes) == 1
  for (i in which(is_used)) {
    note_warnings(lanes[[i]], outcomes[[i]], task)
  }
  lapply(lanes[!is_used], end_worker)
  if (!all(is_used)) {
    idle <- toString(vapply(seats[!is_used], \(seat) seat$gpu, ""))
    reason <- paste0("The model could not be placed on ", idle, ".")
    task$warnings <- c(
      task$warnings,
      list(list(
        class = "ferry_warning_fallback",
        message = paste("Not every GPU is used.", reason),
        fields = list(status = "memory", reason = reason)
      ))
    )
  }
  lanes[is_used]
}

# Within its lane, each GPU is the first.
with_true_gpu <- function(text, lane) {
  gsub("gpu:0", lane$seat$gpu %||% "gpu:0", text, fixed = TRUE)
}

note_warnings <- function(lane, outcome, task) {
  rename <- \(x) if (is.character(x)) with_true_gpu(x, lane) else x
  task$warnings <- unique(c(
    task$warnings,
    rapply(as.list(outcome$warnings), rename, how = "replace")
  ))
}

feed_lane <- function(lane, queue, model, job, task) {
  unit <- if (length(queue$waiting) > 0) queue$waiting[[1]]
  if (isTRUE(lane$is_busy) || (is.null(unit) && length(lane$units) == 0)) {
    return(invisible())
  }
  if (is.null(lane$worker)) {
    send_opening(lane, model, job, task)
    error <- await_call(lane, task)$error
    if (!is.null(error)) {
      resignal(error, task, task$heading(), resume_remedy)
    }
  }
  if (!is.null(unit)) {
    queue$waiting <- queue$waiting[-1]
    lane$units[[as.character(unit$number)]] <- unit
  }
  send_call(lane, task, "score_unit", unit)
}

resume_remedy <- "The same call goes on from where this one stopped."

settle_call <- function(lane, outcome, queue, job, tally, task) {
  note_warnings(lane, outcome, task)
  if (!is.null(outcome$error)) {
    end_worker(lane)
    return(settle_death(lane, outcome$error, queue, job, tally, task))
  }
  tally$devices <- union(
    tally$devices,
    with_true_gpu(outcome$value$devices, lane)
  )
  tally$unreadable <- union(tally$unreadable, outcome$value$unreadable)
  for (ended in outcome$value$outcomes) {
    key <- as.character(ended$number)
    unit <- lane$units[[key]]
    lane$units[[key]] <- NULL
    if (is.null(ended$error)) {
      receipts <- receipts_for(ended$number, ended$receipt)
      tally$receipts[names(receipts)] <- receipts
      queue$crashes <- queue$crashes[queue$crashes != "worker"]
    } else if (is_bundle(unit)) {
      requeue(queue, list(unit))
    } else if (
      "ferry_error_crash" %in% ended$error$class && may_retry(queue, "worker")
    ) {
      requeue(queue, list(unit))
    } else {
      fail_unit(unit, ended$error, job, tally, task)
    }
  }
}

# A crash may be bad luck, so it is believed only after it has come `times`.
may_retry <- function(queue, place, times = 3) {
  queue$crashes <- c(queue$crashes, place)
  sum(queue$crashes == place) < times
}

# A bundle goes back as its members, which start afresh.
requeue <- function(queue, units) {
  again <- \(unit) unit$members %||% list(replace(unit, "is_begun", TRUE))
  queue$waiting <- c(do.call(c, lapply(unname(units), again)), queue$waiting)
}

# The reader's note says which unit it was reading, and perhaps which image.
settle_death <- function(lane, error, queue, job, tally, task) {
  units <- lane$units
  lane$units <- NULL
  note <- error$note %||% ""
  key <- sub(":.*", "", note)
  faults <- c("SIGSEGV", "SIGBUS", "SIGABRT", "SIGFPE")
  is_image <- note != key
  is_one_file <- key %in% names(units) && !is_bundle(units[[key]])
  if (!is_one_file || !(is_image || error$fields$signal %in% faults)) {
    if (!may_retry(queue, "worker")) {
      resignal(error, task, task$heading(), resume_remedy)
    }
  } else if (!may_retry(queue, note, times = 2)) {
    if (is_image) {
      units[[key]]$crashes <- c(units[[key]]$crashes, note)
    } else {
      error$class <- c("ferry_error_format", error$class)
      fail_unit(units[[key]], error, job, tally, task)
      units[[key]] <- NULL
    }
  }
  requeue(queue, units)
}

fail_unit <- function(unit, error, job, tally, task) {
  is_damage <- "ferry_error_format" %in% error$class && !job$has_image_files
  if (is_damage && job$on_error == "skip") {
    reason <- sub(
      "^\\S ",
      "",
      strsplit(error$message, "\n", fixed = TRUE)[[1]][[1]]
    )
    tally$skipped[[as_utf8(unit$names)]] <- reason
    return(invisible())
  }
  where <- if (length(unit$names) == 1) {
    rlang::format_error_bullets(c(i = paste0("In ", quoted(unit$names), ":")))
  }
  error$fields$file <- if (length(unit$names) == 1) unit$names
  remedy <- if (is_damage) {
    "To leave such files out and go on, set `on_error = \"skip\"`."
  } else if (!"ferry_error_input" %in% error$class) {
    resume_remedy
  }
  resignal(error, task, c(task$heading(), where), remedy)
}
