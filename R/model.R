# A model is a plain value:
#   image        its .ferry bytes, in a raw vector that lives off R's heap
#   options      how to run it, with the version of this layout
#   annotations  the facts that the next save will write
#   anchor       an empty environment, whose life is that of the worker
model_version <- 1.1

# 0.1.0 would ignore settings that it does not know, and only the version of the
# layout makes it refuse a model that has some.
with_version <- function(model) {
  is_new <- length(ask_encoders(model$annotations, "requires")) > 0
  model$options$version <- if (is_new) model_version else 1L
  model
}

new_model <- function(image, options, annotations, anchor) {
  model <- structure(
    list(
      image = image,
      options = options,
      annotations = annotations,
      anchor = anchor
    ),
    class = "ferry_model"
  )
  with_version(model)
}

new_options <- function(device, threads, memory_limit, precision) {
  the$loads <- (the$loads %||% 0) + 1
  list(
    version = 1L,
    # Tells copies of a model from other loads. R's random seed is left alone.
    id = sprintf("%.6f-%d-%.0f", Sys.time(), Sys.getpid(), the$loads),
    device = device,
    threads = threads,
    memory_limit = memory_limit,
    precision = precision
  )
}

check_model <- function(
  model,
  arg = rlang::caller_arg(model),
  call = caller_env()
) {
  if (missing(model) || !inherits(model, "ferry_model") || !is.list(model)) {
    hint <- if (!missing(model) && is.object(model)) {
      "Convert a model that was fitted in R with `as_ferry()` first."
    }
    abort_argument(model, "a model from `ferry_load()`", arg, call, hint)
  }
  model <- unclass(model)
  version <- model$options$version
  if (any(version > model_version, na.rm = TRUE)) {
    abort_ferry(
      "format",
      c(
        "This model was kept by a newer ferry, in layout version {version}.",
        i = "Upgrade ferry to use it."
      ),
      call = call
    )
  }
  whole <- is.raw(model$image) &&
    length(model$image) > 0 &&
    is.environment(model$anchor) &&
    is.character(model$options$id) &&
    length(model$options$id) == 1
  if (!whole) {
    abort_ferry(
      "format",
      c(
        "This model has lost some of its parts.",
        i = "Load it again, or read it where ferry is installed."
      ),
      call = call
    )
  }
}
