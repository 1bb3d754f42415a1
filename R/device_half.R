# What happens when a GPU meets numbers that half precision cannot hold: the
# model goes on in single precision, and says so once.

# `error` is the worker's. A worker's precision is fixed, so it takes a new one.
leave_half <- function(session, error) {
  end_worker(session)
  session$needs_single <- TRUE
  session$half_misfit <- error
}

worker_precision <- function(session, options) {
  if (isTRUE(session$needs_single)) "single" else options$precision
}

warn_of_half <- function(session, task, arrays = NULL) {
  error <- session$half_misfit
  if (is.null(error)) {
    return(invisible())
  }
  session$half_misfit <- NULL
  given <- first_beyond_half(arrays)
  rlang::warn(
    c(
      "Half precision cannot hold some numbers, so the model runs in single.",
      bullets("!", error_cause(error)),
      i = "Rescale the data. `ferry_close()` allows a fresh try."
    ),
    class = "ferry_warning_precision",
    layer = error[["layer"]],
    input = given$input,
    value = given$value,
    call = task$frame
  )
}

# The `input` and `value` of the first finite number that is too large as given.
first_beyond_half <- function(arrays) {
  for (array in arrays) {
    is_scaled <- length(c(array$input$center, array$input$scale)) > 0
    blocks <- if (is.list(array$data)) array$data else list(array$data)
    for (block in Filter(is.double, if (!is_scaled) blocks)) {
      large <- block[is.finite(block) & abs(block) >= 65520]
      if (length(large) > 0) {
        return(list(input = array$input$name, value = large[[1]]))
      }
    }
  }
}
