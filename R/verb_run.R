#' Run a model once, exactly as given
#'
#' Gives arrays to the model as they are, and returns all of its outputs. Use it
#' where [predict()][predict.ferry_model()] will not do: when the inputs or
#' outputs do not have one row for each example, or the rows affect each other.
#' The data are not split into batches, and `NA` gets no special treatment.
#'
#' @inheritParams ferry_save
#' @inheritParams predict.ferry_model
#' @param inputs A named list with an array for each input. Values are
#'   converted to the declared types.
#' @returns A named list with an array for each output. Floats and `int64` are
#'   doubles, narrower integers are integers, booleans are logical, and
#'   strings are characters. A `ZipMap` is a matrix with column names.
#' @section Sequences and optional values:
#' Some ONNX models take or give a *sequence*. In R that is a list of up to
#' 100,000 arrays, which may differ in shape. An optional input or output that
#' is absent is `NULL`, and such an input may also be left out.
#' [predict()][predict.ferry_model()] refuses models with such inputs or
#' outputs, but not those that only use sequences or loops inside.
#' @export
#' @examples
#' model <- ferry_load(ferry_example("fashion"))
#' outputs <- ferry_run(model, list(data = array(0, c(2, 1, 28, 28))))
#' str(outputs)
ferry_run <- function(model, inputs, ..., timeout = Inf) {
  check_no_dots(...)
  check_model(model)
  task <- new_task("Can't run the model.", timeout)
  ports <- description_of(model, task)
  wanted <- if (all(are_plain_ports(c(ports$inputs, ports$outputs)))) {
    inputs_of(model, task)
  } else {
    new_inputs(ports$inputs, model$annotations, model$options$precision)
  }
  given <- with_absent_inputs(if (!missing(inputs)) inputs, ports$inputs)
  given <- match_inputs(given, wanted, "inputs", task)
  arrays <- plain_arrays(given, wanted, ports$inputs, task)
  answer <- collect(submit(model, arrays, task, by_rows = FALSE), task)
  with_sequences(answer$outputs, ports$outputs)
}

array_as_given <- function(data, input, task) {
  elements <- elements_of(input)$given(data, input, task)
  is_scalar <- input$is_scalar && length(data) == 1
  shape <- as.double(if (!is_scalar) dim(data) %||% length(data))
  checked_array(c(elements, list(shape = shape)), input, task, FALSE)
}
