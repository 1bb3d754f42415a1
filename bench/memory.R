# Peak memory in loading and running a dense model with 1 GB of float32 weights.
# Linux only. A separate process writes the model, so that this one stays small.
library(ferry)
source("tests/testthat/helper-processes.R")

width <- 4096
depth <- 15
weight_bytes <- 4 * width^2 * depth
path <- tempfile(fileext = ".onnx")

invisible(callr::r(
  args = list(path, width, depth),
  function(path, width, depth) {
    helpers <- new.env()
    sys.source("tests/testthat/helper-onnx.R", helpers)
    values <- c("x", paste0("h", seq_len(depth - 1)), "y")
    weights <- paste0("w", seq_len(depth))
    layer <- \(i) {
      helpers$onnx_node("MatMul", c(values[i], weights[i]), values[i + 1])
    }
    helpers$write_onnx(
      lapply(seq_len(depth), layer),
      helpers$onnx_port("x", c(NA, width)),
      weights = rlang::rep_named(
        weights,
        list(matrix(1 / width, width, width))
      ),
      path = path
    )
  }
))

invisible(gc(reset = TRUE))
model <- ferry_load(path, threads = 2)
stopifnot(all.equal(predict(model, matrix(3, 64, width)), matrix(3, 64, width)))
heap <- gc()["Vcells", "max used"] * 8

# The sum of separate peaks can only overstate the true one.
worker <- ferry_status(model)$pid
parts <- c(
  r = status_bytes(Sys.getpid(), "VmHWM"),
  worker = status_bytes(worker, "VmHWM")
)
unmapped <- max(length(model$image) - status_bytes(worker, "RssShmem"), 0)
total <- sum(parts) + unmapped

megabytes <- \(bytes) sprintf("%.0f MB", bytes / 1e6)
cat(
  "\nDense model with",
  megabytes(weight_bytes),
  "of weights\n",
  " Peak of R:",
  megabytes(parts[["r"]]),
  "\n",
  " Peak of the worker, with the shared pages that it maps:",
  megabytes(parts[["worker"]]),
  "\n",
  " Shared pages that neither maps:",
  megabytes(unmapped),
  "\n",
  sprintf(" Together: %.2f times the weights\n", total / weight_bytes),
  " Peak of R's heap:",
  megabytes(heap),
  "\n"
)
unlink(path)
