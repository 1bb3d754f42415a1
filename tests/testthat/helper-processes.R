# Real signals and real limits, only ever for processes that a test started.

skip_unless_linux <- function() {
  testthat::skip_on_cran()
  testthat::skip_on_os(c("mac", "solaris"))
}

send_signal <- function(pid, signal) {
  system2("kill", c("-s", signal, pid))
}

# Waits, in the background, until the process `busy` has computed for a further
# 0.2 seconds, then signals `target`. `busy` is a pid, or a file that will hold
# one. The result's function gives the seconds since the signal.
signal_when_busy <- function(busy, signal, target = "") {
  script <- '
    if [ -n "${1##[0-9]*}" ]; then
      until [ -s "$1" ]; do sleep 0.02; done
      pid=$(cat "$1")
    else pid=$1; fi
    ticks() { awk "{ print \\$14 + \\$15 }" "/proc/$pid/stat"; }
    enough=$(($(ticks) + 20))
    while [ "$(ticks)" -lt "$enough" ]; do sleep 0.02; done
    date +%s.%N
    kill -s "$2" "${3:-$pid}"'
  arguments <- c("-c", script, "sh", busy, signal, target)
  sender <- processx::process$new("sh", arguments, stdout = "|")
  function() {
    as.double(Sys.time()) - as.double(sender$read_all_output_lines())
  }
}

# Makes workers start through a shell script, in which $WORKER is the real one.
local_worker_script <- function(..., env = parent.frame()) {
  script <- withr::local_tempfile(.local_envir = env)
  real <- paste0("WORKER=", shQuote(asNamespace("ferry")$worker_path()))
  writeLines(c("#!/bin/sh", real, ...), script)
  Sys.chmod(script, "755")
  testthat::local_mocked_bindings(
    worker_path = \() script,
    .package = "ferry",
    .env = env
  )
}

# Returns a file in which each new worker leaves its pid.
local_pid_file <- function(env = parent.frame()) {
  file <- withr::local_tempfile(.local_envir = env)
  local_worker_script(
    paste("echo $$ >", file),
    'exec "$WORKER" "$@"',
    env = env
  )
  file
}

# The fields of /proc/<pid>/stat from the state on, or NULL.
process_stat <- function(pid) {
  line <- tryCatch(
    suppressWarnings(readLines(sprintf("/proc/%d/stat", pid))),
    error = \(error) NULL
  )
  if (length(line) > 0) strsplit(sub(".*[)] ", "", line), " ")[[1]]
}

# An orphan's zombie is for init to reap, which a container's may never do.
is_gone_within <- function(pid, seconds, orphan = FALSE) {
  deadline <- Sys.time() + seconds
  repeat {
    stat <- process_stat(pid)
    if (is.null(stat) || (orphan && stat[[1]] == "Z")) {
      return(TRUE)
    }
    if (Sys.time() > deadline) {
      return(FALSE)
    }
    Sys.sleep(0.01)
  }
}

status_bytes <- function(pid, field) {
  lines <- readLines(sprintf("/proc/%d/status", pid))
  1024 *
    as.double(gsub("\\D", "", lines[startsWith(lines, paste0(field, ":"))]))
}

count_descriptors <- function() length(list.files("/proc/self/fd"))

# The command that runs `code` in a new R, with ferry and these helpers loaded.
new_r_command <- function(code, result) {
  helpers <- list.files(testthat::test_path(), "^helper-", full.names = TRUE)
  script <- tempfile(fileext = ".R")
  job <- tempfile(fileext = ".rds")
  saveRDS(
    list(helpers = normalizePath(helpers), code = code, result = result),
    job
  )
  writeLines(
    c(
      paste0(".libPaths(", deparse1(.libPaths()), ")"),
      "job <- readRDS(commandArgs(trailingOnly = TRUE))",
      "for (helper in job$helpers) source(helper)",
      "if (!isTRUE(attr(job$code, 'bare'))) library(ferry)",
      "saveRDS(eval(job$code), job$result)"
    ),
    script
  )
  # Under nohup or a shell's `&`, R would inherit an ignored interrupt.
  can_reset <- system2("env", "--default-signal=INT true", FALSE, FALSE) == 0
  c(
    if (can_reset) c("env", "--default-signal=INT"),
    file.path(R.home("bin"), "Rscript"),
    "--vanilla",
    script,
    job
  )
}

# Evaluates `code` in a new R, and returns its value. `!!` injects values.
# `shell` runs first, in the same process, and both run under `prefix`.
in_new_r <- function(
  code,
  shell = ":",
  prefix = NULL,
  env = NULL,
  bare = FALSE
) {
  result <- withr::local_tempfile()
  code <- structure(call("{", rlang::enexpr(code)), bare = bare)
  command <- c(
    prefix,
    "sh",
    "-ec",
    paste0(shell, '; exec "$@"'),
    "sh",
    new_r_command(code, result)
  )
  run <- processx::run(
    command[[1]],
    command[-1],
    env = c("current", R_TESTS = "", env),
    timeout = 180,
    error_on_status = FALSE
  )
  if (!identical(run$status, 0L)) {
    stop("R failed: ", run$status, "\n", run$stderr)
  }
  readRDS(result)
}

# A prefix under which `shell` may mount file systems that only it can see.
private_mounts <- function() {
  prefix <- c("unshare", "--map-root-user", "--mount")
  works <- system2(
    prefix[[1]],
    c(prefix[-1], "mount -t tmpfs none /dev/shm"),
    FALSE,
    FALSE
  )
  testthat::skip_if(works != 0, "Private mounts are not permitted here.")
  prefix
}

# A new cgroup inside this process's own, with the settings for whichever
# version the machine has. Returns its folder.
local_cgroup <- function(controller, v1, v2, env = parent.frame()) {
  memberships <- readLines("/proc/self/cgroup")
  own <- grep(paste0("[:,]", controller, "[:,]"), memberships, value = TRUE)
  is_v1 <- length(own) == 1
  folder <- file.path(
    "/sys/fs/cgroup",
    if (is_v1) controller else "",
    sub(
      "^[^:]*:[^:]*:",
      "",
      if (is_v1) own else memberships[[length(memberships)]]
    ),
    basename(tempfile("ferry-test-"))
  )
  made <- dir.create(folder, showWarnings = FALSE)
  if (made) {
    withr::defer(file.remove(folder), env)
  }
  settings <- if (is_v1) v1 else v2
  files <- file.path(folder, names(settings))
  testthat::skip_if(!all(file.exists(files)), "No cgroup can be made here.")
  Map(writeLines, settings, files)
  folder
}

join_cgroup <- function(folder) {
  paste("echo $$ >", shQuote(file.path(folder, "cgroup.procs")))
}

next_line <- function(process) {
  while (length(line <- process$read_output_lines(1)) == 0) {
    stopifnot(process$is_incomplete_output())
    process$poll_io(1000)
  }
  line
}
