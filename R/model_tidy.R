#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' Describe a model in a data frame
#'
#' `tidy()` lists a model's layers, and `glance()` sums it up in one row.
#'
#' @param x A model from [ferry_load()] or [as_ferry()].
#' @param ... Must be empty.
#' @returns `tidy()` gives a row for each layer, with the columns of
#'   [summary()][summary.ferry_model()]. `glance()` gives one row: the model's
#'   `origin`; its numbers of `inputs`, `outputs`, `classes` (`NA` unless they
#'   are known), `layers`, `parameters` and `bytes`; and its `device` and
#'   `precision`.
#' @export
#' @examples
#' model <- as_ferry(glm(am ~ wt, binomial, mtcars))
#' tidy(model)
#' glance(model)
tidy.ferry_model <- function(x, ...) {
  check_no_dots(...)
  check_model(x)
  layers <- summary(x)
  list2DF(as.list(layers)[names(layers)])
}

#' @rdname tidy.ferry_model
#' @export
glance.ferry_model <- function(x, ...) {
  check_no_dots(...)
  check_model(x)
  description <- description_of(x, new_task("Can't describe the model."))
  classes <- x$annotations[["classes"]]
  data.frame(
    origin = description$origin,
    inputs = length(description$inputs),
    outputs = length(description$outputs),
    classes = if (is.null(classes)) NA_integer_ else length(classes),
    layers = as.integer(description$layers),
    parameters = as.double(description$parameters),
    bytes = as.double(length(x$image)),
    device = ferry_status(x)$device,
    precision = x$options$precision
  )
}
