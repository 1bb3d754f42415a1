#' Train or fine-tune a model
#'
#' Fits a model's weights to your data, and returns the result as a new model.
#' The usual job is to teach a pretrained network your own classes, with
#' `layers = "head"`. `vignette("training")` shows how, and what the settings
#' mean.
#'
#' `model` itself never changes, even if training is interrupted or fails. The
#' result is an ordinary model, which you can predict with, save or train again.
#'
#' @section Outcomes:
#' **Classes.** If the model already knows all of your labels, it keeps its
#' classes. Otherwise ferry replaces its last dense layer with one for your
#' classes, or adds such a layer if it has none, as an embedding model does not.
#' A classifier whose classes have no names keeps its layer if you have as many
#' classes as it does.
#'
#' **Numbers** must have the shape of the model's output. The exception is one
#' number for each example, which turns a classifier, or a model of texts or
#' images, into a regression. For a fit of `log(y) ~ x`, give `log(y)`. A fit's
#' offset is trained like any other term, and one without an intercept gains
#' one.
#'
#' **Arrays**, with `loss = "cross_entropy"`, hold either probabilities in the
#' shape of the output, or class numbers counted from 0, as in a mask that
#' labels each pixel.
#'
#' @section Checkpoints:
#' With a `checkpoint`, ferry saves its progress to that file as it goes, which
#' takes about 5% of the time at most. If training is cut off, run the same call
#' again. It carries on, and on the same device ends with exactly the weights of
#' an unbroken run. You need not repeat [set.seed()].
#'
#' The file stays when training ends. The same call then returns the same model
#' without training, and one with more `epochs` trains further. If the file is
#' from another model, other data or other settings, or is not a checkpoint, you
#' get an error, and the file is left alone.
#'
#' @section Devices:
#' Training uses the `device` that the model was loaded with. A GPU needs room
#' for the weights, their gradients and the optimiser's state, and must give the
#' CPU's results for the first batch. `precision = "half"` trains in single
#' precision. ferry's GPU code has so far run only on an emulator.
#'
#' With `"auto"`, if the GPU has too little memory or fails part-way, the CPU
#' takes over, with a `ferry_warning_fallback`. It carries on from the last
#' checkpoint, which is a temporary one if you named none. With `"gpu"`, you get
#' an error instead. A checkpoint from one device resumes on any other.
#'
#' @section Memory and time:
#' Training stays within the model's `memory_limit` and the memory that is free.
#' A batch that does not fit is run in parts. That changes the result only if
#' the model has batch normalisation, and you then get a
#' `ferry_warning_batch_norm`.
#'
#' Layers that come before all the trained ones run only once for each example,
#' unless images are augmented. Their outputs are kept, in a temporary file if
#' need be. So `layers = "head"` takes about as long as one `predict()`.
#'
#' Training has no time limit. Only a worker that makes no progress is ended;
#' see `ferry.stall_timeout` in [ferry-package].
#'
#' @inheritParams ferry_save
#' @param x The data. Either anything that [predict()][predict.ferry_model()]
#'   takes, together with `y`; or a data frame or the path of files, together
#'   with `outcome`; or a folder of images. See [ferry-training-data].
#' @param y The right answers: a factor, vector or array, with a row for each
#'   example.
#' @param outcome The name of the column to predict. A folder of images, with a
#'   folder for each class, needs none.
#' @param layers What to train: `"all"`; `"head"`, the last dense layer; or
#'   layers' names, as `summary(model)` lists them. Only weights train, and not
#'   constants, masks or running statistics.
#' @param loss How to measure error: `"cross_entropy"`, the default for classes;
#'   `"mse"` (mean squared error), the default for numbers; or `"mae"` (mean
#'   absolute error). Each is a mean over a batch's elements, as in PyTorch.
#'   Cross-entropy allows for a model that ends with a softmax or a sigmoid.
#' @param optimizer `"adamw"` or `"sgd"`, which work as in PyTorch.
#' @param learn_rate How far each step moves the weights: a number, or a
#'   function of the step's number. A step is one batch, and they count from 1
#'   through all the epochs.
#' @param penalty The weight decay, which pulls weights towards zero to limit
#'   overfitting. By default 0.01 for AdamW, and 0 for SGD.
#' @param momentum By default 0.9 for AdamW, where it is the first beta, and 0
#'   for SGD.
#' @param epochs How many times to go through the data.
#' @param batch_size The rows for one step. An epoch's last may have fewer.
#' @param shuffle Whether each epoch takes the rows in a new order. That, and
#'   all else that is random, follows [set.seed()].
#' @param augment For images, any of `"flip"` and `"crop"`. They mirror or shift
#'   each image at random, so that the model sees more variety.
#' @param validation Data to test on after each epoch: a share of the rows to
#'   hold back, such as `0.2`; a `list(x, y)`; or a data frame or path with the
#'   same `outcome`.
#' @param patience Stop after this many epochs with no new lowest validation
#'   loss, and keep the weights that gave the lowest. Without it, the last
#'   weights are kept.
#' @param reset Whether the layers that train start from fresh random weights.
#' @param checkpoint The path of a file, from which the same call resumes.
#' @param csv How to read text files, as for [ferry_score()].
#' @returns A new model, with the same device and other settings.
#' @seealso [ferry_history()] for the loss by epoch, [ferry_mlp()] for a new
#'   network, and `vignette("training")`.
#' @export
#' @examples
#' test <- readRDS(ferry_example("fashion-test"))
#' model <- ferry_load(ferry_example("fashion"))
#' is_shoe <- grepl("sandal|sneaker|boot", test$labels, ignore.case = TRUE)
#' kind <- factor(ifelse(is_shoe, "shoe", "other"))
#'
#' set.seed(1)
#' tuned <- ferry_train(model, test$images, kind, layers = "head", epochs = 20)
#' table(predict(tuned, test$images, type = "class"), kind)
#' tail(ferry_history(tuned), 3)
ferry_train <- function(
  model,
  x,
  y = NULL,
  ...,
  outcome = NULL,
  layers = "all",
  loss = NULL,
  optimizer = "adamw",
  learn_rate = 0.001,
  penalty = NULL,
  momentum = NULL,
  epochs = 10,
  batch_size = 32,
  shuffle = TRUE,
  augment = NULL,
  validation = NULL,
  patience = NULL,
  reset = FALSE,
  checkpoint = NULL,
  csv = list()
) {
  check_no_dots(...)
  check_model(model)
  task <- new_task("Can't train the model.")
  if (missing(x)) {
    abort_task(task, x = "{.arg x} is absent; a model keeps no data.")
  }
  arguments <- mget(names(training_arguments()))
  without_arguments(
    train_model(with_own_session(model), x, y, arguments, task),
    quote(ferry_train())
  )
}

