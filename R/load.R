#' Load a model
#'
#' Opens a ferry file, an ONNX file or an MXNet checkpoint, told apart by their
#' content. The file is read by a worker process, which then runs the model, so
#' nothing in it can harm R.
#'
#' A model is a value. It survives [saveRDS()], the deletion of its file, and
#' being sent to parallel workers. Each process that uses it starts its own
#' worker, on demand.
#'
#' @param path A `.ferry` or ONNX file. For an MXNet checkpoint, its prefix or
#'   either of its two files.
#' @param device `"auto"`, `"cpu"`, `"gpu"` or `"gpu:0"`. This version has no
#'   GPU back end, so `"auto"` is the CPU and asking for a GPU is an error.
#' @param ... Must be empty.
#' @param iteration Which of an MXNet checkpoint's `.params` files to load. By
#'   default the one that `path` names, or else the highest.
#' @param input_shape The shape of one example, such as `c(3, 224, 224)`, or a
#'   named list of them for several inputs. MXNet stores none, and ONNX may
#'   leave sizes open. Without it, each new shape is checked as it comes.
#' @param threads The number of threads. By default, the cores that this
#'   process may use; see [ferry-package].
#' @param memory_limit The bytes of memory that the worker may use. Batches
#'   shrink to fit it, and to fit the memory that is free.
#' @param precision `"single"` for the fast float32 path, or `"double"` for the
#'   plain float64 one, which is far slower. `"tf32"` is for GPUs; on the CPU
#'   it runs as `"single"`.
#' @param timeout The seconds to allow for loading.
#' @returns A `ferry_model`.
#' @seealso [predict.ferry_model()], [ferry_save()], [ferry-conditions]
#' @export
#' @examples
#' model <- ferry_load(ferry_example("fashion"), input_shape = c(1, 28, 28))
#' model
ferry_load <- function(
  path,
  device = "auto",
  ...,
  iteration = NULL,
  input_shape = NULL,
  threads = NULL,
  memory_limit = NULL,
  precision = "single",
  timeout = Inf
) {
  check_no_dots(...)
  check_string(path)
  check_count(iteration, least = 0)
  check_count(threads, most = 1024)
  if (!is.null(memory_limit)) {
    check_positive(memory_limit, "bytes")
  }
  check_choice(precision, c("single", "double", "tf32"))
  task <- new_task("Can't load {quoted(path)}.", timeout)
  check_device(device, precision, task)

  options <- new_options(device, threads, memory_limit, precision)
  session <- new_session(threads %||% default_threads())
  loaded <- FALSE
  on.exit(if (!loaded) end_worker(session), add = TRUE)
  source <- list(path = path_bytes(absolute_path(path)), iteration = iteration)
  start_worker(session, options, task, source = source)

  image <- unwrap(worker_take_image(session$worker), task)[["image"]]
  anchor <- new.env(parent = emptyenv())
  register_session(session, options$id, anchor)
  model <- new_model(image, options, list(), anchor)
  model$annotations <- stored_annotations(session$description, task)
  if (is.null(input_shape)) {
    # The shapes are the file's own, so a misfit is the file's fault.
    task$misfit_kind <- "format"
  } else {
    facts <- list(input_shape = input_shape)
    model$annotations <- annotate(
      model$annotations,
      facts,
      session$description,
      task
    )
  }
  place(model, task)
  loaded <- TRUE
  model
}

check_device <- function(device, precision, task) {
  if (
    !rlang::is_string(device) || !grepl("^(auto|cpu|gpu(:[0-9]+)?)$", device)
  ) {
    expected <- "\"auto\", \"cpu\", \"gpu\" or a GPU such as \"gpu:0\""
    abort_argument(device, expected, "device", task$frame)
  }
  wants_gpu <- startsWith(device, "gpu")
  if (precision == (if (wants_gpu) "double" else "tf32") && device != "auto") {
    abort_task(
      task,
      x = "Precision {quoted(precision)} does not exist on {quoted(device)}.",
      i = "Use {.code precision = \"single\"}, or {.code device = \"auto\"}."
    )
  }
  if (wants_gpu) {
    abort_task(
      task,
      kind = "device",
      x = "No GPU can be used: this ferry was built without CUDA.",
      i = "Use {.code device = \"auto\"} or {.code device = \"cpu\"}."
    )
  }
}

# Plans for the shapes that are known, so that a model which cannot run fails
# now and not at its first prediction.
place <- function(model, task) {
  examples <- known_examples(description_of(model, task), model$annotations)
  stated <- !is.null(model$annotations[["input_shape"]])
  request <- list(command = "place", examples = examples, stated = stated)
  plan <- ask_worker(model, task, request)
  note_placement(session_of(model), plan)
}
