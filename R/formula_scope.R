# What the names in a formula stand for, as a fit is converted. A scope has:
#   envir    the formula's environment
#   data     the training data, or NULL. They are looked for on first use
#   factors  an empty factor for each column whose levels the fit keeps
#   columns  the names that are known to be columns
#   unsure   single values, of which one must be hidden by a column
#   rows     how many rows were fitted
#   task

formula_scope <- function(envir, find_data, rows, task, factors = list()) {
  scope <- rlang::new_environment(list(
    envir = envir,
    factors = factors,
    columns = character(),
    rows = rows,
    task = task
  ))
  delayedAssign("data", find_data(), assign.env = scope)
  scope
}

# Few fits keep their data, so they are looked for as update() would: by the
# fit's call, where its formula was written and then in the `caller`'s frame.
fit_scope <- function(fit, caller, task) {
  envir <- environment(fit$terms) %||% globalenv()
  fitted <- rownames(fit$fitted.values) %||% names(fit$fitted.values)
  check_nesting(as.list(attr(fit$terms, "variables"))[-1], task)
  names <- free_names(attr(fit$terms, "variables"))
  unbound <- Filter(\(name) is.null(bound_value(name, envir)), names)
  data_in <- function(frame) {
    data <- fit[["data"]]
    if (!is.data.frame(data)) {
      data <- quiet_value(fit$call[["data"]], NULL, frame)
    }
    is_like <- is.data.frame(data) &&
      all(unbound %in% names(data)) &&
      all(fitted %in% row.names(data))
    if (is_like) data
  }
  is_ordered <- attr(fit$terms, "dataClasses")[names(fit$xlevels)] == "ordered"
  as_factor <- function(levels, is_ordered) {
    factor(character(), levels, exclude = NULL, ordered = isTRUE(is_ordered))
  }
  formula_scope(
    envir,
    \() data_in(envir) %||% data_in(caller),
    NROW(fit$fitted.values),
    task,
    Map(as_factor, fit$xlevels, is_ordered)
  )
}

quiet_value <- function(x, data, envir) {
  tryCatch(suppressWarnings(eval(x, data, envir)), error = \(error) NULL)
}

bound_value <- function(name, envir) {
  value <- quiet_value(as.name(name), NULL, envir)
  if (!is.function(value)) value
}

# A vector in the environment is a column too, if it has a value for each row.
is_column <- function(name, scope) {
  value <- if (!name %in% c(scope$columns, scope$unsure)) {
    bound_value(name, scope$envir)
  }
  is.null(value) ||
    (is.atomic(value) && NROW(value) >= max(scope$rows, 2)) ||
    name %in% names(scope$data)
}

is_single <- function(x, scope) {
  value <- quiet_value(x, NULL, scope$envir)
  is.atomic(value) && length(value) == 1
}

single_names <- function(x, scope) {
  Filter(\(name) is_single(as.name(name), scope), free_names(x))
}

uses_columns <- function(x, scope) {
  any(vapply(free_names(x), is_column, NA, scope))
}

# As all.vars(), but for the names after `$`, `@` and in `::`.
free_names <- function(x) {
  if (!is.call(x)) {
    return(all.vars(x))
  }
  arguments <- as.list(x)[-1]
  if (rlang::is_call(x, c("$", "@"))) {
    arguments <- arguments[1]
  }
  if (!rlang::is_call(x, c("::", ":::"))) unlist(lapply(arguments, free_names))
}

constant_in <- function(x, scope) {
  tryCatch(
    eval(x, scope$envir),
    error = \(error) refuse_in_formula(deparse1(x), scope)
  )
}

# An expression's values in training, or at least their kind. NULL if unknown.
training_values <- function(x, scope) {
  if (is.name(x) && as.character(x) %in% names(scope$factors)) {
    return(scope$factors[[as.character(x)]])
  }
  values <- quiet_value(x, scope$data, scope$envir)
  if (is.atomic(values) && NROW(values) >= scope$rows) values
}

refuse_in_formula <- function(what, scope, how = "") {
  abort_task(
    scope$task,
    kind = "unsupported",
    x = "Its formula uses {.code {what}}{how}, which cannot be kept as data.",
    i = "Compute that column before fitting. See {.code ?as_ferry}."
  )
}

refuse_by_row <- function(what, scope) {
  refuse_in_formula(what, scope, " in a way that depends on other rows")
}
