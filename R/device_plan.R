#' See whether a model fits, here or on EC2
#'
#' Works out the memory that a model needs, and compares it with what is free
#' on each device here, or on EC2's GPU instance types. It needs no GPU, so you
#' can choose an instance before you rent it. See `vignette("ec2")`.
#'
#' A GPU's `needed` includes a margin of 128 MiB and 5%. For EC2, `free` is an
#' estimate: the listed memory of one GPU, less a sixteenth and 512 MiB.
#'
#' @param model A model from [ferry_load()], or a path as for that function.
#' @param ... Must be empty.
#' @param batch_size How many rows to run at once. By default, a number that
#'   suits the device. A CPU with memory to spare may choose another when it
#'   predicts many rows.
#' @param input_shape The shape of one example, if the model does not know it.
#' @param instance `NULL` for this machine; EC2 types or families, such as
#'   `"g4dn.xlarge"` or `"g6"`; or `"all"`, which ranks them with the smallest
#'   sufficient one first.
#' @returns A data frame with a row for each device or instance type:
#'   * `device` or `instance`, and its `name`.
#'   * `fits`: whether the whole model runs there.
#'   * `batch_size`: the largest that fits, halving from the one asked for.
#'   * `needed`: the bytes for that batch, or for one example if none fits.
#'   * `free`: the bytes that the model may use: those that are free, or its
#'     `memory_limit` if that is less, in which case `reason` says so.
#'   * `reason`: the verdict in words.
#' @seealso [ferry_devices()]
#' @export
#' @examples
#' path <- ferry_example("fashion")
#' ferry_plan(path, input_shape = c(1, 28, 28))
#' head(ferry_plan(path, input_shape = c(1, 28, 28), instance = "all"))
ferry_plan <- function(
  model,
  ...,
  batch_size = NULL,
  input_shape = NULL,
  instance = NULL
) {
  check_no_dots(...)
  check_count(batch_size)
  task <- new_task("Can't plan.")
  gpus <- if (!is.null(instance)) find_ec2_types(instance, task)
  if (!missing(model) && is.character(model)) {
    check_string(model)
    model <- open_source(
      file_source(model),
      new_load("Can't plan.", "cpu", input_shape = input_shape)
    )
    on.exit(ferry_close(model), add = TRUE)
  }
  check_model(model)
  model <- with_input_shape(model, input_shape, task)
  if (is.null(instance)) {
    devices <- device_table(survey_devices(task, model))
    gpus <- devices[-1, ]
  }
  free <- replace(gpus$free, is.na(gpus$free), 0)
  command <- list(command = "forecast", batch_size = batch_size, free = I(free))
  forecast <- ask_worker(
    model,
    task,
    c(command, known_shapes(model, task, Inf))
  )
  if (is.null(forecast$cpu)) {
    abort_unknown_shape(
      task,
      "Give {.arg input_shape}, such as {.code c(3, 224, 224)}."
    )
  }
  rows <- do.call(rbind, Map(plan_row, forecast$gpus, gpus$free))
  if (is.null(instance)) {
    rows <- rbind(cpu_row(forecast$cpu, model$options$memory_limit), rows)
    rows <- rule_out(rows, !devices$usable, devices$reason)
    return(data.frame(devices[c("device", "name")], rows, row.names = NULL))
  }
  rows <- data.frame(gpus[c("instance", "name")], ec2_verdicts(rows, gpus))
  if ("all" %in% tolower(instance)) {
    falls_short <- !rows$fits |
      rows$batch_size < min(batch_size %||% 0, forecast$gpus[[1]]$wanted)
    rows <- rows[order(falls_short, !rows$fits, rows$free, gpus$retired), ]
  }
  data.frame(rows, row.names = NULL)
}

plan_row <- function(forecast, free) {
  reason <- if (forecast$fits && forecast$batch == forecast$wanted) {
    "It fits."
  } else if (forecast$fits) {
    paste0(
      "It fits, in batches smaller than ",
      format_count(forecast$wanted),
      "."
    )
  } else if (isTRUE(forecast$gpu_layers > 0)) {
    paste(
      "Only",
      forecast$gpu_layers,
      "of",
      forecast$layers,
      "layers fit; the CPU would run the rest."
    )
  } else {
    "It does not fit."
  }
  data.frame(
    fits = forecast$fits,
    batch_size = if (forecast$fits) as.integer(forecast$batch) else NA_integer_,
    needed = forecast$needed,
    free = free,
    reason = reason
  )
}

cpu_row <- function(forecast, limit) {
  row <- plan_row(forecast, forecast$free)
  if (row$fits && forecast$repacks) {
    row$reason <- paste(
      row$reason,
      "It is slower than with more memory, as each batch prepares the weights."
    )
  }
  if (row$free == floor(limit %||% Inf)) {
    row$reason <- paste0(
      row$reason,
      " Its `memory_limit` allows ",
      format_bytes(row$free),
      if (!row$fits) ": load it with a higher one, or with none",
      "."
    )
  }
  row
}

rule_out <- function(rows, which, reasons) {
  rows$fits[which] <- FALSE
  rows$batch_size[which] <- NA
  rows$reason[which] <- rep_len(reasons, nrow(rows))[which]
  rows
}

ec2_verdicts <- function(rows, types) {
  rows$reason <- paste0(
    rows$reason,
    ifelse(types$capability < 7.5, " Build ferry with CUDA 12 there.", ""),
    ifelse(types$retired, " AWS has retired this type.", "")
  )
  rule_out(
    rows,
    types$capability < 5,
    "Its GPU is older than CUDA 12 supports, so the CPU would run the model."
  )
}
