# A server predicts a row at a time, and checking and planning cost far more
# than the row. So a call like the last one runs the same plan again.
#
# The worker keeps its plan until another request, and exchange() then forgets
# the call. Only runs on the CPU are remembered, since those need no recovery.

remember_call <- function(session, model, newdata, types, batch_size, outcome) {
  inputs <- outcome$run$stream$inputs
  shapes <- lapply(inputs, \(input) unclass(input$shape))
  # A plan is made for the memory that is free, so a large call looks again.
  if (session$placement$device != "cpu" || sum(vapply(shapes, prod, 0)) > 1e6) {
    return(invisible())
  }
  is_as_given <- is.double(newdata) &&
    inputs[[1]]$stored != "int64" &&
    rlang::is_reference(inputs[[1]]$data, newdata)
  run <- outcome$run
  run$stream$inputs <- lapply(inputs, replace, "data", list(NULL))
  session$last_call <- list(
    settings = list(model$annotations, types, batch_size),
    form = if (is_as_given) form_of(newdata),
    shapes = shapes,
    run = run,
    scoring = outcome$scoring
  )
}

last_call_with <- function(session, settings) {
  last <- session$last_call
  if (identical(last$settings, settings)) last
}

# All that examples_for() looks at in an array of doubles.
form_of <- function(x) {
  list(dim(x), dimnames(x)[-1], oldClass(x))
}

examples_like <- function(last, newdata) {
  is_like <- !missing(newdata) &&
    is.double(newdata) &&
    length(dim(newdata)) > 1 &&
    identical(form_of(newdata), last$form)
  if (is_like) {
    row_names <- dimnames(newdata)[[1]]
    list(list(data = newdata, shape = last$shapes[[1]], row_names = row_names))
  }
}

# NULL if the plan does not suit, or its worker has gone.
predict_again <- function(session, last, arrays, task) {
  if (is.null(last) || is.null(session$last_call)) {
    return(NULL)
  }
  # Each level of a nested assignment is a copy, so the levels are kept apart.
  run <- last$run
  stream <- run$stream
  inputs <- stream$inputs
  for (i in seq_along(arrays)) {
    array <- arrays[[i]]
    input <- inputs[[i]]
    is_alike <- identical(array$shape, last$shapes[[i]]) &&
      (!input$is_shared || isTRUE(array$is_shared))
    if (!is_alike) {
      return(NULL)
    }
    input[["data"]] <- array$data
    inputs[[i]] <- input
  }
  stream[["inputs"]] <- inputs
  if (is.null(last$scoring)) {
    stream["row_names"] <- list(arrays[[1]]$row_names)
  }
  run[["stream"]] <- stream
  task$rows <- last$shapes[[1]][[1]]
  results <- if (!is.null(session$worker)) {
    results_of(session, task, run, forgive_idle_death = TRUE)
  }
  if (!is.null(results)) {
    session$last_call <- last
    list(results = results, scoring = last$scoring)
  }
}
