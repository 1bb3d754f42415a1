# The third step of a call: waiting for its outputs.

# Gives an answer for decode(). `meanwhile` is called while the worker computes.
collect <- function(call, task, meanwhile = NULL) {
  session <- call$session
  repeat {
    outcome <- receive(session, task, rows_to_show(call), meanwhile)
    reply <- outcome[["result"]]
    if (!is.null(reply)) {
      break
    }
    # Nothing of a failed run is kept, since a GPU may report a fault late.
    is_void <- call$is_reused && never_began(outcome)
    if (!is_void && !recovers(session, outcome, was_running = TRUE)) {
      abort_outcome(outcome, task)
    }
    call <- call$again()
  }
  decoder <- call$plan$decoder
  results <- call$sent$results
  if (is.null(call$plan[["outputs"]])) {
    # The outputs' shapes depend on the data, so only the run could tell them.
    decoder$integers <- integer_outputs(reply)
    results <- fetch_outputs(session, task, reply, decoder)
    reply$strings <- attr(results, "strings")
    attr(results, "strings") <- NULL
  }
  if (call$sent$misfit[[2]] > 0) {
    warn_of_misfit(call$sent$misfit, call$arrays, task)
  }
  new_answer(session, reply, results, decoder, call$arrays, task)
}

rows_to_show <- function(call) {
  if (call$plan$layout$by_rows) rows_in(call$arrays)
}

# `results` are the outputs as the bridge wrote them, and `reply` is the
# worker's to the run.
new_answer <- function(session, reply, results, decoder, arrays, task) {
  if (!is.null(reply[["placement"]])) {
    # A model that is planned as it runs is placed anew by each run.
    note_placement(session, reply$placement)
  }
  warn_of_half(session, task, arrays)
  warn_of_fallback(session, task)
  if (length(decoder$integers) > 0) {
    results <- with_own_types(results, decoder$integers, reply$strings, task)
  }
  for (name in names(decoder$column_names)) {
    colnames(results[[name]]) <- decoder$column_names[[name]]
  }
  answer <- list(
    outputs = results,
    decoder = decoder,
    row_names = if (!is.null(decoder$scoring)) arrays[[1]]$row_names,
    reply = reply
  )
  if (is.null(decoder$by_token)) {
    answer
  } else {
    text_answer(answer, arrays[[1]], task)
  }
}

# `misfit` is as src/r_inputs.h has it.
warn_of_misfit <- function(misfit, arrays, task) {
  value <- misfit[[1]]
  input <- arrays[[misfit[[2]]]]$input
  name <- input$name
  is_scaled <- length(c(input$center, input$scale)) > 0
  rlang::warn(
    interpolate(c(
      "Input {quoted(name)} has numbers that single precision cannot hold.",
      `!` = paste0(
        "The first is {format(value)}",
        if (is_scaled) ", before it is centred and scaled",
        ". Such numbers become infinite or zero."
      ),
      i = "Rescale the data, or load with {.code precision = \"double\"}."
    )),
    class = "ferry_warning_precision",
    input = name,
    value = value,
    call = task$frame
  )
}
