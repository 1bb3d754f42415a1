# Times ferry, ONNX Runtime and OpenVINO in turn, on workloads.txt. Arguments
# after the folder choose among its models.
#
# ferry's time is the whole predict() call, from R's doubles to R's result. A
# peer's is one run on the same batch, already in float32.
source("bench/timing.R")

workloads <- read.table("bench/workloads.txt", header = TRUE)
chosen <- commandArgs(trailingOnly = TRUE)[-1]
workloads <- workloads[length(chosen) == 0 | workloads$model %in% chosen, ]

# ONNX Runtime is faster on many small rows if it is given them in chunks.
chunk_sizes <- list(mlp = 2^(7:14), lenet = 2^(2:9))

best_chunk <- function(peer, sizes) {
  least <- \(size) min(replicate(3, peer$seconds(size)))
  sizes[[which.min(vapply(sizes, least, 0))]]
}

peak_gflops <- function() {
  program <- tempfile()
  compiler <- system2("R", c("CMD", "config", "CXX17"), stdout = TRUE)
  native <- if (R.version$arch == "x86_64") "-march=native"
  flags <- c("-O2", "-ffp-contract=fast", "-pthread", native, "-o", program)
  stopifnot(system2("env", c(compiler, "bench/peak.cpp", flags)) == 0)
  as.double(system2(program, threads, stdout = TRUE))
}

# Of one example's products, if the exporter counted them.
flops_of <- function(model) {
  path <- file.path(folder, paste0(model, ".flops"))
  if (file.exists(path)) scan(path, quiet = TRUE) else NA
}

# Against ferry's float64 path, which is too slow for many large examples.
error_of <- function(model, path, inputs, flops) {
  rows <- max(floor(1e10 / flops), 1, na.rm = TRUE)
  first <- function(x) {
    if (is.list(x)) lapply(x, leading_rows, rows) else leading_rows(x, rows)
  }
  reference <- ferry_load(path, precision = "double")
  on.exit(ferry_close(reference))
  exact <- as_list(predict(reference, first(inputs)))
  answers <- first(as_list(predict(model, inputs)))
  max(mapply(relative_error, answers, exact))
}

layout <- "%-26s %6s %21s %21s %21s %6s %6s %5s %5s %6s\n"
report <- function(model, rows, tokens, precision) {
  options <- c(
    if (!is.na(tokens)) c("--length", tokens),
    if (precision == "bfloat16") "--bfloat16"
  )
  vino <- local_peer(model, rows, "openvino", options)
  runtime <- local_peer(model, rows, "onnxruntime", options)
  path <- runtime$case$path
  loaded <- ferry_load(path, "cpu", threads = threads, precision = precision)
  on.exit(ferry_close(loaded), add = TRUE)
  inputs <- named_inputs(loaded, runtime$case$input)
  trials <- list(
    \() second_run(\() predict(loaded, inputs)),
    \() runtime$seconds(rows),
    \() vino$seconds(rows)
  )
  if (model %in% names(chunk_sizes)) {
    chunk <- best_chunk(runtime, chunk_sizes[[model]])
    trials <- c(trials, \() runtime$seconds(chunk))
  }
  seconds <- do.call(alternate, trials)
  medians <- apply(seconds, 1, median)
  speeds <- sprintf("%.2f", medians / medians[[1]])
  times <- apply(1000 * seconds, 1, spread)
  flops <- flops_of(model)
  cat(sprintf(
    layout,
    paste(model, if (precision != "single") precision),
    format(rows, scientific = FALSE),
    times[[1]],
    times[[2]],
    times[[3]],
    speeds[[2]],
    speeds[[3]],
    sprintf("%.0f", 100 * rows * flops / medians[[1]] / (peak * 1e9)),
    sprintf("%.0f", status_bytes(ferry_status(loaded)$pid, "VmHWM") / 1e6),
    sprintf("%.0e", error_of(loaded, path, inputs, flops))
  ))
  if (length(trials) == 4) {
    cat("  ONNX Runtime in chunks of", chunk, times[[4]], speeds[[4]], "\n")
  }
  paste(runtime$version, vino$version, tail(ferry_status(loaded)$log, 1))
}

peak <- peak_gflops()
cat(
  "Milliseconds: median (quartiles) of ",
  rounds,
  " rounds; then ferry's ",
  "speed as a multiple of each peer's.\nThe peak is ",
  peak,
  " GFLOP/s. ",
  "Shares of it count direct convolution, so Winograd's can pass 100.\n",
  "Memory is the worker's peak.\n",
  sep = ""
)
columns <- c("Model", "Rows", "ferry", "ONNX Runtime", "OpenVINO", "/ ORT")
columns <- c(columns, "/ OV", "%", "MB", "Error")
cat(do.call(sprintf, as.list(c(layout, columns))))
engines <- do.call(Map, c(report, workloads))
cat(engines[[1]], "\n")
