#' Fit a neural network to a table
#'
#' Fits a new neural network (a multilayer perceptron) from a formula and a data
#' frame, much as [lm()] fits a linear model. The result is an ordinary ferry
#' model, which takes data frames with the formula's columns.
#'
#' The formula may use what [as_ferry()] lists, but no offset. Factors are coded
#' as in [lm()], and every column is then standardised. One that is constant is
#' ignored. Rows with `NA` are left out, with a warning. A level that no row has
#' is unknown to the model, and gives `NA`. Dates count as days, and a CSV file
#' must write them as `2024-12-31`. Text that looks like quantities or dates is
#' a factor, with a warning.
#'
#' A factor, text or logical outcome makes a classifier, whose `"raw"` answer is
#' a probability for each class. Numbers, or a matrix of them, make a
#' regression. It predicts on the outcome's own scale, but its loss and metric
#' are those of the standardised outcome.
#'
#' @section Defaults:
#' These arguments of [ferry_train()] follow the data, unless they are given:
#'
#' * `batch_size` is about 32, or 128 for more than 10,000 rows.
#' * `epochs` give about 1,000 steps, and are from 10 to 300.
#' * `learn_rate` starts at 0.02, or lower for wide layers, and falls smoothly
#'   to zero by the last epoch. Since it depends on `epochs`, you cannot resume
#'   a `checkpoint` with more of them.
#' * AdamW's `penalty` is up to 1, and is larger the fewer rows there are for
#'   each column. Lower it for data that have little noise.
#'
#' @section With parsnip:
#' Once ferry is loaded, `parsnip::mlp()` has the engine `"ferry"`, for both
#' modes. It takes `hidden_units`, `penalty`, `dropout`, `epochs`, `activation`
#' and `learn_rate`, all of which can be tuned, and passes on any arguments of
#' `set_engine()`. Its fits keep no worker running. [as_ferry()] takes such a
#' fit or workflow, with its preprocessing.
#'
#' @param formula The outcome and its predictors, as for [lm()].
#' @param data A data frame, or any source that [ferry_score()] reads. For a
#'   source, the outcome must be a column as it stands, and the predictors'
#'   levels and scales come from 20,000 of its rows. Rows with any other level
#'   are left out, with a warning.
#' @param hidden_units The width of each hidden layer. `integer()` gives a
#'   linear model.
#' @param ... Arguments of [ferry_train()], such as `epochs` or `validation`,
#'   but not `outcome`, `layers` or `reset`.
#' @param activation Of the hidden layers: `"relu"`, `"elu"`, `"gelu"`,
#'   `"leaky_relu"`, `"linear"`, `"selu"`, `"sigmoid"`, `"silu"`, `"softplus"`
#'   or `"tanh"`.
#' @param dropout The share of each hidden layer to drop in training.
#' @inheritParams ferry_load
#' @returns A `ferry_model`, which starts its worker when it is first used.
#' @export
#' @examples
#' set.seed(1)
#' model <- ferry_mlp(Species ~ ., iris, hidden_units = 16)
#' table(predict(model, iris, type = "class"), iris$Species)
#'
#' model <- ferry_mlp(mpg ~ log(hp) + wt + factor(cyl), mtcars, c(16, 8))
#' predict(model, head(mtcars, 3))
ferry_mlp <- function(
  formula,
  data,
  hidden_units = 64,
  ...,
  activation = "relu",
  dropout = 0,
  device = "auto",
  threads = NULL
) {
  check_mlp_arguments(formula, data, hidden_units)
  given <- given_arguments(list(...))
  check_choice(activation, names(mlp_activations))
  check_amount(dropout, below = 1)
  load <- new_load("Can't fit the network.", device, threads = threads)
  arguments <- replace(training_arguments(), names(given), given)
  check_training_arguments(arguments, current_env())

  fit <- function() {
    table <- describe_table(
      formula,
      data,
      arguments$loss,
      arguments$csv,
      load$task
    )
    columns <- length(table$features)
    adapt <- function(rows) {
      mlp_defaults(rows, columns, hidden_units, given)
    }
    source <- mlp_source(table, hidden_units, activation, dropout)
    train_mlp(source, table, data, arguments, adapt, load)
  }
  without_arguments(fit(), quote(ferry_mlp()))
}

train_mlp <- function(source, table, data, arguments, adapt, load) {
  task <- load$task
  has_classes <- !is.null(table$outcome[["classes"]])
  loss <- arguments$loss %||% if (has_classes) "cross_entropy" else "mse"
  if (has_classes != (loss == "cross_entropy")) {
    abort_task(
      task,
      x = "The loss {quoted(loss)} does not suit this outcome.",
      i = "Classes are a factor, and take {.code \"cross_entropy\"}."
    )
  }
  arguments[c("loss", "reset")] <- list(loss, TRUE)
  arguments["outcome"] <- list(table$column)
  y <- if (is.null(table$column)) table$response(data)
  validation <- arguments$validation
  if (is.data.frame(validation) && !is.null(y)) {
    arguments$validation <- list(x = validation, y = table$response(validation))
  }
  model <- train_model(
    open_source(source, load),
    data,
    y,
    arguments,
    task,
    adapt
  )
  # Tuning makes hundreds of fits, and keeps them.
  end_worker(session_of(model))
  if (needs_double(table$outcome)) {
    model$annotations$precision <- model$options$precision <- "double"
    model <- with_own_session(model)
  }
  model
}

check_mlp_arguments <- function(formula, data, units, call = caller_env()) {
  if (missing(formula) || !rlang::is_formula(formula, lhs = TRUE)) {
    abort_argument(formula, "a formula with an outcome", "formula", call)
  }
  if (missing(data) || !(is.data.frame(data) || rlang::is_string(data))) {
    abort_argument(data, "a data frame, or the path of a source", "data", call)
  }
  if (!are_whole(units, 1, 2^16)) {
    abort_argument(units, "whole numbers from 1 to 65536", "hidden_units", call)
  }
}

# Those for ferry_train(), of which any that is NULL takes its default.
given_arguments <- function(given, call = caller_env()) {
  fixed <- c("outcome", "layers", "reset")
  known <- setdiff(names(training_arguments()), fixed)
  unknown <- given[!rlang::names2(given) %in% known]
  rlang::exec(check_no_dots, !!!unknown, call = call)
  Filter(Negate(is.null), given)
}

# The arguments that are not `given`. The constants were chosen by
# cross-validation, on tables of 30 to 2,000 rows.
mlp_defaults <- function(rows, columns, hidden_units, given) {
  # Even batches leave no last one of a row or two, whose step would be wild.
  batch_size <- given[["batch_size"]] %||%
    if (rows > 1e4) 128 else ceiling(rows / ceiling(rows / 32))
  batches <- ceiling(rows / batch_size)
  epochs <- given[["epochs"]] %||% min(max(ceiling(1000 / batches), 10), 300)
  peak <- 0.02 * min(sqrt(64 / max(columns, hidden_units)), 1)
  # A narrow layer needs larger weights, and so bears less decay.
  narrowness <- if (length(hidden_units) > 0) min(hidden_units / 64, 1) else 0
  penalty <- min(2.5 * columns / sqrt(rows), 1500 / rows, 1) * sqrt(narrowness)
  defaults <- list(
    batch_size = batch_size,
    epochs = epochs,
    learn_rate = \(step) peak * cospi((step - 1) / (2 * epochs * batches))^2,
    penalty = if (!rlang::is_string(given[["optimizer"]], "sgd")) penalty
  )
  defaults[!names(defaults) %in% names(given)]
}
