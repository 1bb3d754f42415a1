# A formula's expressions, as data, and how they are worked out. A node is:
#   a `column`
#   a constant: `numbers`, `text`, `flags` or `missing`. One with a `name` gives
#     way to a column of that name, as it does in R
#   a `call`, with `arguments` and their `names`. One that makes or compares
#     labels may have their `levels`, or say what to compare them `by`
# A file may hold any of these, so only the functions below can ever be called.

orderings <- c("<", "<=", ">", ">=")
comparisons <- c(orderings, "==", "!=", "%in%")

# Each of their arguments has a value for each row, or one for all.
elementwise_functions <- c(
  c("(", "I", "+", "-", "*", "/", "^", "%%", "%/%", orderings, "==", "!="),
  c("&", "|", "!", "ifelse", "is.na", "pmin", "pmax", "cbind"),
  c("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign"),
  c("sin", "cos", "tan", "tanh", "floor", "ceiling", "round")
)

# These only read their first argument as labels.
label_functions <- c(
  c("factor", "as.factor", "ordered", "as.ordered"),
  c("relevel", "addNA")
)

spline_functions <- c("ns", "bs")

# Their other arguments are settings, the same for every row.
functions_with_settings <- c(
  c("%in%", "poly", "scale", "cut"),
  spline_functions,
  label_functions
)

row_functions <- c(elementwise_functions, functions_with_settings)
formula_functions <- c(row_functions, "c", "list")

standard_function <- function(name) {
  switch(
    name,
    ns = splines::ns,
    bs = splines::bs,
    get(name, asNamespace("stats"), mode = "function")
  )
}

is_expression <- function(node) {
  if (!is.list(node) || length(node) == 0) {
    return(FALSE)
  }
  is_known <- switch(
    rlang::names2(node)[[1]],
    column = rlang::is_string(node[[1]]),
    numbers = !anyNA(suppressWarnings(as.double(unlist(node[[1]])))),
    text = is.character(node[[1]]),
    flags = is.logical(node[[1]]),
    missing = TRUE,
    call = rlang::is_string(node[[1]], formula_functions) &&
      is.list(node[["arguments"]]) &&
      length(node[["names"]]) == length(node[["arguments"]]) &&
      all(vapply(node[["arguments"]], is_expression, NA)),
    FALSE
  )
  is_known &&
    rlang::is_string(node[["name"]] %||% "") &&
    rlang::is_string(node[["by"]] %||% "text", c("text", "numbers")) &&
    has_valid_levels(node)
}

# With `field = "name"`, the constants that a column may replace.
columns_in <- function(node, field = "column") {
  c(node[[field]], unlist(lapply(node[["arguments"]], columns_in, field)))
}

gives_labels <- function(node) {
  name <- node[["call"]] %||% ""
  passes_on <- name %in% c("(", "I", "c", "ifelse")
  !is.null(node[["text"]]) ||
    name %in% c(label_functions, "cut") ||
    (passes_on && any(vapply(node$arguments, gives_labels, NA)))
}

compares_labels <- function(node) {
  any(node[["call"]] %in% comparisons) &&
    (has_basis(node) || any(vapply(node$arguments, gives_labels, NA)))
}

# What a call reads each of its arguments as, given what it is read as itself:
# "labels", "numbers", or "compared", which are numbers or else a factor.
argument_readings <- function(node, reading) {
  name <- node$call
  count <- length(node$arguments)
  if (name == "ifelse") {
    is_test <- seq_len(count) == match("test", node$names, 1)
    return(ifelse(is_test | reading != "labels", "numbers", "labels"))
  }
  if (name %in% c(label_functions, "is.na") || compares_labels(node)) {
    reading <- "labels"
  } else if (name %in% comparisons) {
    reading <- "compared"
  } else if (!name %in% c("(", "I")) {
    reading <- "numbers"
  }
  rep(reading, count)
}

# How each use of a column reads it, under the column's name.
column_readings <- function(node, reading) {
  if (is.null(node[["call"]])) {
    column <- node[["column"]] %||% node[["name"]]
    return(if (!is.null(column)) rlang::set_names(reading, column))
  }
  readings <- argument_readings(node, reading)
  unlist(Map(column_readings, node$arguments, readings, USE.NAMES = FALSE))
}

# `data` is from formula_data().
evaluate_expression <- function(node, data, reading) {
  name <- node[["call"]]
  if (is.null(name)) {
    column <- node[["column"]] %||% node[["name"]]
    values <- if (!is.null(column)) read_column(data, column, reading)
    return(values %||% constant_value(node))
  }
  stopifnot(name %in% formula_functions)
  readings <- argument_readings(node, reading)
  values <- Map(evaluate_expression, node$arguments, list(data), readings)
  names(values) <- as.character(node$names)
  if (name %in% c("I", label_functions)) {
    label_values(node, values[[1]], data)
  } else if (name %in% comparisons) {
    compare_values(node, unname(values), data)
  } else if (name %in% spline_functions) {
    spline_basis(name, values)
  } else {
    do.call(standard_function(name), values)
  }
}

constant_value <- function(node) {
  switch(
    names(node)[[1]],
    # One by one, since an infinity is text in a file.
    numbers = as.vector(
      vapply(node[[1]], as.double, 0),
      if (isTRUE(node[["are_integers"]])) "integer" else "double"
    ),
    missing = NA,
    node[[1]]
  )
}

label_values <- function(node, values, data) {
  levels <- stored_levels(node)
  if (!is.null(levels)) {
    codes <- level_codes(values, levels, data$is_file)
    values <- structure(codes, levels = levels, class = "factor")
  }
  if (makes_order(node) && is.factor(values)) {
    class(values) <- c("ordered", "factor")
  }
  if (node$call == "addNA") addNA(values) else values
}

# Splines fail on an infinity, or if no value is left.
spline_basis <- function(name, values) {
  is_missing <- !is.finite(values[[1]])
  values[[1]][is_missing] <- values$Boundary.knots[[1]]
  basis <- do.call(standard_function(name), values)
  basis[is_missing, ] <- NA
  basis
}
