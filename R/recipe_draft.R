# A recipe while a fit's preprocessing is translated into it. A draft has:
#   columns  an empty vector for each column so far, with a factor's levels.
#            Text has the levels that it had in training, and `is_text`
#   is_open  whether the fit does not say what columns its data had
#   steps    so far, and the `label` for those to come
# No column is ever taken out. Steps whose results the model does not use are
# dropped at the end, so filters need no step, and their columns no data.

new_draft <- function(columns, task) {
  rlang::new_environment(list(
    columns = lapply(as.list(columns), empty_column),
    is_open = is.null(columns),
    steps = list(),
    label = "levels",
    task = task
  ))
}

empty_column <- function(x) {
  if (is.character(x)) {
    as_text_column(factor(character()))
  } else if (is.matrix(x)) {
    x[0, , drop = FALSE]
  } else {
    x[0]
  }
}

as_text_column <- function(x) structure(x, is_text = TRUE)

is_text_column <- function(x) isTRUE(attr(x, "is_text"))

refuse_step <- function(draft, how, .envir = parent.frame()) {
  how <- interpolate(how, .envir)
  abort_task(
    draft$task,
    kind = "unsupported",
    x = "Its {.code {draft$label}} step {how}.",
    i = "See {.code ?`ferry-preprocessing`} for what ferry takes."
  )
}

# `...` are the settings of the kind, and `gives` what each new column is like.
add_step <- function(draft, kind, from, to = from, ..., .gives = double()) {
  if (length(to) == 0) {
    return()
  }
  if (anyDuplicated(to)) {
    refuse_step(draft, "makes {format_names(to[duplicated(to)])} twice")
  }
  settings <- Filter(length, list(...))
  numbers <- intersect(step_kinds[[kind]]$numbers, names(settings))
  settings[numbers] <- lapply(settings[numbers], function(x) {
    x <- as.double(unlist(x))
    if (step_kinds[[kind]]$is_by_column && length(x) == 1) {
      x <- rep(x, length(from))
    }
    replace(x, is.na(x), NaN)
  })
  step <- list(
    kind = kind,
    label = draft$label,
    from = as.character(from),
    to = as.character(to)
  )
  draft$steps <- c(draft$steps, list(c(step, settings)))
  draft$columns[to] <- list(.gives)
}

# Makes a factor. Labels that are not among `levels` become `other`, or else
# missing. `...` may say that those rows give NA, with `is_strict`.
add_levels <- function(
  draft,
  column,
  levels,
  other = NULL,
  ...,
  to = column,
  is_ordered = is.ordered(draft$columns[[column]])
) {
  levels <- checked_levels(draft, column, union(levels, other))
  # A text file's reader must know these, in case they are blank or "NA".
  merged <- if (!is.null(other)) {
    setdiff(levels(draft$columns[[column]]), c(levels, NA))
  }
  add_step(
    draft,
    "levels",
    column,
    to,
    levels = levels,
    other = other,
    merged = merged,
    ...,
    .gives = factor(character(), levels, ordered = is_ordered)
  )
}

# `coding` is as store_coding() gives it, with a column for each of `to`.
add_coding <- function(draft, column, to, levels, coding) {
  levels <- checked_levels(draft, column, levels)
  rlang::inject(
    add_step(draft, "coding", column, to, levels = levels, !!!coding)
  )
}

checked_levels <- function(draft, column, levels) {
  if (!are_labels(as.character(levels))) {
    refuse_step(draft, "finds NA, or no level at all, in {quoted(column)}")
  }
  as.character(levels)
}

# Results that are nearer to zero than `least` are zero.
add_projection <- function(draft, from, to, weights, least = 0) {
  add_step(draft, "project", from, to, weights = weights, least = least)
}

# Within `margin` of a power of zero, these transforms take logs.
add_box_cox <- function(draft, lambdas, margin) {
  lambdas <- lambdas[!is.na(lambdas)]
  lambda <- ifelse(abs(lambdas) < margin, 0, lambdas)
  add_step(draft, "box_cox", names(lambdas), lambda = lambda)
}

add_yeo_johnson <- function(draft, lambdas) {
  lambdas <- lambdas[!is.na(lambdas)]
  rounded <- \(x) ifelse(abs(x) < 0.001, 0, x)
  add_step(
    draft,
    "yeo_johnson",
    names(lambdas),
    lambda = rounded(lambdas),
    below = rounded(2 - lambdas)
  )
}

# Names like these, which no column has.
fresh_names <- function(draft, names) {
  utils::tail(make_unique(c(names(draft$columns), names)), length(names))
}

finish_recipe <- function(draft, outputs) {
  steps <- list()
  needed <- outputs
  for (step in rev(draft$steps)) {
    is_used <- step$to %in% needed
    if (!any(is_used)) {
      next
    }
    kind <- step_kinds[[step$kind]]
    if (kind$is_by_column) {
      parts <- intersect(c("from", "to", kind$numbers), names(step))
      step[parts] <- lapply(step[parts], \(x) x[is_used])
    }
    steps <- c(list(step), steps)
    needed <- needed_columns(list(step), needed)
  }
  constants <- if (draft$is_open) {
    unlist(lapply(steps, \(step) design_columns(step[["design"]], "name")))
  }
  list(
    columns = union(intersect(names(draft$columns), needed), needed),
    optional = as.character(setdiff(constants, needed)),
    steps = steps,
    outputs = outputs
  )
}
