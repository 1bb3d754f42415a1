# Applies a design, as R/design.R describes it, to a data frame.

# What follows from a design alone, kept for the one that was last used.
#   needed    the data's columns
#   bare      for each term that is just a numeric column, its number; else NA
#   computed  the variables that other terms use, or that none does
design_outline <- function(design) {
  if (identical(the$outline$design, design)) {
    return(the$outline)
  }
  needed <- design_columns(design)
  column_of <- function(term) {
    variable <- design$variables[[term[[1]]$variable]]
    is_bare <- length(term) == 1 && is.null(variable$levels %||% variable$width)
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
    bare = bare,
    computed = setdiff(seq_along(design$variables), only_bare)
  )
  the$outline
}

# The design matrix, as a block of columns for each term.
design_blocks <- function(design, frame, task) {
  outline <- design_outline(design)
  columns <- as.list(frame)[match_columns(names(frame), outline$needed, task)]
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
    values <- variable_values(design, outline$computed, columns, rows, task)
    blocks[!is_bare] <- lapply(design$terms[!is_bare], function(term) {
      Reduce(interact, lapply(term, part_columns, design, values))
    })
  }
  if (design$intercept) c(list(rep(1, rows)), blocks) else blocks
}

# A matrix for each of the `wanted` variables, or a factor's level numbers.
variable_values <- function(design, wanted, columns, rows, task) {
  read_column <- function(name, as_labels) {
    column <- columns[[name]]
    if (as_labels) {
      return(as.character(column))
    }
    check_number_columns(columns[name], task, allow_matrix = TRUE)
    column + 0
  }
  unseen <- character()
  values <- vector("list", length(design$variables))
  values[wanted] <- lapply(design$variables[wanted], function(variable) {
    value <- evaluate_variable(variable, read_column, rows, task)
    if (is.null(variable$levels)) {
      check_variable_width(variable, NCOL(value), task)
      return(matrix(as.double(value), rows, NCOL(value)))
    }
    codes <- match(as.character(value), variable$levels)
    novel <- unique(as.character(value[is.na(codes) & !is.na(value)]))
    if (length(novel) > 0) {
      unseen <<- c(
        unseen,
        paste0(
          "In ",
          format_names(columns_in(variable$expression)),
          ": ",
          format_names(novel),
          "."
        )
      )
    }
    codes
  })
  warn_of_levels(unseen, task)
  values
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
  if (levels == 0) value else matrix(part$coding, levels)[value, , drop = FALSE]
}

# What gives NaN, as log(-1) does, makes its row NA like any missing value.
evaluate_variable <- function(variable, read_column, rows, task) {
  as_labels <- !is.null(variable$levels)
  value <- tryCatch(
    suppressWarnings(evaluate_expression(
      variable$expression,
      read_column,
      as_labels
    )),
    error = \(error) if (inherits(error, "ferry_error")) stop(error)
  )
  if (NROW(value) != rows || !is.atomic(value) || is.null(value)) {
    abort_task(
      task,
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

warn_of_levels <- function(lines, task) {
  if (length(lines) > 0) {
    rlang::warn(
      c(
        "Rows with a level that the model has not seen give NA.",
        bullets("!", lines)
      ),
      class = "ferry_warning_levels",
      call = task$frame
    )
  }
}
