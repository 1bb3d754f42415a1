#' List the devices, and say why a GPU is or is not used
#'
#' Start here if a model is not using your GPU. `ferry_sitrep()` prints a report
#' on how ferry was built, on this machine, on each NVIDIA GPU, and on where
#' each of your models runs. If a GPU cannot be used, it says what to do.
#' `ferry_devices()` gives the devices as a data frame.
#'
#' Each GPU is tested in a separate process, with a time limit, so a broken
#' driver cannot harm R.
#'
#' @section Statuses:
#' | Status | Meaning |
#' |---|---|
#' | `ready` | It passed a small test |
#' | `compiling` | Ready, but newer than this build: the driver compiles for it
#' |
#' | `no_gpu` | There is no NVIDIA GPU, or this is Windows or macOS |
#' | `no_driver` | There is one, but no driver runs it |
#' | `old_driver` | The driver is older than the toolkit that built ferry |
#' | `broken_driver` | It is a stub, or its parts are mismatched or stopped |
#' | `no_cuda` | ferry was built without CUDA |
#' | `no_cublas` | cuBLAS is missing |
#' | `architecture` | This build has no code for the GPU |
#' | `hidden` | `CUDA_VISIBLE_DEVICES` hides every GPU |
#' | `busy` | Another process has the GPU in exclusive mode |
#' | `memory` | Too little memory is free, or `ulimit -v` is in the way |
#' | `timeout` | It did not answer in time |
#' | `fault` | It failed in some other way |
#'
#' A `ferry_warning_fallback` has one of these as its `status`, or else
#' `mismatch` (the GPU did not give the CPU's answer), `unchecked` (no example
#' could be run) or `operators` (some have no GPU kernel).
#'
#' @returns `ferry_devices()` returns a data frame with the CPU and then each
#'   GPU. If the GPUs cannot even be listed, as when there is no driver, one row
#'   `"gpu"` stands for them. The columns are `device`, `name`, `capability`,
#'   `total` and `free` (bytes), `usable`, `status`, `reason` and `remedy`.
#'
#'   `ferry_sitrep()` returns that data frame, invisibly.
#' @seealso [ferry_plan()] for whether a given model fits.
#' @export
#' @examples
#' ferry_devices()
#' ferry_sitrep()
ferry_devices <- function() {
  device_table(survey_devices(new_task("Can't list the devices.")))
}

#' @rdname ferry_devices
#' @export
ferry_sitrep <- function() {
  survey <- survey_devices(new_task("Can't list the devices."))
  devices <- device_table(survey)
  gpus <- devices[-1, ]
  if (nrow(gpus) == 0) {
    gpus <- survey$finding
  }
  writeLines(c(
    paste("ferry", utils::packageVersion("ferry")),
    report_field("Build", build_text(survey)),
    report_field("Machine", ec2_instance()),
    report_field(
      "CPU",
      paste0(devices$name[[1]], ", ", format_bytes(devices$free[[1]]), " free")
    ),
    report_field("Settings", gpu_settings()),
    report_field("GPU", trimws(paste(gpus$reason, gpus$remedy))),
    report_field("Default", devices$reason[[1]]),
    report_field("Model", placed_models())
  ))
  invisible(devices)
}

# In a worker that has no model, unless one is given.
survey_devices <- function(task, model = NULL) {
  command <- list(command = "survey", probe_timeout = probe_timeout(task))
  if (!is.null(model)) {
    return(ask_worker(model, task, command))
  }
  session <- new_session(1L, "cpu")
  on.exit(end_worker(session))
  launch_worker(session, task, bytes = NULL)
  exchange(session, task, command)
}

device_table <- function(survey) {
  known <- \(x) if (isTRUE(x >= 0)) x else NA_real_
  row <- function(
    device,
    finding,
    name = "",
    usable = FALSE,
    capability = 0,
    total = -1,
    free = -1
  ) {
    data.frame(
      device = device,
      name = if (nzchar(name)) name else NA_character_,
      capability = if (capability > 0) capability / 10 else NA_real_,
      total = known(total),
      free = known(free),
      usable = usable,
      finding[c("status", "reason", "remedy")]
    )
  }
  gpus <- do.call(rbind, lapply(survey$gpus, \(gpu) do.call(row, gpu)))
  if (is.null(gpus) && survey$finding$status != "no_gpu") {
    gpus <- row("gpu", survey$finding)
  }
  cpu <- list(
    status = "ready",
    reason = "Models run on the CPU, since no GPU can be used.",
    remedy = ""
  )
  if (is.null(gpus)) {
    cpu$reason <- paste("Models run on the CPU.", survey$finding$reason)
    cpu$remedy <- survey$finding$remedy
  } else if (any(gpus$usable)) {
    best <- gpus$device[[which.max(ifelse(gpus$usable, gpus$free, -1))]]
    cpu$reason <- paste0(
      "Models run on ",
      best,
      ", and on the CPU what does not fit."
    )
  }
  name <- fill_in(
    "{default_threads()} thread{?s}, {survey$kernels} kernels"
  )
  rbind(
    row("cpu", cpu, name, TRUE, free = host_free_memory()),
    gpus
  )
}

build_text <- function(survey) {
  version <- \(x) paste0(x %/% 1000, ".", x %% 1000 %/% 10)
  if (survey$toolkit == 0) {
    return(if (survey$has_plugin) "With CUDA" else "Without CUDA")
  }
  paste0(
    "With CUDA ",
    version(survey$toolkit),
    ", for compute capabilities ",
    toString(sprintf("%.1f", survey$architectures / 10)),
    if (survey$driver > 0) {
      paste0(". The driver supports CUDA ", version(survey$driver))
    }
  )
}

gpu_settings <- function() {
  values <- Sys.getenv(c("CUDA_VISIBLE_DEVICES", "FERRY_CUDA_PLUGIN"), NA)
  values <- values[!is.na(values)]
  if (length(values) > 0) paste0(names(values), "=", quoted(values))
}

placed_models <- function() {
  references <- Filter(length, lapply(the$sessions, live_references))
  placements <- lapply(references, \(x) {
    current_placement(rlang::wref_value(x[[1]]))
  })
  unique(vapply(
    placements,
    \(x) trimws(paste0("On ", x$device, ": ", x$reason, " ", x$remedy)),
    "",
    USE.NAMES = FALSE
  ))
}

report_field <- function(label, texts) {
  wrap <- function(text) {
    strwrap(
      text,
      width = max(cli::console_width() - 10, 30),
      initial = sprintf("%-10s", label),
      prefix = strrep(" ", 10)
    )
  }
  unlist(lapply(texts, wrap))
}
