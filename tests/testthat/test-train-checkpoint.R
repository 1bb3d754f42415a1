data <- blobs(80)
model <- two_layer_model()

train_blobs <- function(..., y = data$y, base = model, epochs = 3) {
  ferry_train(base, data$x, y, epochs = epochs, ...)
}

test_that("a run resumes within an epoch, to the same model, with any seed", {
  # An epoch is then nine steps, in three chunks, whatever the disk's speed.
  withr::local_options(ferry.chunk_bytes = 4096)
  local_mocked_bindings(is_checkpoint_due = Negate(is.null))
  for (layers in c("all", "head")) {
    path <- withr::local_tempfile()
    train <- function(...) {
      train_blobs(
        ...,
        layers = layers,
        batch_size = 8,
        validation = 0.1,
        patience = 5
      )
    }
    withr::local_seed(1)
    unbroken <- train(learn_rate = 0.01)

    set.seed(1)
    breaking <- \(step) if (step == 17) rlang::interrupt() else 0.01
    outcome <- tryCatch(
      train(learn_rate = breaking, checkpoint = path),
      interrupt = \(condition) "interrupted"
    )
    expect_identical(outcome, "interrupted")
    asked <- double()
    noting <- function(step) {
      asked <<- c(asked, step)
      0.01
    }
    resumed <- train(learn_rate = noting, checkpoint = path)
    expect_identical(resumed$image, unbroken$image)
    expect_identical(ferry_history(resumed), ferry_history(unbroken))
    # The first few show that the rates are those of the checkpoint.
    expect_equal(asked, c(1, 2, 4, 8, 15, 16:27))
  }
})

test_that("a run resumes after R is killed", {
  skip_unless_posix()
  skip_if_not_installed("processx")
  folder <- withr::local_tempdir()
  path <- file.path(folder, "run")
  saved <- withr::local_tempfile()
  saveRDS(model, saved)
  code <- rlang::expr({
    dying <- function(step) {
      if (step == 8) tools::pskill(Sys.getpid(), tools::SIGKILL) else 0.001
    }
    set.seed(1)
    ferry_train(
      readRDS(!!saved),
      blobs(80)$x,
      blobs(80)$y,
      learn_rate = dying,
      epochs = 3,
      checkpoint = !!path
    )
  })
  temporary <- c(TMPDIR = withr::local_tempdir())
  expect_error(in_new_r(!!code, env = temporary), "R failed: -9")
  withr::local_seed(2)
  resumed <- train_blobs(checkpoint = path)
  set.seed(1)
  expect_identical(resumed$image, train_blobs()$image)
  expect_identical(list.files(folder, all.files = TRUE, no.. = TRUE), "run")
})

test_that("a finished run gives its model again, or trains on", {
  path <- withr::local_tempfile()
  withr::local_seed(1)
  first <- train_blobs(checkpoint = path, epochs = 2)
  again <- train_blobs(checkpoint = path, epochs = 2)
  expect_identical(again$image, first$image)
  longer <- train_blobs(checkpoint = path, epochs = 5)
  set.seed(1)
  expect_identical(longer$image, train_blobs(epochs = 5)$image)
})

test_that("a checkpoint of anything else is refused, and left as it is", {
  path <- withr::local_tempfile()
  train_blobs(checkpoint = path)
  bytes <- readBin(path, raw(), 1e6)
  others <- list(
    "other data" = list(y = rev(data$y)),
    "other data" = list(validation = 0.2),
    "another model" = list(base = two_layer_model(last = "Softmax")),
    "other annotations" = list(base = ferry_annotate(model, scale = 2)),
    "`learn_rate`" = list(learn_rate = \(step) if (step < 9) 0.001 else 1),
    "`shuffle`" = list(shuffle = FALSE),
    "3 epochs" = list(epochs = 2),
    "batch" = list(batch_size = 8),
    "optimi" = list(optimizer = "sgd"),
    "layers" = list(layers = "head")
  )
  for (i in seq_along(others)) {
    expect_input_error(
      do.call(train_blobs, c(others[[i]], checkpoint = path)),
      names(others)[[i]]
    )
  }
  expect_identical(readBin(path, raw(), 1e6), bytes)

  strangers <- list(raw(), charToRaw("notes"), model$image, bytes[1:500])
  for (content in strangers) {
    writeBin(content, path)
    expect_error(train_blobs(checkpoint = path), class = "ferry_error_format")
    expect_identical(readBin(path, raw(), 1e6), content[])
  }
  expect_error(
    train_blobs(checkpoint = file.path(tempfile(), "run")),
    class = "ferry_error_io"
  )
})

test_that("checkpoints take a small share of the time, and grow rarer", {
  now <- 0
  local_mocked_bindings(steady_seconds = \() now)
  # The times of the writes in an hour of chunks that take a second each.
  writes_costing <- function(seconds) {
    checkpoint <- rlang::env(cost = 0)
    times <- double()
    for (chunk in 1:3600) {
      now <<- now + 1
      if (is_checkpoint_due(checkpoint)) {
        times <- c(times, now)
        now <<- checkpoint$ended <- now + seconds
        checkpoint$cost <- checkpoint$cost + seconds
      }
    }
    times
  }
  expect_equal(length(writes_costing(10)) * 10 / 3600, 0.05, tolerance = 0.1)
  expect_equal(tail(diff(writes_costing(0)), 50), rep(30, 50))
})
