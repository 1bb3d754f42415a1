# Builds a graph in R, in the form that docs/format.md describes. Its one input
# is "x", and its one output "y".

new_network <- function() {
  rlang::new_environment(list(nodes = list(), arrays = list()))
}

# These return the name of the new value.
add_weight <- function(network, values) {
  name <- paste0("weight", length(network$arrays) + 1)
  shape <- dim(values) %||% if (length(values) > 1) length(values)
  network$arrays[[name]] <- source_array(
    name,
    if (is.matrix(values)) t(values) else values,
    shape,
    "float64"
  )
  name
}

add_node <- function(network, op, ...) {
  inputs <- c(...)
  name <- paste0(tolower(op), length(network$nodes) + 1)
  network$nodes[[name]] <- list(
    name = name,
    op = op,
    opset = 17,
    inputs = I(inputs),
    outputs = I(name),
    attributes = rlang::set_names(list(), character())
  )
  name
}

# The first row of `weights` is the bias.
add_dense <- function(network, x, weights) {
  matrix <- add_weight(network, weights[-1, , drop = FALSE])
  add_node(network, "Gemm", x, matrix, add_weight(network, weights[1, ]))
}

network_source <- function(network, result, widths, origin, annotations) {
  last <- add_node(network, "Identity", result)
  network$nodes[[last]]$outputs <- I("y")
  port <- \(name, width) {
    list(list(name = name, type = "float64", shape = c(-1, width)))
  }
  graph <- list(
    inputs = port("x", widths[[1]]),
    outputs = port("y", widths[[length(widths)]]),
    weights = as.list(rlang::set_names(names(network$arrays))),
    nodes = unname(network$nodes)
  )
  annotations <- annotations_to_store(Filter(Negate(is.null), annotations))
  list(
    model = list(origin = origin, annotations = annotations, graph = graph),
    arrays = unname(network$arrays)
  )
}

# `values` are in row-major order.
source_array <- function(name, values, shape, type) {
  list(
    name = name,
    shape = I(as.double(shape)),
    type = type,
    values = as.double(values)
  )
}
