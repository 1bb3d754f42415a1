#' Check a model's answers, layer by layer
#'
#' Use this after you move a model to another machine or to a GPU, or lower its
#' `precision`. It makes two checks:
#'
#' * It compares each layer's output with the *reference*: a slow, simple
#'   calculation in double precision.
#' * If the model came from a `.ferry` file, it runs the example in that file,
#'   and compares the answer with that of the machine that saved it.
#'
#' Each `error` is `max(abs(a - b)) / max(abs(b))`. It is `ok` up to 1e-3 in
#' single precision, 5e-2 with TF32, bfloat16 or half precision, and 1e-9 in
#' double. It includes what earlier layers passed on, so the last is that of the
#' whole model. Give `newdata` to measure it on real examples. Layers that ferry
#' has merged into one step count as one.
#'
#' @section Quantised models:
#' The reference rounds the same values as the model does, so the same limits
#' hold. But the saved example is `ok` up to 0.2, and so are the layers if the
#' model rounds inside a loop or a branch. For a model from [ferry_quantize()],
#' one more row shows how far quantising moved the example's answer. That row is
#' always `ok`.
#'
#' @inheritParams ferry_save
#' @param newdata Data as for [predict()][predict.ferry_model()], of which up to
#'   four complete examples are used, since the reference path is slow. By
#'   default the model's kept example, or else a synthetic one.
#' @param x The result of `ferry_verify()`.
#' @param ... Passed to [base::plot()], or to [print()].
#' @returns A data frame with the columns `layer`, `operator`, `device`,
#'   `against`, `error` and `ok`. `against` is `"reference"` for a layer,
#'   `"saved example"` for an output that is compared with the file's, and
#'   `"unquantised model"` for one that is compared with what it was.
#' @seealso [ferry_profile()]
#' @export
#' @examples
#' model <- ferry_load(ferry_example("fashion"), input_shape = c(1, 28, 28))
#' checked <- ferry_verify(model)
#' checked
#' plot(checked)
ferry_verify <- function(model, newdata = NULL) {
  check_model(model)
  task <- new_task("Can't verify the model.")
  shapes <- known_shapes(model, task)
  examples <- NULL
  if (!is.null(newdata)) {
    arrays <- encode(inputs_of(model, task), newdata, task)
    arrays <- as_numeric_arrays(model, arrays, "newdata", task)
    batch <- ask_for_plan(model, arrays, task, batch_size = 4)$batch
    examples <- example_arrays(arrays, min(batch, 4), "newdata", task)
    shapes <- example_shapes(examples)
  }
  reply <- ask_worker(
    model,
    task,
    c(list(command = "verify"), shapes),
    examples
  )
  if (is.null(reply$layers)) {
    abort_unknown_shape(task, "Give {.arg newdata}.")
  }
  note_plan(session_of(model), reply)
  warn_of_fallback(session_of(model), task)
  layers <- layer_table(c(reply$layers, reply$example), "error")
  against <- \(layer) layer[["against"]] %||% "reference"
  tolerance <- layer_tolerance(
    worker_precision(session_of(model), model$options),
    reply$placement$device
  )
  noise <- vapply(c(reply$layers, reply$example), \(layer) layer$noise, 0)
  structure(
    data.frame(
      layers[c("layer", "operator", "device")],
      against = vapply(c(reply$layers, reply$example), against, ""),
      error = layers$error,
      ok = layers$error <= pmax(tolerance, noise)
    ),
    tolerance = tolerance,
    class = c("ferry_verification", "data.frame")
  )
}

layer_tolerance <- function(precision, device) {
  if (precision == (if (device == "cpu") "half" else "bfloat16")) {
    precision <- "single"
  }
  switch(precision, single = 1e-3, double = 1e-9, 5e-2)
}

#' @rdname ferry_verify
#' @export
print.ferry_verification <- function(x, ...) {
  verdict <- function(against, subject, otherwise) {
    rows <- x[x$against == against, ]
    if (nrow(rows) == 0) {
      otherwise
    } else if (all(rows$ok)) {
      sprintf(
        "The model agrees with %s, within %.1e.",
        subject,
        max(rows$error)
      )
    } else {
      first <- quoted(rows$layer[!rows$ok][[1]])
      sprintf("The model differs from %s, first at %s.", subject, first)
    }
  }
  if (all(c("layer", "against", "error", "ok") %in% names(x))) {
    writeLines(c(
      verdict("reference", "the reference path", NULL),
      verdict("saved example", "its saved example", NULL),
      describe_cost(x$error[x$against == "unquantised model"]),
      ""
    ))
  }
  print(format(as.data.frame(x), digits = 2), right = FALSE, ...)
  invisible(x)
}

describe_cost <- function(errors) {
  if (length(errors) > 0) {
    sprintf("Quantising moved its example's answers by %.1e.", max(errors))
  }
}

#' @rdname ferry_verify
#' @export
plot.ferry_verification <- function(x, ...) {
  tolerance <- attr(x, "tolerance")
  # A logarithmic axis has no place for 0 or Inf.
  errors <- pmin(pmax(x$error, 1e-16), 10)
  defaults <- list(
    x = seq_along(errors),
    y = errors,
    log = "y",
    xlim = c(1, max(length(errors), 1)),
    ylim = range(errors, tolerance, 1e-8),
    pch = ifelse(x$against == "reference", 16, 17),
    col = ifelse(x$ok, "#0072B2", "#D55E00"),
    xlab = if (all(x$against == "reference")) {
      "Layer"
    } else {
      "Layer, then the saved example (triangle)"
    },
    ylab = "Relative error",
    main = "Error by layer; the dashed line is the limit"
  )
  do.call(graphics::plot, utils::modifyList(defaults, list(...)))
  graphics::abline(h = tolerance, lty = 2)
  invisible(x)
}

layer_table <- function(layers, measure) {
  text <- \(name) vapply(layers, \(layer) layer[[name]], "")
  table <- data.frame(
    layer = text("layer"),
    operator = text("operator"),
    device = text("device")
  )
  # An infinite one comes as the text "inf".
  table[[measure]] <- vapply(layers, \(layer) as.double(layer[[measure]]), 0)
  table
}
