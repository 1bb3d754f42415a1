# The emulator counts batches from 1. The first is the check of the GPU, at
# load, and each new batch size has a check of its own before it runs.

test_that("a GPU with a wrong answer is not used, and the layer is named", {
  local_gpus("4096:8.0", "wrong-product:1020")
  warning <- expect_fallback(model <- ferry_load(dense_case()$path), "mismatch")
  expect_match(
    warning$reason,
    "first layer that differs is \"dense3\" \\(MatMul\\)"
  )
  expect_identical(ferry_status(model)$device, "cpu")
  expect_dense_answer(model)
  expect_ferry_error(
    ferry_load(dense_case()$path, "gpu"),
    "device",
    c("is [0-9.]+e-[0-9]+" = "is large")
  )
})

test_that("each batch size is checked before it runs", {
  # The check at load has one row. The last batch here has five.
  for (rows in c(32, 5)) {
    local_gpus("4096:8.0", paste0("wrong-rows:", rows))
    expect_no_warning(model <- ferry_load(dense_case()$path))
    expect_no_warning(expect_dense_answer(model, batch_size = 20))
    warning <- expect_fallback(
      expect_dense_answer(model, batch_size = 32),
      "mismatch"
    )
    expect_match(warning$reason, paste0("shape \\D?", rows, "\\D+1000"))
  }
  model <- ferry_load(dense_case()$path, "gpu")
  x <- dense_case()$x[1:5, ]
  expect_error(predict(model, x), class = "ferry_error_device")
  expect_error(ferry_run(model, list(x = x)), class = "ferry_error_device")
})

test_that("a batch of texts is checked too", {
  local_gpus("4096:8.0")
  model <- ferry_load(hub_folder("sentence-mean"), "cpu")
  texts <- rep("the ferry sails", 7)
  expected <- predict(model, texts)
  tokens <- nrow(ferry_tokenize(model, texts))
  local_gpus("4096:8.0", paste0("wrong-by:100,wrong-rows:", tokens))
  expect_no_warning(model <- ferry_load(hub_folder("sentence-mean")))
  expect_no_warning(predict(model, texts[1:3]))
  expect_fallback(actual <- predict(model, texts), "mismatch")
  expect_equal(actual, expected, tolerance = 1e-5)
})

test_that("TF32 and half precision are checked as well as float32", {
  local_gpus("4096:8.0", "wrong-rounded")
  expect_no_warning(expect_dense_answer(ferry_load(dense_case()$path)))
  expect_no_warning(model <- ferry_load(dense_case()$path, precision = "tf32"))
  expect_fallback(expect_dense_answer(model), "mismatch")
  expect_fallback(ferry_load(dense_case()$path, precision = "half"), "mismatch")
})

test_that("a full GPU is short of memory, whatever cuBLAS calls that", {
  # The statuses are NOT_INITIALIZED, EXECUTION_FAILED, INTERNAL_ERROR and
  # NOT_SUPPORTED. One row needs no reordering, so a product is launched first.
  x <- dense_case()$x[1, , drop = FALSE]
  for (status in c(1, 13, 14, 15)) {
    local_gpus("400:8.0", paste0("oom-from:2,blas-status:", status))
    model <- ferry_load(dense_case()$path, "gpu")
    expect_error(predict(model, x), "cuBLAS", class = "ferry_error_memory")
  }
  expect_fallback(predict(ferry_load(dense_case()$path), x), "memory")
  local_gpus("4096:8.0", "oom-from:2,blas-status:14")
  expect_fallback(predict(ferry_load(dense_case()$path), x), "fault")
})

test_that("lack of memory in a run halves the batch", {
  local_gpus("4096:8.0", "oom:3")
  model <- ferry_load(dense_case()$path, "gpu")
  expect_no_warning(expect_dense_answer(model, batch_size = 16))
  expect_placed(model, "gpu:0", "at most 8 rows")
  expect_identical(
    ferry_status(model)[c("batch_size", "restarts")],
    list(batch_size = 8L, restarts = 0L)
  )
})

test_that("memory that another program takes after loading shrinks the batch", {
  local_gpus("200:8.0", "taken:176")
  case <- dense_case()
  model <- ferry_load(case$path)
  rows <- rep(1:37, 16)
  expect_no_warning(y <- predict(model, case$x[rows, ]))
  expect_lt(relative_error(y, case$y[rows, ]), 1e-5)
  expect_placed(model, "gpu:0", "at most 148 rows")
})

test_that("under auto, a failing GPU gives the right answer and one warning", {
  withr::local_options(ferry.stall_timeout = 1)
  statuses <- c(
    "fault:3" = "fault",
    "crash:3" = "fault",
    "hang:3" = "timeout",
    "oom-from:3" = "memory"
  )
  for (fault in names(statuses)) {
    local_gpus("4096:8.0", fault)
    model <- ferry_load(dense_case()$path)
    pid <- ferry_status(model)$pid
    expect_fallback(
      expect_dense_answer(model, batch_size = 8),
      statuses[[fault]]
    )
    expect_placed(model, "cpu", "gpu:0")
    expect_identical(ferry_status(model)$restarts, 1L)
    expect_true(is_gone_within(pid, 2))
    expect_no_warning(expect_dense_answer(model))
  }
  local_gpus("4096:8.0")
  ferry_close(model)
  expect_dense_answer(model)
  expect_identical(ferry_status(model)$device, "gpu:0")
})

test_that("a GPU that fails while the model loads is a fall-back too", {
  local_gpus("4096:8.0", "crash:1")
  expect_fallback(model <- ferry_load(dense_case()$path), "fault")
  expect_dense_answer(model)
})

test_that("under gpu, the same failures are errors, and the next call works", {
  withr::local_options(ferry.stall_timeout = 1)
  kinds <- c(
    "fault:3" = "device",
    "crash:3" = "crash",
    "hang:3" = "timeout",
    "oom-from:2" = "memory"
  )
  for (fault in names(kinds)) {
    local_gpus("4096:8.0", fault)
    model <- ferry_load(dense_case()$path, "gpu")
    expect_ferry_error(predict(model, dense_case()$x), kinds[[fault]])
    local_gpus("4096:8.0")
    expect_dense_answer(model)
    expect_identical(ferry_status(model)$device, "gpu:0")
  }
})

test_that("the caller's own time limit is never a fall-back", {
  local_gpus("4096:8.0", "hang:2")
  model <- ferry_load(dense_case()$path)
  expect_error(
    predict(model, dense_case()$x, timeout = 0.5),
    class = "ferry_error_timeout"
  )
})
