# Reading outcomes. What they mean is settled only when all have been seen
# (R/examples_classes.R), so until then a single value is kept both as a number
# and as the code of a label.

most_classes <- 2^17

# The output that is trained, as far as its description tells.
trained_port <- function(model, task) {
  description <- description_of(model, task)
  is_float <- vapply(description$outputs, \(port) is_float_type(port$type), NA)
  number <- scored_output(description, model$annotations) %||%
    which.max(is_float)
  c(description$outputs[[number]], number = unname(number))
}

# Of one example. Where the file does not say, a plan for examples like the
# `arrays` may. A model that cannot be planned is left for training to judge.
output_shape <- function(model, task, arrays = NULL) {
  port <- trained_port(model, task)
  shape <- port$shape[-1]
  examples <- if (is.null(arrays)) {
    known_examples(description_of(model, task), model$annotations)
  } else if (is.null(arrays[[1]][["texts"]])) {
    lapply(arrays, \(array) array$shape[-1])
  }
  if (is.null(examples) || !(is.null(shape) || anyNA(shape))) {
    return(shape)
  }
  plan <- tryCatch(
    plan_one_example(model, examples, task),
    ferry_error = \(error) NULL
  )
  plan$outputs[[port$number]]$shape[-1] %||% shape
}

# A vector of labels or numbers, or an array with several numbers in each row.
# `y` may be a data frame of outcome columns, which are text if it has a `mark`.
as_outcomes <- function(y, output_shape, mark, task) {
  if (is.data.frame(y)) {
    y <- if (length(y) == 1) y[[1]] else outcome_matrix(y, mark, task)
  }
  if (is.list(y) && !is.data.frame(y)) {
    y <- lists_as_array(y, output_shape, "y", task)
  }
  if (inherits(y, "integer64") && isNamespaceLoaded("bit64")) {
    y <- as.double(y)
  }
  if (length(dim(y)) == 1 || (is.atomic(y) && identical(dim(y)[-1], 1L))) {
    dim(y) <- NULL
  }
  is_valid <- is_numbers(y) || (is_strings(y) && is.null(dim(y)))
  if (!is_valid || any(dim(y)[-1] == 0)) {
    abort_task(
      task,
      x = "The outcome is {.obj_type_friendly {y}}.",
      i = "Give one label for each row, or a vector or array of numbers."
    )
  }
  y
}

outcome_matrix <- function(frame, mark, task) {
  as_numbers <- function(column) {
    numbers <- if (is.character(column)) text_numbers(column, mark)
    is_text <- is.null(numbers) || !are_number_fields(column, numbers)
    if (is_text) column else numbers
  }
  columns <- if (is.null(mark)) as.list(frame) else lapply(frame, as_numbers)
  if (length(columns) == 0 || !all(vapply(columns, is_numbers, NA))) {
    abort_task(task, x = "An outcome of several columns must be all numbers.")
  }
  do.call(cbind, columns)
}

# What the outcomes so far have been:
#   shape, names  of one row, if they are arrays
#   are_numbers   whether all single values could be numbers
#   wholes        those numbers, each once; NULL unless they could be classes
#   labels        in the order of their codes; NULL if there are too many
#   is_seen       for each label, since a factor may have levels to spare
#   levels        if all were factors with the same ones
#   run           as add_to_run() gives it, for the text file that is being read
new_outcome_tally <- function() {
  rlang::new_environment(list(
    are_numbers = TRUE,
    wholes = double(),
    labels = character(),
    is_seen = logical()
  ))
}

# An array for the spill, in which a row with no outcome has NA.
code_outcomes <- function(tally, values, mark, task) {
  if (is.null(dim(values)) && all(is.na(values))) {
    return(matrix(NA_real_, length(values), 1))
  }
  shape <- as.double(dim(values)[-1])
  tally$shape <- tally$shape %||% shape
  if (!identical(shape, tally$shape)) {
    abort_task(
      task,
      x = paste(
        "These outcomes are {format_shape(shape)},",
        "after some that are {format_shape(tally$shape)}."
      )
    )
  }
  if (length(shape) > 0) {
    tally$names <- if (length(shape) == 1) colnames(values)
    values
  } else if (is.numeric(values)) {
    cbind(note_numbers(tally, as.double(values)), 0)
  } else if (is.character(values) && !is.null(mark)) {
    code_fields(tally, replace(values, values %in% "NA", NA), mark, task)
  } else {
    tally$are_numbers <- FALSE
    cbind(0, code_labels(tally, values, task))
  }
}

