# From a formula's R code to the nodes of R/formula_expressions.R. A `scope` is
# as formula_scope() gives it.

# Variables have a value for each row, so some name in each is a column.
describe_variables <- function(expressions, scope) {
  check_nesting(expressions, scope$task)
  names <- lapply(expressions, \(x) unique(free_names(x)))
  scope$columns <- unlist(names[lengths(names) == 1])
  lapply(expressions, function(x) {
    # Where each could be a constant, new data will tell which is not.
    scope$unsure <- NULL
    scope$unsure <- if (!uses_columns(x, scope)) single_names(x, scope)
    describe_expression(x, scope, is_whole = TRUE)
  })
}

# Each call takes two of the 128 levels that JSON may have.
deepest_calls <- 60

check_nesting <- function(expressions, task) {
  for (depth in 0:deepest_calls) {
    calls <- Filter(is.call, expressions)
    if (length(calls) == 0) {
      return()
    }
    expressions <- unlist(lapply(calls, \(x) as.list(x)[-1]), FALSE, FALSE)
  }
  abort_task(
    task,
    kind = "unsupported",
    x = "Its formula has calls that nest over {deepest_calls} deep.",
    i = "In a sum, each {.code +} nests one deeper.",
    i = "Group its parts in brackets, or compute that column before fitting."
  )
}

# `is_whole` is for a whole variable, whose levels the design keeps.
describe_expression <- function(x, scope, is_whole = FALSE) {
  if (!uses_columns(x, scope)) {
    if (is_single(x, scope)) {
      return(describe_constant(x, scope, can_give_way = TRUE))
    }
    # In training, columns may have hidden the values that these names have.
    hidden <- setdiff(free_names(x), single_names(x, scope))
    if (length(hidden) == 0 || !is.null(scope$data)) {
      refuse_by_row(deparse1(x), scope)
    }
    scope$columns <- c(scope$columns, hidden)
  }
  if (is.name(x) && as.character(x) %in% scope$unsure) {
    return(describe_constant(x, scope, can_give_way = TRUE))
  }
  if (is.name(x)) {
    return(list(column = as.character(x)))
  }
  name <- function_name(x, scope)
  if (!name %in% row_functions) {
    refuse_in_formula(paste0(deparse1(x[[1]], backtick = FALSE), "()"), scope)
  }
  if (name %in% label_functions) {
    return(describe_label_call(x, name, scope, is_whole))
  }
  arguments <- as.list(x)[-1]
  varies <- vapply(arguments, uses_columns, NA, scope)
  by_row <- are_by_row(name, arguments, varies)
  if (any(varies & !by_row) || !has_fixed_settings(name, arguments, scope)) {
    refuse_by_row(paste0(name, "()"), scope)
  }
  is_whole <- is_whole && name %in% c("(", "I")
  nodes <- arguments
  nodes[by_row] <- arguments[by_row] |>
    lapply(describe_expression, scope, is_whole)
  nodes[!by_row] <- lapply(arguments[!by_row], describe_constant, scope)
  if (name %in% comparisons) {
    describe_comparison(name, nodes, arguments, varies, scope)
  } else {
    call_node(name, nodes)
  }
}

# An empty setting, such as a spline's knots, is left to its default.
call_node <- function(name, nodes) {
  nodes <- Filter(length, nodes)
  list(call = name, arguments = unname(nodes), names = rlang::names2(nodes))
}

# The name of a call's function, or "" if it is not one of those that are known.
function_name <- function(x, scope) {
  written <- deparse1(x[[1]], backtick = FALSE)
  name <- sub("^(base|stats|splines)::", "", written)
  if (!name %in% formula_functions) {
    return("")
  }
  # The user may have a function of the same name.
  found <- if (name == written) get0(name, scope$envir, mode = "function")
  if (is.null(found) || identical(found, standard_function(name))) name else ""
}

# Which of a call's arguments are not settings.
are_by_row <- function(name, arguments, varies) {
  names <- rlang::names2(arguments)
  if (name %in% elementwise_functions) {
    rep(TRUE, length(arguments))
  } else if (name == "poly") {
    varies & !names %in% c("degree", "coefs", "raw", "simple")
  } else {
    seq_along(names) == c(which(names == "x"), which(names == ""), 1)[[1]]
  }
}

