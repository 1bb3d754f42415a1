# Starting a model's worker, and ending it.

worker_path <- function() {
  folder <- dirname(getLoadedDLLs()[["ferry"]][["path"]])
  file.path(folder, program_name("ferry-worker"))
}

program_name <- function(name, windows = is_windows()) {
  paste0(name, if (windows) ".exe")
}

worker_pid <- function(session) {
  if (is.null(session$worker)) NA_integer_ else worker_ready_pid(session$worker)
}

has_open_worker <- function(session) {
  !is.na(worker_pid(session)) && session$opened
}

read_log <- function(session) {
  if (!is.null(session$worker)) {
    session$log <- as.character(worker_log(session$worker)[["log"]])
  }
  session$log
}

# `lost` is for an end that nobody asked for; the next start is a restart.
end_worker <- function(session, lost = FALSE) {
  if (!is.null(session$worker)) {
    read_log(session)
    worker_end(session$worker)
    session$worker <- NULL
    session$plans <- NULL
    session$memory <- NA_real_
    session$lost <- lost
  }
}

launch_worker <- function(session, task, bytes, command = worker_path()) {
  end_worker(session, lost = TRUE)
  collect_dropped_models()
  started <- worker_start(lapply(command, path_bytes), bytes)
  session$worker <- unwrap(started, task)[["worker"]]
}

# Opens `bytes` in a new worker, or else imports `source`.
start_worker <- function(session, options, task, bytes = NULL, source = NULL) {
  launch_worker(session, task, bytes)
  session$opened <- FALSE
  on.exit(if (!session$opened) end_worker(session, lost = session$lost))
  session$restarts <- session$restarts + session$lost
  command <- list(
    command = "open",
    source = source,
    device = session$retreat$device %||% session$device,
    probe_timeout = probe_timeout(task),
    threads = session$threads,
    precision = worker_precision(session, options),
    memory_limit = whole_memory_limit(options),
    tokenizers = unname(session$tokenizers)
  )
  arrays <- NULL
  if (!is.null(source$arrays)) {
    arrays <- lapply(source$arrays, \(array) vector_array(array$values))
    command$source$arrays <- lapply(
      source$arrays,
      `[`,
      c("name", "shape", "type")
    )
  }
  opened <- exchange(session, task, command, arrays)
  session$description <- tryCatch(
    read_description(opened$description),
    error = function(error) {
      cause <- "The worker sent a description that makes no sense."
      abort_engine(list(kind = "crash", message = cause), task)
    }
  )
  session$threads <- as.integer(opened$threads)
  session$opened <- TRUE
}

# NULL if there is none.
whole_memory_limit <- function(options) {
  if (isTRUE(options$memory_limit < 2^53)) floor(options$memory_limit)
}
