# A session is what this process knows about a model: its worker, and what the
# worker has reported. All copies of a model share one.
#
# Sessions are held by weak references keyed on the copies' anchors. So a saved
# model carries nothing of this process, and the worker ends when the last copy
# is collected.

new_session <- function(threads, device, may_move = FALSE) {
  rlang::new_environment(list(
    owner = Sys.getpid(),
    worker = NULL,
    opened = FALSE,
    description = NULL,
    inputs = NULL,
    # Besides the one in the model's file, by checksum.
    tokenizers = list(),
    plans = NULL,
    # Of the plan that the status describes.
    plan_id = 0,
    queue = NULL,
    threads = threads,
    device = device,
    # Until it is first placed, a model that was read back, or that was given
    # an MXNet context, may give up `device`.
    may_move = may_move,
    placement = NULL,
    # After a GPU's failure: the placement on the CPU, or a cap on the batch.
    retreat = NULL,
    most_batch = NULL,
    # After numbers that half precision cannot hold; see R/device_half.R.
    needs_single = FALSE,
    half_misfit = NULL,
    batch_size = NA_real_,
    memory = NA_real_,
    restarts = 0L,
    lost = FALSE,
    log = character()
  ))
}

live_references <- function(references) {
  Filter(\(reference) !is.null(wref_key(reference)), references)
}

register_session <- function(session, id, anchor) {
  the$sessions[[id]] <- c(
    live_references(the$sessions[[id]]),
    list(rlang::new_weakref(anchor, session))
  )
  session
}

session_of <- function(model) {
  model <- unclass(model)
  id <- model$options$id
  session <- NULL
  for (reference in the$sessions[[id]]) {
    if (identical(wref_key(reference), model$anchor)) {
      session <- wref_value(reference)
      is_own <- session$owner == Sys.getpid()
      return(if (is_own) session else claim_session(session))
    }
    session <- wref_value(reference) %||% session
  }
  # The model was read back, perhaps on a smaller machine.
  threads <- min(model$options$threads, default_threads())
  session <- session %||% new_session(threads, model$options$device, TRUE)
  claim_session(register_session(session, id, model$anchor))
}

# A forked child inherits its parent's sessions, but not the right to use their
# workers. Ending an inherited one only closes this process's descriptors.
claim_session <- function(session) {
  if (session$owner != Sys.getpid()) {
    end_worker(session)
    session$queue <- NULL
    session$owner <- Sys.getpid()
    session$restarts <- 0L
    session$lost <- FALSE
  }
  session
}

# R's collector sees neither workers nor their memory, so models that were
# dropped could pile up unnoticed. This runs it when they might matter.
collect_dropped_models <- function() {
  prune <- function() {
    the$sessions <- Filter(length, lapply(the$sessions, live_references))
  }
  prune()
  held <- vapply(the$sessions, \(x) wref_value(x[[1]])$memory %||% 0, 0)
  crowded <- length(held) >= (the$crowd %||% 8)
  if (crowded || sum(held, na.rm = TRUE) > host_free_memory() / 4) {
    gc(verbose = FALSE)
    prune()
    the$crowd <- 2 * length(the$sessions) + 8
  }
}

default_threads <- function() {
  caps <- Sys.getenv(c("OMP_THREAD_LIMIT", "OMP_NUM_THREADS"))
  caps <- strtoi(trimws(sub(",.*", "", caps)), base = 10)
  limit_cores <- tolower(Sys.getenv("_R_CHECK_LIMIT_CORES_"))
  checking <- nzchar(Sys.getenv("_R_CHECK_PACKAGE_NAME_")) ||
    !limit_cores %in% c("", "false")
  min(host_cores(), caps[!is.na(caps) & caps > 0], if (checking) 2L)
}
