# Applies a design, as R/formula_design.R describes it, to a data frame.

# What follows from a design alone, kept for the one that was last used.
#   needed    the data's columns
#   optional  the constants that a column may replace
#   bare      for each term that is just a numeric column, its number; else NA
#   computed  the variables that other terms use, or that none does
design_outline <- function(design) {
  if (identical(the$outline$design, design)) {
    return(the$outline)
  }
  needed <- design_columns(design)
  column_of <- function(term) {
    variable <- design$variables[[term[[1]]$variable]]
    is_bare <- length(term) == 1 &&
      !is_date_variable(variable) &&
      is.null(variable$levels %||% variable$width %||% variable$categories)
    match((if (is_bare) variable$expression[["column"]]) %||% NA, needed)
  }
  bare <- vapply(design$terms, column_of, 0L)
  used_by <- \(terms) vapply(unlist(terms, FALSE), \(part) part$variable, 0)
  only_bare <- setdiff(
    used_by(design$terms[!is.na(bare)]),
    used_by(design$terms[is.na(bare)])
  )
  the$outline <- list(
    design = design,
    needed = needed,
    optional = setdiff(design_columns(design, "name"), needed),
    bare = bare,
    computed = setdiff(seq_along(design$variables), only_bare)
  )
  the$outline
}

# The design matrix, as a block of columns for each term.
design_blocks <- function(design, frame, task) {
  outline <- design_outline(design)
  given <- outline$optional[outline$optional %in% names(frame)]
  used <- c(outline$needed, given)
  columns <- as.list(frame)[match_columns(names(frame), used, task)]
  rows <- .row_names_info(frame, 2L)
  is_bare <- !is.na(outline$bare)
  blocks <- vector("list", length(is_bare))
  blocks[is_bare] <- number_columns(
    columns[outline$bare[is_bare]],
    rows,
    task,
    allow_matrix = TRUE
  )
  if (length(outline$computed) > 0) {
    is_file <- isTRUE(attr(frame, "ferry_file"))
    data <- formula_data(columns, rows, is_file, task)
    values <- vector("list", length(design$variables))
    computed <- outline$computed
    values[computed] <- lapply(design$variables[computed], variable_value, data)
    warn_of_levels(data)
    blocks[!is_bare] <- lapply(design$terms[!is_bare], function(term) {
      Reduce(interact, lapply(term, part_columns, design, values))
    })
  }
  if (design$intercept) c(list(rep(1, rows)), blocks) else blocks
}

variable_reading <- function(variable) {
  is_number <- is.null(variable$levels) && !is_date_variable(variable)
  if (is_number) "numbers" else "labels"
}

# A matrix, or a factor's level numbers.
variable_value <- function(variable, data) {
  if (!is.null(variable$categories)) {
    data <- with_category_numbers(data, variable)
  }
  value <- evaluate_variable(variable, data)
  if (is_date_variable(variable)) {
    value <- days_in(value, variable, data$task)
  }
  kept <- seq_len(data$rows)
  if (is.null(variable$levels)) {
    check_variable_width(variable, NCOL(value), data$task)
    value <- matrix(as.double(value), NROW(value), NCOL(value))
    return(if (nrow(value) == data$rows) value else value[kept, , drop = FALSE])
  }
  codes <- level_codes(value, stored_levels(variable), data$is_file)
  if (is.null(variable$unseen)) {
    note_unseen(data, variable$expression, value, codes)
  } else {
    codes <- with_unseen_codes(codes, value, variable, data)
  }
  codes[kept]
}

# Two matrices of the wrong widths could still add up to the model's.
check_variable_width <- function(variable, width, task) {
  if (width != (variable$width %||% width)) {
    abort_task(
      task,
      x = paste(
        "{format_names(columns_in(variable$expression))} gives {width}",
        "column{?s}, but the model was fitted with {variable$width}."
      )
    )
  }
}

part_columns <- function(part, design, values) {
  value <- values[[part$variable]]
  levels <- length(design$variables[[part$variable]]$levels)
  if (levels == 0) value else coded_rows(part, levels, value)
}

# What gives NaN, as log(-1) does, makes its row NA like any missing value.
evaluate_variable <- function(variable, data) {
  reading <- variable_reading(variable)
  value <- tryCatch(
    suppressWarnings(evaluate_expression(variable$expression, data, reading)),
    error = \(error) if (inherits(error, "ferry_error")) stop(error)
  )
  if (NROW(value) != data$padded_rows || !is.atomic(value) || is.null(value)) {
    abort_task(
      data$task,
      x = paste(
        "The formula cannot be worked out from",
        "{format_names(columns_in(variable$expression))}."
      )
    )
  }
  value
}

interact <- function(left, right) {
  left[, rep(seq_len(ncol(left)), ncol(right)), drop = FALSE] *
    right[, rep(seq_len(ncol(right)), each = ncol(left)), drop = FALSE]
}
