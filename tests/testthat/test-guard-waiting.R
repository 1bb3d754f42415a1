skip_on_cran()

seconds_for <- function(code) system.time(code, gcFirst = FALSE)[["elapsed"]]

# Windows does not say that a process is stopped, so its message is shorter.
expect_timeout <- function(error) {
  if (is_windows()) {
    expect_s3_class(error, "ferry_error_timeout")
  } else {
    expect_ferry_error(stop(error), "timeout", c('"(h[0-9]+|y)"' = '"h"'))
  }
}

test_that("`timeout` is kept by a busy worker and by a stopped one", {
  model <- slow_model()
  for (stopped in c(FALSE, TRUE)) {
    expect_identity_answer(model)
    pid <- ferry_status(model)$pid
    if (stopped) {
      send_signal(pid, "STOP")
    }
    seconds <- seconds_for(
      error <- catch_error(predict(model, endless_rows(), timeout = 0.5))
    )
    expect_gte(seconds, 0.49)
    expect_lt(seconds, 1.2)
    expect_timeout(error)
    expect_true(is_gone_within(pid, 2))
  }
  expect_identity_answer(model)
})

test_that("`timeout` is kept while loading", {
  path <- wide_onnx(256, 20000, at_load = TRUE)
  seconds <- seconds_for(expect_error(
    ferry_load(path, timeout = 0.5),
    class = "ferry_error_timeout"
  ))
  expect_lt(seconds, 1.2)
})

test_that("a stalled worker times out, and a slow one does not", {
  withr::local_options(ferry.stall_timeout = 0.5)
  model <- slow_model()
  # One batch, so that no data cross the channel for the whole two seconds.
  expect_error(
    predict(model, endless_rows(1e5), batch_size = 1e5, timeout = 2),
    "The time limit of 2 seconds"
  )

  expect_identity_answer(model)
  seconds_since <- signal_when_busy(ferry_status(model)$pid, "STOP")
  error <- catch_error(predict(model, endless_rows()))
  expect_lt(seconds_since(), 1.5)
  expect_timeout(error)
  expect_identity_answer(model)
})

test_that("an interrupt waits until cli has made a message or closed a bar", {
  skip_unless_posix()
  outcome <- in_new_r({
    ferry <- asNamespace("ferry")
    spin <- \() for (i in seq_len(1e6)) NULL
    is_armed <- TRUE
    part <- function() {
      if (is_armed) {
        send_signal(Sys.getpid(), "INT")
        spin()
        is_made <<- TRUE
      }
      ""
    }
    is_finished <- function(code) {
      is_made <<- FALSE
      tryCatch(list(code, spin()), interrupt = \(condition) is_made)
    }
    # Outside a terminal, cli draws a bar once more as it closes it.
    options(cli.dynamic = FALSE, cli.progress_show_after = Inf)
    with_bar <- function() {
      is_armed <<- FALSE
      bar <- ferry$open_bar(format = "{part()}")
      ferry$update_bar(bar, force = TRUE)
      ferry$update_bar(bar)
      is_armed <<- TRUE
    }
    list(
      message = is_finished(ferry$interpolate("{.val {part()}}")),
      bar = is_finished(with_bar()),
      open = cli::cli_progress_num()
    )
  })
  expect_equal(outcome, list(message = TRUE, bar = TRUE, open = 0))
})

test_that("an interrupt returns within a second, and leaves no late reply", {
  skip_unless_posix()
  outcome <- in_new_r({
    interrupt <- function(busy, code) {
      seconds_since <- signal_when_busy(busy, "INT", Sys.getpid())
      tryCatch(code, interrupt = \(condition) seconds_since())
    }
    model <- slow_model()
    # The first input fits in the ring. The second is still being sent.
    seconds <- sapply(c(4e5, 2e7), function(rows) {
      predict(model, 1)
      interrupt(ferry_status(model)$pid, predict(model, endless_rows(rows)))
    })
    answer <- predict(model, c(2, 3))

    path <- wide_onnx(256, 20000, at_load = TRUE)
    load <- function() {
      pid_file <- local_pid_file()
      c(interrupt(pid_file, ferry_load(path)), scan(pid_file, quiet = TRUE))
    }
    loading <- load()
    list(
      seconds = c(seconds, loading[1]),
      answer = answer,
      gone = is_gone_within(loading[2], 2)
    )
  })
  expect_length(outcome$seconds, 3)
  expect_lt(max(outcome$seconds), 1)
  expect_equal(outcome$answer, matrix(c(2, 3)), tolerance = 1e-5)
  expect_true(outcome$gone)
})

test_that("work that lasts over 2 seconds shows its progress", {
  shown <- function(code) {
    withr::local_options(
      cli.dynamic = FALSE,
      cli.ansi = FALSE,
      cli.progress_show_after = NULL
    )
    paste(capture_messages(catch_error(code)), collapse = "")
  }
  model <- slow_model()
  path <- wide_onnx(256, 20000, at_load = TRUE)
  expect_equal(shown(predict(model, endless_rows(), timeout = 1)), "")
  bar <- "\\[[= ]{12}\\] [0-9,]+/400,000 rows \\| [0-9,.]+ rows/s \\| [0-9,]+ s"
  for (size in list(32, NULL)) {
    expect_match(
      shown(predict(model, endless_rows(), batch_size = size, timeout = 2.5)),
      paste(bar, "left")
    )
  }
  expect_match(shown(ferry_load(path, timeout = 2.5)), "Checking the model")
})
