weights <- matrix(sin(1:12), 4)
linear_model <- function(...) ferry_load(linear_onnx(weights), "cpu", ...)

test_that("a request gives what predict() would, of each type", {
  model <- ferry_annotate(linear_model(), classes = c("a", "b", "c"))
  for (n in c(0, 1, 70000)) {
    x <- some_rows(n)
    rownames(x) <- if (n > 0) paste0("r", seq_len(n))
    x[seq_len(n) %% 1000 == 3, 2] <- NA
    expect_equal(
      ferry_collect(ferry_submit(model, x)),
      x %*% weights,
      tolerance = 1e-5
    )
    for (type in c("prob", "class")) {
      request <- ferry_submit(model, as.data.frame(x), type, batch_size = 999)
      expected <- predict(model, as.data.frame(x), type, batch_size = 999)
      expect_identical(ferry_collect(request), expected)
    }
  }
})

test_that("several inputs, whole numbers and trials work in a request", {
  ports <- list(onnx_port("x", c(NA, 4)), onnx_port("gain", double()))
  path <- build_onnx(
    \(op) op("ArgMax", op("Mul", "x", "gain"), axis = 1),
    ports
  )
  model <- ferry_load(path)
  x <- some_rows(9)
  requests <- lapply(c(1, -1, 1, -1), function(gain) {
    ferry_submit(model, list(x = x, gain = gain))
  })
  expect_equal(c(ferry_collect(requests[[3]])), max.col(x, "first") - 1)
  expect_equal(c(ferry_collect(requests[[4]])), max.col(-x, "first") - 1)

  tried <- layer_model(harmless_layers$sorted_and_back, 0L)
  expect_equal(ferry_collect(ferry_submit(tried, x)), tanh(x), tolerance = 1e-6)
  mixed <- ferry_submit(layer_model(axis_layers$centred, 0L), x)
  expect_error(ferry_collect(mixed), "ferry_run", class = "ferry_error_input")
  expect_warning(
    ferry_submit(tried, 1e200 * x),
    class = "ferry_warning_precision"
  )
})

test_that("a request runs to its end with no more calls, on its own copy", {
  skip_on_cran()
  skip_if_not_installed("data.table")
  model <- linear_model()
  x <- some_rows(3e5)
  table <- data.table::as.data.table(x)
  release <- hold_worker(model)
  request <- ferry_submit(model, table)
  expect_false(ferry_ready(request))
  expect_output(print(request), "300,000 rows, open")
  data.table::set(table, 1:3e5, "V1", 0)
  release()
  # Printing does nothing for the queue.
  for (i in 1:600) {
    if (grepl("ready", capture.output(request))) {
      break
    }
    Sys.sleep(0.05)
  }
  expect_output(print(request), "ready")
  expect_equal(ferry_collect(request), x %*% weights, tolerance = 1e-5)
  expect_true(ferry_ready(request))
  expect_equal(ferry_collect(request), x %*% weights, tolerance = 1e-5)
})

test_that("requests are collected in any order, with other calls between", {
  withr::local_seed(1)
  model <- linear_model()
  inputs <- lapply(sample(c(0:5, 300, 9000), 40, TRUE), function(n) {
    matrix(runif(4 * n), n, 4)
  })
  requests <- lapply(inputs, function(x) {
    if (runif(1) < 0.2) {
      expect_equal(predict(model, diag(4)), weights, tolerance = 1e-6)
    }
    ferry_submit(model, x)
  })
  for (i in sample(40)) {
    expected <- inputs[[i]] %*% weights
    expect_equal(ferry_collect(requests[[i]]), expected, tolerance = 1e-5)
  }
  expect_equal(ferry_status(model)$restarts, 0)
})

test_that("small requests that wait run together, if their rows are proved", {
  skip_on_cran()
  batch_of_last <- function(model, expected) {
    release <- hold_worker(model)
    # The first is too large to be joined, and holds up the others.
    first <- ferry_submit(model, some_rows(300))
    x <- some_rows(10)
    x[4, 1] <- NA
    requests <- lapply(1:5, \(i) ferry_submit(model, x[2 * i - 1:0, ]))
    release()
    answers <- do.call(rbind, lapply(requests, ferry_collect))
    expect_equal(answers, expected(x) + 0 * x[, 1], tolerance = 1e-5)
    ferry_status(model)$batch_size
  }
  model <- linear_model(threads = 2)
  expect_gt(batch_of_last(model, \(x) x %*% weights), 2)
  tried <- layer_model(harmless_layers$sorted_and_back, 0L)
  expect_equal(batch_of_last(tried, tanh), 2)
})

test_that("the members of a batch that fails are tried again alone", {
  skip_on_cran()
  model <- ferry_load(embedding_onnx(matrix(c(10, 20, 30))), input_shape = 1)
  release <- hold_worker(model)
  first <- ferry_submit(model, matrix(0, 300))
  requests <- lapply(c(0, 7, 2), \(id) ferry_submit(model, matrix(id)))
  release()
  expect_equal(c(ferry_collect(requests[[1]])), 10)
  expect_error(ferry_collect(requests[[2]]), class = "ferry_error_input")
  expect_equal(c(ferry_collect(requests[[3]])), 30)
})

