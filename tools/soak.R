# Predicts many times in one R while another process kills and stops its
# workers, and interrupts it, at seeded random moments. Linux only.
# Usage: Rscript tools/soak.R PREDICTIONS [SEED]
arguments <- as.integer(commandArgs(trailingOnly = TRUE))
predictions <- arguments[[1]]
set.seed(c(arguments[-1], 1)[[1]])

# Runs in the R under test. `ready` exists for as long as it may be signalled.
subject <- function(predictions, seed, ready) {
  library(ferry)
  source("tests/testthat/helper-processes.R")
  set.seed(seed)
  test <- readRDS(ferry_example("fashion-test"))
  model <- ferry_load(ferry_example("fashion"))

  attempt <- function() {
    rows <- sample(100, sample(c(1, 7, 100, 400), 1), replace = TRUE)
    images <- test$images[rows, , , , drop = FALSE]
    answer <- allowInterrupts(predict(model, images, timeout = 0.5))
    if (max(abs(answer - test$mxnet[rows, ])) < 1e-5) "right" else "wrong"
  }
  outcome <- function() {
    tryCatch(
      attempt(),
      interrupt = \(condition) "interrupted",
      ferry_error_crash = \(error) "crashed",
      ferry_error_timeout = \(error) "timed out",
      error = \(error) paste("unexpected:", conditionMessage(error))
    )
  }
  resident <- function() {
    gc()
    status_bytes(Sys.getpid(), "VmRSS")
  }

  ferry_close(model)
  descriptors <- count_descriptors()
  outcomes <- character(predictions)
  memory <- double()
  # Interrupts wait until the next prediction, so that this loop survives them.
  suspendInterrupts({
    file.create(ready)
    for (i in seq_len(predictions)) {
      outcomes[[i]] <- outcome()
      if (i %% (predictions %/% 10) == 0) memory <- c(memory, resident())
    }
    unlink(ready)
    Sys.sleep(0.5)
    tryCatch(allowInterrupts(Sys.sleep(0.1)), interrupt = identity)
  })
  last <- outcome()
  ferry_close(model)
  list(
    outcomes = c(table(outcomes)),
    last = last,
    memory = memory,
    restarts = ferry_status(model)$restarts,
    descriptors = count_descriptors() - descriptors,
    processes = length(ps::ps_children(ps::ps_handle()))
  )
}

ready <- tempfile()
r <- callr::r_bg(subject, list(predictions, sample(1e6, 1), ready), stderr = "")
while (r$is_alive() && !file.exists(ready)) {
  Sys.sleep(0.01)
}

signals <- c("SIGKILL", "SIGSEGV", "SIGABRT", "SIGSTOP", "pause", "interrupt")
sent <- character()
while (r$is_alive()) {
  Sys.sleep(rexp(1, rate = 12))
  signal <- sample(signals, 1, prob = c(4, 2, 2, 0.5, 2, 4))
  if (!file.exists(ready)) {
    break
  }
  # A worker may end at any moment. ps checks that its id has not been reused.
  try(silent = TRUE, {
    if (signal == "interrupt") {
      r$interrupt()
    } else {
      worker <- ps::ps_children(r$as_ps_handle())[[1]]
      ps::ps_send_signal(
        worker,
        ps::signals()[[sub("pause", "SIGSTOP", signal)]]
      )
      if (signal == "pause") {
        Sys.sleep(0.02)
        ps::ps_resume(worker)
      }
    }
    sent <- c(sent, signal)
  })
}
r$wait()
result <- tryCatch(r$get_result(), error = function(error) {
  print(error)
  cat("1 R death\n")
  quit(status = 1)
})

counts <- \(x) toString(paste(x, names(x)))
expected <- c("right", "interrupted", "crashed", "timed out")
wrong <- sum(result$outcomes[!names(result$outcomes) %in% expected])
# The first samples are taken while R is still loading code and sizing its heap.
settled <- result$memory[-(1:2)]
growth <- max(tail(settled, 4)) - max(head(settled, 4))
cat(
  sep = "",
  predictions,
  " predictions: ",
  counts(result$outcomes),
  "\n",
  "Sent: ",
  counts(c(table(sent))),
  "; ",
  result$restarts,
  " restarts\n",
  "R's resident memory, MB: ",
  toString(round(result$memory / 1e6)),
  "\n",
  "0 R deaths, ",
  wrong,
  " wrong answers, ",
  result$processes,
  " leaked processes, ",
  result$descriptors,
  " leaked descriptors\n"
)
stopifnot(
  wrong == 0,
  result$processes == 0,
  result$descriptors == 0,
  result$last == "right",
  "memory must stay flat" = growth < 10e6,
  "each failure must have happened" = expected[1:3] %in% names(result$outcomes)
)
