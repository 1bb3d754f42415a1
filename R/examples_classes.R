# Whether outcomes are classes or numbers, and how classes line up with the
# model's. `?"ferry-training-data"` states these rules.

# From the `tally` of R/examples_outcomes.R. Gives:
#   kind          "classes" or "numbers"
#   classes       their names, in the order of the model's scores
#   keys          what stands for each class in the data
#   shape, names  of one row of an array, whose columns are read in that order
#   is_new        whether the model was made for another outcome
settle_outcome <- function(tally, model, arrays, loss, task) {
  own <- model$annotations[["classes"]]
  wants_numbers <- !is.null(loss) && loss != "cross_entropy"
  found <- if (length(tally$shape) > 0) {
    NULL
  } else if (!tally$are_numbers) {
    if (wants_numbers) {
      abort_task(
        task,
        x = "The loss {quoted(loss)} needs numbers, but these are labels.",
        i = "They include {format_names(tally$labels[tally$is_seen], 3)}."
      )
    }
    label_classes(tally, own, !is.null(loss), task)
  } else if (!wants_numbers && !isTRUE(tally$has_fractions)) {
    number_classes(tally$wholes, model, arrays, !is.null(loss), task)
  }
  if (length(found$classes) == 1) {
    abort_task(
      task,
      x = "The outcome has only one class, {quoted(found$classes)}.",
      i = "A model learns to tell two or more apart."
    )
  }
  list(
    kind = if (is.null(found)) "numbers" else "classes",
    classes = found$classes,
    keys = found$keys %||% found$classes,
    shape = tally$shape,
    names = tally$names[places_like(tally$names, own)],
    is_new = is_new_outcome(found$classes, tally, model$annotations, loss)
  )
}

# One output suits both a regression and two classes, so shapes cannot tell.
is_new_outcome <- function(classes, tally, annotations, loss) {
  own <- annotations[["classes"]]
  if (is.null(classes)) {
    length(own) > 1 &&
      length(tally$shape) == 0 &&
      !rlang::is_string(loss, "cross_entropy")
  } else if (is.null(own)) {
    !is.null(annotations[["outcome"]]) && !is_link_stated(annotations)
  } else {
    !identical(classes, own)
  }
}

label_classes <- function(tally, own, is_stated, task) {
  labels <- tally$levels %||% sorted_labels(tally$labels[tally$is_seen])
  if (all(labels %in% own)) {
    return(list(classes = own))
  }
  # R, Python and files each spell these their own way.
  are_flags <- \(x) length(x) == 2 && setequal(toupper(x), c("FALSE", "TRUE"))
  if (are_flags(labels) && are_flags(own)) {
    keys <- labels[match(toupper(own), toupper(labels))]
    return(list(classes = own, keys = keys))
  }
  if (is.null(tally$levels) && !is_stated) {
    check_not_quantities(labels, task)
  }
  list(classes = labels)
}

check_not_quantities <- function(labels, task) {
  example <- spoilt_number(labels)
  if (!is.null(example)) {
    abort_task(
      task,
      x = "The outcome looks like quantities, but is text: {quoted(example)}.",
      i = spoilt_number_remedy,
      i = 'For classes, give a factor or {.code loss = "cross_entropy"}.'
    )
  }
}

# The same in any locale, and with "10" after "9".
sorted_labels <- function(labels) {
  numbers <- suppressWarnings(as.double(labels))
  if (anyNA(numbers)) {
    numbers[] <- 0
  }
  labels[order(numbers, labels, method = "radix")]
}

whole_labels <- function(numbers) sprintf("%.0f", as.double(numbers))

# NULL if these whole numbers are quantities. `wholes` is NULL if there are too
# many for classes. `is_stated` is whether the loss says that they are classes.
number_classes <- function(wholes, model, arrays, is_stated, task) {
  own <- model$annotations[["classes"]]
  wholes <- sort(wholes)
  count <- length(own)
  if (is.null(own)) {
    count <- prod(output_shape(model, task, arrays), na.rm = TRUE)
    if (count == 1 && !is_stated && !are_events(wholes, model, task)) {
      return(NULL)
    }
    count <- max(count, 2)
  }
  labels <- whole_labels(wholes)
  if (length(labels) == 0) {
    abort_doubtful_numbers(task)
  }
  if (all(labels %in% own)) {
    return(list(classes = own))
  }
  # A few classes of the user's own are not the first of a model's thousand.
  top <- max(wholes)
  if (
    wholes[[1]] >= 0 &&
      top < count &&
      (top + 1 > count / 2 || top == wholes[[1]])
  ) {
    keys <- whole_labels(seq_len(count) - 1)
    return(list(classes = own %||% keys, keys = keys))
  }
  is_counted <- wholes[[1]] %in% 0:1 && all(diff(wholes) == 1)
  if (!is_stated && !is_counted) {
    abort_doubtful_numbers(task)
  }
  list(classes = labels)
}

abort_doubtful_numbers <- function(task) {
  abort_task(
    task,
    x = "The outcome's whole numbers could be classes or quantities.",
    i = 'For classes, give a factor or {.code loss = "cross_entropy"}.',
    i = 'For quantities, give {.code loss = "mse"}.',
    i = "There may be up to {format_count(most_classes)} classes."
  )
}

# Whether they are the 0 and 1 whose probability a model's one output gives.
are_events <- function(wholes, model, task) {
  link <- link_of(trained_port(model, task), model$annotations, NA)
  is_probability <- link == "sigmoid" ||
    trained_port(model, task)$meaning != "scores"
  is_probability && length(wholes) > 0 && all(wholes %in% 0:1)
}

# For each of a set's labels or whole numbers, its class, from 0. A second set
# must have the kind of outcome that the first has.
class_indices <- function(tally, outcome, task) {
  has_classes <- outcome$kind == "classes"
  is_usable <- if (tally$are_numbers) {
    !has_classes || !is.null(tally$wholes)
  } else {
    has_classes
  }
  if (!is_usable || !identical(tally$shape, outcome$shape)) {
    abort_task(
      task,
      x = "The outcome of {.arg validation} is not like that of {.arg x}.",
      i = if (has_classes) {
        "That is one class for each row."
      } else {
        "That is {format_shape(outcome$shape)} for each row."
      }
    )
  }
  if (!has_classes) {
    return(NULL)
  }
  labels <- if (tally$are_numbers) whole_labels(tally$wholes) else tally$labels
  is_seen <- if (tally$are_numbers) TRUE else tally$is_seen
  known <- if (all(labels[is_seen] %in% outcome$keys)) "keys" else "classes"
  indices <- match(labels, outcome[[known]]) - 1
  unknown <- labels[is.na(indices) & is_seen]
  if (length(unknown) > 0) {
    abort_task(
      task,
      x = paste(
        "{.arg validation} has classes that {.arg x} lacks:",
        "{format_names(unknown)}."
      )
    )
  }
  indices
}
