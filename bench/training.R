# Times an epoch of ferry_train() and of PyTorch in turn, with AdamW and
# shuffling, on random examples in memory. Arguments after the folder choose
# among the models. Linux only.
#
# ferry's time is the whole call, from R's doubles to the trained model, with
# the start of its worker. PyTorch's is the loop alone, eager and warmed up, on
# float32 tensors, with the fused optimiser. Images are tried in both of its
# layouts, and the faster one counts.
source("bench/timing.R")

rounds <- as.integer(Sys.getenv("BENCH_ROUNDS", "5"))
workloads <- list(
  mlp = list(shape = 100, rows = 256000, batch = 128, classes = 10),
  lenet = list(shape = c(1, 28, 28), rows = 12800, batch = 64, classes = 10),
  resnet18 = list(shape = c(3, 224, 224), rows = 64, batch = 16, classes = 1000)
)
chosen <- commandArgs(trailingOnly = TRUE)[-1]
workloads <- workloads[length(chosen) == 0 | names(workloads) %in% chosen]

torch_peer <- function(name, work, options = NULL, frame = parent.frame()) {
  counts <- c(work[c("rows", "batch", "classes")], threads = threads)
  process <- processx::process$new(
    "python",
    c(
      "bench/training_peer.py",
      folder,
      name,
      sprintf("--%s=%d", names(counts), unlist(counts)),
      options
    ),
    stdin = "|",
    stdout = "|",
    stderr = ""
  )
  withr::defer(process$kill(), frame)
  list(
    version = next_line(process),
    peak = \() status_bytes(process$get_pid(), "VmHWM"),
    seconds = function() {
      process$write_input("\n")
      as.double(next_line(process))
    }
  )
}

# An R of its own, so that its peak is that of this training alone.
ferry_peer <- function(name, work, frame = parent.frame()) {
  session <- callr::r_session$new()
  withr::defer(session$close(), frame)
  path <- file.path(folder, paste0(name, "-unfolded.onnx"))
  session$run(args = list(path, work, threads), function(path, work, threads) {
    options(cli.progress_show_after = Inf)
    set.seed(1)
    x <- rnorm(work$rows * prod(work$shape))
    dim(x) <- c(work$rows, work$shape)
    classes <- seq_len(work$classes)
    y <- factor(sample(classes, work$rows, replace = TRUE), classes)
    model <- ferry::ferry_load(path, "cpu", threads = threads)
    # Training has a worker of its own, so this one would only be idle.
    ferry::ferry_close(model)
    epoch <- function() {
      ferry::ferry_train(model, x, y, epochs = 1, batch_size = work$batch)
    }
    assign("epoch", epoch, globalenv())
    NULL
  })
  timed_epoch <- function() {
    trained <- NULL
    seconds <- system.time(trained <- globalenv()$epoch())[["elapsed"]]
    ferry::ferry_close(trained)
    seconds
  }
  list(
    seconds = \() session$run(timed_epoch),
    peak = \() peak_during(session, timed_epoch)
  )
}

# R's peak and the largest of its workers', which are watched since they end.
# The pages that they share count twice.
peak_during <- function(session, run) {
  worker <- 0
  session$call(run)
  while (session$poll_process(10) != "ready") {
    for (child in ps::ps_children(session$as_ps_handle())) {
      peak <- suppressWarnings(
        tryCatch(status_bytes(ps::ps_pid(child), "VmHWM"), error = \(e) 0)
      )
      worker <- max(worker, peak)
    }
  }
  stopifnot(is.null(session$read()$error))
  c(r = status_bytes(session$get_pid(), "VmHWM"), worker = worker)
}

layout <- "%-9s %7s %6s %22s %22s %6s %18s %8s\n"
report <- function(name, work) {
  own <- ferry_peer(name, work)
  peaks <- own$peak() / 1e6
  peers <- list(torch_peer(name, work))
  if (length(work$shape) > 1) {
    peers[[2]] <- torch_peer(name, work, "--channels-last")
  }
  trials <- c(own$seconds, lapply(peers, \(peer) peer$seconds))
  times <- 1000 * do.call(alternate, trials)
  medians <- apply(times, 1, median)
  best <- which.min(medians[-1])
  cat(sprintf(
    layout,
    name,
    format(work$rows, scientific = FALSE),
    work$batch,
    spread(times[1, ]),
    spread(times[best + 1, ]),
    sprintf("%.2f", medians[[best + 1]] / medians[[1]]),
    sprintf("%.0f (%.0f + %.0f)", sum(peaks), peaks[[1]], peaks[[2]]),
    sprintf("%.0f", peers[[best]]$peak() / 1e6)
  ))
  if (length(peers) > 1) {
    each <- paste(sprintf("%.1f", medians[-1]), collapse = " and ")
    cat("  PyTorch with channels first and last:", each, "\n")
  }
  peers[[1]]$version
}

cat(
  "An epoch in milliseconds: median (quartiles) of",
  rounds,
  "rounds; then ferry's speed as a multiple of PyTorch's.\nPeak memory is in",
  "MB, with the examples: ferry's (R + worker), and PyTorch's.\n"
)
columns <- c("Model", "Rows", "Batch", "ferry", "PyTorch", "Speed")
cat(do.call(sprintf, as.list(c(layout, columns, "ferry MB", "Torch MB"))))
versions <- Map(report, names(workloads), workloads)
cat(versions[[1]], "\n")
