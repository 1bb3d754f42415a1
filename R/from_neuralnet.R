neuralnet_source <- function(fit, rep, task) {
  if (length(fit$weights) == 0) {
    abort_task(
      task,
      x = "It has no weights, since its training did not converge.",
      i = "Train it again with a larger {.arg stepmax} or {.arg threshold}."
    )
  }
  check_count(
    rep %||% 0,
    most = length(fit$weights),
    arg = "rep",
    call = task$frame
  )
  layers <- fit$weights[[rep]]
  activations <- rep_len(list(fit$act.fct), length(layers))
  activations[length(layers)] <- list(
    if (!fit$linear.output) fit[["output.act.fct"]] %||% fit$act.fct
  )

  network <- new_network()
  y <- "x"
  for (i in seq_along(layers)) {
    # A weight that was excluded is NA.
    y <- add_dense(network, y, replace(layers[[i]], is.na(layers[[i]]), 0))
    if (!is.null(activations[[i]])) {
      y <- add_node(network, neuralnet_activation(activations[[i]], task), y)
    }
  }
  widths <- c(nrow(layers[[1]]) - 1, ncol(layers[[length(layers)]]))
  network_source(
    network,
    y,
    widths,
    "neuralnet",
    neuralnet_annotations(fit, task)
  )
}

neuralnet_activation <- function(activation, task) {
  known <- c(logistic = "Sigmoid", tanh = "Tanh", relu = "Relu")
  type <- attr(activation, "type")
  if (!rlang::is_string(type, names(known))) {
    abort_task(
      task,
      kind = "unsupported",
      x = "Its {.arg act.fct} is an R function, and ferry keeps no code.",
      i = "Train it with {.code act.fct = \"logistic\"} or {.code \"tanh\"}."
    )
  }
  known[[type]]
}

neuralnet_annotations <- function(fit, task) {
  variables <- fit$model.list$variables
  responses <- fit$model.list$response
  columns <- colnames(fit$data)
  # A factor's levels take the place of its name among the responses.
  has_classes <- length(responses) > 1 &&
    (!fit$linear.output || !any(responses %in% columns))
  annotations <- list(
    features = gsub("^`|`$", "", variables),
    classes = if (has_classes) responses,
    link = if (has_classes || !fit$linear.output) "identity"
  )
  expressions <- lapply(variables, \(x) {
    if (x %in% columns) as.name(x) else str2lang(x)
  })
  if (!all(vapply(expressions, is.name, NA))) {
    describe <- \(x) {
      list(expression = describe_expression(x, globalenv(), task))
    }
    annotations$design <- list(
      intercept = FALSE,
      variables = lapply(expressions, describe),
      terms = lapply(seq_along(variables), \(i) list(list(variable = i)))
    )
  }
  annotations
}
