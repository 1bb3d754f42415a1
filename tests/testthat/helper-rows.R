# Layers for build_onnx() that keep a matrix's shape and work along one axis.
# Along the second, rows stay independent. Along the first, they mostly mix.

size_along <- function(op, x, axis) op("Gather", op("Shape", x), axis)

as_float <- function(op, x) op("Cast", x, to = 1)

positions_along <- function(op, x, axis) {
  scalar <- \(value) op("Squeeze", value)
  op("Range", scalar(0L), scalar(size_along(op, x, axis)), scalar(1L))
}

# As many positions as `x` has, from the `first` of something longer.
window_of <- function(op, longer, x, axis, first) {
  op("Slice", longer, first, op("Add", size_along(op, x, axis), first), axis)
}

branch_on <- function(op, condition, x) {
  branch <- function(operator) {
    name <- paste0(condition, operator)
    c(pb(1, onnx_node(operator, x, name)), pb(12, onnx_port(name)))
  }
  op("If", condition, then_branch = branch("Neg"), else_branch = branch("Tanh"))
}

sorted_along <- function(op, x, axis, keys = x) {
  op("TopK", keys, size_along(op, x, axis), axis = axis, outputs = 2)
}

axis_layers <- list(
  centred = function(op, x, axis) {
    op("Sub", x, op("ReduceMean", x, axes = I(axis)))
  },
  softmax = \(op, x, axis) op("Softmax", x, axis = axis),
  cumulated = \(op, x, axis) op("CumSum", x, op("Squeeze", axis)),
  divided_by_size = function(op, x, axis) {
    op("Div", x, as_float(op, size_along(op, x, axis)))
  },
  doubled_if_long = function(op, x, axis) {
    is_long <- op("Greater", size_along(op, x, axis), 6L)
    op("Where", is_long, op("Add", x, x), x)
  },
  position_added = function(op, x, axis) {
    positions <- op("Unsqueeze", positions_along(op, x, axis), 1L - axis)
    op("Add", x, as_float(op, positions))
  },
  rolled_by_concat = function(op, x, axis) {
    window_of(op, op("Concat", x, x, axis = axis), x, axis, 1L)
  },
  rolled_by_tile = function(op, x, axis) {
    window_of(op, op("Tile", x, replace(c(1L, 1L), axis + 1, 2L)), x, axis, 1L)
  },
  lagged_by_pad = function(op, x, axis) {
    window_of(op, op("Pad", x, replace(integer(4), axis + 1, 1L)), x, axis, 0L)
  },
  stretched = function(op, x, axis) {
    longer <- op("Resize", x, "", replace(c(1, 1), axis + 1, 2))
    window_of(op, longer, x, axis, 0L)
  },
  lagged_by_gather = function(op, x, axis) {
    op("Gather", x, op("Sub", positions_along(op, x, axis), 1L), axis = axis)
  },
  first_added = \(op, x, axis) op("Add", x, op("Gather", x, 0L, axis = axis)),
  reversed = \(op, x, axis) op("Slice", x, -1L, -128L, axis, -1L),
  sorted = \(op, x, axis) sorted_along(op, x, axis)[[1]],
  attended = function(op, x, axis) {
    if (axis == 0) {
      op("MatMul", op("Tanh", op("MatMul", x, op("Transpose", x))), x)
    } else {
      op("MatMul", x, matrix(sin(1:16), 4))
    }
  },
  folded = function(op, x, axis) {
    cube <- op("Reshape", x, if (axis == 0) c(2L, 2L, -1L) else c(-1L, 2L, 2L))
    op("Reshape", op("Transpose", cube, perm = I(c(0, 2, 1))), op("Shape", x))
  },
  branched_on_size = function(op, x, axis) {
    branch_on(op, op("Greater", size_along(op, x, axis), 4L), x)
  }
)

# These leave rows independent along either axis, though not always provably.
harmless_layers <- list(
  bent = \(op, x, axis) op("Tanh", x),
  flattened = function(op, x, axis) {
    op("Reshape", op("Sin", op("Reshape", x, -1L)), op("Shape", x))
  },
  transposed = function(op, x, axis) {
    op("Transpose", op("MatMul", matrix(cos(1:16), 4), op("Transpose", x)))
  },
  filled = \(op, x, axis) op("Add", x, op("Expand", 0.5, op("Shape", x))),
  gathered_in_order = function(op, x, axis) {
    op("Gather", x, positions_along(op, x, axis), axis = axis)
  },
  sorted_and_back = function(op, x, axis) {
    sorted <- sorted_along(op, x, axis)
    op("ScatterElements", x, sorted[[2]], op("Tanh", sorted[[1]]), axis = axis)
  },
  padded_and_cut = function(op, x, axis) {
    window_of(op, op("Pad", x, replace(integer(4), axis + 1, 1L)), x, axis, 1L)
  }
)

# The shapes that follow these depend on the data.
staged_layers <- list(
  branched_on_data = function(op, x, axis) {
    branch_on(op, op("Greater", op("ReduceMax", x, keepdims = 0), 0.9), x)
  },
  counted_by_nonzero = function(op, x, axis) {
    found <- op("NonZero", op("Greater", x, 0))
    op("Add", x, as_float(op, size_along(op, found, 1L)))
  }
)

layer_model <- function(layer, axis, batch = NA) {
  ferry_load(
    build_onnx(\(op) layer(op, "x", axis), onnx_port("x", c(batch, 4))),
    "cpu"
  )
}

some_rows <- function(n) matrix(sin(seq_len(4 * n)^2), n, 4)

whole_answer <- function(model, x) ferry_run(model, list(x = x))[[1]]

predict_or_null <- function(...) {
  tryCatch(predict(...), ferry_error_input = function(error) {
    expect_match(conditionMessage(error), "ferry_run()", fixed = TRUE)
    NULL
  })
}
