#' See where a model runs, or free its memory
#'
#' Each model runs in a separate process, called its worker. `ferry_status()`
#' describes that worker, and never starts one.
#'
#' `ferry_close()` ends the worker, which frees its memory without waiting for
#' garbage collection, and cancels any unfinished requests. The model still
#' works: the next prediction starts another worker, and chooses a device anew.
#'
#' @inheritParams ferry_save
#' @returns `ferry_status()` returns a list:
#'   * `device`: where the model runs: `"cpu"`, a GPU such as `"gpu:0"`, or
#'     both, as in `"gpu:0+cpu"`.
#'   * `reason`: why there.
#'   * `pid`: the worker's process id, or `NA` if there is no worker.
#'   * `threads`: its number of threads.
#'   * `batch_size`: how many rows it runs at once; `NA` until that is known.
#'   * `memory`: the bytes that it plans to use, not counting a GPU's; `NA` if
#'     there is no worker.
#'   * `restarts`: how often a new worker has replaced one that was lost to a
#'     crash, a time limit, an interrupt or a cancelled request.
#'   * `log`: the last lines that the latest worker wrote.
#'   * `doubt`: usually `NA`. If ferry could not tell whether the model's rows
#'     affect each other, and had to try, the reason. See "Rows" in
#'     [predict()][predict.ferry_model()].
#'
#'   `ferry_close()` returns `model`, invisibly.
#' @export
#' @examples
#' model <- ferry_load(ferry_example("fashion"))
#' str(ferry_status(model))
#'
#' ferry_close(model)
#' ferry_status(model)$pid
ferry_status <- function(model) {
  check_model(model)
  session <- session_of(model)
  pid <- worker_pid(session)
  placement <- current_placement(session)
  list(
    device = placement$device,
    reason = placement$reason,
    pid = pid,
    threads = as.integer(session$threads),
    batch_size = as.integer(session$batch_size),
    memory = if (is.na(pid)) NA_real_ else session$memory,
    restarts = session$restarts,
    log = read_log(session),
    doubt = session$doubt %||% NA_character_
  )
}

#' @rdname ferry_status
#' @export
ferry_close <- function(model) {
  check_model(model)
  session <- session_of(model)
  if (!is.null(session$queue)) {
    queue_cancel_all(session$queue)
  }
  end_worker(session)
  end_reader()
  session$retreat <- NULL
  session$needs_single <- FALSE
  session$most_batch <- NULL
  invisible(model)
}

current_placement <- function(session) {
  placement <- session$placement %||%
    list(
      device = "cpu",
      reason = "It has not been placed yet: its first prediction does that."
    )
  if (!is.null(session$most_batch) && placement$device != "cpu") {
    placement$reason <- paste0(
      placement$reason,
      " The GPU then ran out of memory, so batches have at most ",
      format_count(session$most_batch),
      " rows."
    )
  }
  placement
}
