#' Predict in the background
#'
#' `ferry_submit()` starts a [prediction][predict.ferry_model()] and returns at
#' once, so that R can do other work, such as serving an app's other visitors.
#' It gives you a *request*, from which to collect the answer later. See
#' `vignette("serving")`.
#'
#' * `ferry_ready()` says whether the request has finished or failed.
#' * `ferry_collect()` waits for it, and gives its result or its error. You may
#'   call it more than once. Interrupting the wait does not end the request.
#' * `ferry_cancel()` stops it; collecting it is then a `ferry_error_cancelled`.
#'   A request that you no longer hold is cancelled at garbage collection.
#' * `promises::as.promise()` takes a request, so Shiny's `ExtendedTask` and a
#'   plumber endpoint can return one. Examples of both are in
#'   `system.file("examples", package = "ferry")`.
#'
#' @section Order:
#' A model answers its requests in the order that they came, and `predict()`
#' waits its turn too. You may collect them in any order. To let short requests
#' overtake long ones, load the model twice.
#'
#' To save time, requests that are waiting run as one batch of up to 256 rows,
#' if ferry knows that the model's rows do not affect each other. If that batch
#' fails, each request is tried again alone.
#'
#' @section Failures:
#' A crash or a time limit fails only the request that was running. The others
#' carry on in a new worker, as they do if you cancel the running one. That
#' worker starts when you next submit, predict, collect or call `ferry_ready()`.
#' A promise does so by itself.
#'
#' The input of a model's open requests may take half of the free memory, and no
#' more than its `memory_limit`. Past that, `ferry_submit()` gives a
#' `ferry_error_memory`. A request belongs to the process that submitted it: in
#' a fork, or once read back from a file, it gives a `ferry_error_input`.
#'
#' @inheritParams predict.ferry_model
#' @inheritParams ferry_save
#' @param timeout The seconds to allow from now, with the time spent waiting for
#'   earlier requests.
#' @param request,x A request from `ferry_submit()`.
#' @returns `ferry_submit()` returns a request, `ferry_ready()` `TRUE` or
#'   `FALSE`, `ferry_collect()` what `predict()` would, and `ferry_cancel()` the
#'   request, invisibly.
#' @export
#' @examples
#' test <- readRDS(ferry_example("fashion-test"))
#' model <- ferry_load(ferry_example("fashion")) |>
#'   ferry_annotate(classes = levels(test$labels))
#'
#' request <- ferry_submit(model, test$images, type = "class")
#' ferry_ready(request)
#' head(ferry_collect(request))
ferry_submit <- function(
  model,
  newdata,
  type = "raw",
  ...,
  batch_size = NULL,
  timeout = Inf,
  top = NULL,
  new_data
) {
  check_no_dots(...)
  check_model(model)
  type <- answer_type(type, model)
  if (!missing(new_data)) {
    newdata <- renamed_data(new_data, missing(newdata))
  }
  check_count(batch_size)
  task <- new_task("Can't submit the request.", timeout)
  if (!is.null(top)) {
    type <- top_type(top)
  }
  arrays <- encode(inputs_of(model, task), newdata, task)
  request <- enqueue(model, arrays, task, type, batch_size)
  structure(request, class = "ferry_request")
}

#' @rdname ferry_submit
#' @export
ferry_ready <- function(request) {
  check_request(request)
  if (is.null(request$handle)) {
    return(TRUE)
  }
  tend_queue(request$model, new_task("Can't ask after the request."))
  has_ended(request)
}

#' @rdname ferry_submit
#' @export
ferry_collect <- function(request) {
  check_request(request)
  task <- new_task("Can't predict.")
  if (is.null(request$value)) {
    value <- decode(collect_request(request, task), task)[[1]]
    request$value <- if (request$types == "top") as_ranking(value) else value
  }
  release_request(request)
  request$value
}

#' @rdname ferry_submit
#' @export
ferry_cancel <- function(request) {
  check_request(request)
  if (!is.null(request$handle)) {
    request$outcome <- list(is_cancelled = TRUE)
    release_request(request)
    tend_queue(request$model, new_task("Can't cancel the request."))
  }
  invisible(request)
}

#' @rdname ferry_submit
#' @export
print.ferry_request <- function(x, ...) {
  state <- if (!is.null(x$value)) {
    "collected"
  } else if (is.null(x$handle)) {
    "cancelled"
  } else if (!request_is_ours(x$handle)) {
    "of another process"
  } else if (has_ended(x)) {
    "ready"
  } else {
    "open"
  }
  rows <- rows_in(x$arrays)
  noun <- if (rows == 1) " row, " else " rows, "
  cat("<ferry_request> ", format_count(rows), noun, state, "\n", sep = "")
  invisible(x)
}

#' @exportS3Method promises::as.promise
as.promise.ferry_request <- function(x) {
  # nolint: object_name_linter.
  check_request(x)
  promises::promise(function(resolve, reject) {
    # Short requests are noticed at once, and long ones cost few polls.
    poll <- function(delay) {
      tryCatch(
        if (ferry_ready(x)) {
          resolve(ferry_collect(x))
        } else {
          later::later(\() poll(min(2 * delay, 0.02)), delay)
        },
        error = reject
      )
    }
    poll(0.001)
  })
}

#' @exportS3Method promises::is.promising
is.promising.ferry_request <- function(x) TRUE # nolint: object_name_linter.

check_request <- function(
  request,
  arg = rlang::caller_arg(request),
  call = caller_env()
) {
  is_request <- !missing(request) &&
    inherits(request, "ferry_request") &&
    is.environment(request)
  if (!is_request) {
    abort_argument(request, "a request from `ferry_submit()`", arg, call)
  }
  if (!is.null(request$handle) && !request_is_ours(request$handle)) {
    abort_ferry(
      "input",
      c(
        "This request belongs to the process that submitted it.",
        x = "It has crossed a fork, or was saved and read back.",
        i = "Collect it there, and pass on or save its result."
      ),
      call = call
    )
  }
}

has_ended <- function(request) {
  queue_wait(session_of(request$model)$queue, request$handle, 0)
}

release_request <- function(request) {
  if (!is.null(request$handle)) {
    request_release(request$handle)
    request$handle <- NULL
  }
}