note_numbers <- function(tally, numbers) {
  if (!is.null(tally$wholes)) {
    given <- numbers[!is.na(numbers)]
    are_codes <- all(given == trunc(given) & abs(given) < 2^53)
    wholes <- if (are_codes) unique(c(tally$wholes, given + 0))
    tally$has_fractions <- !are_codes
    tally$wholes <- if (length(wholes) <= most_classes) wholes
  }
  numbers
}

# "none" is a missing number among numbers, and otherwise a label.
code_fields <- function(tally, texts, mark, task) {
  numbers <- 0
  if (tally$are_numbers) {
    check_decimal_marks(texts, mark, task)
    found <- text_numbers(texts, mark)
    tally$has_number <- isTRUE(tally$has_number) || !all(is.na(found))
    tally$are_numbers <- are_number_fields(texts, found) &&
      (tally$has_number || all(is.na(texts)))
    if (tally$are_numbers) {
      numbers <- note_numbers(tally, found)
      tally$run <- add_to_run(tally$run, found)
    }
  }
  cbind(numbers, code_labels(tally, texts, task))
}

# The `last` of some numbers, and the `count`, `sum` and `peak` of those before.
add_to_run <- function(run, numbers) {
  numbers <- c(run$last, numbers[!is.na(numbers)])
  earlier <- utils::head(numbers, -1)
  list(
    last = utils::tail(numbers, 1),
    count = sum(run$count, length(earlier)),
    sum = sum(run$sum, earlier),
    peak = max(run$peak, abs(earlier), 0)
  )
}

# A spreadsheet adds up its numbers before it rounds them. Among a few small
# numbers, one may be the sum of the others by chance.
ends_in_total <- function(run) {
  isTRUE(run$count >= 5) &&
    abs(run$last) > run$peak &&
    isTRUE(abs(run$sum / run$last - 1) < 1e-3)
}

warn_of_totals <- function(files) {
  rlang::warn(
    interpolate(c(
      "The last outcome is the sum of the others in {format_names(files)}.",
      i = "If that is a row of totals, remove it. It is read as an example."
    )),
    class = "ferry_warning_totals"
  )
}

check_decimal_marks <- function(texts, mark, task) {
  doubtful <- texts[are_doubtful_fields(texts, mark)]
  if (length(doubtful) > 0) {
    abort_task(
      task,
      x = "{quoted(doubtful[[1]])} could be a fraction, or some thousands.",
      i = "State the {.field decimal_mark} in {.arg csv}, or drop separators."
    )
  }
}

code_labels <- function(tally, values, task) {
  if (is.logical(values)) {
    values <- factor(values, c(FALSE, TRUE))
  }
  own <- if (is.factor(values)) levels(values) else unique(values)
  places <- if (is.factor(values)) as.integer(values) else match(values, own)
  own <- checked_utf8(own, 0, task)
  if (!is.null(tally$labels)) {
    known <- own[!is.na(own)]
    is_same <- length(tally$labels) == 0 || identical(known, tally$levels)
    tally$levels <- if (is.factor(values) && is_same) known
    labels <- union(tally$labels, known)
    tally$labels <- if (length(labels) <= most_classes) labels
  }
  if (is.null(tally$labels)) {
    if (!tally$are_numbers) {
      abort_task(
        task,
        x = "The outcome has over {format_count(most_classes)} classes."
      )
    }
    return(double(length(values)))
  }
  codes <- match(own, tally$labels)[places]
  all <- seq_along(tally$labels)
  tally$is_seen <- tally$is_seen[all] %in%
    TRUE |
    tabulate(codes, max(all, 1))[all] > 0
  codes
}

# As a chunk has them, for the rows at those slots of the set's files.
read_outcomes <- function(set, slots, moves, task) {
  tally <- set$tally
  is_array <- length(tally$shape) > 0
  shape <- if (is_array) tally$shape else 2
  path <- spill_path(set$folder, "y")
  batch <- read_records(path, slots, "float64", shape, moves, task)
  on.exit(handle_release(batch))
  values <- batch_numbers(batch)
  dim(values) <- c(length(slots), shape)
  if (is.unsorted(set$outcome_places)) {
    values[, set$outcome_places, drop = FALSE]
  } else if (is_array) {
    values
  } else if (is.null(set$classes)) {
    values[, 1]
  } else if (tally$are_numbers) {
    set$classes[match(values[, 1], tally$wholes)]
  } else {
    set$classes[values[, 2]]
  }
}
