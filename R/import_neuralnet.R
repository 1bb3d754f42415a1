neuralnet_source <- function(fit, caller, task, rep = 1) {
  if (length(fit$weights) == 0) {
    abort_task(
      task,
      x = "It has no weights, since its training did not converge.",
      i = "Train it again with a larger {.arg stepmax} or {.arg threshold}."
    )
  }
  check_count(rep, most = length(fit$weights), call = task$frame)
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
  is_coded <- is.logical(fit$response) && !any(responses %in% columns)
  has_classes <- length(responses) > 1 && (!fit$linear.output || is_coded)
  annotations <- list(
    features = gsub("^`|`$", "", variables),
    classes = if (has_classes) neuralnet_classes(fit),
    link = if (has_classes || !fit$linear.output) "identity"
  )
  expressions <- lapply(variables, \(x) {
    if (x %in% columns) as.name(x) else str2lang(x)
  })
  if (!all(vapply(expressions, is.name, NA))) {
    scope <- formula_scope(globalenv(), \() fit$data, nrow(fit$data), task)
    nodes <- describe_variables(expressions, scope)
    annotations$design <- with_columns(list(intercept = FALSE), nodes)
  }
  annotations
}

# neuralnet sorts a factor's columns by label, but names them in the order in
# which the labels first appear.
neuralnet_classes <- function(fit) {
  names <- fit$model.list$response
  is_term <- function(name) {
    used <- tryCatch(all.vars(str2lang(name)), error = \(error) NULL)
    length(used) > 0 && all(used %in% colnames(fit$data))
  }
  if (!is.logical(fit$response) || all(vapply(names, is_term, NA))) {
    return(names)
  }
  names[rank(apply(fit$response, 2, which.max))]
}
