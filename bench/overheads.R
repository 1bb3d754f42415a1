# What a prediction costs besides its arithmetic, and how it scales.
source("bench/timing.R")

layout <- "%-44s %24s %24s %6s\n"
compare <- function(title, seconds, unit = 1e-3) {
  cat(sprintf(
    layout,
    title,
    spread(seconds[1, ] / unit),
    spread(seconds[2, ] / unit),
    sprintf("%.2f", median(seconds[2, ]) / median(seconds[1, ]))
  ))
}

against_nnet <- function() {
  set.seed(1)
  x <- matrix(rnorm(2e4), 200, dimnames = list(NULL, paste0("x", 1:100)))
  frame <- data.frame(x, y = gl(3, 1, 200))
  fit <- function(...) {
    nnet::nnet(..., size = 32, maxit = 5, MaxNWts = 1e4, trace = FALSE)
  }
  race <- function(fitted, newdata, calls, between = 0) {
    model <- as_ferry(fitted, "cpu", threads = threads)
    on.exit(ferry_close(model))
    stopifnot(
      relative_error(predict(model, newdata), predict(fitted, newdata)) < 1e-4
    )
    one_call <- function(object) {
      if (between > 0) Sys.sleep(between)
      seconds_of(predict(object, newdata))
    }
    trial <- \(object) \() mean(replicate(calls, one_call(object)))
    alternate(trial(model), trial(fitted), pause = 0.01)
  }
  from_matrix <- fit(x, nnet::class.ind(frame$y), softmax = TRUE)
  from_formula <- fit(y ~ ., frame)
  row <- x[1, , drop = FALSE]
  compare(
    "One row, matrix, us: ferry | nnet",
    race(from_matrix, row, 500),
    1e-6
  )
  compare("  with 5 ms between calls", race(from_matrix, row, 30, 0.005), 1e-6)
  compare(
    "One row, formula, us: ferry | nnet",
    race(from_formula, frame[1, ], 30),
    1e-6
  )
  compare(
    "100,000-row data frame, ms: ferry | nnet",
    race(from_formula, data.frame(lapply(frame, rep, 500)), 1)
  )
}

first_answer <- function() {
  peer <- local_peer("resnet50", 1)
  saved <- withr::local_tempfile(fileext = ".ferry")
  ferry_close(ferry_save(ferry_load(peer$case$path, "cpu"), saved))
  from <- function(path) {
    function() {
      on.exit(ferry_close(model))
      seconds_of({
        model <- ferry_load(path, "cpu", threads = threads)
        predict(model, peer$case$input)
      })
    }
  }
  theirs <- \() peer$seconds("load")
  seconds <- alternate(from(saved), from(peer$case$path), theirs)
  compare("Load ResNet-50 and answer, ms: .ferry | peer", seconds[-2, ])
  compare("  from ONNX", seconds[-1, ])
}

load_model <- function(name, threads) {
  ferry_load(file.path(folder, paste0(name, ".onnx")), "cpu", threads = threads)
}

saving <- function() {
  model <- load_model("resnet50", threads)
  on.exit(ferry_close(model))
  saved <- withr::local_tempfile(fileext = ".ferry")
  copy <- withr::local_tempfile()
  seconds <- alternate(
    \() seconds_of(ferry_save(model, saved)),
    \() seconds_of(file.copy(saved, copy, overwrite = TRUE))
  )
  compare("Save ResNet-50, ms: ferry_save() | a copy", seconds)
}

timer <- \(model, x) \() second_run(\() predict(model, x))

more_rows <- function() {
  models <- list(load_model("mlp", threads), load_model("mlp", threads))
  on.exit(lapply(models, ferry_close))
  inputs <- lapply(c(1e5, 1e6), \(rows) matrix(rnorm(100 * rows), rows))
  seconds <- do.call(alternate, c(Map(timer, models, inputs), pause = 0.01))
  compare("MLP, ms: 100,000 rows | 1,000,000", seconds)
  peak <- \(model) status_bytes(ferry_status(model)$pid, "VmHWM") / 1e6
  cat(sprintf(
    "  The worker's peak: %.1f MB | %.1f MB\n",
    peak(models[[1]]),
    peak(models[[2]])
  ))
}

images <- \(rows) array(rnorm(rows * 3 * 224^2), c(rows, 3, 224, 224))

more_threads <- function() {
  models <- list(load_model("resnet50", 2), load_model("resnet50", 1))
  on.exit(lapply(models, ferry_close))
  for (rows in c(1, 16)) {
    timers <- lapply(models, timer, images(rows))
    compare(
      paste("ResNet-50,", rows, "rows, ms: 2 threads | 1"),
      do.call(alternate, c(timers, pause = 0.01))
    )
  }
}

# Each has two threads, which share every layer, and so spin between layers.
two_workers <- function() {
  work <- function(i) {
    model <- load_model("resnet18", threads)
    on.exit(ferry_close(model))
    x <- images(1)
    second_run(\() for (i in 1:30) predict(model, x))
  }
  at_once <- \(n) \() mean(unlist(parallel::mclapply(1:n, work, mc.cores = n)))
  compare(
    "30 ResNet-18 calls, ms: alone | two at once",
    alternate(at_once(1), at_once(2), pause = 0.01)
  )
}

cat("\nMedian (quartiles) of", rounds, "rounds; the second over the first.\n")
against_nnet()
first_answer()
saving()
more_rows()
more_threads()
two_workers()
