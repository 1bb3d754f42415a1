#' Load a model
#'
#' Opens a ferry, ONNX, Keras or Torch7 file, a Hugging Face folder or an MXNet
#' checkpoint, told apart by their content. The file is read by a worker
#' process, which then runs the model, so nothing in it can harm R.
#'
#' A model is a value. It survives [saveRDS()], the deletion of its file, and
#' being sent to parallel workers. Each process that uses it starts its own
#' worker, on demand.
#'
#' @section Hugging Face folders:
#' A folder such as [ferry_download()] gives has `config.json` and safetensors.
#' ferry builds BERT, DistilBERT, RoBERTa, XLM-RoBERTa, MPNet, ViT, DINOv2 and
#' ResNet from them, with a head that classifies texts, tokens or images, or
#' with none. It follows sentence-transformers' pooling and other modules. The
#' tokeniser, labels and image settings become annotations.
#'
#' For any other family, the folder needs an ONNX file. A setting that ferry
#' does not implement is refused by name, and so are weights in a pickle.
#'
#' @section Keras:
#' `.keras` and `.h5` files from Keras 2 and 3 are read with no Python, and so
#' is the folder that a `.keras` file unzips to. Inputs and outputs have Keras's
#' names and layout, so images have their channels last. For the raw vector that
#' `keras3::save_model(model, NULL)` or `keras::serialize_model()` gives, use
#' [as_ferry()].
#'
#' `Lambda`, custom and stateful layers are refused by name, and so are a
#' SavedModel and a file that has only weights. `docs/keras.md`, in the
#' package's source, lists the layers.
#'
#' @section Torch7:
#' A `.t7` file may hold a network of nn, cudnn or nngraph, with float, double
#' or CUDA tensors. `docs/torch7.md`, in the package's source, has the details.
#'
#' @section bfloat16:
#' With `precision = "bfloat16"`, dense layers, recurrent layers and most
#' convolutions round their weights to 16 bits, which halves the memory that
#' they take once prepared. Answers typically move by a relative 0.01, and
#' [ferry_verify()] shows by how much. The model's file is not changed.
#'
#' A processor with AVX512-BF16, such as AMD's Zen 4 and later, also rounds
#' those layers' inputs, and has an instruction that multiplies two pairs at
#' once. On any other, only a few rows at a time run faster, and convolutions
#' may be slower. The log of [ferry_status()] says which applies.
#'
#' Sums and all other layers stay in float32. So do depthwise, very narrow and
#' strided transposed convolutions, training, and any model with a decision
#' tree.
#'
#' @section Half precision:
#' With `precision = "half"`, a GPU multiplies 16-bit numbers in dense layers,
#' attention and most convolutions, on tensor cores if it has them. Those
#' layers' weights take half the memory. Answers typically move by less than a
#' relative 0.01, and [ferry_verify()] shows by how much.
#'
#' Sums and all other layers stay in float32. So do depthwise convolutions,
#' those with up to 16,384 weights, training, and any model with a decision
#' tree.
#'
#' Weights may have any size. If such a layer gets a finite number beyond 65504,
#' or only numbers below 6e-5, the call is made again in single precision, with
#' a `ferry_warning_precision`. The model stays so until [ferry_close()].
#'
#' @section Placement:
#' `"auto"` takes the usable GPU with the most free memory. If the model does
#' not fit there, it tries a smaller batch, then as many layers as fit with the
#' rest on the CPU, then the CPU alone. A GPU is trusted only once it has given
#' the CPU's answer on an example, and must do so again at each new batch size,
#' in the precision that you chose. If it fails later, the call is finished on
#' the CPU. Whenever there is a GPU and work goes to the CPU, a
#' `ferry_warning_fallback` gives the reason.
#'
#' `"gpu"` may shrink the batch, but is an error wherever `"auto"` would fall
#' back. Only an operator that has no GPU kernel still runs on the CPU, with the
#' warning. [ferry_status()] says where a model runs, and why.
#'
#' @param path A `.ferry`, ONNX, Keras or Torch7 file, or a Hugging Face folder.
#'   For an MXNet checkpoint, its prefix or either of its two files.
#' @param device `"auto"`, `"cpu"`, `"gpu"`, or one GPU such as `"gpu:0"`.
#' @param ... Must be empty.
#' @param iteration Which of an MXNet checkpoint's `.params` files to load. By
#'   default the one that `path` names, or else the highest.
#' @param input_shape The shape of one example, such as `c(3, 224, 224)`, or a
#'   named list of them for several inputs. MXNet stores none, and ONNX may
#'   leave sizes open. Without it, each new shape is checked as it comes.
#' @param threads The number of threads. By default, the cores that this
#'   process may use; see [ferry-package].
#' @param memory_limit The bytes of host memory that the worker may use. Batches
#'   shrink to fit it, and to fit the memory that is free.
#' @param precision `"single"` for the fast float32 path, or `"double"` for the
#'   plain float64 one, which is far slower. `"tf32"` lets a GPU round the
#'   operands of products to 10 bits; on the CPU it runs as `"single"`.
#'   `"bfloat16"` lets the CPU round them to 8 bits; on a GPU it runs as
#'   `"single"`. `"half"` lets a GPU store them as 16-bit floats; on the CPU it
#'   runs as `"single"`. The default is `"single"`, but for the fits that
#'   [as_ferry()] makes `"double"`. Whatever the precision, a decision tree
#'   compares in the type that the model declares.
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
