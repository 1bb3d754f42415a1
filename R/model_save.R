#' Save a model in one portable file
#'
#' Writes a `.ferry` file, which names no device and holds no code: the graph,
#' the weights, the annotations, checksums of them all, and one example with
#' its output, for [ferry_verify()] to check. That output is worked out in
#' float64, or in float32 for a large model, which the file then says. Python's
#' `safetensors` can read the weights.
#'
#' Saving is atomic. Whatever goes wrong, `path` is either the old file or the
#' whole new one. Windows does not allow a file to be replaced while another
#' program has it open, which is then an error.
#'
#' @section ONNX:
#' A path that ends in `.onnx` writes ONNX, for other engines. Scaling becomes
#' the graph's first nodes, and other annotations go in its metadata, where
#' [ferry_load()] finds them. A model from a formula takes the design matrix,
#' and one with [preprocessing][ferry-preprocessing] the processed columns.
#' Models from MXNet, nnet and neuralnet are written in float32. Weights past
#' 2 GB go in a second file, with `.data` added to the name; each file is
#' written atomically, but not the pair.
#'
#' @param model A model from [ferry_load()] or [as_ferry()].
#' @param path The file to write.
#' @param ... Must be empty.
#' @param example Data as for [predict()][predict.ferry_model()], whose first
#'   complete example is kept in the file. By default the model keeps the one
#'   that it was loaded with, or gets a synthetic one if its input shape is
#'   known.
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
