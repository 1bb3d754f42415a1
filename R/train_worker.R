# The commands that train. A trainer is what R knows of a worker that does:
#   model, session, task
#   target     as R/train_target.R describes it
#   begun      the reply to `train_begin`
#   batch_size
#   stores     a temporary file for each part of the data, if the worker keeps
#              the rows, or what the frozen layers make of them
#   slots      for each row's id, its place in its store
#   truncated  for each part, the most texts that one pass has cut short

# `method` is from training_method().
begin_training <- function(model, data, method, task) {
  target <- new_target(data$outcome, method$loss, model, task)
  parcel <- text_parcel(model, data$arrays[[1]], task)
  command <- c(
    command = "train_begin",
    method[names(method) != "loss"],
    target_members(target, model$annotations),
    if (is.null(parcel)) examples_of(data$arrays) else parcel["text"]
  )
  begun <- ask_worker(
    model,
    task,
    command,
    context = shapes_context(data$arrays)
  )
  if (begun$new_head) {
    check_new_head(target, model$annotations, task)
  }
  session <- session_of(model)
  note_placement(session, begun$placement)
  warn_of_fallback(session, task)
  if (begun$splits_batch_norm) {
    warn_of_split_batches(begun, method$batch_size, task)
  }
  rlang::new_environment(list(
    model = model,
    session = session,
    task = task,
    target = target,
    begun = begun,
    batch_size = method$batch_size,
    truncated = c(training = 0, validation = 0)
  ))
}

# The paths for a trainer's `stores`, or NULL if the rows are better sent anew
# in each epoch. Fetching a narrow row costs about as much as training on it, so
# for several epochs a table that fits in memory is worth a copy.
store_paths <- function(begun, data, may_copy) {
  row_bytes <- 4 * sum(vapply(data$arrays, \(x) prod(x$shape[-1]), 0))
  is_small <- row_bytes <= 2048 && row_bytes * sum(data$rows) <= 2^27
  if (begun$can_store && (begun$has_front || (may_copy && is_small))) {
    rlang::set_names(tempfile(names(data$rows)), names(data$rows))
  }
}

warn_of_split_batches <- function(begun, batch_size, task) {
  part <- begun$part
  cause <- if (begun$has_fixed_batch) {
    c(
      `!` = "The model's batch is fixed at that size.",
      i = "Export it with an open batch, or train fewer layers."
    )
  } else {
    c(
      `!` = "A whole batch does not fit, so it is run in parts.",
      i = "Free some memory, or train fewer layers."
    )
  }
  rlang::warn(
    interpolate(c(
      "Batch norm sees only {part} of the {batch_size} rows in a batch.",
      cause
    )),
    class = "ferry_warning_batch_norm",
    part = part,
    call = task$frame
  )
}

# Gives `command` on a chunk of one part of the data. A chunk that has no arrays
# is in that part's store. `meanwhile` is called while the worker computes.
run_chunk <- function(trainer, command, chunk, part, meanwhile) {
  task <- trainer$task
  session <- trainer$session
  command$rows <- chunk$rows
  command$store <- match(part, names(trainer$truncated)) - 1L
  truncated <- 0
  if (is.null(chunk[["arrays"]])) {
    command$from <- "store"
    arrays <- list(vector_array(trainer$slots[chunk$ids]))
    arrays[[1]]$input$stored <- "int64"
  } else {
    arrays <- list(target_array(trainer$target, chunk$y, task))
    parcel <- text_parcel(trainer$model, chunk$arrays[[1]], task)
    command$from <- if (is.null(parcel)) "stream" else "texts"
    if (is.null(parcel)) {
      arrays <- c(unname(chunk$arrays), arrays)
    } else {
      texts <- list(command = "train_texts", text = parcel$text)
      truncated <- ask_trainer(trainer, texts, parcel$attachment)$truncated
    }
  }
  layout <- new_layout(list(batch = trainer$batch_size), by_rows = TRUE)
  send(session, task, command, arrays, layout)
  reply <- await_training(trainer, meanwhile)
  reply$truncated <- truncated
  reply
}

# Has the worker write a file, by way of `temporary`.
write_through <- function(trainer, command, path, temporary) {
  # A worker that is killed cannot clean up after itself.
  on.exit(unlink(temporary, expand = FALSE))
  command$path <- path_bytes(path)
  command$temporary <- path_bytes(temporary)
  ask_trainer(trainer, command)
}

# A worker holds one model, so the new one reaches its own through a file.
trained_model <- function(trainer, history) {
  task <- trainer$task
  task$phase <- NULL
  model <- trainer$model
  annotations <- trained_annotations(
    model$annotations,
    trainer$target,
    trainer$begun,
    description_of(model, task)
  )
  annotations$history <- history
  command <- list(
    command = "train_save",
    annotations = annotations_to_store(annotations),
    best = history$kept < length(history$columns$loss)
  )
  path <- tempfile("trained", fileext = ".ferry")
  on.exit(unlink(path, expand = FALSE))
  write_through(trainer, command, path, tempfile("draft"))
  end_worker(trainer$session)

  device <- trainer$session$device
  load <- new_load("", device, .kept = model$options, .frame = task$frame)
  load$task <- task
  withCallingHandlers(
    load_source(file_source(path), load),
    ferry_warning_fallback = function(warning) {
      placement <- c(warning$device, warning$status)
      if (identical(placement, trainer$session$warned)) {
        invokeRestart("muffleWarning")
      }
    }
  )
}
