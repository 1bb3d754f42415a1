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

vector_stream <- function(vectors, planned = FALSE) {
  arrays <- lapply(vectors, \(x) list(data = x, shape = length(x)))
  ports <- lapply(vectors, \(x) list(type = "float64"))
  new_stream(arrays, ports, NULL, "double", planned = planned)
}

# Takes the outputs that the last reply described.
fetch_outputs <- function(session, task) {
  exchange(session, task, list(command = "fetch"), vector_stream(list(), TRUE))
}

# The first complete examples, up to `most`, in double precision.
example_stream <- function(model, arrays, most, arg, task) {
  by_row <- lapply(arrays, function(array) {
    matrix(unlist(array$data, use.names = FALSE), array$shape[[1]])
  })
  complete <- which(Reduce(`&`, lapply(by_row, stats::complete.cases)))
  if (length(complete) == 0) {
    abort_task(task, x = "{.arg {arg}} must have a complete row.")
  }
  rows <- utils::head(complete, most)
  take <- function(values, array) {
    list(data = values[rows, ], shape = c(length(rows), array$shape[-1]))
  }
  ports <- description_of(model, task)$inputs
  new_stream(
    Map(take, by_row, arrays),
    ports,
    model$annotations,
    "double",
    planned = FALSE
  )
}

# The part of a request that describes such a stream.
stream_shapes <- function(stream) {
  list(
    examples = lapply(unname(stream$inputs), \(input) I(input$shape[-1])),
    stated = TRUE,
    rows = stream$inputs[[1]]$shape[[1]]
  )
}

# While the worker plans, a layer's complaint may be about the arrays' shapes.
ask_for_plan <- function(model, task, request, arrays, by_rows) {
  ports <- description_of(model, task)$inputs
  task$misfit_context <- \() {
    shapes_context(arrays, ports, model$annotations, by_rows, task)
  }
  plan <- ask_worker(model, task, request)
  task$misfit_context <- \() NULL
  note_placement(session_of(model), plan)
  plan
}

plan_rows <- function(model, task, arrays, batch_size = NULL) {
  request <- list(
    command = "plan_rows",
    examples = lapply(unname(arrays), \(array) I(array$shape[-1])),
    rows = arrays[[1]]$shape[[1]],
    batch_size = batch_size,
    most_batch = session_of(model)$most_batch
  )
  ask_for_plan(model, task, request, arrays, TRUE)
}

# Runs what the worker has just planned, and returns the outputs as R arrays.
run_planned <- function(model, task, plan, arrays, ...) {
  results_of(session_of(model), task, planned_run(model, plan, arrays, ...))
}

# The type of each output that is not a float, named by its number.
integer_outputs <- function(reply) {
  types <- vapply(reply[["outputs"]], \(output) output$type, "")
  rlang::set_names(types, seq_along(types))[!is_float_type(types)]
}

planned_run <- function(
  model,
  plan,
  arrays,
  ...,
  copies = 1L,
  profile = FALSE
) {
  integers <- integer_outputs(plan)
  stream <- new_stream(
    arrays,
    session_of(model)$description$inputs,
    model$annotations,
    model$options$precision,
    # If the outputs' shapes depend on the data, only the run can tell them.
    planned = !is.null(plan[["outputs"]]),
    ...,
    copies = max(copies, if (length(integers) > 0) 3L)
  )
  list(
    request = list(command = "run", profile = profile),
    stream = stream,
    integers = integers
  )
}

# `...` are for exchange().
results_of <- function(session, task, run, ...) {
  task$running <- TRUE
  results <- exchange(session, task, run$request, run$stream, ...)
  if (is.null(results)) {
    return(NULL)
  }
  if (!is.null(task$reply[["placement"]])) {
    session$placement <- session$retreat %||% task$reply[["placement"]]
  }
  integers <- run$integers
  if (!run$stream$planned) {
    integers <- integer_outputs(results)
    results <- fetch_outputs(session, task)
  }
  names(results) <- names(session$description$outputs)
  for (name in names(integers)) {
    i <- as.integer(name)
    results[[i]] <- as_integer_type(results[[i]], integers[[name]], task)
  }
  results
}
