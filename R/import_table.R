# The kinds of fit that as_ferry() takes, by class. A row has:
#   source(fit, caller, task, ...)  gives what load_source() takes. Its other
#            arguments are the fit's settings. `caller` is a frame in which the
#            training data may be found
#   heirs    the classes that inherit from this one, and predict as it does.
#            Any other is refused. Without them, every heir is taken
#   package  that is needed to read the fit, but never to predict
fit_table <- function() {
  linear <- c("aov", "manova", "maov", "mlm")
  paths <- c("coxnet", "elnet", "fishnet", "lognet", "mrelnet", "multnet")
  list(
    cv.glmnet = list(
      source = glmnet_source,
      heirs = "cv.relaxed",
      package = "glmnet"
    ),
    ferry_model = list(source = engine_source),
    glm = list(source = glm_source, heirs = "negbin"),
    glmnet = list(
      source = glmnet_source,
      heirs = c(paths, "glmnetfit", "relaxed"),
      package = "glmnet"
    ),
    lgb.Booster = list(
      source = lightgbm_source,
      heirs = character(),
      package = c("lightgbm", "jsonlite")
    ),
    lm = list(source = lm_source, heirs = linear),
    model_fit = list(source = parsnip_source),
    nn = list(source = neuralnet_source),
    nnet = list(source = nnet_source),
    ranger = list(source = ranger_source, heirs = character()),
    train = list(source = caret_source),
    workflow = list(source = workflow_source),
    xgb.Booster = list(
      source = xgboost_source,
      heirs = "xgboost",
      package = c("xgboost", "jsonlite")
    )
  )
}

# The name of a fit's row, or NULL if it has none.
fit_kind <- function(fit) {
  Find(\(class) class %in% names(fit_table()), class(fit))
}

# The names of the settings that a fit takes, such as "penalty".
fit_settings <- function(fit) {
  source <- fit_table()[[fit_kind(fit)]]$source
  setdiff(names(formals(source)), c("fit", "caller", "task"))
}

# Settings that are NULL are left to the fit.
fit_source <- function(fit, caller, task, ...) {
  check_not_torch(fit, task)
  kind <- fit_kind(fit)
  row <- if (!is.null(kind)) fit_table()[[kind]]
  check_fit_class(fit, kind, row$heirs, task)
  settings <- Filter(Negate(is.null), list(...))
  unknown <- setdiff(names(settings), fit_settings(fit))
  if (length(unknown) > 0) {
    abort_task(task, x = "A {.cls {kind}} fit takes no {.arg {unknown}}.")
  }
  check_installed(row$package, "Reading this fit", task)
  withCallingHandlers(
    {
      lapply(row$package, loadNamespace)
      rlang::inject(row$source(fit, caller, task, !!!settings))
    },
    error = function(error) {
      if (!inherits(error, "ferry_error")) abort_damaged_fit(task, error)
    }
  )
}

check_fit_class <- function(fit, kind, heirs, task) {
  others <- class(fit)[seq_len(match(kind %||% "", class(fit), 2) - 1)]
  # The butcher package marks the fits that it has made smaller.
  others <- others[!startsWith(others, "butchered_")]
  if (is.null(kind) || !all(others %in% (heirs %||% others))) {
    abort_task(
      task,
      kind = "unsupported",
      x = "ferry does not take a fit of class {.cls {others[1]}}.",
      i = if (!is.null(kind)) {
        "It inherits from {.cls {kind}}, but need not predict as that does."
      },
      i = "See {.code ?as_ferry} for those that it takes."
    )
  }
}

is_torch_model <- function(x) {
  any(grepl("^(nn_module|script_module|luz_|brulee_)", class(x)))
}

check_not_torch <- function(fit, task) {
  if (is_torch_model(fit)) {
    abort_task(
      task,
      kind = "unsupported",
      x = "Models from R's torch, luz and brulee are not supported yet.",
      i = paste(
        "Trace the module with {.fn torch::jit_trace}, save it with",
        "{.fn torch::jit_save}, export that to ONNX from PyTorch, and use",
        "{.fn ferry_load}."
      )
    )
  }
}

# For a `setting` of the fit's, such as its objective, that ferry lacks.
refuse_fit <- function(setting, value, task) {
  abort_task(
    task,
    kind = "unsupported",
    x = "Its {setting} is {quoted(value)}, which ferry does not implement.",
    i = "See {.code ?as_ferry} for what it takes."
  )
}

abort_damaged_fit <- function(task, cause = NULL) {
  lines <- c(
    task$heading(),
    x = "It lacks parts of a fit of its class, or they are damaged.",
    i = "Fit it again."
  )
  signal_error("format", lines, parent = cause, call = task$frame)
}

# What the methods of as_ferry() do. `...` are for new_load().
convert_fit <- function(fit, device, ..., .settings = list(), .caller) {
  force(.caller)
  load <- new_load(
    "Can't convert the model.",
    device,
    ...,
    .frame = caller_env()
  )
  source <- rlang::inject(fit_source(fit, .caller, load$task, !!!.settings))
  if (is.null(source[["ready"]])) {
    load_source(source, load)
  } else {
    load_ready_source(source, load)
  }
}

# A source's annotations, as a model has them.
source_annotations <- function(source) {
  stored <- source$model$annotations
  lapply(stored[names(stored) != "requires"], unclass)
}

# Replaces those that are named, and drops those that are given as NULL.
with_annotations <- function(source, ...) {
  annotations <- source_annotations(source)
  annotations[names(list(...))] <- list(...)
  annotations <- Filter(Negate(is.null), annotations)
  source$model$annotations <- annotations_to_store(annotations)
  source
}

# How many columns the graph takes. Their names, if known, are the `features`.
source_width <- function(source) {
  source$model$graph$inputs[[1]]$shape[[2]]
}

# A fit's names for its columns, or NULL unless they tell the columns apart.
own_features <- function(names) {
  if (!anyNA(names) && all(nzchar(names)) && !anyDuplicated(names)) names
}
