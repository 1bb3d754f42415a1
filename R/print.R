#' Print or summarise a model
#'
#' `print()` shows a model's inputs, outputs, annotations and device.
#' `summary()` lists its layers, with their output shapes if the input shape is
#' known. In a shape, `n` counts examples and `?` is a size that is left open.
#'
#' @param x,object A model from [ferry_load()].
#' @param ... Ignored by `print()`; must be empty for `summary()`.
#' @returns `print()` returns `x`, invisibly. `summary()` returns a data frame
#'   with a row for each layer, and the columns `layer`, `operator`, `output`
#'   and `parameters`.
#' @export
#' @examples
#' model <- ferry_load(ferry_example("fashion"), input_shape = c(1, 28, 28))
#' model
#' summary(model)
print.ferry_model <- function(x, ...) {
  check_model(x)
  writeLines(model_overview(x, new_task("Can't describe the model.")))
  invisible(x)
}

#' @rdname print.ferry_model
#' @export
summary.ferry_model <- function(object, ...) {
  check_no_dots(...)
  check_model(object)
  task <- new_task("Can't describe the model.")
  examples <- known_examples(description_of(object, task), object$annotations)
  request <- list(command = "layers", examples = examples)
  layers <- ask_worker(object, task, request)$layers
  output <- function(layer) {
    if (is.null(layer$shape)) "?" else format_shape(layer$shape)
  }
  structure(
    data.frame(
      layer = vapply(layers, \(layer) layer$name, ""),
      operator = vapply(layers, \(layer) layer$operator, ""),
      output = vapply(layers, output, ""),
      parameters = vapply(layers, \(layer) layer$parameters, 0)
    ),
    overview = model_overview(object, task),
    class = c("ferry_summary", "data.frame")
  )
}

#' @export
print.ferry_summary <- function(x, ...) {
  writeLines(c(attr(x, "overview"), ""))
  print(as.data.frame(x), right = FALSE, ...)
  invisible(x)
}

model_overview <- function(model, task) {
  description <- description_of(model, task)
  annotations <- model$annotations
  status <- ferry_status(model)
  origin <- switch(description$origin,
    onnx = "ONNX",
    mxnet = "MXNet",
    encodeString(description$origin)
  )
  port_line <- function(port, shape) {
    shape <- if (!is.null(shape)) format_shape(shape, is.na(shape[1]))
    toString(c(paste0(port$name, ": ", port$type), shape))
  }
  inputs <- lapply(description$inputs, \(x) port_line(x, expected_shape(x, annotations)))
  outputs <- lapply(description$outputs, \(x) port_line(x, x$shape))
  scaling <- intersect(c("center", "scale"), names(annotations))
  worker <- if (is.na(status$pid)) "no worker running" else paste("worker", status$pid)

  field <- function(label, values) {
    sprintf("%-9s %s", rep_len(label, length(values)), unlist(values))
  }
  c(
    cli::format_inline(
      "<ferry_model> from {origin}: {description$layers} layer{?s}, ",
      "{format_count(description$parameters)} parameters, ",
      "{format_bytes(length(model$image))}"
    ),
    field("Input", inputs),
    field("Output", outputs),
    field("Features", lapply(annotations[names(annotations) == "features"], format_names, 4)),
    field("Classes", lapply(annotations[names(annotations) == "classes"], format_names, 4)),
    field("Scaling", if (length(scaling) > 0) paste(scaling, collapse = " and ")),
    field("Device", cli::format_inline(
      "{status$device}, {model$options$precision} precision, ",
      "{status$threads} thread{?s}, {worker}"
    ))
  )
}
