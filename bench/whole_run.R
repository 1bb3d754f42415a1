# Measuring calls that run for many seconds, in several processes.

seconds_of <- function(code) system.time(code)[["elapsed"]]

report <- function(label, format, ...) {
  cat(sprintf("  %-34s %s\n", label, sprintf(format, ...)))
}

# In a new R, whose processes' peaks are added up, whenever each was reached.
with_peak_memory <- function(call, arguments) {
  run <- callr::r_bg(call, arguments)
  peaks <- list()
  while (run$is_alive()) {
    try(
      silent = TRUE,
      suppressWarnings({
        children <- ps::ps_children(run$as_ps_handle(), recursive = TRUE)
        for (pid in c(run$get_pid(), vapply(children, ps::ps_pid, 0L))) {
          peaks[[as.character(pid)]] <- max(
            peaks[[as.character(pid)]],
            status_bytes(pid, "VmHWM")
          )
        }
      })
    )
    run$wait(500)
  }
  list(value = run$get_result(), peak = sum(unlist(peaks)))
}
