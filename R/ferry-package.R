#' @section Options and environment variables:
#' * `options(ferry.stall_timeout = 300)`: the seconds that a model may go
#'   without any progress before ferry takes it to have hung, and gives a
#'   `ferry_error_timeout`. `Inf` turns the check off.
#' * `options(ferry.probe_timeout = 30)`: the seconds that a GPU has to pass
#'   ferry's first test of it.
#' * `options(ferry.retry_timeout = 120)`: the seconds for which
#'   [ferry_score()] retries a request that S3 fails, and [ferry_download()]
#'   waits for the hub.
#' * `options(ferry.chunk_bytes = 2^25)`: about how many bytes [ferry_score()]
#'   reads at a time, and the size of the files that it writes.
#' * `options(ferry.spill_bytes)`: the most room that [ferry_train()] takes for
#'   its examples in R's temporary folder. By default, half of what is free.
#' * `options(cli.progress_show_after = 2)`: the seconds before a progress bar
#'   appears.
#' * `OMP_THREAD_LIMIT` and `OMP_NUM_THREADS` cap the default number of
#'   threads, as do CPU affinity and cgroup quotas. Under `R CMD check` the
#'   default is at most 2.
#' * `CUDA_VISIBLE_DEVICES` hides GPUs, and renumbers the rest from 0. It is
#'   read when a worker starts.
#' * When installing: `FERRY_CUDA=yes` fails without CUDA, and `no` builds for
#'   the CPU only. `CUDA_HOME` or `CUDA_PATH` names the toolkit, `CUDAHOSTCXX`
#'   or `NVCC_CCBIN` a host compiler for it, and `FERRY_CUDA_ARCH` its
#'   architectures (`all-major`).
#' * The `AWS_` variables give arrow its credentials, region and endpoint.
#' * The `HF_` variables are those of [ferry_download()].
#' * Outside Linux, `TMPDIR` is where shared memory is kept.
#' * For tests: `FERRY_CUDA_PLUGIN` names another CUDA plug-in, and
#'   `FERRY_SYSTEM_ROOT` a folder whose `sys` and `dev` describe the hardware.
#' @seealso `vignette("ferry")` to start, and [ferry-conditions] for what can go
#'   wrong.
#' @keywords internal
#' @useDynLib ferry, .registration = TRUE
#' @importFrom Rcpp evalCpp
#' @importFrom rlang %||% caller_env current_env wref_key wref_value
#' @importFrom stats predict
"_PACKAGE"

# State of this process. None of it is ever saved with a model.
the <- new.env(parent = emptyenv())
