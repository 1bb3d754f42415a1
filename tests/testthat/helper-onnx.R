# Writes small ONNX models, whose right answers plain R can compute.

pb_varint <- function(x) {
  if (x < 0) {
    return(as.raw(c(128 + x + 128, rep(255, 8), 1))) # only -1 to -128
  }
  digits <- x %/% 128^(0:max(floor(log(x + 0.5, 128)), 0)) %% 128
  as.raw(digits + c(rep(128, length(digits) - 1), 0))
}

# One protobuf field for each number, string or list element of `values`.
pb <- function(number, values) {
  if (is.raw(values)) {
    return(c(pb_varint(number * 8 + 2), pb_varint(length(values)), values))
  }
  one <- function(x) {
    if (is.numeric(x)) {
      return(c(pb_varint(number * 8), pb_varint(x)))
    }
    pb(number, if (is.character(x)) charToRaw(enc2utf8(x)) else x)
  }
  do.call(c, unname(lapply(values, one)))
}

onnx_types <- c(
  float = 1,
  int32 = 6,
  int64 = 7,
  string = 8,
  bool = 9,
  double = 11
)

# NA is an open size.
onnx_port <- function(name, shape = NULL, type = "float") {
  sizes <- lapply(shape, \(size) if (is.na(size)) pb(2, "n") else pb(1, size))
  shape <- if (!is.null(shape)) pb(2, c(raw(), pb(1, sizes)))
  c(pb(1, name), pb(2, pb(1, c(pb(1, onnx_types[[type]]), shape))))
}

# Attributes are integers, in a list if wrapped in I(), or are graphs.
onnx_node <- function(op, inputs, output, ...) {
  attribute <- function(name, x) {
    if (is.raw(x)) {
      return(c(pb(1, name), pb(6, x), pb(20, 5)))
    }
    is_list <- inherits(x, "AsIs")
    c(pb(1, name), pb(if (is_list) 8 else 3, x), pb(20, if (is_list) 7 else 2))
  }
  attributes <- Map(attribute, names(list(...)), list(...))
  name <- pb(3, output[[1]])
  c(pb(1, inputs), pb(2, output), name, pb(4, op), pb(5, attributes))
}

# Integer vectors become int64, and doubles float32.
onnx_weight <- function(name, x) {
  data <- if (is.integer(x)) {
    c(pb(2, 7), pb(7, x))
  } else {
    values <- as.vector(if (is.array(x)) aperm(x) else x)
    c(pb(2, 1), pb(9, writeBin(values, raw(), size = 4)))
  }
  c(pb(1, dim(x) %||% length(x)), pb(8, name), data)
}

write_onnx <- function(
  nodes,
  inputs,
  outputs = "y",
  weights = list(),
  path = tempfile(fileext = ".onnx")
) {
  graph <- c(
    pb(1, nodes),
    pb(5, Map(onnx_weight, names(weights), weights)),
    pb(11, if (is.raw(inputs)) list(inputs) else inputs),
    pb(12, lapply(outputs, onnx_port))
  )
  writeBin(c(pb(1, 8), pb(7, graph), pb(8, pb(2, 17))), path)
  path
}

# A port whose type is wrapped in `containers`, the innermost first.
contained_port <- function(name, containers, shape = NULL, type = "float") {
  sizes <- lapply(shape, \(size) if (is.na(size)) pb(2, "n") else pb(1, size))
  shape <- if (!is.null(shape)) pb(2, c(raw(), pb(1, sizes)))
  declared <- pb(1, c(pb(1, onnx_types[[type]]), shape))
  for (container in containers) {
    declared <- pb(c(sequence = 4, optional = 9)[[container]], pb(1, declared))
  }
  c(pb(1, name), pb(2, declared))
}

load_graph <- function(nodes, inputs, outputs) {
  graph <- c(pb(1, nodes), pb(11, inputs), pb(12, outputs))
  path <- withr::local_tempfile(fileext = ".onnx")
  writeBin(c(pb(1, 8), pb(7, graph), pb(8, pb(2, 17))), path)
  ferry_load(path)
}

# `build` takes a function `op(name, operands..., attributes...)`, and gives the
# name of the output. Operands that are numbers become weights.
build_onnx <- function(build, inputs = onnx_port("x", c(NA, 4))) {
  nodes <- weights <- list()
  op <- function(operator, ..., outputs = 1) {
    arguments <- list(...)
    is_attribute <- nzchar(rlang::names2(arguments))
    operands <- lapply(arguments[!is_attribute], function(operand) {
      if (is.character(operand)) {
        return(operand)
      }
      name <- paste0("w", length(weights))
      weights[[name]] <<- operand
      name
    })
    names <- paste0("v", length(nodes), letters[seq_len(outputs)])
    node <- rlang::inject(
      onnx_node(operator, operands, names, !!!arguments[is_attribute])
    )
    nodes <<- c(nodes, list(node))
    names
  }
  output <- build(op)
  write_onnx(nodes, inputs, output, weights)
}

# y = x %*% weights, then any further operator.
linear_onnx <- function(weights, then = "Identity", batch = NA, ...) {
  write_onnx(
    list(onnx_node("MatMul", c("x", "w"), "z"), onnx_node(then, "z", "y")),
    onnx_port("x", c(batch, nrow(weights))),
    weights = list(w = weights),
    ...
  )
}

# y = x, for x >= 0, by way of `depth` layers of `width` equal values.
# With `at_load`, the layers work on a constant, so it is loading that is slow.
wide_onnx <- function(width, depth, at_load = FALSE) {
  names <- paste0("h", 0:depth)
  layers <- Map(
    \(from, to) onnx_node("MatMul", c(from, "mix"), to),
    names[-length(names)],
    names[-1]
  )
  first <- if (at_load) c("mix", "mix") else c("x", "spread")
  write_onnx(
    c(
      list(onnx_node("MatMul", first, "h0")),
      layers,
      list(onnx_node("MatMul", c(names[[depth + 1]], "mean"), "y"))
    ),
    onnx_port("x", c(NA, 1)),
    weights = c(
      list(spread = matrix(1, 1, width), mean = matrix(1 / width, width, 1)),
      if (depth > 0) list(mix = matrix(1 / width, width, width))
    )
  )
}

# A hundred million operations a row: `endless_rows` take minutes.
slow_model <- function(...) ferry_load(wide_onnx(512, 200), ...)
endless_rows <- function(n = 4e5) rep(1, n)

embedding_onnx <- function(table) {
  write_onnx(
    list(onnx_node("Gather", c("table", "ids"), "y")),
    onnx_port("ids", c(NA, NA), "int64"),
    weights = list(table = table)
  )
}

# Gives back the image that it is fed.
echo_model <- function(shape, ...) {
  path <- write_onnx(
    list(onnx_node("Identity", "x", "y")),
    onnx_port("x", c(NA, shape))
  )
  ferry_annotate(ferry_load(path), image = list(...))
}
