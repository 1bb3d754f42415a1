# Checking annotations, and their form in a file.

# Each reader checks a fact on its own, and returns it in its stored form.
annotation_readers <- function() {
  c(
    list(input_shape = read_input_shape),
    lapply(encoder_table(), \(row) row$read),
    list(
      classes = \(x, ...) read_labels(x, "classes", ...),
      center = \(x, ...) read_scaling(x, "center", ...),
      scale = \(x, ...) read_scaling(x, "scale", ...),
      output = read_output,
      outcome = function(x, description, annotations, task) {
        check_choice(x, "numeric", "outcome", task$frame)
        x
      },
      precision = function(x, description, annotations, task) {
        check_choice(x, "double", "precision", task$frame)
        x
      },
      link = function(x, description, annotations, task) {
        choices <- c("auto", "softmax", "sigmoid", "identity")
        check_choice(x, choices, "link", task$frame)
        x
      },
      outcome_scaling = read_outcome_scaling,
      history = read_history
    )
  )
}

annotate <- function(annotations, facts, description, task) {
  readers <- annotation_readers()
  for (name in intersect(names(readers), names(facts))) {
    annotations[[name]] <- if (!is.null(facts[[name]])) {
      readers[[name]](facts[[name]], description, annotations, task)
    }
  }
  annotations <- order_by_features(annotations, task)
  check_annotations(annotations, description, task)
  # In the order of models that 0.1.0 kept, so that equal ones are identical.
  first <- c("input_shape", "features", "classes", "center", "scale")
  annotations[intersect(c(first, names(readers)), names(annotations))]
}

stored_annotations <- function(description, task) {
  withCallingHandlers(
    annotate(list(), description$annotations, description, task),
    ferry_error_input = function(error) {
      lines <- c(task$heading(), x = "Its annotations do not suit its graph.")
      signal_error("format", lines, parent = error, call = task$frame)
    }
  )
}

# I() keeps a vector of length 1 an array in the file.
annotations_to_store <- function(annotations) {
  stored <- lapply(annotations, I)
  if (!is.null(stored[["input_shape"]])) {
    stored$input_shape <- lapply(annotations$input_shape, \(x) I(as.integer(x)))
  }
  scalars <- c("output", "outcome", "precision", "sparse", "link")
  scalars <- intersect(names(annotations), scalars)
  stored[scalars] <- annotations[scalars]
  features <- ask_encoders(annotations, "requires")
  stored$requires <- if (length(features) > 0) I(features)
  rlang::set_names(stored, as.character(names(stored)))
}

read_labels <- function(x, arg, description, annotations, task) {
  labels <- if (is.atomic(x)) enc2utf8(as.character(x))
  valid <- length(labels) > 0 && !anyNA(labels) && all(validUTF8(labels))
  if (valid && arg == "classes") {
    labels <- make_unique(labels)
  }
  if (!valid || anyDuplicated(labels)) {
    abort_task(
      task,
      x = if (arg == "classes") {
        "{.arg classes} must be names, without NA."
      } else {
        "{.arg {arg}} must be distinct names, without NA."
      }
    )
  }
  labels
}

read_output <- function(x, description, annotations, task) {
  names <- names(description$outputs)
  if (is_one_whole(x, 1, length(names))) {
    x <- names[[x]]
  }
  check_choice(x, names, "output", task$frame)
  x
}

read_input_shape <- function(x, description, annotations, task) {
  ports <- description$inputs
  if (length(ports) == 1 && (!is.list(x) || length(x) == 0)) {
    x <- rlang::set_names(list(x), names(ports))
  }
  if (!is.list(x) || !all(rlang::names2(x) %in% names(ports))) {
    abort_task(
      task,
      x = "{.arg input_shape} must be a list named by the model's inputs.",
      i = "They are {format_names(names(ports))}."
    )
  }
  read_one <- function(shape, port) {
    if (length(shape) > 0 && !are_whole(shape, 1)) {
      abort_task(
        task,
        x = "{.arg input_shape} must hold positive whole numbers."
      )
    }
    shape <- as.double(shape)
    if (!is.null(port$shape) && !shapes_agree(c(NA, shape), port$shape)) {
      abort_task(
        task,
        x = paste(
          "Input {quoted(port$name)} expects shape",
          "{format_shape(port$shape, TRUE)},",
          "and {.arg input_shape} gives {format_shape(c(NA, shape), TRUE)}."
        ),
        i = "Give the shape of one example, without the first axis."
      )
    }
    shape
  }
  Map(read_one, x, ports[names(x)])
}

