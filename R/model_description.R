# What the worker reports about a model. In R, an open size is NA, and a shape
# whose rank is open too is NULL.

read_description <- function(description) {
  read_ports <- function(ports) {
    names(ports) <- vapply(ports, \(port) port$name, "")
    lapply(ports, function(port) {
      port$shape <- read_shape(port$shape)
      port$implied <- read_shape(port$implied)
      port$stand_ins <- unlist(lapply(port$stand_ins, \(x) x %||% NA))
      port
    })
  }
  description$inputs <- read_ports(description$inputs)
  description$outputs <- read_ports(description$outputs)
  description
}

read_shape <- function(sizes) {
  if (!is.null(sizes)) {
    sizes <- as.double(sizes)
    replace(sizes, sizes < 0, NA)
  }
}

description_of <- function(model, task) {
  session <- session_of(model)
  if (is.null(session$description)) {
    start_worker(session, model$options, task, bytes = model$image)
  }
  session$description
}

# The shape that data for this input must have, with the axis of examples.
required_shape <- function(port, annotations) {
  stated <- annotations$input_shape[[port$name]]
  if (is.null(stated)) port$shape else c(port$shape[1] %||% NA, stated)
}

# The same, with open sizes filled in where the weights imply them.
expected_shape <- function(port, annotations) {
  if (is.null(annotations$input_shape[[port$name]])) {
    port$implied
  } else {
    required_shape(port, annotations)
  }
}

shapes_agree <- function(shape, pattern) {
  length(shape) == length(pattern) && all(shape == pattern, na.rm = TRUE)
}

# The part of a command that says what is known of the model's inputs. A model
# that takes text is described by one of up to that many `tokens`.
known_shapes <- function(model, task, tokens = 16) {
  description <- description_of(model, task)
  list(
    examples = known_examples(description, model$annotations) %||%
      text_examples(description, model$annotations, tokens),
    stated = !is.null(model$annotations[["input_shape"]])
  )
}

abort_unknown_shape <- function(task, remedy) {
  abort_task(
    task,
    x = "The shape of the model's input is not known.",
    i = remedy
  )
}

# One example's shape for each input, as the worker takes them. NULL unless all
# are known, and all inputs but scalars share their first axis.
known_examples <- function(description, annotations) {
  shapes <- lapply(unname(description$inputs), expected_shape, annotations)
  known <- vapply(shapes, \(shape) !is.null(shape) && !anyNA(shape[-1]), NA)
  firsts <- lapply(shapes[lengths(shapes) > 0], `[`, 1)
  known <- known & are_plain_ports(description$inputs)
  if (all(known) && length(unique(firsts)) == 1) {
    lapply(shapes, \(shape) I(shape[-1]))
  }
}
