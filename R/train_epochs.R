# The loop over epochs. R hands the worker a chunk of many batches at a time,
# and readies the next while it computes.
#
# A record is how far a run has come, and is all of R's that a checkpoint holds:
#   identity  what the run is of; see R/train_checkpoint.R
#   seed
#   columns   of the history, with a number for each finished epoch
#   position  in the next epoch, with the `sums` of its `rows`, `loss` and
#             `metric` so far
#   step      the count of steps so far
#   probes    the learning `rates` of a few of those `steps`

new_record <- function(identity) {
  list(
    identity = identity,
    seed = sample.int(.Machine$integer.max, 2),
    columns = list(),
    position = 0,
    sums = no_sums(),
    step = 0,
    probes = list(steps = double(), rates = double())
  )
}

no_sums <- function() list(rows = 0, loss = 0, metric = 0)

add_sums <- function(sums, reply) {
  list(
    rows = sums$rows + reply$rows,
    loss = sums$loss + reply$loss,
    metric = sums$metric + (reply[["metric"]] %||% 0)
  )
}

epochs_done <- function(record) length(record$columns[["loss"]])

best_epoch <- function(record) which.min(record$columns$validation_loss)

is_finished <- function(record, course) {
  done <- epochs_done(record)
  has_stalled <- !is.null(course$patience) &&
    done > 0 &&
    done - best_epoch(record) >= course$patience
  done >= course$epochs || has_stalled
}

history_of <- function(record, course) {
  keeps_last <- is.null(course$patience)
  list(
    columns = record$columns,
    kept = if (keeps_last) epochs_done(record) else best_epoch(record)
  )
}

# Gives the last record.
run_epochs <- function(trainer, data, course, record, checkpoint) {
  if (is_finished(record, course)) {
    return(record)
  }
  is_asked_for <- !isTRUE(checkpoint$is_spare)
  # So that a path that cannot be written costs no work.
  if (is_asked_for && record$step == 0) {
    save_checkpoint(checkpoint, trainer, record)
  }
  for (part in names(trainer$stores)) {
    fill_store(trainer, data, part, record$seed)
  }
  meter <- new_meter(data$rows[["training"]], course$epochs, record)
  trainer$task$phase <- \(state) training_status(meter, state)
  repeat {
    record <- train_epoch(trainer, data, course, record, checkpoint, meter)
    record <- end_epoch(trainer, data, course, record, meter)
    is_last <- is_finished(record, course)
    if (if (is_last) is_asked_for else is_checkpoint_due(checkpoint)) {
      save_checkpoint(checkpoint, trainer, record)
    }
    if (is_last) {
      return(record)
    }
  }
}

train_epoch <- function(trainer, data, course, record, checkpoint, meter) {
  next_chunk <- chunks_for(
    trainer,
    data,
    "training",
    record$seed,
    epoch = epochs_done(record) + 1,
    shuffle = course$shuffle,
    position = record$position
  )
  take_steps <- function(chunk, run) {
    if (record$sums$rows > 0 && is_checkpoint_due(checkpoint)) {
      save_checkpoint(checkpoint, trainer, record)
    }
    steps <- record$step + seq_len(ceiling(chunk$rows / course$batch_size))
    rates <- rates_at(course$learn_rate, steps, trainer$task)
    note_progress(meter, record, is_stepping = TRUE)
    reply <- run(list(command = "train_steps", rates = I(rates)))
    record$sums <<- add_sums(record$sums, reply)
    record$position <<- chunk$position
    record$step <<- steps[[length(steps)]]
    record$probes <<- with_probes(record$probes, steps, rates)
  }
  each_chunk(trainer, next_chunk, "training", take_steps)
  record
}

# Validates, and adds the epoch to the history.
end_epoch <- function(trainer, data, course, record, meter) {
  row <- mean_figures(trainer, record$sums, "training")
  if (data$rows[["validation"]] > 0) {
    note_progress(meter, record, is_stepping = FALSE)
    sums <- no_sums()
    evaluate <- function(chunk, run) {
      sums <<- add_sums(sums, run(list(command = "train_evaluate")))
    }
    next_chunk <- chunks_for(trainer, data, "validation", record$seed)
    each_chunk(trainer, next_chunk, "validation", evaluate)
    figures <- mean_figures(trainer, sums, "validation")
    row[paste0("validation_", names(figures))] <- figures
  }
  for (name in names(row)) {
    record$columns[[name]] <- c(record$columns[[name]], row[[name]])
  }
  if (!is.null(course$patience) && best_epoch(record) == epochs_done(record)) {
    ask_trainer(trainer, list(command = "train_keep"))
  }
  record$position <- 0
  record$sums <- no_sums()
  record
}

mean_figures <- function(trainer, sums, part) {
  if (sums$rows == 0) {
    abort_task(trainer$task, x = "None of the {part} rows could be read.")
  }
  figures <- list(loss = sums$loss / sums$rows)
  figures[trainer$begun[["metric"]]] <- sums$metric / sums$rows
  figures
}

# Gives the worker one part of the data to keep, for all the epochs.
fill_store <- function(trainer, data, part, seed) {
  if (data$rows[[part]] == 0) {
    return()
  }
  slots <- trainer$slots %||% integer(sum(data$rows))
  meter <- new_meter(data$rows[[part]])
  trainer$task$phase <- function(state) {
    work <- if (trainer$begun$has_front) "frozen layers" else "copying the rows"
    meter_text(meter, state$rows %||% 0, work)
  }
  command <- list(
    command = "train_store",
    path = path_bytes(trainer$stores[[part]])
  )
  store <- function(chunk, run) {
    slots[chunk$ids] <<- as.integer(meter$done + seq_len(chunk$rows) - 1)
    meter$done <- run(command)$stored
  }
  next_chunk <- example_chunks(
    data,
    part,
    seed[[1]],
    batch_size = trainer$batch_size,
    shuffle = FALSE
  )
  each_chunk(trainer, next_chunk, part, store)
  trainer$slots <- slots
}

# A checkpoint is written only between chunks, so each is kept to a few seconds'
# work, as far as the count of weights can tell. `...` are for example_chunks().
chunks_for <- function(trainer, data, part, seed, ...) {
  is_stored <- !is.null(trainer$stores)
  weights <- if (!is_stored) trainer$session$description$parameters
  weights <- max(weights, trainer$begun$parameters)
  batches <- ceiling(4e9 / (weights * trainer$batch_size))
  example_chunks(
    data,
    part,
    seed[[1]],
    batch_size = trainer$batch_size,
    most_batches = min(batches, 1024),
    with_inputs = !is_stored,
    ...
  )
}

# Calls `visit(chunk, run)` for each chunk. It must call `run(command)` once,
# which gives the worker's reply to that command on the chunk.
each_chunk <- function(trainer, next_chunk, part, visit) {
  following <- next_chunk()
  fetch <- \() following <<- next_chunk()
  truncated <- 0
  run <- function(command) {
    show_progress(trainer$task, NULL)
    reply <- run_chunk(trainer, command, chunk, part, fetch)
    truncated <<- truncated + reply$truncated
    reply
  }
  while (!is.null(chunk <- following)) {
    visit(chunk, run)
  }
  trainer$truncated[[part]] <- max(trainer$truncated[[part]], truncated)
}
