# Emulated GPUs and hardware. docs/gpu.md lists the emulator's settings.

# Workers that start within `env` see these GPUs, as "free MiB:capability".
local_gpus <- function(gpus, fault = NA, ..., env = parent.frame()) {
  emulator <- Sys.getenv("FERRY_EMULATOR")
  testthat::skip_if(emulator == "", "The CUDA emulator is not built.")
  settings <- list(
    FERRY_CUDA_PLUGIN = emulator,
    FERRY_EMULATED_GPUS = gpus,
    FERRY_EMULATED_FAULT = fault,
    CUDA_VISIBLE_DEVICES = NA
  )
  withr::local_envvar(
    utils::modifyList(settings, list(...)),
    .local_envir = env
  )
}

# Gives a function that says what the emulator has seen, in workers that start
# within `env`, since it was last called. See tests/emulator/counts.h.
local_counts <- function(env = parent.frame()) {
  path <- withr::local_tempfile(.local_envir = env)
  withr::local_envvar(FERRY_EMULATED_COUNTS = path, .local_envir = env)
  copies <- c("pinned_up", "pageable_up", "pinned_down", "pageable_down")
  fields <- c("launches", copies, "overlapped_up", "busy_waits")
  seen <- 0
  function() {
    before <- seen
    seen <<- rlang::set_names(readBin(path, "double", length(fields)), fields)
    seen - before
  }
}

# `files` are the contents of files below /sys, by name.
local_hardware <- function(files = list(), env = parent.frame()) {
  root <- withr::local_tempdir(.local_envir = env)
  for (name in names(files)) {
    path <- file.path(root, "sys", name)
    dir.create(dirname(path), recursive = TRUE, showWarnings = FALSE)
    writeLines(files[[name]], path)
  }
  withr::local_envvar(FERRY_SYSTEM_ROOT = root, .local_envir = env)
}

nvidia_card <- list(
  "bus/pci/devices/0000:00:1e.0/vendor" = "0x10de",
  "bus/pci/devices/0000:00:1e.0/class" = "0x030200"
)

skip_if_real_driver <- function() {
  testthat::skip_on_os(c("windows", "mac"))
  testthat::skip_if(nzchar(Sys.which("nvidia-smi")), "There is a real driver.")
}

# A saved network of four dense layers with 16 MB of weights in all, some rows,
# and plain R's answer for them. It is made once.
dense_case <- local({
  case <- NULL
  function() {
    case <<- case %||% withr::with_seed(1, make_dense_case())
  }
})

make_dense_case <- function() {
  widths <- c(1000, 1024, 1020, 1016, 1012)
  weights <- Map(
    \(from, to) matrix(stats::rnorm(from * to, sd = 0.04), from),
    widths[-5],
    widths[-1]
  )
  names(weights) <- paste0("w", 1:4)
  values <- c("x", "a1", "a2", "a3", "y")
  layer <- function(i) {
    dense <- paste0("dense", i)
    list(
      onnx_node("MatMul", c(values[[i]], names(weights)[[i]]), dense),
      onnx_node("Tanh", dense, values[[i + 1]])
    )
  }
  onnx <- write_onnx(
    do.call(c, lapply(1:4, layer)),
    onnx_port("x", c(NA, 1000)),
    weights = weights
  )
  path <- tempfile(fileext = ".ferry")
  ferry_close(ferry_save(ferry_load(onnx, "cpu"), path))
  x <- matrix(stats::rnorm(37 * 1000), 37)
  list(path = path, x = x, y = Reduce(\(a, w) tanh(a %*% w), weights, x))
}

expect_dense_answer <- function(model, ...) {
  case <- dense_case()
  testthat::expect_lt(relative_error(predict(model, case$x, ...), case$y), 1e-5)
}

# Evaluates `code`, which must give exactly one warning, of a fall-back with
# this status. Returns the warning.
expect_fallback <- function(code, status) {
  warnings <- list()
  withCallingHandlers(code, warning = function(warning) {
    warnings[[length(warnings) + 1]] <<- warning
    invokeRestart("muffleWarning")
  })
  testthat::expect_length(warnings, 1)
  testthat::expect_s3_class(warnings[[1]], "ferry_warning_fallback")
  testthat::expect_identical(warnings[[1]]$status, status)
  invisible(warnings[[1]])
}

expect_placed <- function(model, device, reason) {
  testthat::expect_identical(ferry_status(model)$device, device)
  testthat::expect_match(ferry_status(model)$reason, reason)
}
