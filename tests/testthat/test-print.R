test_that("models and summaries print", {
  model <- ferry_load(ferry_example("fashion"), threads = 1)
  known <- ferry_annotate(
    model,
    classes = levels(fashion_test()$labels),
    input_shape = c(1, 28, 28),
    scale = 1
  )
  expect_snapshot(transform = \(x) sub("worker [0-9]+", "worker <pid>", x), {
    model
    summary(known)
    print(ferry_close(model))
  })
  expect_equal(sum(summary(model)$parameters), 106058)
})

test_that("status follows the worker, and never starts one", {
  model <- ferry_load(wide_onnx(2, 0), "cpu", threads = 1)
  status <- ferry_status(model)
  expect_named(
    status,
    c(
      "device",
      "reason",
      "pid",
      "threads",
      "batch_size",
      "memory",
      "restarts",
      "log",
      "doubt"
    )
  )
  expect_equal(
    status[c("device", "threads", "restarts")],
    list(device = "cpu", threads = 1, restarts = 0)
  )
  expect_match(status$log, "Using the CPU", all = FALSE)

  ferry_close(ferry_close(model))
  expect_identical(ferry_status(model)$pid, NA_integer_)
  expect_identity_answer(model)
  expect_false(ferry_status(model)$pid == status$pid)
  expect_equal(ferry_status(model)$restarts, 0)
})
