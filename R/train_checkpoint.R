# Checkpoints. The worker writes the file, with R's record in it, and checks the
# model and its own settings on resuming. R checks the rest.

# NULL without a path. It has when the latest write `ended`, and the seconds
# that writes have `cost`.
new_checkpoint <- function(path, task) {
  if (is.null(path)) {
    return(NULL)
  }
  check_string(path, "checkpoint", task$frame)
  path <- follow_links(absolute_path(path))
  if (dir.exists(path)) {
    abort_task(task, x = "{.arg checkpoint} must be a file, and not a folder.")
  }
  if (!dir.exists(dirname(path))) {
    abort_task(
      task,
      kind = "io",
      x = "The folder of the checkpoint {quoted(path)} does not exist."
    )
  }
  rlang::new_environment(list(path = path, cost = 0))
}

# Writing may take a twentieth of the time. So that a disk is not worn for
# nothing, it also grows rarer as the run goes on, down to twice a minute.
is_checkpoint_due <- function(checkpoint) {
  if (is.null(checkpoint)) {
    return(FALSE)
  }
  now <- steady_seconds()
  checkpoint$started <- checkpoint$started %||% now
  share <- (now - checkpoint$started) / 20
  pause <- now - (checkpoint$ended %||% checkpoint$started)
  checkpoint$cost <= share + 0.1 && pause >= min(share - 0.1, 30)
}

save_checkpoint <- function(checkpoint, trainer, record) {
  if (is.null(checkpoint)) {
    return()
  }
  began <- steady_seconds()
  path <- checkpoint$path
  # The name is fixed, so that what a killed R left is cleared on resuming.
  temporary <- paste0(dirname(path), "/.ferry-", basename(path), ".part")
  unlink(temporary, expand = FALSE)
  command <- list(command = "train_checkpoint", record = json_bytes(record))
  write <- \() write_through(trainer, command, path, temporary)
  if (isTRUE(checkpoint$is_spare)) {
    tryCatch(write(), ferry_error_io = \(error) NULL)
  } else {
    write()
  }
  checkpoint$ended <- steady_seconds()
  checkpoint$cost <- checkpoint$cost + checkpoint$ended - began
}

# The record, or NULL if there is nothing to resume.
read_checkpoint <- function(checkpoint, model, task) {
  if (is.null(checkpoint) || !file.exists(checkpoint$path)) {
    return(NULL)
  }
  command <- list(
    command = "train_record",
    checkpoint = path_bytes(checkpoint$path)
  )
  reply <- ask_worker(model, task, command)
  record <- json_parse(charToRaw(reply$record))[["value"]]
  if (!is_record(record)) {
    abort_task(
      task,
      kind = "format",
      x = "The checkpoint {quoted(checkpoint$path)} makes no sense.",
      i = "Delete it to start again."
    )
  }
  record$probes <- lapply(record$probes, as.double)
  record
}

is_record <- function(x) {
  are_numbers <- \(values) all(vapply(values, is.numeric, NA))
  counts <- c("seed", "position", "step")
  is.list(x) &&
    all(vapply(x[c("identity", "columns", "sums", "probes")], is.list, NA)) &&
    are_numbers(c(x$columns, x$sums[names(no_sums())])) &&
    identical(unname(lengths(x[counts])), c(2L, 1L, 1L)) &&
    are_whole(unlist(x[counts]), 0, Inf)
}

run_identity <- function(model, data, course) {
  model$precision <- model$options$precision
  identity <- list(
    model = model_identity(model, model$image),
    data = data$fingerprint,
    shuffle = course$shuffle,
    patience = as.integer(course$patience)
  )
  lapply(identity, \(part) checksum(json_bytes(part)))
}

identity_differences <- c(
  model = "another model, or other annotations",
  data = "other data, `validation` or `augment`",
  shuffle = "another `shuffle`",
  patience = "another `patience`"
)

# A function cannot be compared, but its values can: at each power of two, and
# at the latest step.
with_probes <- function(probes, steps, rates) {
  steps <- c(probes$steps, steps)
  is_kept <- log2(steps) %% 1 == 0 | steps == max(steps)
  list(steps = steps[is_kept], rates = c(probes$rates, rates)[is_kept])
}

check_resumable <- function(record, identity, course, checkpoint, task) {
  differs <- \(name) !identical(record$identity[[name]], identity[[name]])
  probes <- record$probes
  rates <- \() rates_at(course$learn_rate, probes$steps, task)
  begun <- epochs_done(record) + (record$sums$rows > 0)
  other <- Find(differs, names(identity))
  difference <- if (!is.null(other)) {
    identity_differences[[other]]
  } else if (begun > course$epochs) {
    paste("at least", begun, "epochs")
  } else if (any(abs(rates() - probes$rates) > 1e-9 * probes$rates)) {
    "another `learn_rate`"
  }
  if (!is.null(difference)) {
    abort_task(
      task,
      x = "The checkpoint is from a run with {difference}.",
      i = "Repeat that call, or delete {quoted(checkpoint$path)} to start anew."
    )
  }
}
