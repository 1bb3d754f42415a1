skip_on_cran()

any_layer <- c('"h[0-9]+"' = '"h"')

for (signal in c("SEGV", "ABRT", "KILL", "TERM")) {
  test_that(
    paste("SIG", signal, "mid-prediction is an error, and the next call works"),
    {
      skip_unless_posix()
      model <- slow_model()
      seconds_since <- signal_when_busy(ferry_status(model)$pid, signal)
      error <- catch_error(predict(model, endless_rows()))
      expect_lt(seconds_since(), 1)
      expect_ferry_error(stop(error), "crash", c(any_layer, '"y"' = '"h"'))
      expect_equal(
        error[c("signal", "device")],
        list(signal = paste0("SIG", signal), device = "cpu")
      )
      expect_match(error$layer, "MatMul")

      expect_identity_answer(model)
      expect_equal(ferry_status(model)$restarts, 1)
    }
  )
}

test_that("a crash while loading is an error", {
  skip_unless_posix()
  withr::local_dir(withr::local_tempdir())
  file.rename(wide_onnx(256, 20000, at_load = TRUE), "slow.onnx")
  seconds_since <- signal_when_busy(local_pid_file(), "SEGV")
  error <- catch_error(ferry_load("slow.onnx"))
  expect_lt(seconds_since(), 1)
  expect_ferry_error(
    stop(error),
    "crash",
    c("It was [^\n]*" = "It was <somewhere>.")
  )
})

test_that("a worker that cannot start is an error", {
  skip_unless_posix()
  withr::local_dir(dirname(ferry_example("fashion")))
  local_worker_script("echo 'libstdc++.so.6: not found {}' >&2", "exit 127")
  expect_ferry_error(ferry_load("fashion"), "crash")
  local_mocked_bindings(worker_path = \() "/absent/ferry-worker")
  expect_error(ferry_load("fashion"), class = "ferry_error_crash")
})

test_that("a death while idle goes unnoticed, however recent", {
  model <- ferry_load(wide_onnx(2, 0))
  for (i in 1:30) {
    tools::pskill(
      ferry_status(model)$pid,
      if (i %% 2 == 0) tools::SIGKILL else tools::SIGTERM
    )
    if (i %% 3 == 0) {
      Sys.sleep(0.02)
    }
    expect_identity_answer(model)
  }
  expect_equal(ferry_status(model)$restarts, 30)
})

test_that("a death between planning and running is a crash like any other", {
  skip_unless_posix()
  model <- ferry_load(wide_onnx(2, 0))
  await <- worker_await
  with_mocked_bindings(
    expect_error(predict(model, 1), "SIGKILL", class = "ferry_error_crash"),
    worker_await = function(worker, seconds) {
      reply <- await(worker, seconds)
      if (!is.null(reply$result)) {
        send_signal(worker_ready_pid(worker), "KILL")
        Sys.sleep(0.1)
      }
      reply
    }
  )
  expect_identity_answer(model)
})

test_that("a bad index names its layer, and harms nothing else", {
  table <- matrix(as.double(1:8), 4)
  model <- ferry_load(embedding_onnx(table))
  other <- ferry_load(wide_onnx(2, 0))
  pid <- ferry_status(model)$pid
  # Far more input than the ring holds is still unsent when the error comes.
  ids <- matrix(1, 1e6, 2)
  ids[5000, 2] <- 4
  error <- expect_ferry_error(predict(model, ids), "input")
  expect_equal(error$layer, "\"y\" (Gather)")

  expect_equal(predict(model, cbind(3, 0))[1, , ], table[c(4, 1), ])
  expect_equal(ferry_status(model)$pid, pid)
  expect_identity_answer(other)
})

frame <- function(kind, length) {
  c(charToRaw(kind), writeBin(as.integer(length), raw()))
}

reply <- function(serial, result) {
  text <- charToRaw(sprintf('{"serial": %d, "result": %s}', serial, result))
  c(frame("FRYM", length(text)), text)
}

test_that("garbage from the worker is a crash", {
  skip_unless_posix()
  model <- ferry_load(wide_onnx(2, 0))
  port <- '[{"name":"x","type":"float32","shape":[-1,1],"implied":[-1,1]}]'
  opened <- reply(
    1,
    sprintf(
      '{"threads": 1, "description": {"inputs": %s, "outputs": %s}}',
      port,
      port
    )
  )
  plan <- function(shape, batch = 2) {
    output <- sprintf(
      '{"type": "float32", "stored": "float32", "shape": %s}',
      shape
    )
    c(
      opened,
      reply(2, sprintf('{"batch": %d, "outputs": [%s]}', batch, output))
    )
  }
  garbage <- list(
    charToRaw("Segmentation fault"),
    frame("FRYM", -1),
    frame("FRYS", 8),
    reply(7, "{}"),
    reply(1, '{"description": 3}'),
    plan("[-2, 1]"),
    plan("[2, 1]", batch = 0),
    c(plan("[3, 1]"), frame("FRYS", 12), reply(3, "{}")),
    c(plan("[2, 1]"), frame("FRYS", 2^30)),
    c(plan("[2, 1]"), frame("FRYS", 12)),
    c(plan("[2, 1]"), frame("FRYS", 3)),
    c(plan("[2, 1]"), frame("FRYS", 4), reply(3, "{}"))
  )
  for (bytes in garbage) {
    local({
      file <- withr::local_tempfile()
      writeBin(bytes, file)
      local_worker_script(paste("cat", file, ">&3"), "exec sleep 60")
      expect_ferry_error(
        predict(ferry_close(model), 1:2, timeout = 20),
        "crash"
      )
      expect_identical(ferry_status(model)$pid, NA_integer_)
    })
    expect_identity_answer(model)
  }
})

test_that("a worker cannot shrink the memory that R has mapped", {
  skip_unless_linux()
  pid <- ferry_status(model <- ferry_load(wide_onnx(2, 0)))$pid
  for (fd in 4:5) {
    file <- sprintf("/proc/%d/fd/%d", pid, fd)
    expect_match(Sys.readlink(file), "memfd:ferry")
    expect_false(system2("truncate", c("-s 0", file), stderr = FALSE) == 0)
  }
  expect_identity_answer(model)
})
