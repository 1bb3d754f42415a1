# Times ferry and ONNX Runtime alternately, on the models in a folder.
#
# ferry's time is the whole predict() call, from R's doubles to R's result. ONNX
# Runtime's is session.run() on the same batch, already in float32.
library(ferry)
source("tests/testthat/helper-cases.R")
source("tests/testthat/helper-processes.R")

folder <- commandArgs(trailingOnly = TRUE)
threads <- 2
rounds <- 15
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

measure <- function(model, rows) {
  stem <- file.path(folder, model)
  peer <- processx::process$new(
    "python",
    c("bench/onnx_runtime.py", paste0(stem, ".onnx"), rows, threads),
    stdin = "|",
    stdout = "|",
    stderr = "",
    env = c("current", PYTHONPATH = "tools/peers")
  )
  on.exit(peer$kill())
  version <- next_line(peer)
  case <- read_case(stem)
  model <- ferry_load(case$path, "cpu", threads = threads)
  on.exit(ferry_close(model), add = TRUE)

  # Each side's threads spin for a while after a run. The pauses let them stop,
  # so that neither takes time from the other.
  seconds <- replicate(rounds, {
    Sys.sleep(0.3)
    predict(model, case$input)
    start <- Sys.time()
    predict(model, case$input)
    ours <- as.double(Sys.time() - start, units = "secs")
    Sys.sleep(0.3)
    peer$write_input("\n")
    c(ours, as.double(next_line(peer)))
  })
  list(
    milliseconds = 1000 * seconds,
    error = relative_error(predict(model, case$input), case$expected),
    engines = paste0(
      "ONNX Runtime ",
      version,
      ". ",
      tail(ferry_status(model)$log, 1)
    )
  )
}

spread <- function(times) {
  sprintf(
    "%.1f (%.1f-%.1f)",
    median(times),
    quantile(times, 0.25),
    quantile(times, 0.75)
  )
}

layout <- "%-15s %7s %22s %22s %6s %8s\n"
cat("Milliseconds: median (quartiles) of", rounds, "rounds.\n")
cat(sprintf(layout, "Model", "Rows", "ferry", "ONNX Runtime", "Speed", "Error"))
for (i in seq_len(nrow(workloads))) {
  result <- measure(workloads$model[[i]], workloads$rows[[i]])
  times <- result$milliseconds
  cat(sprintf(
    layout,
    workloads$model[[i]],
    workloads$rows[[i]],
    spread(times[1, ]),
    spread(times[2, ]),
    sprintf("%.2f", median(times[2, ]) / median(times[1, ])),
    sprintf("%.0e", result$error)
  ))
}
cat(result$engines, "\n")
