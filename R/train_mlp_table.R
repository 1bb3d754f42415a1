# What ferry_mlp() learns of a table before there is a network:
#   design, features, center, scale  the model's annotations
#   outcome          its `classes`, or else its `center` and `scale`
#   column           its name, or NULL unless it is a column as it stands
#   response(frame)  the outcome's values in a data frame

describe_table <- function(formula, data, loss, csv, task) {
  response <- rlang::f_lhs(formula)
  if (is.character(data)) {
    data <- sample_of_source(data, formula, csv, task)
  }
  frame <- complete_frame(formula, data, loss, task)
  y <- frame[[1]]
  is_coded <- rlang::is_string(loss, "cross_entropy") &&
    is.vector(y, "numeric") &&
    all(y == trunc(y))
  if (is_coded) {
    y <- factor(y, sort(unique(y)), whole_labels(sort(unique(y))))
  }
  # So that scale(y) means the same for validation data.
  fitted_response <- attr(attr(frame, "terms"), "predvars")[[2]]
  c(
    describe_predictors(frame, data, task),
    list(
      outcome = describe_outcome(y, task),
      column = if (rlang::is_symbol(response, names(data))) {
        as.character(response)
      },
      response = function(data) {
        envir <- environment(formula)
        in_formula(drop(eval(fitted_response, data, envir)), task)
      }
    )
  )
}

# Always the same rows, so that a call which resumes makes the same network.
sample_of_source <- function(source, formula, csv, task) {
  response <- rlang::f_lhs(formula)
  if (!is.name(response)) {
    abort_task(
      task,
      x = "For a source, the outcome must be a column as it stands.",
      i = "The formula has {.code {deparse1(response)}}."
    )
  }
  draw_sample(
    source,
    20000,
    task,
    csv = csv,
    at_most = TRUE,
    seed = 1,
    sought = setdiff(all.vars(formula), ".")
  )
}

in_formula <- function(code, task) {
  withCallingHandlers(code, error = function(error) {
    lines <- c(task$heading(), x = "The formula does not suit the data.")
    signal_error("input", lines, parent = error, call = task$frame)
  })
}

# The model frame of the rows that have no NA.
complete_frame <- function(formula, data, loss, task) {
  frame <- in_formula(
    stats::model.frame(formula, data, na.action = stats::na.pass),
    task
  )
  terms <- attr(frame, "terms")
  uses <- attr(terms, "factors")
  if (length(uses) == 0 || !is.null(attr(terms, "offset"))) {
    abort_task(task, x = "The formula must have predictors, and no offset.")
  }
  # As in `y ~ . - id`, a variable may be in no term.
  frame[-1][rowSums(uses)[-1] == 0] <- 0
  is_complete <- stats::complete.cases(frame)
  if (!any(is_complete)) {
    abort_task(task, x = "{.arg data} has no row without NA.")
  }
  # A class that only incomplete rows have is a class all the same.
  if (is.character(frame[[1]])) {
    frame[[1]] <- factor(frame[[1]])
    if (is.null(loss)) {
      check_not_quantities(levels(frame[[1]]), task)
    }
  }
  # What keeps a column from being numbers may be in an incomplete row.
  for (i in setdiff(which(vapply(frame, is.character, NA)), 1)) {
    frame[[i]] <- text_as_factor(frame[[i]], names(frame)[[i]], task)
  }
  if (!all(is_complete)) {
    frame <- frame[is_complete, , drop = FALSE]
  }
  frame[-1] <- lapply(frame[-1], as_predictor)
  frame
}

text_as_factor <- function(x, name, task) {
  x <- factor(checked_utf8(x, 0, task))
  warn_of_spoilt_numbers(levels(x), name, task)
  warn_of_date_labels(levels(x), name, task)
  x
}

as_predictor <- function(x) {
  # Nothing is learnt of a level that no row has, so it must stay unknown.
  if (is.factor(x) && any(tabulate(x, nlevels(x)) == 0)) {
    x <- droplevels(x)
  }
  # R has no contrasts for one level.
  if (is.factor(x) && nlevels(x) == 1) {
    levels(x) <- make_unique(rep(levels(x), 2))
  }
  x
}

describe_predictors <- function(frame, data, task) {
  terms <- attr(frame, "terms")
  factors <- lapply(Filter(is.factor, frame[-1]), `[`, 0)
  matrix <- in_formula(stats::model.matrix(terms, frame), task)
  columns <- which(attr(matrix, "assign") > 0)
  features <- make_unique(colnames(matrix)[columns])
  envir <- terms_environment(terms)
  design <- describe_design(
    terms,
    lapply(factors, levels),
    attr(matrix, "contrasts"),
    FALSE,
    formula_scope(envir, \() data, nrow(data), task, factors)
  )
  moments <- column_moments(matrix, columns, features, task)
  # Nothing is learnt of a constant, so its other values must not count.
  scale <- ifelse(moments$is_constant, 1e15 * moments$size, moments$scale)
  list(
    design = design,
    features = features,
    center = moments$center,
    scale = scale
  )
}

describe_outcome <- function(y, task) {
  if (is.numeric(y)) {
    y <- as.matrix(y)
    moments <- column_moments(y, seq_len(ncol(y)), "the outcome", task)
    scale <- ifelse(moments$is_constant, 1e-3 * moments$size, moments$scale)
    return(list(center = moments$center, scale = scale))
  }
  classes <- if (is.logical(y)) c("FALSE", "TRUE") else levels(y)
  classes <- classes[!is.na(classes)]
  if (length(classes) < 2 || is.matrix(y)) {
    abort_task(
      task,
      x = "The outcome must be numbers, or labels of at least two classes."
    )
  }
  list(classes = classes)
}

# The mean and standard deviation of each of `columns`. Its `size` is never 0.
column_moments <- function(matrix, columns, names, task) {
  moments_of <- function(j) {
    x <- matrix[, j]
    # Squares of the numbers themselves could overflow.
    size <- max(abs(x))
    size <- if (size > 0) size else 1
    c(mean(x), size * sqrt(mean((x / size - mean(x) / size)^2)), size)
  }
  moments <- vapply(columns, moments_of, double(3))
  infinite <- rep_len(names, length(columns))[moments[3, ] == Inf]
  if (length(infinite) > 0) {
    abort_task(
      task,
      x = "There are infinite values in {format_names(unique(infinite))}.",
      i = "Leave those rows out, or change the formula."
    )
  }
  list(
    center = moments[1, ],
    scale = moments[2, ],
    size = moments[3, ],
    is_constant = moments[2, ] <= 1e-14 * moments[3, ]
  )
}
