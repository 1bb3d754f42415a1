# Predicts and submits requests many times in one R, while another process kills
# and stops its workers, and interrupts it, at seeded random moments.
# Linux only.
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

  # These give a function that waits for the answer, and judges it.
  begin <- function(verb, finish) {
    rows <- sample(100, sample(c(1, 7, 100, 400), 1), replace = TRUE)
    begun <- verb(model, test$images[rows, , , , drop = FALSE], timeout = 0.5)
    \() max(abs(finish(begun) - test$mxnet[rows, ])) < 1e-5
  }
  at_once <- \() begin(predict, identity)
  in_background <- \() begin(ferry_submit, ferry_collect)

  # Of several requests, some are collected, and the rest are dropped.
  attempt <- function() {
    is_right <- allowInterrupts(
      if (runif(1) < 0.8) {
        at_once()()
      } else {
        open <- replicate(3, in_background())
        ferry_cancel(ferry_submit(model, test$images))
        chosen <- sample(c(open, if (runif(1) < 0.5) at_once()), sample(3, 1))
        all(vapply(chosen, \(judge) judge(), NA))
      }
    )
    if (is_right) "right" else "wrong"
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
    # One last interrupt may be pending, or on its way.
    calm <- \() tryCatch(is.null(Sys.sleep(0.5)), interrupt = \(x) FALSE)
    while (!calm()) {
      next
    }
  })
  # No worker lived long in the storm, so its memory is watched in a calm.
  worker <- replicate(4, {
    stopifnot(replicate(100, outcome()) == "right")
    status_bytes(ferry_status(model)$pid, "VmRSS")
  })
  ferry_close(model)
  list(
    outcomes = c(table(outcomes)),
    worker = worker,
    memory = memory,
    descriptors = count_descriptors() - descriptors,
    processes = length(ps::ps_children(ps::ps_handle()))
  )
}

# Otherwise glibc keeps tens of megabytes of freed arrays, by chance, and
# resident memory says little about what is still allocated.
Sys.setenv(MALLOC_MMAP_THRESHOLD_ = 65536, MALLOC_TRIM_THRESHOLD_ = 65536)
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
megabytes <- \(bytes) toString(sprintf("%.1f", bytes / 1e6))
writeLines(c(
  paste(predictions, "predictions:", counts(result$outcomes)),
  paste("Sent:", counts(c(table(sent)))),
  paste("R's resident memory, MB:", megabytes(result$memory)),
  paste("The worker's, in a calm:", megabytes(result$worker)),
  sprintf(
    "0 R deaths, %d wrong answers, %d leaked processes, %d leaked descriptors",
    wrong,
    result$processes,
    result$descriptors
  )
))
stopifnot(
  wrong == 0,
  result$processes == 0,
  result$descriptors == 0,
  "R's memory must stay flat" = growth < 10e6,
  "the worker's memory must stay flat" = diff(result$worker[c(2, 4)]) < 2e6,
  "each failure must have happened" = expected[1:3] %in% names(result$outcomes)
)
