#' Run MXNet's prediction scripts
#'
#' Stand-ins for the retired mxnet package, so that a script that loads a model
#' and predicts needs only its `library()` line changed. They keep MXNet's
#' conventions: dimensions are the reverse of Python's, so examples come last,
#' and the result is outputs by examples. For ferry's own conventions, use
#' [ferry_load()] or [as_ferry()].
#'
#' A model that was kept with `save()` or `saveRDS()` without `mx.serialize()`
#' holds only dead pointers, and no weights. Nothing can read it.
#'
#' @param prefix,iteration The checkpoint: `prefix-symbol.json`, and
#'   `prefix-0003.params` for iteration 3.
#' @param model A list from `mx.serialize()`. In `predict()`, MXNet's name for
#'   `object`.
#' @param dev.id The number of the device, from 0.
#' @param object A model from `mx.model.load()` or `mx.unserialize()`.
#' @param X A matrix or an array.
#' @param ctx `mx.cpu()` or `mx.gpu()`. By default the model stays where it is,
#'   which is at first as for `device = "auto"`. If the GPU cannot be used, the
#'   CPU is, with a `ferry_warning_fallback`.
#' @param array.batch.size The most examples to run at once. Unless it is
#'   given, ferry chooses.
#' @param array.layout `"colmajor"` if the last dimension counts examples, or
#'   `"rowmajor"` if a matrix's rows do. `"auto"` takes an array as colmajor.
#'   It tries a matrix both ways: exactly one must suit the weights, and a
#'   `ferry_warning_layout` says which.
#' @param allow.extra.params Ignored: extra weights are always allowed.
#' @param ... Must be empty.
#' @returns `mx.model.load()` and `mx.unserialize()` return a `ferry_model`.
#'   `predict()` returns its first output, with examples on the last axis.
#' @name mxnet
#' @examples
#' model <- mx.model.load(ferry_example("fashion"), iteration = 5)
#' images <- aperm(readRDS(ferry_example("fashion-test"))$images)
#' pred <- predict(model, images, ctx = mx.cpu())
#' head(max.col(t(pred)) - 1)
NULL

# nolint start: object_name_linter.

#' @rdname mxnet
#' @export
mx.model.load <- function(prefix, iteration) {
  check_string(prefix)
  iteration <- if (!missing(iteration)) iteration
  check_count(iteration, least = 0)
  load <- new_load("Can't load {quoted(prefix)}.", "auto")
  with_mxnet_conventions(load_source(file_source(prefix, iteration), load))
}

#' @rdname mxnet
#' @export
mx.unserialize <- function(model) {
  if (inherits(model, "ferry_mxnet")) {
    return(model)
  }
  load <- new_load("Can't unserialize the model.", "auto")
  with_mxnet_conventions(load_source(serialized_source(model, load$task), load))
}

#' @rdname mxnet
#' @export
mx.cpu <- function(dev.id = 0) {
  check_count(dev.id, least = 0)
  structure(list(device = "cpu", device_id = dev.id), class = "MXContext")
}

#' @rdname mxnet
#' @export
mx.gpu <- function(dev.id = 0) {
  check_count(dev.id, least = 0)
  structure(list(device = "gpu", device_id = dev.id), class = "MXContext")
}

#' @rdname mxnet
#' @export
predict.ferry_mxnet <- function(
  object,
  X,
  ctx = NULL,
  array.batch.size = 128,
  array.layout = "auto",
  allow.extra.params = FALSE,
  ...,
  model = object
) {
  check_no_dots(...)
  check_model(model)
  check_count(array.batch.size)
  check_choice(array.layout, c("auto", "colmajor", "rowmajor"))
  task <- new_task("Can't predict.")
  if (missing(X) || !is.array(X)) {
    abort_argument(
      X,
      "a matrix or an array, as from `as.matrix()`",
      "X",
      task$frame
    )
  }
  use_context(model, ctx, task)
  if (array.layout == "auto") {
    array.layout <- if (is.matrix(X)) {
      detect_layout(model, dim(X), task)
    } else {
      "colmajor"
    }
  }
  if (array.layout == "rowmajor" && !is.matrix(X)) {
    abort_task(
      task,
      x = "Only a matrix can be rowmajor.",
      i = "Put an array's examples on its last axis."
    )
  }
  examples <- unname(if (array.layout == "colmajor") aperm(X) else X)
  note <- "These shapes are MXNet's: a colmajor {.arg X} has them in reverse."
  inputs <- lapply(inputs_of(model, task), c, note = note)
  batch_size <- if (!missing(array.batch.size)) array.batch.size
  result <- predict_data(model, examples, "raw", batch_size, task, inputs)[[1]]
  aperm(as.array(if (is.list(result)) result[[1]] else result))
}

