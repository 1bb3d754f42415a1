# A formula's right-hand side as data, and the design matrix that it makes.
#   variables  each has an `expression`; a factor has `levels`, as
#              store_levels() gives them, and a matrix a `width`
#   terms      each is a list of parts, whose columns multiply, first fastest
#   intercept  whether a column of ones comes first
# A part has a `variable` number. For a factor it also has what
# store_coding() gives. R/formula_categories.R has what a variable may add for
# trees, and R/formula_dates.R for dates.

describe_design <- function(terms, levels, contrasts, keep_intercept, scope) {
  terms <- stats::delete.response(terms)
  written <- as.list(attr(terms, "variables"))[-1]
  expressions <- as.list(attr(terms, "predvars") %||% attr(terms, "variables"))[
    -1
  ]
  names <- vapply(written, \(x) deparse1(x, backtick = !is.name(x)), "")
  classes <- attr(terms, "dataClasses")[names]
  describe <- function(expression, name, class) {
    if (identical(class, "other")) {
      return(describe_date(expression, name, scope))
    }
    is_flag <- identical(class, "logical")
    variable <- c(
      list(expression = expression),
      store_levels(if (is_flag) c(FALSE, TRUE) else levels[[name]])
    )
    if (grepl("^nmatrix[.]", class)) {
      variable$width <- as.integer(sub("^nmatrix[.]", "", class))
    }
    variable
  }
  uses <- attr(terms, "factors")
  if (length(uses) == 0) {
    uses <- matrix(0, length(names), 0)
  }
  # As in `y ~ . - id`, a variable may be in no term. An offset is in none
  # either.
  used <- sort(union(which(rowSums(uses) > 0), attr(terms, "offset")))
  variables <- unname(Map(
    describe,
    describe_variables(expressions[used], scope),
    names[used],
    classes[used]
  ))
  uses <- uses[used, , drop = FALSE]
  is_factor <- vapply(variables, \(variable) !is.null(variable$levels), NA)
  # Without an intercept, the first factor has a column for every level.
  if (attr(terms, "intercept") == 0) {
    uses[utils::head(which(uses > 0 & is_factor), 1)] <- 2
  }
  part <- function(i, term) {
    coding <- if (is_factor[[i]]) {
      contrast <- contrasts[[names[used][[i]]]]
      store_coding(
        if (uses[i, term] == 2) "contr_one_hot" else contrast,
        variables[[i]]$levels
      )
    }
    Filter(length, c(list(variable = i), coding))
  }
  list(
    intercept = keep_intercept && attr(terms, "intercept") == 1,
    variables = variables,
    terms = lapply(seq_len(ncol(uses)), \(j) {
      lapply(unname(which(uses[, j] > 0)), part, j)
    })
  )
}

read_design <- function(x, description, annotations, task) {
  is_variable <- function(variable) {
    is.list(variable) &&
      is_expression(variable[["expression"]]) &&
      has_valid_levels(variable) &&
      has_valid_categories(variable) &&
      length(variable[["width"]] %||% 1) == 1 &&
      are_whole(variable[["width"]] %||% 1, 1)
  }
  is_part <- function(part) {
    number <- if (is.list(part)) part[["variable"]]
    if (length(number) != 1 || !are_whole(number, 1, length(x$variables))) {
      return(FALSE)
    }
    levels <- length(x$variables[[number]][["levels"]])
    levels == 0 || has_valid_coding(part, levels)
  }
  all_are <- \(items, test) is.list(items) && all(vapply(items, test, NA))
  is_valid <- is.list(x) &&
    rlang::is_bool(x[["intercept"]]) &&
    all_are(x[["variables"]], is_variable) &&
    all_are(x[["terms"]], \(term) length(term) > 0 && all_are(term, is_part))
  if (!is_valid) {
    abort_task(task, x = "Its formula is not one that ferry wrote.")
  }
  x
}

design_columns <- function(design, field = "column") {
  unique(as.character(unlist(lapply(design$variables, \(x) {
    columns_in(x$expression, field)
  }))))
}

# How many columns the design matrix has.
design_width <- function(design) {
  part_width <- function(part) {
    variable <- design$variables[[part$variable]]
    levels <- length(variable[["levels"]])
    if (levels > 0) coding_width(part, levels) else variable[["width"]] %||% 1
  }
  term_width <- \(term) prod(vapply(term, part_width, 0))
  design$intercept + sum(vapply(design$terms, term_width, 0))
}

# Adds a term for each of some numeric expressions.
with_columns <- function(design, expressions) {
  places <- length(design$variables) + seq_along(expressions)
  design$variables[places] <- lapply(expressions, \(x) list(expression = x))
  design$terms <- c(design$terms, lapply(places, \(i) list(list(variable = i))))
  design
}
