#' Load a model
#'
#' Opens a model's file, ready for [predict()][predict.ferry_model()]. It reads
#' `.ferry`, ONNX, Keras and Torch7 files, Hugging Face folders and MXNet
#' checkpoints. `vignette("models")` shows how to get one from each framework.
#'
#' The model runs in a separate process, called its *worker*, so a crash is an
#' ordinary R error. ferry starts and ends workers for you.
#'
#' Treat the result like any R object. You can keep it with `saveRDS()`, send it
#' to parallel workers, or delete the file that it came from.
#'
#' @section Hugging Face folders:
#' [ferry_download()] gives such a folder. ferry reads models of the BERT,
#' DistilBERT, RoBERTa, XLM-RoBERTa, MPNet, ViT, DINOv2 and ResNet families:
#' plain ones, sentence-transformers' embedding models, and classifiers of
#' texts, tokens or images. The tokeniser, the class names and the image
#' settings come along, so the model takes raw texts or photos.
#'
#' For any other family, the folder needs an ONNX file. A setting that ferry
#' lacks is an error that names it. So are weights in a Python pickle, rather
#' than in safetensors files.
#'
#' @section Keras:
#' `.keras` and `.h5` files from Keras 2 and 3 are read with no Python, and so
#' is the folder that a `.keras` file unzips to. Inputs and outputs have Keras's
#' names and layout, so images have their channels last. For the raw vector that
#' `keras3::save_model(model, NULL)` or `keras::serialize_model()` gives, use
#' [as_ferry()].
#'
#' ferry cannot read `Lambda`, custom or stateful layers, a SavedModel, or a
#' file that has only weights. `docs/keras.md`, in the package's source, lists
#' the layers that it can.
#'
#' @section Torch7:
#' A `.t7` file may hold a network of nn, cudnn or nngraph, with float, double
#' or CUDA tensors. `docs/torch7.md`, in the package's source, has the details.
#'
#' @section bfloat16:
#' `precision = "bfloat16"` saves memory on the CPU, at some cost in accuracy.
#' Dense layers, recurrent layers and most convolutions round their weights to
#' 16 bits, which halves the memory of the copy that they work with. Answers
#' typically move by 1% of the largest, and [ferry_verify()] shows by how much.
#' The model's file is not changed.
#'
#' It also saves time on a processor with AVX512-BF16, such as AMD's Zen 4 and
#' later, where those layers' inputs are rounded too. On any other, it is faster
#' only for a few rows at a time, and convolutions may be slower. The `log` of
#' [ferry_status()] says which applies.
#'
#' Sums and all other layers stay in float32. So do depthwise, very narrow and
#' strided transposed convolutions, training, and any model with a decision
#' tree.
#'
#' @section Half precision:
#' `precision = "half"` saves memory on a GPU, at some cost in accuracy. Dense
#' layers, attention and most convolutions use 16-bit numbers, on tensor cores
#' if there are any, and their weights take half the memory. Answers typically
#' move by less than 1% of the largest, and [ferry_verify()] shows by how much.
#'
#' Sums and all other layers stay in float32. So do depthwise convolutions,
#' those with up to 16,384 weights, training, and any model with a decision
#' tree.
#'
#' 16 bits cannot hold every number. If such a layer's input has a finite one
#' beyond 65504, or only ones below 6e-5, ferry repeats the call in single
#' precision, with a `ferry_warning_precision`. The model then stays in single
#' precision until [ferry_close()]. Weights may have any size.
#'
#' @section Placement:
#' `device` says whether the model runs on a GPU or the CPU, and
#' [ferry_status()] says where it went, and why. ferry's GPU code has so far run
#' only on an emulator, never on a real GPU.
#'
#' `"auto"` takes the usable GPU with the most free memory, or the CPU if there
#' is none. If the model does not fit on that GPU, ferry tries in turn:
#'
#' 1. running fewer rows at a time;
#' 2. putting as many layers as fit on the GPU, and the rest on the CPU;
#' 3. the CPU alone.
#'
#' Before ferry relies on a GPU, it checks that the GPU gives the CPU's answer
#' for an example. It checks again at each new batch size, in the precision that
#' you chose. If the GPU fails later, the CPU finishes the call. Whenever there
#' is a GPU and work goes to the CPU, a `ferry_warning_fallback` says why.
#'
#' `"gpu"` may also run fewer rows at a time, but gives an error where `"auto"`
#' would turn to the CPU. The exception is a layer that ferry has no GPU code
#' for, which runs on the CPU, with the warning.
#'
#' @param path A `.ferry`, ONNX, Keras or Torch7 file, or a Hugging Face folder.
#'   For an MXNet checkpoint, its prefix or either of its two files.
#' @param device `"auto"`, `"cpu"`, `"gpu"`, or one GPU such as `"gpu:0"`.
#' @param ... Must be empty.
#' @param iteration Which of an MXNet checkpoint's `.params` files to load. By
#'   default the one that `path` names, or else the highest.
#' @param input_shape The shape of one example, such as `c(3, 224, 224)`, or a
#'   named list of shapes for several inputs. It is optional, and useful where
#'   the file does not say, as MXNet's do not. Without it, each new shape is
#'   checked when you predict.
#' @param threads The number of threads. By default, the cores that this
#'   process may use; see [ferry-package].
#' @param memory_limit The most memory that the model may use, in bytes, not
#'   counting a GPU's. ferry runs fewer rows at a time to stay within it, and
#'   within the memory that is free.
#' @param precision How precisely to compute:
#'   * `"single"`: 32-bit numbers, as most networks were trained with. This is
#'     the default, except for linear models from [as_ferry()].
#'   * `"double"`: 64-bit numbers, as R uses. It is far slower.
#'   * `"bfloat16"`: 16-bit weights on the CPU; see below.
#'   * `"half"`: 16-bit numbers on a GPU; see below.
#'   * `"tf32"`: lets a GPU round numbers to 10 bits before it multiplies them.
#'
#'   On the other kind of device, the last three run as `"single"`. Whatever the
#'   precision, a decision tree compares in the type that the model declares.
#' @param timeout The seconds to allow for loading.
#' @returns A `ferry_model`.
#' @seealso [as_ferry()] for models in R, [predict.ferry_model()],
#'   [ferry_save()], [ferry-conditions]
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
  precision = NULL,
  timeout = Inf
) {
  check_no_dots(...)
  if (!missing(path) && is.list(path)) {
    hint <- "For a model that is already in R, use `as_ferry()`."
    abort_argument(path, "a file's path", "path", current_env(), hint)
  }
  check_string(path)
  check_count(iteration, least = 0)
  load <- new_load(
    "Can't load {quoted(path)}.",
    device,
    input_shape = input_shape,
    threads = threads,
    memory_limit = memory_limit,
    precision = precision,
    timeout = timeout
  )
  load_source(file_source(path, iteration), load)
}

