#' Make a model smaller
#'
#' Rounds a network's weights to 8-bit integers, which makes its file little
#' over a quarter of the size. This is called *quantising*, and needs no
#' training data.
#'
#' Dense layers and convolutions then round their inputs too, and multiply
#' integers. Processors with VNNI or Arm's dot product have fast instructions
#' for that. On others, the model is about as fast as before.
#'
#' **Answers move**, often by a few percent of the largest, and in some networks
#' by a tenth or more. Give a few dozen real examples as `example` to see how
#' far. [ferry_verify()] shows it again later, for the first of them.
#'
#' * Each row is rounded by itself, so the other rows never change its answer.
#'   A row that reaches a quantised layer with an infinite value gives `NaN`.
#' * Recurrent layers and transposed convolutions are stored as int8, but
#'   compute in floats.
#' * Depthwise convolutions, layers within loops, and those with under 4,096
#'   weights are left as they are. So are trees.
#' * Quantised layers run on the CPU, and cannot be trained.
#' * Saved as ONNX, the model is as small and uses only standard operators, but
#'   multiplies floats. A `.ferry` file keeps its speed.
#'
#' @param model A model from [ferry_load()].
#' @param ... Must be empty.
#' @param example Data as for [predict()][predict.ferry_model()]. Both models
#'   answer for them, and a message gives the relative error,
#'   `max(abs(new - old)) / max(abs(old))`. If the model has classes, it also
#'   says for how many examples the class changed.
#' @returns A new model, with the same annotations, device and other settings.
#'   If `model` is already quantised, or has no layer that is worth it, a
#'   message says so, and it is returned as it is.
#' @export
#' @examples
#' test <- readRDS(ferry_example("fashion-test"))
#' model <- ferry_load(ferry_example("fashion"))
#'
#' small <- ferry_quantize(model, example = test$images)
#' small
#' ferry_verify(small)
ferry_quantize <- function(model, ..., example = NULL) {
  check_no_dots(...)
  check_model(model)
  options <- model$options
  load <- new_load("Can't quantise the model.", options$device, .kept = options)
  task <- load$task
  description <- description_of(model, task)
  if (description$is_quantized) {
    return(left_as_it_is(model, "The model is already quantised."))
  }

  # A worker holds one model, so the new one reaches its own through a file.
  paths <- tempfile(c("quantized", "draft"), fileext = ".ferry")
  on.exit(unlink(paths, expand = FALSE))
  if (!write_quantized(model, example, paths, task)) {
    reason <- "The model has no layer of weights that is worth quantising."
    return(left_as_it_is(model, reason))
  }
  quantized <- load_source(file_source(paths[[1]]), load)
  quantized <- keep_link(quantized, description, task)
  if (!is.null(example)) {
    report_movement(model, quantized, example, task)
  }
  quantized
}

left_as_it_is <- function(model, reason) {
  rlang::inform(c(reason, i = "It is returned as it is."))
  model
}

# FALSE if there was nothing to quantise.
write_quantized <- function(model, example, paths, task) {
  given <- example_to_save(model, example, task)
  command <- list(
    command = "save",
    quantize = TRUE,
    path = path_bytes(paths[[1]]),
    temporary = path_bytes(paths[[2]]),
    annotations = annotations_to_store(model$annotations)
  )
  ask_to_save(model, command, given, task)$written
}

# Rounded weights may hide that an output is made of probabilities.
keep_link <- function(quantized, before, task) {
  output <- scored_output(before, quantized$annotations)
  if (is.null(output) || is_link_stated(quantized$annotations)) {
    return(quantized)
  }
  is_scores <- \(description) description$outputs[[output]]$meaning == "scores"
  if (!is_scores(before) && is_scores(description_of(quantized, task))) {
    quantized$annotations$link <- "identity"
  }
  quantized
}

report_movement <- function(model, quantized, example, task) {
  answers <- function(type) {
    one <- \(each) predict_data(each, example, type, NULL, task)[[1]]
    list(old = one(model), new = one(quantized))
  }
  raw <- answers("raw")
  error <- largest_movement(raw$new, raw$old)
  lines <- sprintf(
    "Quantising moved the example's answers by a relative %s.",
    format(signif(error, 2))
  )
  classes <- if (knows_classes(model)) answers("class")
  if (is.factor(classes$old)) {
    changed <- sum(classes$new != classes$old, na.rm = TRUE)
    counts <- format_count(c(changed, length(classes$old)))
    lines[["i"]] <- sprintf(
      "The class changed for %s of %s.",
      counts[[1]],
      counts[[2]]
    )
  }
  rlang::inform(lines, class = "ferry_message_quantized", error = error)
}

# Of the output that moved most. Labels and missing rows do not count.
largest_movement <- function(new, old) {
  if (is.list(old)) {
    return(max(0, unlist(Map(largest_movement, new, old))))
  }
  if (!is.double(old)) {
    return(0)
  }
  known <- is.finite(old)
  moved <- max(0, abs(new[known] - old[known]))
  if (is.na(moved)) {
    Inf
  } else if (moved == 0) {
    0
  } else {
    moved / max(abs(old[known]))
  }
}
