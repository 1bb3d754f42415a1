#' Print or summarise a model
#'
#' `print()` shows what a model takes and gives, its annotations, and where it
#' runs. `summary()` lists its layers, with the shape of each one's output if
#' the input shape is known. In a shape, `n` is the number of examples, and `?`
#' is a size that may vary.
#'
#' @section Rewrites:
#' ferry rewrites a model so that it runs faster, in ways that change its
#' answers by rounding at most. `summary()` says which rewrites it made, and how
#' often. A saved model keeps its layers as they were.
#'
#' * When a model is loaded, layers that are not needed, change nothing or do
#'   not depend on the data are taken out. They are not among the layers listed.
#' * Once the input shape is known, rewrites whose names start with `fuse_`
#'   merge neighbouring layers, so that they run as one step. All the layers are
#'   still listed, and [ferry_profile()] shows the steps. Which are merged
#'   depends on the device, and with `precision = "double"` none are.
#'
#' @param x,object A model from [ferry_load()].
#' @param ... Ignored by `print()`; must be empty for `summary()`.
#' @returns `print()` returns `x`, invisibly. `summary()` returns a data frame
#'   with a row for each layer, and the columns `layer`, `operator`, `output`
#'   and `parameters`. Its attribute `"rewrites"` is a data frame with a row for
#'   each rewrite that was made, and the columns `rewrite`, `count` and
#'   `effect`.
#' @export
#' @examples
#' model <- ferry_load(ferry_example("fashion"), input_shape = c(1, 28, 28))
#' model
#' summary(model)
#' attr(summary(model), "rewrites")$count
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
  examples <- known_shapes(object, task)$examples
  request <- list(command = "layers", examples = examples)
  reply <- ask_worker(object, task, request)
  layers <- reply$layers
  output <- function(layer) {
    if (is.null(layer$shape)) "?" else format_shape(as.double(layer$shape))
  }
  structure(
    data.frame(
      layer = vapply(layers, \(layer) layer$name, ""),
      operator = vapply(layers, \(layer) layer$operator, ""),
      output = vapply(layers, output, ""),
      parameters = vapply(layers, \(layer) layer$parameters, 0)
    ),
    overview = model_overview(object, task),
    rewrites = data.frame(
      rewrite = vapply(reply$rewrites, \(rewrite) rewrite$name, ""),
      count = vapply(reply$rewrites, \(rewrite) rewrite$count, 0),
      effect = vapply(reply$rewrites, \(rewrite) rewrite$effect, "")
    ),
    class = c("ferry_summary", "data.frame")
  )
}

#' @export
print.ferry_summary <- function(x, ...) {
  writeLines(c(attr(x, "overview"), ""))
  print(as.data.frame(x), right = FALSE, ...)
  rewrites <- attr(x, "rewrites")
  if (NROW(rewrites) > 0) {
    lines <- paste(
      format(rewrites$count),
      "x",
      format(rewrites$rewrite),
      rewrites$effect
    )
    writeLines(c("", "Rewrites", lines))
  }
  invisible(x)
}

model_overview <- function(model, task) {
  description <- description_of(model, task)
  annotations <- model$annotations
  status <- ferry_status(model)
  origins <- c(
    onnx = "ONNX",
    mxnet = "MXNet",
    huggingface = "Hugging Face",
    keras = "Keras",
    torch7 = "Torch7",
    mlp = "ferry_mlp()",
    nnet = "nnet",
    multinom = "multinom",
    neuralnet = "neuralnet",
    lm = "lm",
    glm = "glm",
    glmnet = "glmnet",
    lightgbm = "lightgbm",
    ranger = "ranger",
    xgboost = "xgboost"
  )
  origin <- origins[names(origins) == description$origin]
  scaling <- intersect(c("center", "scale"), names(annotations))
  encoding <- ask_encoders(annotations, "describe")

  counted <- \(n, noun) paste0(format_count(n), " ", noun, if (n != 1) "s")
  field <- \(label, values) sprintf("%-9s %s", label, unlist(values))
  labels <- \(x) if (!is.null(x)) format_names(x, most = 4)
  port_line <- function(port, shape = expected_shape(port, annotations)) {
    shape <- if (!is.null(shape)) format_shape(shape, is.na(shape[1]))
    toString(c(paste0(port$name, ": ", port_type(port)), shape))
  }
  c(
    paste0(
      "<ferry_model> from ",
      c(origin, quoted(description$origin))[[1]],
      ": ",
      counted(description$layers, "layer"),
      ", ",
      counted(description$parameters, "parameter"),
      ", ",
      format_bytes(length(model$image))
    ),
    field("Input", lapply(description$inputs, port_line)),
    field("Output", lapply(description$outputs, \(x) port_line(x, x$shape))),
    field(names(encoding), encoding),
    field("Classes", labels(annotations[["classes"]])),
    field("Link", describe_link(description, annotations)),
    field("Scaling", if (length(scaling) > 0) toString(scaling)),
    field("Weights", if (description$is_quantized) "quantised"),
    field("Training", describe_history(annotations[["history"]])),
    field(
      "Device",
      toString(c(
        if (is.null(session_of(model)$placement)) {
          "not placed yet"
        } else {
          status$device
        },
        paste(model$options$precision, "precision"),
        counted(status$threads, "thread"),
        if (is.na(status$pid)) "no worker" else paste("worker", status$pid)
      ))
    )
  )
}
