# A model's inputs, each with all that its annotations say of it:
#   name, type, shape  as the graph declares them
#   required       the shape that data must have, with NA for an open size
#   expected       the same, with the sizes that the weights imply
#   is_alone       whether the model has no other
#   is_scalar      whether it has no axes, and so one number for all examples
#   stored         the type in which it crosses to the worker
#   center, scale  which the bridge applies on the way
#   takes_missing, stand_ins  for each column, recycled: whether the model says
#                  what becomes of NA, and what is sent in its place
#   fragile_labels  known strings that a text file's reader must leave alone
#   encoders       see R/encoder.R
#   names_columns  whether one of those needs columns by name
#   note           optional advice for shapes that do not suit it
# The list has the attribute `encode_all`, if an encoder has that function.
new_inputs <- function(ports, annotations, precision) {
  encoders <- encoders_of(annotations)
  inputs <- lapply(ports, function(port) {
    is_wide <- precision == "double" || isTRUE(port$is_exact)
    float <- if (is_wide) "float64" else "float32"
    list(
      name = port$name,
      type = port$type,
      shape = port$shape,
      required = required_shape(port, annotations),
      expected = expected_shape(port, annotations),
      is_alone = length(ports) == 1,
      is_scalar = identical(port$shape, double()),
      stored = if (is_float_type(port$type)) float else "int64",
      center = annotations[["center"]],
      scale = annotations[["scale"]],
      takes_missing = port$takes_missing,
      stand_ins = port$stand_ins,
      fragile_labels = unlist(port$fragile_labels),
      encoders = encoders,
      names_columns = any(vapply(encoders, \(x) !is.null(x$columns), NA))
    )
  })
  joint <- Find(\(x) !is.null(x$encode_all), encoders)
  structure(inputs, encode_all = joint$encode_all)
}

# Making them costs more than predicting a row, so the session keeps the latest.
inputs_of <- function(model, task, session = session_of(model)) {
  known <- session$inputs
  if (is.null(known) || !identical(known$annotations, model$annotations)) {
    description <- description_of(model, task)
    check_plain_ports(c(description$inputs, description$outputs), task)
    ports <- description$inputs
    known <- session$inputs <- list(
      annotations = model$annotations,
      inputs = new_inputs(ports, model$annotations, model$options$precision)
    )
  }
  known$inputs
}
