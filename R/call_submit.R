# Asking the worker for a plan, and running it.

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

# All of it but the count of rows, which depends on what runs with them.
rows_command <- function(arrays, batch_size) {
  list(
    command = "plan_rows",
    examples = lapply(unname(arrays), \(array) I(array$shape[-1])),
    shared = shared_inputs(arrays),
    batch_size = batch_size
  )
}

plan_rows <- function(model, task, arrays, batch_size = NULL) {
  request <- rows_command(arrays, batch_size)
  request$rows <- arrays[[1]]$shape[[1]]
  request$most_batch <- session_of(model)$most_batch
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
  scoring = NULL,
  type = "raw",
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
    copies = result_copies(integers, scoring, type)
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
  if (length(task$reply) > 0) {
    note_review(session, task$reply)
  }
  integers <- run$integers
  if (!run$stream$planned) {
    integers <- integer_outputs(results)
    results <- fetch_outputs(session, task)
  }
  as_outputs(results, integers, session$description, task)
}

as_outputs <- function(results, integers, description, task) {
  names(results) <- names(description$outputs)
  for (name in names(integers)) {
    i <- as.integer(name)
    results[[i]] <- as_integer_type(results[[i]], integers[[name]], task)
  }
  results
}