read_scaling <- function(x, arg, description, annotations, task) {
  if (!is.numeric(x) || length(x) == 0 || !all(is.finite(x))) {
    abort_task(task, x = "{.arg {arg}} must hold finite numbers.")
  }
  if (arg == "scale" && any(x == 0)) {
    abort_task(task, x = "{.arg scale} is a divisor, and cannot be zero.")
  }
  if (length(dim(x)) > 1) {
    x <- flatten_scaling(
      x,
      arg,
      first_example_shape(description, annotations),
      task
    )
  }
  # Names are kept until there are features to match them to.
  rlang::set_names(as.double(x), if (length(x) > 1) names(x))
}

# An array stretches over one example, or over a batch of one.
flatten_scaling <- function(x, arg, example, task) {
  shape <- dim(x)
  if (length(shape) == length(example) + 1 && shape[[1]] == 1) {
    shape <- shape[-1]
  }
  same_rank <- length(shape) == length(example)
  if (length(x) == 1 || (same_rank && shape[[1]] == length(x))) {
    return(drop(x))
  }
  if (length(example) > 0 && !anyNA(example)) {
    if (same_rank && all(shape == example | shape == 1)) {
      positions <- Map(\(from, to) rep_len(seq_len(from), to), shape, example)
      return(as.vector(do.call(`[`, c(list(array(x, shape)), positions))))
    }
    if (shapes_agree(shape[shape != 1], example[example != 1])) {
      return(as.vector(x))
    }
  }
  abort_task(
    task,
    x = paste(
      "{.arg {arg}} has shape {format_shape(dim(x))},",
      "but one example has shape {format_shape(example)}."
    ),
    i = if (is.null(example) || anyNA(example)) "Give {.arg input_shape} too."
  )
}

order_by_features <- function(annotations, task) {
  features <- annotations[["features"]]
  for (arg in c("center", "scale")) {
    x <- annotations[[arg]]
    if (!is.null(features) && !is.null(names(x))) {
      annotations[[arg]] <- unname(x[match_columns(names(x), features, task)])
    }
  }
  annotations
}

first_example_shape <- function(description, annotations) {
  if (length(description$inputs) > 0) {
    expected_shape(description$inputs[[1]], annotations)[-1]
  }
}

# Checks the facts against each other, and against the shapes that are known.
check_annotations <- function(annotations, description, task) {
  ports <- description$inputs
  about_input <- intersect(
    names(annotations),
    c(setdiff(names(encoder_table()), c("text", "features")), "center", "scale")
  )
  scales <- any(about_input %in% c("center", "scale"))
  if (length(about_input) > 0 && length(ports) != 1) {
    abort_task(
      task,
      x = "Only a model with one input takes {.arg {about_input}}."
    )
  }
  if (scales && !is_float_type(ports[[1]]$type)) {
    abort_task(task, x = "The input holds integers, which cannot be scaled.")
  }
  example <- first_example_shape(description, annotations)
  if (!is.null(example) && !anyNA(example)) {
    check_scaling(annotations, example, task)
  }
  if (!is.null(example)) {
    lapply(encoders_of(annotations), \(encoder) encoder$check(example, task))
  }
  scored <- scored_output(description, annotations)
  shape <- if (!is.null(scored)) description$outputs[[scored]]$shape
  if (
    !is.null(annotations[["classes"]]) &&
      length(shape) == 2 &&
      !is.na(shape[[2]])
  ) {
    check_class_count(annotations[["classes"]], shape[[2]], task)
  }
}

# Values are recycled in R's order, so those for the first axis repeat along the
# others.
check_scaling <- function(annotations, example, task) {
  for (arg in c("center", "scale")) {
    count <- length(annotations[[arg]])
    if (count > 1 && !count %in% c(example[1], prod(example))) {
      abort_task(
        task,
        x = paste(
          "{.arg {arg}} has {count} values,",
          "but one example has shape {format_shape(example)}."
        ),
        i = "Give one value, one per feature or channel, or a whole example."
      )
    }
  }
}
