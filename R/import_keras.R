# Keras models as R holds them. The worker reads the files themselves.

#' @export
as_ferry.raw <- function(x, device = "auto", ...) {
  load <- new_load("Can't convert the model.", device, ...)
  load_raw(x, load)
}

#' @export
as_ferry.bundled_keras <- function(x, device = "auto", ...) {
  load <- new_load("Can't convert the model.", device, ...)
  load_raw(x[["object"]], load)
}

#' @export
as_ferry.python.builtin.object <- function(x, device = "auto", ...) {
  load <- new_load("Can't convert the model.", device, ...)
  abort_task(
    load$task,
    x = "It is a live Python object, such as a Keras model.",
    i = keras_advice,
    i = "One that came back from {.fn readRDS} has lost its weights.",
    kind = "unsupported"
  )
}

keras_advice <- paste(
  "Give {.code keras3::save_model(model, NULL)} or",
  "{.code keras::serialize_model(model)}, or save a {.file .keras} or",
  "{.file .h5} file for {.fn ferry_load}."
)

# The bytes are those of a file, which the worker tells apart as it does any.
load_raw <- function(bytes, load) {
  is_gzip <- identical(bytes[1:2], as.raw(c(0x1f, 0x8b)))
  if (!is.raw(bytes) || is_gzip) {
    abort_task(
      load$task,
      x = paste(
        "It is an archive, such as bundle makes of a TensorFlow SavedModel,",
        "which ferry does not read."
      ),
      i = "Restore the model with {.fn bundle::unbundle}.",
      i = keras_advice,
      kind = "format"
    )
  }
  path <- tempfile("ferry-model-")
  on.exit(unlink(path))
  tryCatch(writeBin(as.vector(bytes), path), warning = function(warning) {
    abort_task(
      load$task,
      x = "A temporary file cannot be written: {conditionMessage(warning)}",
      i = "Make room in {.path {tempdir()}}.",
      kind = "io"
    )
  })
  load_source(file_source(path), load)
}
