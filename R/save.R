#' Save a model in one portable file
#'
#' Writes a `.ferry` file, which names no device and holds no code: the graph,
#' the weights, the annotations, checksums of them all, and one example with
#' its float64 output. Python's `safetensors` can read the weights.
#'
#' Saving is atomic. Whatever goes wrong, `path` is either the old file or the
#' whole new one.
#'
#' @param model A model from [ferry_load()].
#' @param path The file to write.
#' @param ... Must be empty.
#' @param example Data as for [predict()][predict.ferry_model()], whose first
#'   example is kept in the file. By default the model keeps the one that it was
#'   loaded with, or gets a synthetic one if its input shape is known.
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
  if (grepl("[.]onnx$", path, ignore.case = TRUE, useBytes = TRUE)) {
    abort_task(
      task,
      kind = "unsupported",
      x = "This ferry cannot write ONNX.",
      i = "Save a {.file .ferry} file instead."
    )
  }
  description <- description_of(model, task)
  examples <- known_examples(description, model$annotations)
  inputs <- NULL
  if (!is.null(example)) {
    inputs <- first_example(example, model, description$inputs, task)
    examples <- lapply(inputs, \(input) I(input$shape[-1]))
  }

  # A link is followed, so that its target is replaced and the link stays.
  target <- normalizePath(absolute_path(path), mustWork = FALSE)
  temporary <- tempfile(".ferry-", dirname(target), ".part")
  # A worker that is killed cannot clean up after itself.
  on.exit(unlink(temporary, expand = FALSE), add = TRUE)
  request <- list(
    command = "save",
    path = path_bytes(target),
    temporary = path_bytes(temporary),
    annotations = annotations_to_store(model$annotations),
    examples = examples,
    sends_example = !is.null(inputs)
  )
  ask_worker(model, task, request, inputs)
  invisible(model)
}

first_example <- function(example, model, ports, task) {
  arrays <- as_examples(example, ports, model$annotations, task, "example")
  task$misfit_context <- \() {
    shapes_context(arrays, ports, model$annotations, TRUE)
  }
  first_row <- function(array, port) {
    rows <- array$shape[[1]]
    row <- array$data[seq(1, by = rows, length.out = prod(array$shape[-1]))]
    if (rows == 0 || anyNA(row)) {
      abort_task(task, x = "{.arg example} must begin with a complete row.")
    }
    array <- list(data = row, shape = c(1, array$shape[-1]))
    stream_input(array, port, model$annotations, "double")
  }
  unname(Map(first_row, arrays, ports))
}