# The checked settings of a load, with its task. `.kept` are a model's options,
# for the settings that are left out.
new_load <- function(
  .heading,
  device,
  ...,
  input_shape = NULL,
  threads = .kept$threads,
  memory_limit = .kept$memory_limit,
  precision = .kept$precision,
  timeout = Inf,
  .kept = NULL,
  .frame = caller_env()
) {
  check_no_dots(..., call = .frame)
  check_count(threads, most = 1024, call = .frame)
  if (!is.null(memory_limit)) {
    check_positive(memory_limit, "bytes", call = .frame)
  }
  is_stated <- !is.null(precision)
  precision <- precision %||% "single"
  check_choice(
    precision,
    c("single", "double", "tf32", "bfloat16", "half"),
    call = .frame
  )
  task <- new_task(.heading, timeout, .frame)
  check_device(device, precision, task)
  options <- new_options(device, threads, memory_limit, precision)
  list(
    task = task,
    options = options,
    input_shape = input_shape,
    is_precision_stated = is_stated
  )
}

# A model may name the precision that it needs, which the user may overrule.
with_own_precision <- function(load, annotations) {
  own <- annotations[["precision"]]
  if (!is.null(own) && !load$is_precision_stated) {
    check_device(load$options$device, own, load$task)
    load$options$precision <- own
  }
  load
}

new_load_session <- function(options) {
  new_session(options$threads %||% default_threads(), options$device)
}

# src/worker/importing.h describes sources.
file_source <- function(path, iteration = NULL) {
  list(path = path_bytes(absolute_path(path)), iteration = iteration)
}

load_source <- function(source, load) {
  finish_load(open_source(source, load), load)
}

# A model with a worker, which has not placed it yet.
open_source <- function(source, load) {
  load <- with_own_precision(load, source[["model"]]$annotations)
  task <- load$task
  session <- new_load_session(load$options)
  opened <- FALSE
  on.exit(if (!opened) end_worker(session))
  if (are_whole(load$input_shape, 1)) {
    source$example <- I(as.vector(load$input_shape))
  }
  start_worker(session, load$options, task, source = source)

  bytes <- unwrap(worker_take_model_file(session$worker), task)[["bytes"]]
  anchor <- new.env(parent = emptyenv())
  register_session(session, load$options$id, anchor)
  annotations <- stored_annotations(session$description, task)
  options <- with_own_precision(load, annotations)$options
  # A file's own precision is known only now. The next worker starts with it.
  opened <- identical(options, load$options)
  new_model(bytes, options, annotations, anchor)
}

finish_load <- function(model, load) {
  session <- session_of(model)
  loaded <- FALSE
  on.exit(if (!loaded) end_worker(session))
  model <- with_input_shape(model, load$input_shape, load$task)
  # If the shapes are the file's own, a misfit is the file's fault.
  misfit <- if (is.null(load$input_shape)) "format" else "input"
  place(model, load$task, misfit = misfit)
  loaded <- TRUE
  model
}

with_input_shape <- function(model, input_shape, task) {
  if (!is.null(input_shape)) {
    facts <- list(input_shape = input_shape)
    description <- description_of(model, task)
    model$annotations <- annotate(model$annotations, facts, description, task)
  }
  model
}
