# The kinds of step that a saved recipe may have, and so all that a file can
# make R do. A step has a `kind`, the columns that it reads `from` and writes
# `to`, and its kind's settings. Labels pass from step to step as text.
#
# A kind has:
#   run(columns, step, data)  the new columns; `data` is from formula_data()
#   is_valid(step)   whether its settings are all that run() relies on
#   numbers          the names of its settings that are numbers
#   variables(step)  how it reads its columns, as a design's variables
#   is_by_column     whether each column has its own settings and result
new_kind <- function(
  run,
  is_valid,
  numbers = NULL,
  variables = \(step) plain_variables(step$from),
  is_by_column = FALSE
) {
  mget(names(formals(new_kind)))
}

plain_variables <- function(columns, levels = NULL) {
  lapply(columns, \(x) list(expression = list(column = x), levels = levels))
}

# The arguments of `transform` after the first are its settings. Each has a
# number for each column, or is left to its default.
numeric_kind <- function(transform) {
  settings <- names(formals(transform))[-1]
  given <- \(step) step[intersect(settings, names(step))]
  new_kind(
    run = function(columns, step, data) {
      columns <- lapply(step_numbers(columns, data), as.double)
      suppressWarnings(.mapply(transform, c(list(columns), given(step)), NULL))
    },
    is_valid = function(step) {
      all(lengths(c(given(step), step["to"])) == length(step$from))
    },
    numbers = settings,
    is_by_column = TRUE
  )
}

# For one column of labels, which is matched to `levels`.
label_kind <- function(run, is_valid, numbers = NULL) {
  new_kind(
    run = \(columns, step, data) run(columns[[1]], step, data),
    is_valid = function(step) {
      length(step$from) == 1 &&
        are_labels(step[["levels"]]) &&
        are_labels(step[["merged"]] %||% "") &&
        rlang::is_string(step[["other"]] %||% "") &&
        is_valid(step)
    },
    numbers = numbers,
    variables = \(step) plain_variables(step$from, known_to(step))
  )
}

are_labels <- function(x) is.character(x) && length(x) > 0 && !anyNA(x)

known_to <- function(step) c(step[["levels"]], step[["merged"]])

step_numbers <- function(columns, data) {
  number_columns(columns, data$rows, data$task)
}

step_matrix <- function(columns, data) {
  values <- unlist(step_numbers(columns, data), use.names = FALSE)
  matrix(as.double(values), data$rows, length(columns))
}

split_columns <- function(x) {
  if (is.matrix(x)) lapply(seq_len(ncol(x)), \(j) x[, j]) else list(x)
}

step_labels <- function(column, step, data) {
  if (length(column) != data$rows) {
    abort_task(data$task, x = "Column {quoted(step$from)} is not a vector.")
  }
  is_plain <- is.atomic(column) && !is.object(column)
  if (is_plain) column else as.character(column)
}

# Each label's place among those that the step knows.
step_codes <- function(column, step, data) {
  labels <- step_labels(column, step, data)
  codes <- level_codes(labels, known_to(step), data$is_file)
  node <- list(column = step$from)
  if (isTRUE(step[["is_strict"]])) {
    note_unseen(data, node, labels, codes)
    data$is_missing <- data$is_missing | (is.na(codes) & !is.na(labels))
  } else if (is.null(step[["other"]])) {
    note_unseen(data, node, labels, codes, "emptied")
  }
  codes
}

keep_levels <- function(column, step, data) {
  labels <- step$levels[step_codes(column, step, data)]
  labels[is.na(labels) & !is.na(column)] <- step[["other"]] %||% NA
  list(labels)
}

impute_label <- function(column, step, data) {
  labels <- as.character(step_labels(column, step, data))
  list(replace(labels, is.na(column), step$levels))
}

code_levels <- function(column, step, data) {
  codes <- step_codes(column, step, data)
  split_columns(coded_rows(step, length(known_to(step)), codes))
}

is_coding_step <- function(step) {
  count <- length(known_to(step))
  has_valid_coding(step, count) && coding_width(step, count) == length(step$to)
}

