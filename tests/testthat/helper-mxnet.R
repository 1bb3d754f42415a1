# Writes small MXNet checkpoints, as its oldest versions did.

# Each layer is list(op, settings, names of its weights), and reads the last.
chain_symbol <- function(..., version = NULL) {
  nodes <- list(list(op = "null", name = "data", inputs = list()))
  for (layer in list(...)) {
    weights <- unlist(layer[-(1:2)])
    inputs <- lapply(length(nodes) - 1 + 0:length(weights), c, 0)
    nodes <- c(
      nodes,
      lapply(weights, \(name) list(op = "null", name = name, inputs = list())),
      list(list(
        op = layer[[1]],
        name = tolower(layer[[1]]),
        param = as.list(layer[[2]]),
        inputs = inputs
      ))
    )
  }
  symbol <- list(nodes = nodes, heads = list(c(length(nodes) - 1, 0)))
  symbol$attrs <- if (!is.null(version)) {
    list(mxnet_version = list("int", version))
  }
  as.character(jsonlite::toJSON(symbol, auto_unbox = TRUE))
}

# Whole numbers as a .params file holds them, in 4 bytes and in 8.
mx_int <- \(x) writeBin(as.integer(x), raw(), size = 4)
mx_long <- \(x) mx_int(rbind(x, 0))

# `arrays` have R's dimensions, and are tagged as being on a GPU.
write_checkpoint <- function(symbol, arrays, prefix = tempfile()) {
  one <- function(x) {
    shape <- rev(dim(x) %||% length(x))
    c(
      mx_int(c(length(shape), shape, 2, 0, 0)),
      writeBin(as.double(x), raw(), size = 4)
    )
  }
  name <- \(x) c(mx_long(nchar(x)), charToRaw(x))
  bytes <- list(
    mx_long(c(0x112, 0, length(arrays))),
    lapply(arrays, one),
    mx_long(length(arrays)),
    lapply(names(arrays), name)
  )
  writeBin(unlist(bytes, use.names = FALSE), paste0(prefix, "-0003.params"))
  writeLines(symbol, paste0(prefix, "-symbol.json"))
  prefix
}

# Four features to three scores.
dense_arrays <- list(
  fc_weight = matrix(c(1:11, -20) / 8, 4),
  fc_bias = c(1, 0, -1)
)
dense_symbol <- function() {
  chain_symbol(list(
    "FullyConnected",
    c(num_hidden = "3"),
    "fc_weight",
    "fc_bias"
  ))
}
dense_scores <- \(columns) {
  crossprod(dense_arrays$fc_weight, columns) + dense_arrays$fc_bias
}
