# The arguments of ferry_train(), as a named list. open_examples() checks those
# that are about the data.

check_training_arguments <- function(arguments, call) {
  layers <- arguments$layers
  if (!is.character(layers) || length(layers) == 0 || anyNA(layers)) {
    expected <- "\"all\", \"head\" or names of layers"
    abort_argument(layers, expected, "layers", call)
  }
  losses <- c("cross_entropy", "mse", "mae")
  check_choice(arguments$loss %||% "mse", losses, "loss", call)
  check_choice(arguments$optimizer, c("adamw", "sgd"), "optimizer", call)
  check_learn_rate(arguments$learn_rate, call)
  check_amount(arguments$penalty %||% 0, arg = "penalty", call = call)
  check_amount(arguments$momentum %||% 0, 1, "momentum", call)
  check_count(arguments$epochs %||% NA, arg = "epochs", call = call)
  check_count(arguments$batch_size %||% NA, arg = "batch_size", call = call)
  check_flag(arguments$shuffle, "shuffle", call)
  check_flag(arguments$reset, "reset", call)
  check_count(arguments$patience, arg = "patience", call = call)
  held <- arguments$validation %||% 0
  is_unjudged <- is_amount(held) && held == 0
  if (!is.null(arguments$patience) && is_unjudged) {
    message <- "{.arg patience} needs {.arg validation} data to judge by."
    abort_ferry("input", message, call = call)
  }
}

check_learn_rate <- function(x, call) {
  if (!is.function(x) && !is_amount(x)) {
    expected <- "a number from 0 up, or a function of the step"
    abort_argument(x, expected, "learn_rate", call)
  }
  if (rlang::is_closure(x) && length(formals(x)) == 0) {
    message <- "{.arg learn_rate} must take the step as its argument."
    abort_ferry("input", message, call = call)
  }
}

# What the worker is told of how to train. `resumed` is the path of a
# checkpoint, or NULL.
training_method <- function(arguments, seed, resumed) {
  layers <- arguments$layers
  is_named <- !rlang::is_string(layers, c("all", "head"))
  c(
    arguments[c("loss", "optimizer", "penalty", "momentum", "reset")],
    list(
      scope = if (is_named) "named" else layers,
      layers = I(if (is_named) enc2utf8(unique(layers)) else character()),
      batch_size = as.integer(arguments$batch_size),
      keeps_best = !is.null(arguments$patience),
      seed = I(as.integer(seed)),
      checkpoint = if (!is.null(resumed)) path_bytes(resumed)
    )
  )
}

# What R's loop follows.
training_course <- function(arguments) {
  arguments[c("learn_rate", "epochs", "batch_size", "shuffle", "patience")]
}

rates_at <- function(learn_rate, steps, task) {
  if (!is.function(learn_rate)) {
    return(rep(as.double(learn_rate), length(steps)))
  }
  fail <- function(error) {
    lines <- c(task$heading(), x = "The function `learn_rate` failed.")
    signal_error("input", lines, parent = error, call = task$frame)
  }
  rates <- withCallingHandlers(lapply(steps, learn_rate), error = fail)
  checked <- function(rate, step) {
    if (!is_amount(rate)) {
      arg <- sprintf("learn_rate(%.0f)", step)
      abort_argument(rate, "a number from 0 up", arg, task$frame)
    }
    rate
  }
  as.double(Map(checked, rates, steps))
}

is_amount <- function(x, below = Inf) {
  is.numeric(x) && length(x) == 1 && !is.na(x) && x >= 0 && x < below
}

check_amount <- function(
  x,
  below = Inf,
  arg = rlang::caller_arg(x),
  call = caller_env()
) {
  if (!is_amount(x, below)) {
    end <- if (below == Inf) "up" else paste("to below", below)
    abort_argument(x, paste("a number from 0", end), arg, call)
  }
}

check_flag <- function(x, arg, call) {
  if (!rlang::is_bool(x)) {
    abort_argument(x, "TRUE or FALSE", arg, call)
  }
}