test_that("a crash fails only the request that was running", {
  skip_on_cran()
  model <- slow_model()
  long <- ferry_submit(model, endless_rows())
  others <- lapply(1:3, \(x) ferry_submit(model, x))
  sender <- signal_when_busy(ferry_status(model)$pid, "KILL")
  expect_equal(c(ferry_collect(others[[3]])), 3, tolerance = 1e-4)
  for (i in 1:2) {
    error <- expect_error(ferry_collect(long), class = "ferry_error_crash")
    expect_equal(error$signal, kill_signal())
  }
  expect_equal(c(ferry_collect(others[[1]])), 1, tolerance = 1e-4)
  expect_equal(ferry_status(model)$restarts, 1)
})

test_that("a worker that died while idle costs no request", {
  skip_on_cran()
  model <- linear_model()
  send_signal(ferry_status(model)$pid, "KILL")
  request <- ferry_submit(model, diag(4))
  expect_equal(ferry_collect(request), weights, tolerance = 1e-6)
})

test_that("a time limit fails only its own request or call", {
  skip_on_cran()
  model <- slow_model()
  long <- ferry_submit(model, endless_rows())
  impatient <- ferry_submit(model, 1, timeout = 0.1)
  patient <- ferry_submit(model, 2)
  expect_snapshot(ferry_collect(impatient), error = TRUE)
  expect_error(predict(model, 3, timeout = 0.1), class = "ferry_error_timeout")
  expect_false(ferry_ready(long))
  expect_equal(ferry_status(model)$restarts, 0)

  ferry_cancel(long)
  late <- ferry_submit(model, endless_rows(), timeout = 2)
  last <- ferry_submit(model, 4)
  expect_equal(c(ferry_collect(last)), 4, tolerance = 1e-4)
  expect_error(ferry_collect(late), class = "ferry_error_timeout")
  expect_equal(c(ferry_collect(patient)), 2, tolerance = 1e-4)
})

test_that("a worker that stalls is ended", {
  skip_on_cran()
  withr::local_options(ferry.stall_timeout = 0.3)
  model <- linear_model()
  pid <- ferry_status(model)$pid
  hold_worker(model)
  request <- ferry_submit(model, diag(4))
  expect_true(is_gone_within(pid, 10))
  expect_error(ferry_collect(request), "0.3 sec", class = "ferry_error_timeout")
})

test_that("cancelling or dropping one request spares the rest", {
  skip_on_cran()
  model <- slow_model()
  running <- ferry_submit(model, endless_rows())
  waiting <- ferry_submit(model, endless_rows())
  dropped <- ferry_submit(model, endless_rows())
  kept <- ferry_submit(model, 5)
  pid <- ferry_status(model)$pid
  ferry_cancel(waiting)
  expect_equal(ferry_status(model)$pid, pid)
  ferry_cancel(running)
  expect_true(is_gone_within(pid, 10))
  rm(dropped)
  gc()
  expect_equal(c(ferry_collect(kept)), 5, tolerance = 1e-4)
  expect_true(ferry_ready(running))
  expect_snapshot(ferry_collect(running), error = TRUE)

  open <- ferry_submit(model, endless_rows())
  ferry_close(model)
  expect_error(ferry_collect(open), class = "ferry_error_cancelled")
  expect_equal(c(ferry_collect(ferry_cancel(kept))), 5, tolerance = 1e-4)
})

test_that("requests fail one by one if no worker starts", {
  skip_unless_posix()
  model <- ferry_close(linear_model())
  local_worker_script("exit 3")
  request <- ferry_submit(model, diag(4))
  expect_true(ferry_ready(request))
  expect_error(ferry_collect(request), "status 3", class = "ferry_error_crash")
})

test_that("a request does not cross a file or a fork, and is not harmed", {
  skip_unless_posix()
  model <- linear_model()
  release <- hold_worker(model)
  request <- ferry_submit(model, diag(4))
  copy <- unserialize(serialize(request, NULL))
  expect_snapshot(ferry_collect(copy), error = TRUE)
  fork <- parallel::mcparallel({
    error <- tryCatch(ferry_cancel(request), error = identity)
    rm(request)
    gc()
    list(error, ferry_collect(ferry_submit(model, diag(4))))
  })
  in_fork <- parallel::mccollect(fork)[[1]]
  expect_s3_class(in_fork[[1]], "ferry_error_input")
  expect_equal(in_fork[[2]], weights, tolerance = 1e-6)
  release()
  expect_equal(ferry_collect(request), weights, tolerance = 1e-6)
})

test_that("the input that waits counts against memory", {
  skip_on_cran()
  model <- linear_model(memory_limit = 6e7)
  x <- matrix(1, 1.5e6, 4)
  release <- hold_worker(model)
  requests <- list(ferry_submit(model, x), ferry_submit(model, x))
  expect_snapshot(ferry_submit(model, x), error = TRUE)
  ferry_cancel(requests[[2]])
  expect_s3_class(ferry_submit(model, x), "ferry_request")
  release()
  ferry_close(model)
})

test_that("bad arguments are refused at once", {
  model <- linear_model()
  expect_snapshot(error = TRUE, {
    ferry_submit(model, diag(3))
    ferry_submit(model, diag(4), tiemout = 1)
    ferry_collect(model)
  })
})

test_that("a request is a promise, which outlives a crash before it", {
  skip_on_cran()
  skip_if_not_installed("promises")
  model <- slow_model()
  long <- watch(ferry_submit(model, endless_rows()))
  short <- watch(promises::as.promise(ferry_submit(model, 2)))
  gc()
  sender <- signal_when_busy(ferry_status(model)$pid, "KILL")
  run_loop_until(length(long) + length(short) == 2)
  expect_s3_class(long$error, "ferry_error_crash")
  expect_equal(c(short$value), 2, tolerance = 1e-4)
})