# Those that follow the dots, with their defaults.
training_arguments <- function() {
  all <- as.list(formals(ferry_train))
  lapply(all[-seq_len(match("...", names(all)))], eval)
}

# `model` has a worker that nothing else uses, which is ended. `adapt(rows)`
# gives any arguments that follow from the count of training rows.
train_model <- function(model, x, y, arguments, task, adapt = \(rows) list()) {
  session <- session_of(model)
  on.exit(end_worker(session))
  check_training_arguments(arguments, task$frame)
  checkpoint <- new_checkpoint(arguments$checkpoint, task)
  record <- read_checkpoint(checkpoint, model, task)
  data <- open_examples(
    model,
    x,
    y,
    task,
    outcome = arguments$outcome,
    validation = arguments$validation,
    loss = arguments$loss,
    augment = arguments$augment,
    csv = arguments$csv
  )
  on.exit(close_examples(data), add = TRUE)
  adapted <- adapt(data$rows[["training"]])
  arguments[names(adapted)] <- adapted
  arguments$batch_size <- min(arguments$batch_size, data$rows[["training"]])
  course <- training_course(arguments)

  fresh <- new_record(run_identity(model, data, course))
  if (!is.null(record)) {
    check_resumable(record, fresh$identity, course, checkpoint, task)
  }
  spare <- spare_checkpoint()
  on.exit(unlink(spare$path, expand = FALSE), add = TRUE)
  is_source <- is.null(y) && is.character(x)

  # From the checkpoint that has this record, or with NULL from the start.
  go_on <- function(record) {
    resumed <- if (!is.null(record)) (checkpoint %||% spare)$path
    record <- record %||% fresh
    method <- training_method(arguments, record$seed, resumed)
    trainer <- begin_training(model, data, method, task)
    if (length(arguments$augment) == 0) {
      may_copy <- !is_source && course$epochs > 2
      trainer$stores <- store_paths(trainer$begun, data, may_copy)
    }
    on.exit(unlink(trainer$stores, expand = FALSE))
    written <- checkpoint %||% if (may_hand_over(session)) spare
    record <- run_epochs(trainer, data, course, record, written)
    warn_of_left_out(data)
    warn_of_truncation(sum(trainer$truncated), data$arrays[[1]], task)
    trained_model(trainer, history_of(record, course))
  }
  while (is.null(trained <- unless_handed_over(go_on(record)))) {
    record <- read_checkpoint(checkpoint %||% spare, model, task)
  }
  trained
}

# The same model, with no worker yet, and sharing none.
with_own_session <- function(model) {
  old <- session_of(model)
  options <- model$options
  options$id <- new_options(NULL, NULL, NULL, NULL)$id
  anchor <- new.env(parent = emptyenv())
  session <- new_session(old$threads, old$device, old$may_move)
  session$warned <- old$warned
  register_session(session, options$id, anchor)
  new_model(model$image, options, model$annotations, anchor)
}
