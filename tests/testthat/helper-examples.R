# Training data as the worker would get them, without training.

local_examples <- function(model, x, y = NULL, ..., env = parent.frame()) {
  task <- new_task("Can't train.", frame = env)
  data <- open_examples(model, x, y, task, ...)
  withr::defer(close_examples(data), env)
  data
}

# A model that gives back its input shows what a chunk holds. Gives an epoch's
# `x` and `y` as matrices, its `ids`, and each chunk's `rows` and `position`.
epoch_of <- function(data, part = "training", seed = 1, batch_size = 8, ...) {
  next_chunk <- example_chunks(data, part, seed, batch_size = batch_size, ...)
  chunks <- list()
  while (!is.null(chunk <- next_chunk())) {
    call <- submit(data$model, chunk$arrays, data$task)
    chunk$x <- collect(call, data$task)$outputs[[1]]
    chunks <- c(chunks, list(chunk))
  }
  each <- \(name) lapply(chunks, \(chunk) chunk[[name]])
  stacked <- \(name) do.call(rbind, lapply(each(name), \(x) matrix(x, NROW(x))))
  c(
    list(x = stacked("x"), y = drop(stacked("y"))),
    sapply(c("ids", "rows", "position"), \(x) unlist(each(x)), simplify = FALSE)
  )
}

identity_model <- function(...) {
  port <- onnx_port("x", c(NA, ...))
  ferry_load(build_onnx(\(op) op("Identity", "x"), port))
}

# Every call would start a reader and load arrow, which takes over a second. So
# the calls in `env` share one, which nothing ends before `env` does.
local_shared_reader <- function(env = parent.frame()) {
  reader <- new_reader(NULL, NULL)
  end <- end_worker
  withr::defer(end(reader), env)
  testthat::local_mocked_bindings(
    new_reader = \(...) reader,
    end_worker = function(session, ...) {
      if (!identical(session, reader) || isTRUE(reader$is_busy)) {
        end(session, ...)
      }
    },
    .env = env
  )
}

# Image i is grey, and i / 255 throughout. Gives the paths.
write_grey_images <- function(paths) {
  for (i in seq_along(paths)) {
    dir.create(dirname(paths[[i]]), showWarnings = FALSE, recursive = TRUE)
    png::writePNG(matrix(i / 255, 6, 6), paths[[i]])
  }
  paths
}
