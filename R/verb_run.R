#' Run a model once, exactly as given
#'
#' The low-level counterpart of [predict()][predict.ferry_model()], for models
#' whose inputs or outputs have no axis of examples. There is no batching, and
#' `NA` gets no special treatment.
#'
#' @inheritParams ferry_save
#' @inheritParams predict.ferry_model
#' @param inputs A named list with an array for each input. Values are
#'   converted to the declared types.
#' @returns A named list with an array for each output. Floats and `int64` are
#'   doubles, narrower integers are integers, and booleans are logical.
#' @export
#' @examples
#' model <- ferry_load(ferry_example("fashion"))
#' outputs <- ferry_run(model, list(data = array(0, c(2, 1, 28, 28))))
#' str(outputs)
ferry_run <- function(model, inputs, ..., timeout = Inf) {
  check_no_dots(...)
  check_model(model)
  task <- new_task("Can't run the model.", timeout)
  ports <- description_of(model, task)$inputs
  annotations <- model$annotations
  if (missing(inputs)) {
    inputs <- NULL
  }

  as_given <- function(data, port) {
    check_numeric(data, port, task)
    is_scalar <- is_scalar_port(port) && length(data) == 1
    shape <- as.double(if (!is_scalar) dim(data) %||% length(data))
    check_array(
      list(data = data, shape = shape),
      port,
      annotations,
      task,
      FALSE
    )
  }
  arrays <- Map(as_given, match_inputs(inputs, ports, "inputs", task), ports)

  shapes <- lapply(unname(arrays), \(array) I(array$shape))
  request <- list(command = "plan_whole", shapes = shapes)
  with_recovery(model, task, function() {
    plan <- ask_for_plan(model, task, request, arrays, FALSE)
    run_planned(model, task, plan, arrays)
  })
}
