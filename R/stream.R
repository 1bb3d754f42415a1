# Arrays on their way to and from the worker.

# `arrays` are list(data, shape), one for each port. src/r_transfer.h describes
# the other arguments.
new_stream <- function(
  arrays,
  ports,
  annotations,
  precision,
  planned = TRUE,
  by_rows = FALSE,
  row_names = NULL,
  copies = 1L
) {
  float <- if (precision == "double") "float64" else "float32"
  input <- function(array, port) {
    list(
      data = array$data,
      shape = I(array$shape),
      stored = if (is_float_type(port$type)) float else "int64",
      center = annotations[["center"]],
      scale = annotations[["scale"]]
    )
  }
  list(
    inputs = Map(input, arrays, ports),
    planned = planned,
    by_rows = by_rows,
    row_names = row_names,
    copies = copies
  )
}

# Runs what the worker has just planned, and returns the outputs as R arrays.
run_planned <- function(model, task, plan, arrays, ..., copies = 1L) {
  session <- session_of(model)
  note_placement(session, plan)
  types <- vapply(plan$outputs, \(output) output$type, "")
  integers <- which(!is_float_type(types))
  stream <- new_stream(
    arrays,
    session$description$inputs,
    model$annotations,
    model$options$precision,
    ...,
    copies = max(copies, if (length(integers) > 0) 3L)
  )
  results <- exchange(session, task, list(command = "run"), stream)
  names(results) <- names(session$description$outputs)
  for (i in integers) {
    results[[i]] <- as_integer_type(results[[i]], types[[i]], task)
  }
  results
}
