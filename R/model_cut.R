#' Cut a model short, to get its features
#'
#' Removes a model's last layers, so that you get what it computes on the way to
#' its answer. For a classifier, the default gives a row of numbers that
#' describes each example: what its last dense layer receives. Use those
#' features to search for similar images, or to fit a model of your own.
#'
#' The new model takes the same data as the old. It has no classes, and holds
#' only the weights that it needs.
#'
#' @param model A model from [ferry_load()].
#' @param layer The name of the last layer to keep, as `summary(model)` lists
#'   it. Its output keeps its shape. With `NULL`, the features come as a matrix,
#'   unless their number depends on the data, as it does for each token of a
#'   text.
#' @returns A new model, with the same device and other settings.
#' @export
#' @examples
#' test <- readRDS(ferry_example("fashion-test"))
#' model <- ferry_load(ferry_example("fashion"))
#'
#' features <- predict(ferry_cut(model), test$images)
#' dim(features)
#'
#' dim(predict(ferry_cut(model, "pool1"), test$images))
ferry_cut <- function(model, layer = NULL) {
  check_model(model)
  if (!is.null(layer)) {
    check_string(layer)
  }
  options <- model$options
  load <- new_load("Can't cut the model.", options$device, .kept = options)
  annotations <- model$annotations
  annotations[c("classes", "link", "output", "outcome")] <- NULL
  annotations[c("outcome_scaling", "history")] <- NULL
  # A worker holds one model, so the new one reaches its own through a file.
  paths <- tempfile(c("cut", "draft"), fileext = ".ferry")
  on.exit(unlink(paths, expand = FALSE))
  command <- list(
    command = "cut",
    layer = layer,
    path = path_bytes(paths[[1]]),
    temporary = path_bytes(paths[[2]]),
    annotations = annotations_to_store(annotations)
  )
  ask_worker(model, load$task, c(command, known_shapes(model, load$task)))
  load_source(file_source(paths[[1]]), load)
}
