# Scoring under a future plan. Each future takes some units, and scores them on
# its host just as the user's R would.

has_future_plan <- function() {
  isNamespaceLoaded("future") && !inherits(future::plan(), "sequential")
}

# A model may be larger than the user's limit on globals. A plan copies that
# option into its backend as it is set; only older backends read it here.
start_future <- function(name, ...) {
  backend <- future::plan("backend")
  limit <- backend[["maxSizeOfObjects"]]
  on.exit(backend[["maxSizeOfObjects"]] <- limit)
  backend[["maxSizeOfObjects"]] <- Inf
  rlang::local_options(future.globals.maxSize = Inf)
  call <- bquote(do.call(asNamespace("ferry")[[.(name)]], arguments))
  future::future(
    call,
    substitute = FALSE,
    globals = list(arguments = list(...)),
    packages = "ferry",
    seed = NULL
  )
}

own_address <- function() {
  list(host = Sys.info()[["nodename"]], pid = Sys.getpid())
}

# A worker stays taken until its value is asked for, so these land on one each.
# A scheduler's jobs need no census, since it gives each its own cores.
take_census <- function(workers) {
  if (
    !inherits(future::plan(), "batchtools") && is.finite(future::nbrOfWorkers())
  ) {
    futures <- lapply(seq_len(workers), \(i) start_future("own_address"))
    lapply(futures, future::value)
  }
}

# `slot` stands in for the rank of a worker that is new for each future.
host_share <- function(census, slot) {
  own <- own_address()
  neighbours <- Filter(\(address) address$host == own$host, census)
  pids <- vapply(neighbours, \(address) address$pid, 0)
  count <- max(length(neighbours), 1)
  list(count = count, rank = (match(own$pid, pids, slot) - 1) %% count)
}

score_share <- function(model, job, units, census, slot, settings, secrets) {
  rlang::local_options(!!!settings, cli.progress_show_after = Inf)
  task <- new_headless_task()
  tally <- new_tally()
  reader <- new_reader(model, secrets)
  on.exit(end_worker(reader), add = TRUE)
  share <- host_share(census, slot)
  outcome <- outcome_of(
    score_locally(model, job, units, tally, task, reader, identity, share),
    secrets
  )
  list(error = outcome$error, warnings = task$warnings, tally = as.list(tally))
}

score_in_futures <- function(model, job, units, tally, task, reader, progress) {
  workers <- min(future::nbrOfWorkers(), length(units), 100)
  # Several shares a worker even out their speeds, but each starts a reader.
  shares <- max(workers, min(4 * workers, length(units) %/% 4))
  waiting <- unname(split(units, seq_along(units) %% shares))
  settings <- options()[startsWith(names(options()), "ferry.")]
  running <- vector("list", workers)
  job$lease <- call_reader(reader, task, "grant_lease", job)
  end_worker(reader)
  on.exit(end_shares(running, job, reader, task), add = TRUE)
  rows <- 0
  with_future_errors(task, {
    census <- take_census(workers)
    while (length(waiting) > 0 || any(lengths(running) > 0)) {
      for (slot in seq_len(workers)) {
        if (is.null(running[[slot]]) && length(waiting) > 0) {
          running[[slot]] <- start_future(
            "score_share",
            model,
            job,
            waiting[[1]],
            census,
            slot,
            settings,
            reader$secrets
          )
          waiting <- waiting[-1]
        } else if (
          !is.null(running[[slot]]) && future::resolved(running[[slot]])
        ) {
          result <- future::value(running[[slot]])
          running[slot] <- list(NULL)
          add_share(tally, result, task)
          rows <- rows + total_of(result$tally$receipts, "rows")
        }
      }
      progress(rows)
      show_progress(task, list())
      Sys.sleep(0.02)
    }
  })
}

add_share <- function(tally, result, task) {
  if (!is.null(result$error)) {
    resignal(result$error, task, task$heading())
  }
  task$warnings <- unique(c(task$warnings, result$warnings))
  tally$receipts <- c(tally$receipts, result$tally$receipts)
  tally$skipped[names(result$tally$skipped)] <- result$tally$skipped
  tally$devices <- union(tally$devices, result$tally$devices)
  tally$unreadable <- union(tally$unreadable, result$tally$unreadable)
}

# Leaves the plan idle. Cancelling kills one of the user's workers, so they are
# first given time to see that the lease has gone. Until its result is asked
# for, a cancelled future holds its worker, and makes the next future warn.
end_shares <- function(running, job, reader, task, grace = 5) {
  quietly <- \(code) try(suppressWarnings(code), silent = TRUE)
  quietly(call_reader(reader, task, "revoke_lease", job))
  running <- Filter(Negate(is.null), running)
  is_running <- \(future) isFALSE(quietly(future::resolved(future)))
  deadline <- steady_seconds() + grace
  while (any(vapply(running, is_running, NA)) && steady_seconds() < deadline) {
    Sys.sleep(0.02)
  }
  lapply(Filter(is_running, running), \(future) quietly(future::cancel(future)))
  lapply(running, \(future) quietly(future::result(future)))
}

with_future_errors <- function(task, code) {
  withCallingHandlers(code, error = function(error) {
    if (!inherits(error, "ferry_error")) {
      abort_task(
        task,
        kind = "crash",
        x = "A {.pkg future} worker failed: {conditionMessage(error)}",
        i = "Each needs ferry and arrow installed.",
        i = resume_remedy
      )
    }
  })
}
