# Builds a graph in R, in the form that docs/format.md describes. Its one input
# is "x", and its one output "y".

# `weights` names the `arrays` that are values, and not parts of attributes.
# `type` is that of the latest layer, which new weights must share. All
# nodes take one `opset`, since an ONNX export has only one.
new_network <- function(input_type = "float64", opset = 17) {
  rlang::new_environment(list(
    opset = opset,
    nodes = list(),
    arrays = list(),
    weights = character(),
    input_type = input_type,
    type = input_type
  ))
}

add_array <- function(network, values, shape, type) {
  force(values)
  name <- paste0("weight", length(network$arrays) + 1)
  network$arrays[[name]] <- source_array(name, values, shape, type)
  name
}

# These return the name of the new value.
add_weight <- function(network, values) {
  shape <- dim(values) %||% if (length(values) > 1) length(values)
  in_rows <- if (is.matrix(values)) t(values) else values
  name <- add_array(network, in_rows, shape, network$type)
  network$weights <- c(network$weights, name)
  name
}

# An input is a value's name, or numbers to keep as a weight.
add_node <- function(network, op, ..., .attributes = list(), .opset = NULL) {
  as_value <- \(x) if (is.character(x)) x else add_weight(network, x)
  inputs <- unlist(lapply(list(...), as_value))
  force(.attributes)
  name <- paste0(tolower(sub(".*[.]", "", op)), length(network$nodes) + 1)
  network$nodes[[name]] <- list(
    name = name,
    op = op,
    opset = .opset %||% network$opset,
    inputs = I(inputs),
    outputs = I(name),
    attributes = rlang::set_names(.attributes, rlang::names2(.attributes))
  )
  name
}

# Those from `first` to `last`, which count from 1.
add_columns <- function(network, x, first, last) {
  as_weight <- function(value) {
    name <- add_array(network, value, 1, "int64")
    network$weights <- c(network$weights, name)
    name
  }
  axis <- as_weight(1)
  add_node(network, "Slice", x, as_weight(first - 1), as_weight(last), axis)
}

add_cast <- function(network, x, type) {
  force(x)
  network$type <- type
  code <- c(float32 = 1L, float64 = 11L)[[type]]
  add_node(network, "Cast", x, .attributes = list(to = list(int = code)))
}

# The first row of `weights` is the bias.
add_dense <- function(network, x, weights) {
  bias <- array(weights[1, ])
  add_node(network, "Gemm", x, weights[-1, , drop = FALSE], bias)
}

network_source <- function(network, result, widths, origin, annotations) {
  last <- add_node(network, "Identity", result)
  network$nodes[[last]]$outputs <- I("y")
  port <- \(name, type, width) {
    list(list(name = name, type = type, shape = c(-1, width)))
  }
  graph <- list(
    inputs = port("x", network$input_type, widths[[1]]),
    outputs = port("y", network$type, widths[[length(widths)]]),
    weights = as.list(rlang::set_names(network$weights)),
    nodes = unname(network$nodes)
  )
  annotations <- annotations_to_store(Filter(Negate(is.null), annotations))
  list(
    model = list(origin = origin, annotations = annotations, graph = graph),
    arrays = unname(network$arrays)
  )
}

# Adds layers after a source's last. `extend(network, y)` gives the new result.
extend_source <- function(source, extend, width = NULL) {
  graph <- source$model$graph
  last <- length(graph$nodes)
  named <- \(items) rlang::set_names(items, vapply(items, \(x) x$name, ""))
  network <- new_network(graph$inputs[[1]]$type)
  network$type <- graph$outputs[[1]]$type
  network$nodes <- named(graph$nodes[-last])
  network$arrays <- named(source$arrays)
  network$weights <- as.character(names(graph$weights))
  network_source(
    network,
    extend(network, unclass(graph$nodes[[last]]$inputs)),
    c(source_width(source), width %||% graph$outputs[[1]]$shape[[2]]),
    source$model$origin,
    source_annotations(source)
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
