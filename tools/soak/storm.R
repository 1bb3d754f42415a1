# Makes calls of every kind in one R, while another process kills, stops and
# starves its workers, and interrupts it, at seeded random moments. Linux only.
# Usage: Rscript tools/soak/storm.R CALLS [SEED]
arguments <- as.integer(commandArgs(trailingOnly = TRUE))
count <- arguments[[1]]
set.seed(c(arguments[-1], 1)[[1]])

# Runs in the R under test. `ready` exists for as long as it may be signalled.
subject <- function(count, seed, ready) {
  set.seed(seed)
  source("tests/testthat/helper-processes.R")
  source("tools/soak/calls.R")

  attempt <- function(kind) {
    withCallingHandlers(
      allowInterrupts(calls[[kind]]$call()),
      error = function(error) {
        if (!inherits(error, "ferry_error")) traceback(1, max.lines = 2)
      }
    )
  }
  outcome <- function(kind) {
    tryCatch(
      if (attempt(kind)) "right" else "wrong",
      interrupt = \(condition) "interrupted",
      ferry_error_crash = \(error) "crashed",
      ferry_error_timeout = \(error) "timed out",
      ferry_error_memory = \(error) "out of memory",
      # An image that two readers die on counts as unreadable.
      ferry_warning_image = \(warning) "crashed",
      error = \(error) paste("unexpected:", kind, conditionMessage(error))
    )
  }
  open_files <- \() Sys.readlink(Sys.glob("/proc/self/fd/*"))
  stop_workers <- function() {
    lapply(models, ferry_close)
    gc()
  }
  resident <- function() {
    gc()
    status_bytes(Sys.getpid(), "VmRSS")
  }

  stopifnot(vapply(names(calls), outcome, "") == "right")
  stop_workers()
  descriptors <- open_files()
  processes <- length(ps::ps_children(ps::ps_handle()))
  weights <- vapply(calls, \(kind) kind$weight, 0)
  kinds <- sample(names(calls), count, replace = TRUE, prob = weights)
  outcomes <- character(count)
  memory <- double()
  options(ferry.stall_timeout = 1)
  # Interrupts wait until the next call, so that this loop survives them.
  suspendInterrupts({
    file.create(ready)
    for (i in seq_len(count)) {
      outcomes[[i]] <- outcome(kinds[[i]])
      if (i %% (count %/% 10) == 0) memory <- c(memory, resident())
    }
    unlink(ready)
    # One last interrupt may be pending, or on its way.
    calm <- \() tryCatch(is.null(Sys.sleep(0.5)), interrupt = \(x) FALSE)
    while (!calm()) {
      next
    }
  })
  options(ferry.stall_timeout = NULL)
  stop_workers()
  # No worker lived long in the storm, so its memory is watched in a calm.
  worker <- replicate(4, {
    stopifnot(replicate(100, outcome("array")) == "right")
    status_bytes(ferry_status(models$fashion)$pid, "VmRSS")
  })
  stop_workers()
  list(
    kinds = c(table(kinds)),
    outcomes = c(table(outcomes)),
    worker = worker,
    memory = memory,
    descriptors = list(before = descriptors, after = open_files()),
    processes = length(ps::ps_children(ps::ps_handle())) - processes
  )
}

# Otherwise glibc keeps tens of megabytes of freed arrays, by chance, and
# resident memory says little about what is still allocated.
Sys.setenv(MALLOC_MMAP_THRESHOLD_ = 65536, MALLOC_TRIM_THRESHOLD_ = 65536)
ready <- tempfile()
given <- list(count, sample(1e6, 1), ready)
r <- callr::r_bg(subject, given, stdout = "", stderr = "")
while (r$is_alive() && !file.exists(ready)) {
  Sys.sleep(0.01)
}

source("tests/testthat/helper-processes.R")
any_worker <- function() {
  children <- ps::ps_children(r$as_ps_handle(), recursive = TRUE)
  children[[sample.int(length(children), 1)]]
}
signal <- \(name) \() ps::ps_send_signal(any_worker(), ps::signals()[[name]])
blows <- list(
  SIGKILL = signal("SIGKILL"),
  SIGSEGV = signal("SIGSEGV"),
  SIGABRT = signal("SIGABRT"),
  SIGSTOP = signal("SIGSTOP"),
  pause = function() {
    worker <- any_worker()
    ps::ps_suspend(worker)
    Sys.sleep(0.02)
    ps::ps_resume(worker)
  },
  # The worker may map no more than it has.
  starve = function() {
    pid <- ps::ps_pid(any_worker())
    limit <- sprintf("--as=%.0f", status_bytes(pid, "VmSize"))
    processx::run("prlimit", c("--pid", pid, limit))
  },
  interrupt = \() r$interrupt()
)
sent <- character()
while (r$is_alive()) {
  Sys.sleep(rexp(1, rate = 12))
  blow <- sample(names(blows), 1, prob = c(4, 2, 2, 0.5, 2, 2, 4))
  if (!file.exists(ready)) {
    break
  }
  # A worker may end at any moment. ps checks that its id has not been reused.
  try(silent = TRUE, {
    suppressWarnings(blows[[blow]]())
    sent <- c(sent, blow)
  })
}
r$wait()
result <- tryCatch(r$get_result(), error = function(error) {
  print(error)
  cat("1 R death\n")
  quit(status = 1)
})

counts <- \(x) toString(paste(x, names(x)))
expected <- c("right", "interrupted", "crashed", "timed out", "out of memory")
wrong <- sum(result$outcomes[!names(result$outcomes) %in% expected])
# The first samples are taken while R is still loading code and sizing its heap.
settled <- result$memory[-(1:2)]
growth <- max(tail(settled, 4)) - max(head(settled, 4))
leaked <- diff(lengths(result$descriptors))
if (leaked != 0) {
  print(result$descriptors)
}
megabytes <- \(bytes) toString(sprintf("%.1f", bytes / 1e6))
writeLines(c(
  paste(count, "calls:", counts(result$kinds)),
  paste("Outcomes:", counts(result$outcomes)),
  paste("Sent:", counts(c(table(sent)))),
  paste("R's resident memory, MB:", megabytes(result$memory)),
  paste("The worker's, in a calm:", megabytes(result$worker)),
  sprintf(
    "0 R deaths, %d wrong answers, %d leaked processes, %d leaked descriptors",
    wrong,
    result$processes,
    leaked
  )
))
stopifnot(
  wrong == 0,
  result$processes == 0,
  leaked == 0,
  "R's memory must stay flat" = growth < 10e6,
  "the worker's memory must stay flat" = diff(result$worker[c(2, 4)]) < 2e6,
  "each failure must have happened" = expected[1:3] %in% names(result$outcomes)
)
