#' Train or fine-tune a model
#'
#' Gives a new model, with weights that are fitted to your data. It is an
#' ordinary model, which predicts, scores, saves and trains again. The work is
#' done by a worker of its own, so `model` stays as it was, also after an
#' interrupt, a crash, or a `ferry_error_training` for a loss that is not
#' finite.
#'
#' @section Outcomes:
#' Labels that are the model's classes, in any order, or only some of them, are
#' matched by name. For any others, the last dense layer is made anew, and the
#' result has the new classes. A model that has no such layer, such as a
#' sentence encoder, gains one. A model whose classes have no names keeps its
#' layer if it has as many, unless it was fitted to numbers.
#'
#' Numbers must have the shape of the model's output. But one number for each
#' example turns a classifier, or a model of texts or images, into a regression.
#' For a fit of `log(y) ~ x`, give `log(y)`. A fit's offset trains like any
#' other term, and so does an intercept that it lacks.
#'
#' With `loss = "cross_entropy"`, an array holds probabilities in the output's
#' shape. Without the axis of classes, as in a mask, it holds their numbers,
#' from 0.
#'
#' @section Checkpoints:
#' The same call goes on from its `checkpoint`, and on the same device ends
#' with exactly the weights of an unbroken run. The file has the run's seed, so
#' [set.seed()] need not be repeated. It is rewritten as training goes, also
#' within an epoch, in about a twentieth of the time at most.
#'
#' The file stays when training ends. The same call then gives the same model
#' without a step, and one with more `epochs` trains on. A checkpoint of another
#' model, other data or other settings is an error, and so is any other file.
#' Neither is overwritten.
#'
#' @section Devices:
#' Training goes where the model's `device` says. On a GPU, the weights, their
#' gradients and the optimiser's state stay in its memory, and the first batch
#' must give the CPU's outputs and gradients. `precision = "half"` trains in
#' single precision.
#'
#' Under `"auto"`, the CPU takes over, with a `ferry_warning_fallback`, if those
#' do not fit on the GPU or if it fails part-way. It goes on from the last
#' checkpoint, of which ferry keeps a temporary one if you name none. Under
#' `"gpu"` that is an error. A checkpoint from one device resumes on any other.
#'
#' @section Memory and time:
#' Training stays within the model's `memory_limit` and the memory that is free,
#' which must also hold gradients and the optimiser's state. A batch that does
#' not fit is run in parts, whose gradients add up. If batch norm then sees only
#' a part, there is a `ferry_warning_batch_norm`.
#'
#' Frozen layers that come before all the trained ones run once, unless images
#' are augmented. Their outputs are kept, in a temporary file if need be. So
#' `layers = "head"` takes about as long as one [predict()].
#'
#' Training has no time limit. Only a worker that makes no progress is ended;
#' see `ferry.stall_timeout` in [ferry-package].
#'
#' @inheritParams ferry_save
#' @param x Whatever [predict()][predict.ferry_model()] takes, with `y`; or a
#'   data frame, or any source that [ferry_score()] reads, with `outcome`. See
#'   [ferry-training-data].
#' @param y A factor, vector or array, with a row for each example.
#' @param outcome The name of the column to predict. A folder of images, with a
#'   folder for each class, needs none.
#' @param layers What to train: `"all"`; `"head"`, the last dense layer; or
#'   layers' names, as `summary(model)` lists them. Only weights train, and not
#'   constants, masks or running statistics.
#' @param loss `"cross_entropy"`, `"mse"` or `"mae"`: the mean over a batch's
#'   elements, as in PyTorch. By default the first for classes, and the second
#'   for numbers. A final softmax or sigmoid is taken into the cross-entropy.
#' @param optimizer `"adamw"` or `"sgd"`, as PyTorch has them.
#' @param learn_rate A number, or a function that gives one for the number of a
#'   step. A step is one batch, and they count from 1 through all the epochs.
#' @param penalty The weight decay. By default 0.01 for AdamW, and 0 for SGD.
#' @param momentum By default 0.9 for AdamW, where it is the first beta, and 0
#'   for SGD.
#' @param epochs How many times to go through the data.
#' @param batch_size The rows for one step. An epoch's last may have fewer.
#' @param shuffle Whether each epoch takes the rows in a new order. That, and
#'   all else that is random, follows [set.seed()].
#' @param augment For images, any of `"flip"` and `"crop"`, done at random.
#' @param validation Data on which to measure the loss after each epoch: a share
#'   of the rows, which are then not trained on; a `list(x, y)`; or a data frame
#'   or source with the same `outcome`.
#' @param patience Stop after this many epochs in which the validation loss has
#'   not fallen below its least, and keep the weights that gave that. Without
#'   it, the last weights are kept.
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
