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

test_that("a summary counts the rewrites that were made", {
  build <- function(op) {
    op("Exp", "x")
    weights <- op("Transpose", diag(4))
    hidden <- op("Relu", op("Add", op("MatMul", "x", weights), 1:4 / 2))
    op("Identity", op("Tanh", op("MatMul", op("Dropout", hidden), weights)))
  }
  counts <- function(model) {
    rewrites <- attr(summary(model), "rewrites")
    expect_named(rewrites, c("rewrite", "count", "effect"))
    rlang::set_names(rewrites$count, rewrites$rewrite)
  }
  at_load <- c(drop_unused = 1, skip_identity = 2, fold_constants = 1)
  model <- ferry_load(build_onnx(build), "cpu")
  fused <- c(at_load, fuse_activation = 2, fuse_scaling = 1)
  expect_equal(counts(model), fused)
  expect_s3_class(summary(model), c("ferry_summary", "data.frame"), TRUE)
  expect_named(summary(model), c("layer", "operator", "output", "parameters"))

  path <- withr::local_tempfile(fileext = ".ferry")
  ferry_save(model, path)
  expect_equal(counts(ferry_load(path, "cpu")), fused)
  expect_equal(counts(ferry_load(path, precision = "double")), at_load)
  shapeless <- build_onnx(build, onnx_port("x", c(NA, NA, NA)))
  expect_equal(counts(ferry_load(shapeless, "cpu")), at_load)

  plain <- ferry_load(embedding_onnx(diag(2)), "cpu")
  expect_length(counts(plain), 0)
  expect_no_match(utils::capture.output(summary(plain)), "Rewrites")
})