box_cox <- function(x, lambda = 0) {
  if (isTRUE(lambda == 0)) log(x) else (x^lambda - 1) / lambda
}

# Negative numbers have a power of their own, which is usually 2 - lambda.
yeo_johnson <- function(x, lambda = 1, below = 1) {
  ifelse(x < 0, -box_cox(1 - x, below), box_cox(x + 1, lambda))
}

project <- function(columns, step, data) {
  x <- step_matrix(columns, data) %*% matrix(step$weights, length(columns))
  split_columns(replace(x, which(abs(x) < step$least), 0))
}

spatial_sign <- function(columns, step, data) {
  x <- step_matrix(columns, data)
  norms <- sqrt(rowSums(x^2, na.rm = step$skips_missing))
  norms[which(norms < step$least)] <- Inf
  split_columns(x / norms)
}

run_design <- function(columns, step, data) {
  frame <- structure(
    columns,
    class = "data.frame",
    row.names = .set_row_names(data$rows),
    ferry_file = data$is_file
  )
  blocks <- withCallingHandlers(
    design_blocks(step$design, frame, data$task),
    ferry_warning_levels = \(warning) {
      note_unseen_rows(step$design, columns, data)
    }
  )
  unlist(lapply(unname(blocks), split_columns), recursive = FALSE)
}

# A formula's new level is an error to its fit. So its row must give NA, and not
# be imputed by a later step, or go to trees as a missing value.
note_unseen_rows <- function(design, columns, data) {
  own <- formula_data(columns, data$rows, data$is_file, data$task)
  for (variable in design$variables) {
    if (!is.null(variable$levels) && !is_category(variable)) {
      values <- evaluate_variable(variable, own)
      codes <- level_codes(values, stored_levels(variable), data$is_file)
      is_unseen <- is.na(codes) & !is.na(values)
      data$is_missing <- data$is_missing | is_unseen[seq_len(data$rows)]
    }
  }
}

step_kinds <- list(
  rescale = numeric_kind(
    function(x, center = 0, times = 1, scale = 1, shift = 0) {
      (x - center) * times / scale + shift
    }
  ),
  clip = numeric_kind(\(x, low = -Inf, high = Inf) pmin(pmax(x, low), high)),
  log = numeric_kind(\(x, offset = 0, base = exp(1)) log(x + offset, base)),
  signed_log = numeric_kind(function(x, base = exp(1)) {
    sign(x) * log(pmax(abs(x), 1), base)
  }),
  sqrt = numeric_kind(\(x) sqrt(x)),
  inverse = numeric_kind(\(x, offset = 0) 1 / (x + offset)),
  logit = numeric_kind(function(x, offset = 0) {
    x <- x + offset * ((x == 0) - (x == 1))
    log(x / (1 - x))
  }),
  logistic = numeric_kind(\(x) stats::plogis(x)),
  asinh = numeric_kind(\(x) asinh(x)),
  box_cox = numeric_kind(box_cox),
  yeo_johnson = numeric_kind(yeo_johnson),
  exponential = numeric_kind(\(x, lambda = 1) (exp(lambda * x) - 1) / lambda),
  impute = numeric_kind(\(x, value = 0) replace(x, is.na(x), value)),
  zero_as_missing = numeric_kind(\(x) replace(x, which(x == 0), NA)),
  levels = label_kind(keep_levels, \(step) TRUE),
  impute_label = label_kind(impute_label, \(step) length(step$levels) == 1),
  coding = label_kind(code_levels, is_coding_step, c("coding", "indicators")),
  project = new_kind(
    run = project,
    is_valid = function(step) {
      length(step$from) > 0 &&
        length(step[["weights"]]) == length(step$from) * length(step$to) &&
        length(step[["least"]]) == 1
    },
    numbers = c("weights", "least")
  ),
  spatial_sign = new_kind(
    run = spatial_sign,
    is_valid = function(step) {
      rlang::is_bool(step[["skips_missing"]]) && length(step[["least"]]) == 1
    },
    numbers = "least"
  ),
  design = new_kind(
    run = run_design,
    is_valid = \(step) all(design_columns(step$design) %in% step$from),
    variables = \(step) step$design$variables
  )
)
