#' Look at a model's worker, or end it
#'
#' `ferry_status()` says where and how a model runs in this process. It never
#' starts a worker. `ferry_close()` ends the worker and frees its memory now,
#' rather than when the model is collected. The next prediction starts another.
#'
#' @inheritParams ferry_save
#' @returns `ferry_status()` returns a list:
#'   * `device`: where the model runs.
#'   * `reason`: why there.
#'   * `pid`: the worker's process id, or `NA` if there is no worker.
#'   * `threads`: its number of threads.
#'   * `batch_size`: the rows in a batch, as last planned; `NA` before any plan.
#'   * `memory`: the bytes planned for the worker; `NA` if there is none.
#'   * `restarts`: how often a new worker has replaced one that was lost to a
#'     crash, a time limit or an interrupt.
#'   * `log`: the last lines that the latest worker wrote.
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
  list(
    device = "cpu",
    reason = if (model$options$device == "cpu") {
      "The CPU was asked for."
    } else if (model$options$precision == "double") {
      "Double precision runs on the CPU."
    } else {
      "This ferry was built without CUDA."
    },
    pid = pid,
    threads = as.integer(session$threads),
    batch_size = as.integer(session$batch_size),
    memory = if (is.na(pid)) NA_real_ else session$memory,
    restarts = session$restarts,
    log = read_log(session)
  )
}

#' @rdname ferry_status
#' @export
ferry_close <- function(model) {
  check_model(model)
  end_worker(session_of(model))
  invisible(model)
}