# In a whole term, R has filled in what poly(), scale() and the splines learned
# from the training data.
has_fixed_settings <- function(name, arguments, scope) {
  setting <- function(key) {
    signature <- standard_function(if (name == "cut") "cut.default" else name)
    call <- tryCatch(
      match.call(signature, as.call(c(as.name(name), arguments))),
      error = function(error) {
        how <- " with settings that are not named"
        refuse_in_formula(paste0(name, "()"), scope, how)
      }
    )
    constant_in(call[[key]], scope)
  }
  is_given <- \(key) !is.null(setting(key)) && !isTRUE(setting(key))
  switch(
    name,
    poly = is_given("coefs") || isTRUE(setting("raw")),
    scale = is_given("center") && is_given("scale"),
    cut = length(setting("breaks")) > 1,
    ns = ,
    bs = is_given("Boundary.knots") && is.null(setting("df")),
    TRUE
  )
}

# Code that uses no column. A call that a file cannot hold is run now.
describe_constant <- function(x, scope, can_give_way = FALSE) {
  name <- if (is.call(x)) function_name(x, scope)
  if (any(name %in% c(elementwise_functions, "c", "list"))) {
    nodes <- lapply(as.list(x)[-1], describe_constant, scope, can_give_way)
    return(call_node(name, nodes))
  }
  node <- describe_value(constant_in(x, scope), x, scope)
  is_named <- can_give_way && is.name(x) && !identical(x, quote(pi))
  c(node, if (is_named) list(name = as.character(x)))
}

describe_value <- function(value, written, scope) {
  if (is.factor(value) || inherits(value, "Date")) {
    value <- as.character(value)
  }
  kinds <- c(
    double = "numbers",
    integer = "numbers",
    character = "text",
    logical = "flags"
  )
  if (length(value) == 0) {
    NULL
  } else if (is.object(value) || !typeof(value) %in% c(names(kinds), "list")) {
    refuse_in_formula(deparse1(written), scope)
  } else if (is.list(value) || (length(value) > 1 && anyNA(value))) {
    nodes <- lapply(value, describe_value, written, scope)
    call_node(if (is.list(value)) "list" else "c", nodes)
  } else if (anyNA(value)) {
    list(missing = TRUE)
  } else {
    node <- rlang::set_names(list(as.vector(value)), kinds[[typeof(value)]])
    # As a label, 100000L is not 1e+05.
    is_apart <- is.integer(value) &&
      any(as.character(value) != as.character(value + 0))
    c(node, if (is_apart) list(are_integers = TRUE))
  }
}

describe_label_call <- function(x, name, scope, is_whole) {
  is_factor <- name %in% c("factor", "ordered")
  arguments <- as.list(match.call(if (is_factor) factor else \(x, ...) NULL, x))
  if (!is.null(arguments[["labels"]])) {
    refuse_in_formula(paste0(name, "(labels = )"), scope)
  }
  setting <- function(key, default = NULL) {
    if (!key %in% names(arguments)) {
      default
    } else if (!uses_columns(arguments[[key]], scope)) {
      constant_in(arguments[[key]], scope)
    } else if (is_whole) {
      # The design has a whole variable's levels.
      default
    } else {
      refuse_by_row(paste0(name, "()"), scope)
    }
  }
  levels <- setting("levels")
  excluded <- setting("exclude", NA)
  if (!is_whole && is.null(levels) && !all(is.na(excluded))) {
    refuse_in_formula(paste0(name, "(exclude = )"), scope, " within a term")
  }
  if (is_factor && is.null(levels) && !anyNA(excluded)) {
    name <- "addNA"
  }
  is_plain <- is_whole && name != "addNA" && !anyNA(setdiff(levels, excluded))
  inner <- describe_expression(arguments[["x"]], scope, is_plain)
  if (is_plain) {
    return(call_node(name, list(inner)))
  }
  if (name == "factor" && isTRUE(setting("ordered"))) {
    name <- "ordered"
  }
  c(call_node(name, list(inner)), store_levels(setdiff(levels, excluded)))
}
