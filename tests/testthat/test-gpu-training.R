# Each run is eight steps of SGD, whose answer plain R knows.
train_blobs <- function(model, ..., epochs = 2) {
  data <- blobs()
  ferry_train(
    model,
    data$x,
    data$y,
    ...,
    optimizer = "sgd",
    learn_rate = 0.1,
    batch_size = 15,
    epochs = epochs,
    shuffle = FALSE
  )
}

expect_plain_answer <- function(model) {
  data <- blobs()
  expected <- plain_sgd(data$x, data$y, rep(0.1, 8), 15)
  expect_lt(relative_error(predict(model, data$x), expected$outputs), 1e-5)
  expect_equal(ferry_history(model)$loss, expected$losses, tolerance = 1e-5)
}

two_layers_on <- function(device, ...) {
  path <- withr::local_tempfile(fileext = ".ferry")
  ferry_close(ferry_save(two_layer_model(), path))
  ferry_load(path, device, ...)
}

test_that("a model trains on the GPU as it does in plain R", {
  counts <- local_counts()
  local_gpus("4096:8.0")
  model <- two_layers_on("gpu")
  counts()
  expect_no_warning(trained <- train_blobs(model))
  expect_gt(counts()[["launches"]], 8 * 8)
  expect_identical(ferry_status(trained)$device, "gpu:0")
  expect_plain_answer(trained)
})

test_that("a checkpoint moves between devices", {
  local_gpus("4096:8.0")
  for (devices in list(c("gpu", "cpu"), c("cpu", "gpu"))) {
    path <- withr::local_tempfile()
    train_blobs(two_layers_on(devices[[1]]), checkpoint = path, epochs = 1)
    model <- two_layers_on(devices[[2]])
    expect_plain_answer(train_blobs(model, checkpoint = path))
  }
})

test_that("under auto, the CPU goes on from where a failing GPU had got to", {
  local_gpus("4096:8.0")
  model <- two_layers_on("auto")
  local_mocked_bindings(is_checkpoint_due = \(checkpoint) !is.null(checkpoint))
  steps <- NULL
  begin <- begin_training
  local_mocked_bindings(begin_training = function(...) {
    trainer <- begin(...)
    steps <<- c(steps, trainer$begun$step)
    trainer
  })
  # After the check, batch 7 is in the second epoch.
  faults <- c("fault:7", "crash:7", "oom-from:7", "wrong-rows:15")
  statuses <- c("fault", "fault", "memory", "mismatch")
  for (i in seq_along(faults)) {
    local_gpus("4096:8.0", faults[[i]])
    steps <- NULL
    path <- if (i == 2) withr::local_tempfile()
    expect_fallback(
      trained <- train_blobs(model, checkpoint = path),
      statuses[[i]]
    )
    expect_equal(steps, c(0, if (i < 4) 4 else 0))
    expect_plain_answer(trained)
  }
  expect_length(list.files(tempdir(), "^checkpoint"), 0)
})

test_that("under gpu, a failure is an error, and the checkpoint resumes", {
  local_gpus("4096:8.0", "fault:7")
  model <- two_layers_on("gpu")
  path <- withr::local_tempfile()
  expect_error(
    train_blobs(model, checkpoint = path),
    class = "ferry_error_device"
  )
  local_gpus("4096:8.0")
  expect_plain_answer(train_blobs(model, checkpoint = path))
})

test_that("a GPU that has room to predict may have none to train", {
  local_gpus("190:8.0")
  case <- dense_case()
  train <- function(device) {
    expect_no_warning(model <- ferry_load(case$path, device))
    ferry_train(model, case$x, case$y, epochs = 1)
  }
  expect_error(train("gpu"), "gradients", class = "ferry_error_memory")
  expect_fallback(train("auto"), "memory")
})

test_that("a GPU that cannot be used is warned of once", {
  local_gpus("4096:3.0")
  expect_fallback(
    expect_plain_answer(train_blobs(two_layers_on("auto"))),
    "architecture"
  )
})

test_that("a text model trains on the GPU as on the reference path", {
  local_gpus("4096:8.0")
  texts <- c("the ferry sails", "anna", "new york", "to the cafe", "a b c d e")
  kind <- factor(c("boat", "other", "other", "boat", "other"))
  answer_of <- function(layers, ...) {
    withr::local_seed(1)
    trained <- ferry_train(
      ferry_load(hub_folder("sentence-mean"), ...),
      texts,
      kind,
      layers = layers,
      optimizer = "sgd",
      learn_rate = 0.1,
      epochs = 2,
      validation = list(texts, kind)
    )
    list(predict(trained, texts), ferry_history(trained)$validation_loss)
  }
  for (layers in c("all", "head")) {
    expect_no_warning(actual <- answer_of(layers, "gpu"))
    expected <- answer_of(layers, precision = "double")
    expect_equal(actual, expected, tolerance = 1e-4)
  }
})
