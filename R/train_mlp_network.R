# The network that ferry_mlp() trains.

# Each adds its nodes after `x`.
mlp_activations <- local({
  node <- \(op) \(network, x) add_node(network, op, x)
  list(
    relu = node("Relu"),
    elu = node("Elu"),
    gelu = node("Gelu"),
    leaky_relu = node("LeakyRelu"),
    linear = \(network, x) x,
    selu = node("Selu"),
    sigmoid = node("Sigmoid"),
    silu = \(network, x) {
      add_node(network, "Mul", x, add_node(network, "Sigmoid", x))
    },
    softplus = node("Softplus"),
    tanh = node("Tanh")
  )
})

# The weights are zeros. Training draws them from its own seed, so the network
# is the same for a call that resumes. `table` is from describe_table().
mlp_source <- function(table, hidden_units, activation, dropout) {
  outcome <- table$outcome
  widths <- c(
    length(table$features),
    hidden_units,
    length(outcome[["classes"]] %||% outcome$center)
  )
  network <- new_network("float32", if (activation == "gelu") 20 else 17)
  y <- "x"
  for (i in seq_along(widths)[-1]) {
    y <- add_dense(network, y, matrix(0, widths[[i - 1]] + 1, widths[[i]]))
    if (i < length(widths)) {
      y <- mlp_activations[[activation]](network, y)
      y <- if (dropout > 0) add_node(network, "Dropout", y, dropout) else y
    }
  }
  annotations <- table[c("design", "features", "center", "scale")]
  if (is.null(outcome[["classes"]])) {
    scaling <- list(outcome_scaling = c(list(layer = y), outcome))
    annotations <- c(annotations, numeric_outcome(), scaling)
    y <- if (needs_double(outcome)) add_cast(network, y, "float64") else y
    y <- add_node(network, "Mul", y, outcome$scale)
    y <- add_node(network, "Add", y, outcome$center)
  } else {
    annotations <- c(annotations, class_outcome(outcome$classes))
    y <- add_node(network, "Softmax", y)
  }
  network_source(network, y, widths, "mlp", annotations)
}

# Whether float32 would blur the predictions, as it does for times in seconds.
needs_double <- function(outcome) {
  scale <- outcome[["scale"]]
  !is.null(scale) &&
    any(abs(outcome$center) > 1e4 * scale | abs(log10(scale)) > 30)
}
