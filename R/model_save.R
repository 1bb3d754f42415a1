#' Save a model in one portable file
#'
#' Writes a `.ferry` file, which [ferry_load()] opens on any machine, with or
#' without a GPU. It holds all that turns your data into an answer: the model,
#' and any formula, recipe, tokeniser, image settings and class names. It holds
#' no code, and has checksums that reveal any damage.
#'
#' The file also keeps one example with its answer, so that [ferry_verify()] can
#' check another machine. That answer is computed in double precision, or in
#' single for a large model. Python's `safetensors` can read the weights.
#'
#' If saving fails, any old file at `path` is left whole. On Windows, it is an
#' error to replace a file that another program has open.
#'
#' @section ONNX:
#' A path that ends in `.onnx` writes an ONNX file, for use outside ferry.
#'
#' * `center` and `scale` become the model's first layers. Other annotations go
#'   in its metadata, where [ferry_load()] finds them.
#' * ONNX cannot hold a formula or a [recipe][ferry-preprocessing]. The saved
#'   model takes the design matrix or the processed columns instead.
#' * Models from MXNet, nnet and neuralnet are written in single precision.
#' * Weights past 2 GB go in a second file, with `.data` added to the name. A
#'   failure may then leave one file new and the other old.
#'
#' @param model A model from [ferry_load()] or [as_ferry()].
#' @param path The file to write.
#' @param ... Must be empty.
#' @param example Data as for [predict()][predict.ferry_model()]. Their first
#'   complete example is stored in the file, so do not use private data if you
#'   will share it. By default the model keeps the example that it was loaded
#'   with, or gets a made-up one if its input shape is known.
#' @returns `model`, invisibly.
#' @export
#' @examples
#' model <- ferry_load(ferry_example("fashion"))
#' path <- tempfile(fileext = ".ferry")
#' ferry_save(model, path)
#' ferry_load(path)
#' unlink(path)
ferry_save <- function(model, path, ..., example = NULL) {
  check_no_dots(...)
  check_model(model)
  check_string(path)
  task <- new_task("Can't save {quoted(path)}.")
  given <- example_to_save(model, example, task)

  target <- follow_links(absolute_path(path))
  temporary <- tempfile(".ferry-", dirname(target), ".part")
  # A worker that is killed cannot clean up after itself.
  on.exit(unlink(temporary, expand = FALSE), add = TRUE)
  onnx <- grepl("[.]onnx$", path, ignore.case = TRUE, useBytes = TRUE)
  annotations <- model$annotations
  if (onnx) {
    left_out <- Filter(\(x) !x$is_exported, encoders_of(annotations))
    annotations[names(left_out)] <- NULL
    if (is_regression(description_of(model, task), annotations)) {
      annotations$outcome <- "numeric"
    }
  }
  command <- list(
    command = "save",
    onnx = onnx,
    path = path_bytes(target),
    temporary = path_bytes(temporary),
    annotations = annotations_to_store(annotations)
  )
  ask_to_save(model, command, given, task)
  if (onnx && !is.null(model$annotations[["recipe"]])) {
    warn_of_lost_recipe(task)
  }
  invisible(model)
}

example_to_save <- function(model, example, task) {
  if (is.null(example)) {
    return(list(shapes = replace(known_shapes(model, task), "stated", FALSE)))
  }
  arrays <- encode(inputs_of(model, task), example, task, "example")
  arrays <- as_numeric_arrays(model, arrays, "example", task)
  first <- example_arrays(arrays, 1, "example", task)
  list(shapes = example_shapes(first), first = first, arrays = arrays)
}

ask_to_save <- function(model, command, given, task) {
  ask_worker(
    model,
    task,
    c(command, given$shapes),
    given$first,
    context = shapes_context(given$arrays)
  )
}

warn_of_lost_recipe <- function(task) {
  rlang::warn(
    c(
      "An ONNX file has no place for the model's preprocessing.",
      "!" = "It takes the processed columns, and not raw data.",
      i = "Save a .ferry file to keep everything."
    ),
    class = "ferry_warning_preprocessing",
    call = task$frame
  )
}
