# A formula's expressions, as data. A node is one of:
#   a list of one field: `column`, `numbers`, `text` or `flags`
#   a list of `call`, `arguments` and `names`
# A file may hold any of these, so only the functions below can ever be called.

row_functions <- c(
  "(",
  "I",
  "+",
  "-",
  "*",
  "/",
  "^",
  "%%",
  "%/%",
  "<",
  "<=",
  ">",
  ">=",
  "==",
  "!=",
  "%in%",
  "&",
  "|",
  "!",
  "ifelse",
  "log",
  "log2",
  "log10",
  "log1p",
  "exp",
  "expm1",
  "sqrt",
  "abs",
  "sign",
  "sin",
  "cos",
  "tan",
  "tanh",
  "floor",
  "ceiling",
  "round",
  "pmin",
  "pmax",
  "poly",
  "scale",
  "c",
  "list"
)

# The levels are kept apart, so these only read their first argument as labels.
label_functions <- c("factor", "as.factor", "ordered", "as.ordered", "relevel")

standard_function <- function(name, envir = asNamespace("stats")) {
  get0(name, envir, mode = "function")
}

describe_expression <- function(x, envir, task) {
  if (identical(x, quote(pi))) {
    x <- pi
  }
  if (is.name(x)) {
    return(list(column = as.character(x)))
  }
  if (is.list(x)) {
    x <- as.call(c(quote(base::list), x))
  }
  if (is.call(x)) {
    return(describe_call(x, envir, task))
  }
  kind <- if (is.numeric(x)) {
    "numbers"
  } else if (is.character(x)) {
    "text"
  } else {
    "flags"
  }
  if (
    !is.atomic(x) ||
      length(x) == 0 ||
      anyNA(x) ||
      (kind == "flags" && !is.logical(x))
  ) {
    refuse_in_formula(deparse1(x), task)
  }
  rlang::set_names(list(as.vector(x)), kind)
}

describe_call <- function(x, envir, task) {
  written <- paste(
    if (is.name(x[[1]])) as.character(x[[1]]) else deparse(x[[1]]),
    collapse = ""
  )
  name <- sub("^(base|stats)::", "", written)
  # The user may have a function of the same name.
  is_standard <- name != written ||
    identical(standard_function(name, envir), standard_function(name))
  if (!name %in% c(row_functions, label_functions) || !is_standard) {
    refuse_in_formula(paste0(written, "()"), task)
  }
  arguments <- as.list(x)[-1]
  if (name %in% label_functions) {
    arguments <- as.list(match.call(factor_signature, x))[-1]
    if (!is.null(arguments[["labels"]])) {
      refuse_in_formula(paste0(name, "(labels = )"), task)
    }
    arguments <- unname(arguments["x"])
  }
  if (!works_by_row(name, arguments)) {
    refuse_in_formula(
      paste0(name, "()"),
      task,
      " in a way that depends on other rows"
    )
  }
  list(
    call = name,
    arguments = lapply(unname(arguments), describe_expression, envir, task),
    names = rlang::names2(arguments)
  )
}

factor_signature <- function(x, levels, labels, ...) NULL

# As whole terms, poly() and scale() have had their training constants filled
# in.
works_by_row <- function(name, arguments) {
  is_constant <- \(x) !is.null(x) && length(setdiff(all.vars(x), "pi")) == 0
  is_fixed <- \(x) is_constant(x) && !isTRUE(x)
  switch(
    name,
    poly = !is.null(arguments[["coefs"]]) || isTRUE(arguments[["raw"]]),
    scale = is_fixed(arguments[["center"]]) && is_fixed(arguments[["scale"]]),
    c = ,
    list = all(vapply(arguments, is_constant, NA)),
    "%in%" = is_constant(arguments[[2]]),
    TRUE
  )
}

refuse_in_formula <- function(what, task, how = "") {
  abort_task(
    task,
    kind = "unsupported",
    x = "Its formula uses {.code {what}}{how}, which cannot be kept as data.",
    i = "Compute that column before fitting. See {.code ?as_ferry}."
  )
}

is_expression <- function(node) {
  if (!is.list(node) || length(node) == 0) {
    return(FALSE)
  }
  switch(
    rlang::names2(node)[[1]],
    column = rlang::is_string(node[[1]]),
    numbers = !anyNA(suppressWarnings(as.double(unlist(node[[1]])))),
    text = is.character(node[[1]]),
    flags = is.logical(node[[1]]),
    call = rlang::is_string(node[[1]], c(row_functions, label_functions)) &&
      is.list(node[["arguments"]]) &&
      length(node[["names"]]) == length(node[["arguments"]]) &&
      all(vapply(node[["arguments"]], is_expression, NA)),
    FALSE
  )
}

columns_in <- function(node) {
  c(node[["column"]], unlist(lapply(node[["arguments"]], columns_in)))
}

has_text <- function(node) {
  !is.null(node[["text"]]) || any(vapply(node[["arguments"]], has_text, NA))
}

# `read_column(name, as_labels)` gives a column's values.
evaluate_expression <- function(node, read_column, as_labels = FALSE) {
  name <- node[["call"]]
  if (is.null(name)) {
    return(switch(
      names(node)[[1]],
      column = read_column(node[[1]], as_labels),
      numbers = as.double(unlist(node[[1]])),
      node[[1]]
    ))
  }
  stopifnot(name %in% c(row_functions, label_functions))
  as_labels <- name %in%
    label_functions ||
    (name %in% c("(", "I") && as_labels) ||
    (name %in% c("==", "!=", "%in%") && has_text(node))
  values <- lapply(node$arguments, evaluate_expression, read_column, as_labels)
  if (name %in% c("I", label_functions)) {
    return(values[[1]])
  }
  do.call(
    standard_function(name),
    rlang::set_names(values, as.character(node$names))
  )
}
