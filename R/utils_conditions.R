#' Errors and warnings that ferry signals
#'
#' Each of ferry's errors and warnings has a class, so that [tryCatch()] can
#' tell them apart. Some also carry details as fields, such as `error$layer`.
#'
#' @section Errors:
#' Every error has the class `ferry_error`, and one of those below. After any of
#' them the model still works. If its *worker*, the process that runs it, was
#' lost, the next call starts another.
#'
#' * `ferry_error_input`: wrong arguments, shape, columns or values.
#' * `ferry_error_format`: a file is missing, damaged, not a model, or past a
#'   stated limit.
#' * `ferry_error_unsupported`: a valid model uses what ferry lacks.
#' * `ferry_error_memory`: it does not fit. The fields `needed` and `free` give
#'   bytes, where they are known. If the model's `memory_limit` is the cause,
#'   the message says so, and `free` is what the limit allows.
#' * `ferry_error_device`: the device that was asked for cannot be used. If
#'   that is for lack of memory, it is a `ferry_error_memory` too.
#' * `ferry_error_crash`: the worker died. The fields are `signal`, `device`,
#'   `layer` and `log`. On Windows, `signal` is the one that is most like the
#'   fault.
#' * `ferry_error_timeout`: the time limit passed, or the worker stalled.
#' * `ferry_error_cancelled`: a request was given up; see [ferry_submit()].
#' * `ferry_error_training`: the loss or a weight became infinite or `NaN` in
#'   [ferry_train()]. Try a lower `learn_rate`.
#' * `ferry_error_io`: a write or a remote read failed.
#'
#' An error that arose in a layer has the field `layer`.
#'
#' @section Warnings:
#' * `ferry_warning_fallback`: there is a GPU, or you asked for one, but some or
#'   all of the work went to the CPU. It comes once each time that the model
#'   moves. The fields are `device`, `reason` and `status`, whose values
#'   [ferry_devices()] lists.
#' * `ferry_warning_levels`: a factor has levels that the model has not seen.
#' * `ferry_warning_image`: some images could not be read.
#' * `ferry_warning_truncation`: some texts were too long, and were cut short.
#'   The fields are their `count`, and the `max_length` in tokens.
#' * `ferry_warning_precision`: a number was too large or too small for single
#'   precision, and became infinite or zero. The fields are `input`, and the
#'   first such `value`. With `precision = "half"`, it may instead say that the
#'   model now runs in single precision, because a `layer` got numbers that do
#'   not fit; it then has those two fields only if your data had such a number.
#' * `ferry_warning_skipped`: [ferry_score()] left out damaged files.
#' * `ferry_warning_rows`: rows with `NA` were left out of training. The fields
#'   `inputs` and `outcomes` count them.
#' * `ferry_warning_totals`: a CSV or TSV file to train on seems to end in a row
#'   of totals.
#' * `ferry_warning_labels`: a `column` of text was taken as categories, though
#'   it looks like quantities or dates.
#' * `ferry_warning_batch_norm`: a batch is trained in parts, so batch
#'   normalisation sees only `part` rows at once.
#' * `ferry_warning_preprocessing`: an ONNX file was saved without the model's
#'   [preprocessing][ferry-preprocessing].
#' * `ferry_warning_layout`: the [mxnet] functions had to work out whether a
#'   matrix has its examples in rows or in columns.
#'
#' @name ferry-conditions
#' @examples
#' tryCatch(
#'   ferry_load(tempfile()),
#'   ferry_error_format = function(error) conditionMessage(error)
#' )
NULL

# `message` holds cli templates. Users' text must only ever be interpolated
# into one, so that its braces stay text.
abort_ferry <- function(
  kind,
  message,
  ...,
  call = caller_env(),
  .envir = parent.frame()
) {
  signal_error(kind, interpolate(message, .envir), ..., call = call)
}

interpolate <- function(templates, envir = parent.frame()) {
  vapply(templates, fill_in, "", envir = envir, USE.NAMES = FALSE) |>
    rlang::set_names(rlang::names2(templates))
}

# cli keeps a stack of styles between calls. An interrupt can leave it uneven,
# and a later message would then fail.
fill_in <- function(..., envir = parent.frame()) {
  suspendInterrupts(cli::format_inline(..., .envir = envir))
}

signal_error <- function(kind, lines, ..., call) {
  shown <- without_credentials(lines)
  # The call and the backtrace would show those credentials as they were typed.
  is_secret <- any(shown != lines, na.rm = TRUE)
  rlang::abort(
    shown,
    class = c(paste0("ferry_error_", kind), "ferry_error"),
    ...,
    call = if (!is_secret) call,
    trace = if (is_secret) rlang::trace_back()[0, ]
  )
}

bullets <- function(type, lines) {
  rlang::set_names(as.character(unlist(lines)), type)
}

default_remedies <- c(
  input = "Check the data against the shapes that `print(model)` shows.",
  format = "Copy or export the model again.",
  unsupported = "Export the model without these, or try a newer ferry.",
  memory = "Free some memory, or use a larger machine.",
  device = "Use `device = \"cpu\"`.",
  crash = "Try again. If this keeps happening, reinstall ferry.",
  training = "Lower `learn_rate`, or scale the data.",
  io = "Check that the folder exists, is writable and has room."
)

# Signals an error that came from the engine, under the task's heading.
#
# Where a layer refuses its input, the `context` says what was given, and is
# evaluated only then. `misfit` is the kind of error that bad input amounts to.
abort_engine <- function(error, task, context = NULL, misfit = "input") {
  kind <- error[["kind"]]
  if (!rlang::is_string(kind, names(default_remedies))) {
    kind <- "crash"
  }
  is_misfit <- kind == "input"
  if (is_misfit) {
    kind <- misfit
  }
  signal_error(
    union(kind, if (isTRUE(error[["on_gpu"]])) "device"),
    c(
      task$heading(),
      if (is_misfit && !is.null(error[["layer"]])) context,
      bullets("x", error_cause(error)),
      bullets("i", error[["details"]]),
      bullets("i", error[["remedy"]] %||% default_remedies[[kind]])
    ),
    layer = error[["layer"]],
    needed = error[["needed"]],
    free = error[["free"]],
    call = task$frame
  )
}

error_cause <- function(error) {
  place <- if (!is.null(error[["layer"]])) {
    paste0("In layer ", error[["layer"]], ": ")
  }
  paste0(place, error[["message"]])
}

# Text from a user or a file, safe to print in any encoding.
quoted <- function(text) {
  encodeString(text, quote = "\"")
}
