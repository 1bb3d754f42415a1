# Real signals and real limits, only ever for processes that a test started.

skip_unless_linux <- function() {
  testthat::skip_on_cran()
  is_linux <- Sys.info()[["sysname"]] == "Linux"
  testthat::skip_if_not(is_linux, "This needs /proc, cgroups or a Linux tool.")
}

skip_unless_posix <- function() {
  testthat::skip_on_cran()
  is_posix <- .Platform$OS.type == "unix"
  testthat::skip_if_not(is_posix, "Windows has no signals, forks or sh.")
}

# Windows can do what "STOP", "CONT" and "KILL" do, but has no other signal.
send_signal <- function(pid, signal) {
  if (.Platform$OS.type == "unix") {
    return(tools::pskill(pid, ps::signals()[[paste0("SIG", signal)]]))
  }
  act <- list(STOP = ps::ps_suspend, CONT = ps::ps_resume, KILL = ps::ps_kill)
  act[[signal]](ps::ps_handle(pid))
}

# What an error's `signal` is after "KILL".
kill_signal <- function() {
  if (.Platform$OS.type == "unix") "SIGKILL" else NA_character_
}

# Waits, in the background, until the process `busy` has computed for a further
# 0.2 seconds, then signals `target`. `busy` is a pid, or a file that will hold
# one. The result's function gives the seconds since the signal.
signal_when_busy <- function(busy, signal, target = NULL) {
  code <- rlang::expr(invisible({
    .libPaths(!!.libPaths())
    loadNamespace("ps")
    say <- function(line) {
      writeLines(line)
      flush(stdout())
    }
    pid <- !!busy
    if (is.character(pid)) {
      say("ready")
      while (!isTRUE(file.size(pid) > 0)) {
        Sys.sleep(0.02)
      }
      pid <- as.integer(readLines(pid))
    }
    used <- \() sum(ps::ps_cpu_times(ps::ps_handle(pid))[c("user", "system")])
    enough <- used() + 0.2
    if (is.numeric(!!busy)) {
      say("ready")
    }
    while (used() < enough) {
      Sys.sleep(0.02)
    }
    say(sprintf("%.3f", as.double(Sys.time())))
    (!!send_signal)(c(!!target, pid)[[1]], !!signal)
  }))
  script <- tempfile(fileext = ".R")
  writeLines(deparse(code), script)
  sender <- processx::process$new(
    rscript_path(),
    c("--vanilla", "--default-packages=NULL", script),
    stdout = "|",
    env = c("current", R_TESTS = "")
  )
  next_line(sender)
  function() {
    as.double(Sys.time()) - as.double(sender$read_all_output_lines())
  }
}

rscript_path <- function() {
  ending <- if (.Platform$OS.type == "windows") ".exe"
  file.path(R.home("bin"), paste0("Rscript", ending))
}

# The one worker among a process's descendants.
worker_below <- function(process) {
  is_worker <- \(child) startsWith(ps::ps_name(child), "ferry-worker")
  Filter(is_worker, ps::ps_children(process, recursive = TRUE))[[1]]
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

# NULL if there is no such process.
process_status <- function(pid) {
  tryCatch(ps::ps_status(ps::ps_handle(pid)), error = \(error) NULL)
}

# An orphan's zombie is for init to reap, which a container's may never do.
is_gone_within <- function(pid, seconds, orphan = FALSE) {
  deadline <- Sys.time() + seconds
  repeat {
    status <- process_status(pid)
    if (is.null(status) || (orphan && status == "zombie")) {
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

count_descriptors <- function() ps::ps_num_fds(ps::ps_handle())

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
  can_reset <- .Platform$OS.type == "unix" &&
    system2("env", "--default-signal=INT true", FALSE, FALSE) == 0
  c(
    if (can_reset) c("env", "--default-signal=INT"),
    rscript_path(),
    "--vanilla",
    script,
    job
  )
}

# Evaluates `code` in a new R, and returns its value. `!!` injects values.
# `shell` runs first, in the same process, and both run under `prefix`.
in_new_r <- function(
  code,
  shell = NULL,
  prefix = NULL,
  env = NULL,
  bare = FALSE
) {
  result <- withr::local_tempfile()
  code <- structure(call("{", rlang::enexpr(code)), bare = bare)
  command <- c(
    prefix,
    if (!is.null(shell)) c("sh", "-ec", paste0(shell, '; exec "$@"'), "sh"),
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
