# What the benchmarks share. They take the folder of models as their argument.
library(ferry)
source("tests/testthat/helper-cases.R")
source("tests/testthat/helper-processes.R")

folder <- commandArgs(trailingOnly = TRUE)[[1]]
options(cli.progress_show_after = Inf)
threads <- 2
rounds <- as.integer(Sys.getenv("BENCH_ROUNDS", "15"))

seconds_of <- function(code) {
  start <- Sys.time()
  code
  as.double(Sys.time() - start, units = "secs")
}

# The first run wakes the threads and fills the caches.
second_run <- function(run) {
  run()
  seconds_of(run())
}

# Each of `...` gives the seconds of one trial. The result has a row for each.
# Threads spin for a while after a run. The pauses let them stop, so that no
# side takes time from another.
alternate <- function(..., pause = 0.3) {
  trials <- list(...)
  trial <- function(run) {
    Sys.sleep(pause)
    run()
  }
  replicate(rounds, vapply(trials, trial, 0))
}

spread <- function(times) {
  quartiles <- quantile(times, c(0.5, 0.25, 0.75))
  do.call(sprintf, c("%.1f (%.1f-%.1f)", as.list(unname(quartiles))))
}

# Another engine in a process of its own, with random rows and its answer to
# them. `options` are those of engine_peer.py.
local_peer <- function(
  model,
  rows,
  engine = "onnxruntime",
  options = NULL,
  frame = parent.frame()
) {
  stem <- file.path(folder, model)
  process <- processx::process$new(
    "python",
    c(
      "bench/engine_peer.py",
      engine,
      paste0(stem, ".onnx"),
      format(rows, scientific = FALSE),
      threads,
      options
    ),
    stdin = "|",
    stdout = "|",
    stderr = "",
    env = c("current", PYTHONPATH = "tools/peers")
  )
  withr::defer(process$kill(), frame)
  list(
    version = next_line(process),
    case = read_case(stem),
    pid = process$get_pid(),
    seconds = function(request) {
      process$write_input(paste0(format(request, scientific = FALSE), "\n"))
      as.double(next_line(process))
    }
  )
}

leading_rows <- function(x, rows) {
  rows <- seq_len(min(rows, nrow(x)))
  array(matrix(x, nrow(x))[rows, ], c(length(rows), dim(x)[-1]))
}

named_inputs <- function(model, inputs) {
  ports <- names(asNamespace("ferry")$session_of(model)$description$inputs)
  if (length(ports) == 1) inputs else rlang::set_names(inputs, ports)
}
