# nnet numbers its units from 0: the bias, the inputs, the hidden units and the
# outputs. `nconn` says where each one's sources begin in `conn` and `wts`.

nnet_source <- function(fit, caller, task) {
  weights <- nnet_weights(fit, task)
  sizes <- fit$n
  inputs <- 1 + seq_len(sizes[[1]])
  hidden <- 1 + sizes[[1]] + seq_len(sizes[[2]])
  outputs <- sizes[[2]] + seq_len(sizes[[3]])

  network <- new_network()
  if (length(hidden) == 0) {
    y <- add_dense(network, "x", weights[c(1, inputs), outputs, drop = FALSE])
  } else {
    h <- add_dense(network, "x", weights[c(1, inputs), -outputs, drop = FALSE])
    h <- add_clamped_logistic(network, h)
    y <- add_dense(network, h, weights[c(1, hidden), outputs, drop = FALSE])
    skip <- weights[inputs, outputs, drop = FALSE]
    if (any(skip != 0)) {
      y <- add_node(network, "Add", y, add_node(network, "MatMul", "x", skip))
    }
  }
  is_logistic <- !fit$softmax && fit$nsunits == fit$nunits
  if (fit$softmax) {
    y <- add_node(network, "Softmax", y)
  } else if (is_logistic) {
    y <- add_clamped_logistic(network, y)
  }

  annotations <- list(
    classes = nnet_classes(fit),
    link = if (is_logistic) "identity"
  )
  is_multinom <- inherits(fit, "multinom")
  if (!is.null(fit$terms)) {
    # nnet() drops the intercept's column, and multinom() keeps it.
    annotations$design <- describe_design(
      fit$terms,
      fit$xlevels,
      fit$contrasts,
      is_multinom,
      fit_scope(fit, caller, task)
    )
    annotations$features <- make_unique(fit$coefnames)
  }
  network_source(
    network,
    y,
    sizes,
    if (is_multinom) "multinom" else "nnet",
    annotations
  )
}

# A row for each source, and a column for each hidden or output unit.
nnet_weights <- function(fit, task) {
  is_whole <- length(fit$n) == 3 &&
    are_whole(fit$n, 0) &&
    all(fit$n[-2] > 0) &&
    length(fit$nconn) == sum(fit$n) + 2 &&
    is.numeric(fit$wts) &&
    length(fit$wts) == length(fit$conn) &&
    rlang::is_bool(fit$softmax)
  if (!is_whole) {
    abort_task(
      task,
      x = "It lacks parts of what {.fn nnet} returns.",
      i = "Fit it again."
    )
  }
  sources <- 1 + sum(fit$n[1:2])
  weights <- matrix(0, sources, sum(fit$n[2:3]))
  unit <- rep(seq_along(diff(fit$nconn)), diff(fit$nconn))
  weights[cbind(fit$conn + 1, unit - 1 - fit$n[[1]])] <- fit$wts
  weights
}

add_clamped_logistic <- function(network, x) {
  is_low <- add_node(network, "Less", x, -15)
  is_high <- add_node(network, "Greater", x, 15)
  y <- add_node(network, "Where", is_high, 1, add_node(network, "Sigmoid", x))
  add_node(network, "Where", is_low, 0, y)
}

nnet_classes <- function(fit) {
  labels <- if (length(fit$lev) > 0) {
    fit$lev
  } else if (fit$softmax) {
    colnames(fit$fitted.values)
  }
  if (length(labels) == max(fit$n[[3]], 2)) labels
}
