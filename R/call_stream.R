# Arrays on their way to and from the worker.

# `arrays` are list(data, shape), one for each port. src/r_inputs.h and
# src/r_outputs.h describe the other arguments.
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
      name = port$name,
      data = array$data,
      shape = I(array$shape),
      stored = if (is_float_type(port$type)) float else "int64",
      center = annotations[["center"]],
      scale = annotations[["scale"]],
      is_shared = isTRUE(array$is_shared) || is_scalar_port(port)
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
    array$data <- values[rows, ]
    array$shape[[1]] <- length(rows)
    array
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
    shared = shared_inputs(stream$inputs),
    stated = TRUE,
    rows = stream$inputs[[1]]$shape[[1]]
  )
}

# The inputs that have one number for all the examples, counted from 0.
shared_inputs <- function(arrays) {
  is_shared <- vapply(unname(arrays), \(array) isTRUE(array$is_shared), NA)
  I(which(is_shared) - 1L)
}

# `misfit` is as src/r_inputs.h has it. One call warns once.
warn_of_misfit <- function(misfit, stream, task) {
  if (misfit[[2]] == 0 || isTRUE(task$is_warned_of_misfit)) {
    return(invisible())
  }
  task$is_warned_of_misfit <- TRUE
  value <- misfit[[1]]
  input <- stream$inputs[[misfit[[2]]]]$name
  scaled <- stream$inputs[[misfit[[2]]]][c("center", "scale")]
  rlang::warn(
    interpolate(c(
      "Input {quoted(input)} has numbers that single precision cannot hold.",
      `!` = paste0(
        "The first is {format(value)}",
        if (any(lengths(scaled) > 0)) ", before it is centred and scaled",
        ". Such numbers become infinite or zero."
      ),
      i = "Rescale the data, or load with {.code precision = \"double\"}."
    )),
    class = "ferry_warning_precision",
    input = input,
    value = value,
    call = task$frame
  )
}