# nolint end

#' @export
predict.MXFeedForwardModel <- function(object, ...) {
  model <- mx.unserialize(object)
  on.exit(ferry_close(model))
  predict(model, ...)
}

with_mxnet_conventions <- function(model) {
  structure(model, class = c("ferry_mxnet", class(model)))
}

serialized_source <- function(model, task) {
  is_mxnet <- inherits(model, "MXFeedForwardModel") ||
    "symbol_json" %in% names(model)
  if (!is.list(model) || !is_mxnet) {
    abort_argument(model, "a list from `mx.serialize()`", "model", task$frame)
  }
  model <- unclass(model)
  params <- c(model[["arg.params"]], model[["aux.params"]])
  is_whole <- rlang::is_string(model[["symbol_json"]]) &&
    rlang::is_named2(params) &&
    all(vapply(params, \(x) typeof(x) %in% c("double", "integer"), NA))
  if (!is_whole) {
    abort_task(
      task,
      kind = "format",
      x = "It holds dead pointers into an earlier R session, and no weights.",
      i = "That is what {.fn save} and {.fn saveRDS} keep of an MXNet model.",
      i = "Load a checkpoint from {.fn mx.model.save}, if there is one.",
      i = "If not, train it again, and use that or {.fn mx.serialize}."
    )
  }
  # R's dimensions are MXNet's in reverse, over the same bytes.
  as_array <- \(x, name) {
    source_array(name, x, rev(dim(x) %||% length(x)), "float32")
  }
  list(
    symbol = model[["symbol_json"]],
    arrays = unname(Map(as_array, params, names(params)))
  )
}

use_context <- function(model, ctx, task) {
  if (is.null(ctx)) {
    return(invisible())
  }
  if (is.list(ctx) && !inherits(ctx, "MXContext") && length(ctx) > 0) {
    ctx <- ctx[[1]]
  }
  if (!inherits(ctx, "MXContext")) {
    abort_argument(ctx, "`mx.cpu()` or `mx.gpu()`", "ctx", task$frame)
  }
  device <- if (identical(ctx$device, "gpu")) {
    sprintf("gpu:%d", ctx$device_id %||% 0L)
  } else {
    "cpu"
  }
  session <- session_of(model)
  # A GPU that was given up before is tried again, and so warned of again.
  if (session$device != device) {
    ferry_close(model)
    session$device <- device
    session$may_move <- TRUE
  }
}

detect_layout <- function(model, sizes, task) {
  suits <- function(features) {
    command <- list(
      command = "layers",
      examples = list(I(features)),
      stated = TRUE
    )
    tryCatch(
      is.list(ask_worker(model, task, command)),
      ferry_error_input = \(error) FALSE
    )
  }
  fits <- c(colmajor = suits(sizes[[1]]), rowmajor = suits(sizes[[2]]))
  if (sum(fits) != 1) {
    abort_task(
      task,
      x = paste(
        if (any(fits)) "Both" else "Neither",
        "of the dimensions of {.arg X}, {format_shape(sizes)},",
        "can be the features."
      ),
      i = if (any(fits)) {
        "Give {.code array.layout = \"rowmajor\"} or {.code \"colmajor\"}."
      }
    )
  }
  layout <- names(which(fits))
  rlang::warn(
    c(
      paste0("Auto detected the layout of the input matrix: ", layout, "."),
      i = "Give `array.layout` to say so yourself."
    ),
    class = "ferry_warning_layout",
    call = task$frame
  )
  layout
}
