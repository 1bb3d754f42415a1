# Steps that are a design, as R/formula_design.R describes it: the formulas of
# hardhat, parsnip and caret, and whatever else a formula can say.

add_design <- function(draft, design, to) {
  add_step(draft, "design", design_inputs(draft, design), to, design = design)
}

# Where a constant has a column's name, it was the column that was fitted.
design_inputs <- function(draft, design) {
  hidden <- intersect(design_columns(design, "name"), names(draft$columns))
  union(design_columns(design), hidden)
}

empty_design <- function(intercept) {
  list(intercept = intercept, variables = list(), terms = list())
}

add_intercept <- function(draft, name = "(Intercept)") {
  add_design(draft, empty_design(TRUE), name)
}

# `calls` use the draft's columns, and give those named `to` between them.
add_calls <- function(draft, calls, to, envir = baseenv()) {
  nodes <- describe_variables(unname(calls), draft_scope(draft, envir))
  add_design(draft, with_columns(empty_design(FALSE), nodes), to)
}

draft_scope <- function(draft, envir) {
  columns <- draft$columns
  factors <- Filter(\(x) is.factor(x) && !is_text_column(x), columns)
  formula_scope(
    envir,
    \() if (!draft$is_open) columns,
    Inf,
    draft$task,
    factors
  )
}

# hardhat takes a formula's environment away, and looks on the search path.
terms_environment <- function(terms) {
  environment(terms) %||% parent.env(globalenv())
}

# Adds what model.matrix() makes of the terms that are `kept`, and gives the
# columns' names. `is_one_hot(x)` says which variables keep every level.
add_formula <- function(
  draft,
  terms,
  levels = NULL,
  contrasts = NULL,
  is_one_hot = \(x) FALSE,
  kept = seq_along(attr(terms, "term.labels")),
  rename = identity
) {
  terms <- stats::delete.response(terms)
  # The wrappers leave an offset out of the matrix, and then forget it.
  attr(terms, "offset") <- NULL
  frame <- empty_model_frame(draft, terms, levels)
  for (name in names(Filter(is_one_hot, frame))) {
    labels <- levels(frame[[name]]) %||% c("FALSE", "TRUE")
    contrasts[[name]] <- contrast_matrix("contr_one_hot", labels)
  }
  is_coded <- \(name) is.factor(frame[[name]]) || is.logical(frame[[name]])
  contrasts <- contrasts[Filter(is_coded, names(contrasts))]
  matrix <- stats::model.matrix(terms, frame, if (length(contrasts)) contrasts)
  classes <- vapply(frame, stats::.MFclass, "")
  design <- describe_design(
    structure(terms, dataClasses = classes),
    lapply(frame, levels),
    attr(matrix, "contrasts"),
    FALSE,
    draft_scope(draft, terms_environment(terms))
  )
  names <- rename(colnames(matrix))
  term <- attr(matrix, "assign")
  if (any(term == 0)) {
    add_intercept(draft, names[term == 0])
  }
  # A column that comes out as it went in needs no work.
  outline <- design_outline(design)
  is_same <- outline$needed[outline$bare] ==
    names[match(seq_along(design$terms), term)]
  same <- which(is_same)
  draft$columns[names[term %in% same]] <- list(double())
  made <- setdiff(kept, same)
  add_design(draft, with_terms(design, made), names[term %in% made])
  names[term %in% c(0, kept)]
}

# The design of only some terms.
with_terms <- function(design, kept) {
  terms <- design$terms[kept]
  used <- unique(vapply(unlist(terms, FALSE), \(part) part$variable, 0))
  renumber <- \(part) replace(part, "variable", match(part$variable, used))
  design$variables <- design$variables[used]
  design$terms <- lapply(terms, lapply, renumber)
  design
}

# The terms' variables by name, as they are worked out for new data.
terms_variables <- function(terms) {
  written <- as.list(attr(terms, "variables"))[-1]
  names <- vapply(written, \(x) deparse1(x, backtick = !is.name(x)), "")
  used <- attr(terms, "predvars") %||% attr(terms, "variables")
  rlang::set_names(as.list(used)[-1], names)
}

# Two rows that stand for a column, where only the form of a result matters.
sample_rows <- function(column) {
  if (is.factor(column)) {
    column[1:2] <- c(levels(column), NA)[[1]]
    column
  } else if (is.matrix(column)) {
    matrix(1:2, 2, ncol(column), dimnames = list(NULL, colnames(column)))
  } else if (is.logical(column)) {
    c(TRUE, FALSE)
  } else {
    1:2
  }
}

# A model frame of no rows, which is enough for R to name a matrix's columns.
empty_model_frame <- function(draft, terms, levels) {
  envir <- terms_environment(terms)
  empty_variable <- function(x, name) {
    used <- free_names(x)
    is_free <- vapply(used, \(name) is.null(bound_value(name, envir)), NA)
    used <- used[is_free | used %in% names(draft$columns)]
    columns <- rlang::set_names(draft$columns[used], used)
    sample <- \() quiet_value(x, lapply(columns, sample_rows), envir)
    class <- attr(terms, "dataClasses")[name] %||% stats::.MFclass(sample())
    if (class %in% c("factor", "ordered", "character")) {
      known <- if (!is.null(levels[[name]])) {
        factor(character(), levels[[name]], exclude = NULL)
      } else {
        quiet_value(x, columns, envir)
      }
      empty_factor(draft, known, name, class == "ordered")
    } else if (startsWith(class, "nmatrix.")) {
      width <- as.integer(substring(class, 9))
      names <- colnames(sample())
      matrix(
        0,
        0,
        width,
        dimnames = list(NULL, if (length(names) == width) names)
      )
    } else if (class %in% c("numeric", "logical")) {
      vector(class)
    } else {
      how <- ", of a class that is not a number or a factor"
      refuse_in_formula(name, draft, how)
    }
  }
  variables <- terms_variables(terms)
  # As in `y ~ . - id`, a variable may be in no term.
  uses <- attr(terms, "factors")
  is_used <- if (length(uses) > 0) rowSums(uses) > 0 else FALSE
  frame <- lapply(variables, \(x) double())
  frame[is_used] <- Map(
    empty_variable,
    variables[is_used],
    names(frame)[is_used]
  )
  structure(frame, class = "data.frame", row.names = integer(), terms = terms)
}

empty_factor <- function(draft, known, name, is_ordered) {
  if (nlevels(known) == 0) {
    abort_task(
      draft$task,
      kind = "unsupported",
      x = "Its formula uses {.code {name}}, whose levels the fit has lost.",
      i = "Make that column a factor before fitting, or state its levels."
    )
  }
  structure(known, class = c(if (is_ordered) "ordered", "factor"))
}

is_factor_cast <- function(x) {
  rlang::is_call(x, c("factor", "as.factor"), n = 1) && is.name(x[[2]])
}

# Adds the columns of a model frame, whose factors stay labels, and gives their
# names. A level that is not among the `levels` is an error to model.frame().
add_model_frame <- function(draft, terms, levels) {
  terms <- stats::delete.response(terms)
  variables <- terms_variables(terms)
  for (name in names(variables)) {
    x <- variables[[name]]
    if (!is.null(levels[[name]])) {
      if (!is.name(x) && !is_factor_cast(x)) {
        refuse_in_formula(name, draft, " for a model of trees")
      }
      add_levels(
        draft,
        all.vars(x),
        levels[[name]],
        is_strict = TRUE,
        to = name
      )
    } else if (is.name(x)) {
      draft$columns[[name]] <- double()
    } else {
      add_calls(draft, list(x), name, terms_environment(terms))
    }
  }
  names(variables)
}
