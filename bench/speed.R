# Times ferry and ONNX Runtime alternately. Arguments after the folder choose
# among the models.
#
# ferry's time is the whole predict() call, from R's doubles to R's result. ONNX
# Runtime's is session.run() on the same batch, already in float32.
source("bench/timing.R")

workloads <- read.table(
  header = TRUE,
  text = "
    model             rows
    mlp             100000
    lenet             1000
    resnet18             1
    resnet18            16
    resnet50            16
    mobilenet-v2        16
    encoder              8
    densenet121          8
    efficientnet-b0     16
    convnext-tiny        4
    shufflenet-v2       16
    unet                 4
    lstm                64
    odd-widths         128"
)

chosen <- commandArgs(trailingOnly = TRUE)[-1]
workloads <- workloads[length(chosen) == 0 | workloads$model %in% chosen, ]
chunk_sizes <- list(mlp = 2^(7:14), lenet = 2^(2:9))

peak_gflops <- function() {
  program <- tempfile()
  compiler <- system2("R", c("CMD", "config", "CXX17"), stdout = TRUE)
  native <- if (R.version$arch == "x86_64") "-march=native"
  flags <- c("-O2", "-ffp-contract=fast", "-pthread", native, "-o", program)
  stopifnot(system2("env", c(compiler, "bench/peak.cpp", flags)) == 0)
  as.double(system2(program, threads, stdout = TRUE))
}

best_chunk <- function(peer, sizes) {
  least <- \(size) min(replicate(3, peer$seconds(size)))
  sizes[[which.min(vapply(sizes, least, 0))]]
}

# Both against ferry's float64 path, which is too slow for many large examples.
errors_of <- function(model, case, flops) {
  rows <- max(floor(1e10 / flops), 1)
  reference <- ferry_load(case$path, precision = "double")
  on.exit(ferry_close(reference))
  exact <- predict(reference, leading_rows(case$input, rows))
  answers <- list(predict(model, case$input), case$expected)
  vapply(answers, \(x) relative_error(leading_rows(x, rows), exact), 0)
}

layout <- "%-19s %6s %22s %22s %5s %9s %9s %11s\n"
report <- function(name, rows) {
  peer <- local_peer(name, rows)
  model <- ferry_load(peer$case$path, "cpu", threads = threads)
  on.exit(ferry_close(model), add = TRUE)
  flops <- scan(file.path(folder, paste0(name, ".flops")), quiet = TRUE)
  chunks <- c(
    rows,
    if (name %in% names(chunk_sizes)) best_chunk(peer, chunk_sizes[[name]])
  )
  trials <- c(
    \() second_run(\() predict(model, peer$case$input)),
    lapply(chunks, \(chunk) \() peer$seconds(chunk))
  )
  seconds <- do.call(alternate, trials)
  medians <- apply(seconds, 1, median)
  shares <- 100 * rows * flops / medians / (peak * 1e9)
  pids <- c(ferry_status(model)$pid, peer$pid)
  megabytes <- vapply(pids, status_bytes, 0, "VmHWM") / 1e6
  errors <- errors_of(model, peer$case, flops)
  for (i in seq_along(chunks) + 1) {
    cat(sprintf(
      layout,
      if (i == 2) name else paste("  in chunks of", chunks[[2]]),
      format(rows, scientific = FALSE),
      spread(1000 * seconds[1, ]),
      spread(1000 * seconds[i, ]),
      sprintf("%.2f", medians[[i]] / medians[[1]]),
      sprintf("%.0f/%.0f", shares[[1]], shares[[i]]),
      sprintf("%.0f/%.0f", megabytes[[1]], megabytes[[2]]),
      sprintf("%.0e/%.0e", errors[[1]], errors[[2]])
    ))
  }
  paste0("ONNX Runtime ", peer$version, ". ", tail(ferry_status(model)$log, 1))
}

peak <- peak_gflops()
cat(
  "Milliseconds: median (quartiles) of ", rounds, " rounds. Pairs are ferry's/",
  "ONNX Runtime's.\nThe peak is ", peak, " GFLOP/s. Shares of it count direct ",
  "convolution, so Winograd's can pass 100.\nMemory is the peak of the ",
  "worker, and of the Python process.\n",
  sep = ""
)
cat(sprintf(
  layout,
  "Model", "Rows", "ferry", "ONNX Runtime", "Speed", "% of peak", "MB", "Error"
))
engines <- Map(report, workloads$model, workloads$rows)
cat(engines[[1]], "\n")
