# Small problems, and plain R's way of training on them.

# Three classes that a linear model can mostly tell apart.
blobs <- function(rows = 60, seed = 1) {
  withr::local_seed(seed)
  y <- factor(sample(rep_len(c("a", "b", "c"), rows)))
  x <- matrix(stats::rnorm(rows * 4), rows) + 2 * diag(4)[as.integer(y), ]
  list(x = x, y = y)
}

some_weights <- function(from, to) {
  matrix(round(sin(seq_len(from * to)) * 32) / 64, from)
}

# Its layers are "v0a", a dense one; "v1a", tanh; and "v2a", dense again.
two_layer_onnx <- function(width = 3, last = "Identity") {
  build_onnx(function(op) {
    hidden <- op("Tanh", op("Gemm", "x", some_weights(4, 5), double(5)))
    op(last, op("Gemm", hidden, some_weights(5, width), double(width)))
  })
}

two_layer_model <- function(width = 3, last = "Identity", ...) {
  ferry_load(two_layer_onnx(width, last), "cpu", ...)
}

softmax_rows <- function(z) exp(z) / rowSums(exp(z))

# That model's outputs for `x`, after SGD on its batches in order, a step for
# each of `rates`. `y` is a factor for cross-entropy, or a matrix for mse.
plain_sgd <- function(x, y, rates, batch_size, trains_first = TRUE) {
  first <- rbind(some_weights(4, 5), 0)
  second <- rbind(some_weights(5, if (is.factor(y)) nlevels(y) else ncol(y)), 0)
  hidden_of <- \(x) cbind(tanh(cbind(x, 1) %*% first), 1)
  batches <- split(seq_len(nrow(x)), (seq_len(nrow(x)) - 1) %/% batch_size)
  losses <- double()
  for (step in seq_along(rates)) {
    rows <- batches[[(step - 1) %% length(batches) + 1]]
    hidden <- hidden_of(x[rows, , drop = FALSE])
    z <- hidden %*% second
    if (is.factor(y)) {
      wanted <- diag(nlevels(y))[as.integer(y[rows]), , drop = FALSE]
      losses <- c(losses, -log(rowSums(softmax_rows(z) * wanted)))
      slope <- (softmax_rows(z) - wanted) / length(rows)
    } else {
      losses <- c(losses, rowMeans((z - y[rows, ])^2))
      slope <- 2 * (z - y[rows, ]) / length(z)
    }
    back <- (slope %*% t(second) * (1 - hidden^2))[, 1:5]
    first <- first -
      trains_first * rates[[step]] * crossprod(cbind(x[rows, ], 1), back)
    second <- second - rates[[step]] * crossprod(hidden, slope)
  }
  list(
    outputs = hidden_of(x) %*% second,
    losses = colMeans(matrix(losses, nrow(x)))
  )
}

accuracy_of <- function(model, x, y) {
  mean(as.character(predict(model, x, "class")) == as.character(y))
}

live_workers <- function() {
  is_worker <- function(child) {
    startsWith(ps::ps_name(child), "ferry-worker") &&
      ps::ps_status(child) != "zombie"
  }
  vapply(Filter(is_worker, ps::ps_children(ps::ps_handle())), ps::ps_pid, 0L)
}

expect_input_error <- function(code, pattern) {
  error <- testthat::expect_error(code, class = "ferry_error_input")
  testthat::expect_match(gsub("\\s+", " ", conditionMessage(error)), pattern)
}
