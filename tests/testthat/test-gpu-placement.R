test_that("one file gives the same answers on any GPU, and on none", {
  path <- dense_case()$path

  local_gpus("12288:8.0")
  expect_no_warning(large <- ferry_load(path))
  expect_placed(large, "gpu:0", "is ready, with 12.9 GB free. The model needs")
  expect_identical(ferry_status(large)$batch_size, 16384L)
  expect_dense_answer(large)
  expect_dense_answer(large, batch_size = 5)

  local_gpus("153:7.5")
  expect_no_warning(tight <- ferry_load(path))
  expect_placed(tight, "gpu:0", "batch cut from 16384 rows to 128")
  rows <- rep(1:37, 10)
  expect_lt(
    relative_error(
      predict(tight, dense_case()$x[rows, ]),
      dense_case()$y[rows, ]
    ),
    1e-5
  )
  expect_lte(ferry_status(tight)$batch_size, 128L)

  local_gpus("144:8.6")
  expect_fallback(split <- ferry_load(path), "memory")
  expect_placed(
    split,
    "gpu:0+cpu",
    "146.8 MB is free, .* runs 5 of the 8 layers"
  )
  expect_no_warning(expect_dense_answer(split))

  local_gpus("134:8.6")
  expect_fallback(full <- ferry_load(path), "memory")
  expect_placed(full, "cpu", "too little memory")
  expect_dense_answer(full)

  local_gpus("4096:3.0")
  expect_fallback(old <- ferry_load(path), "architecture")
  expect_placed(old, "cpu", "compute capability 3.0, .* has only 7.5, 8.0")
  expect_no_warning(expect_dense_answer(old))

  local_gpus("")
  expect_no_warning(none <- ferry_load(path))
  expect_placed(none, "cpu", "No NVIDIA GPU")
  expect_dense_answer(none)
})

test_that("real networks give their frameworks' answers on the GPU", {
  local_gpus("4096:8.0")
  for (stem in list_cases(test_path("fixtures"))) {
    case <- read_case(stem)
    answers <- suppressWarnings(classes = "ferry_warning_fallback", {
      model <- ferry_load(case$path, "gpu")
      case_answers(model, case)
    })
    expect_lt(case_error(answers, case), 1e-5, label = stem)
    expect_match(ferry_status(model)$reason, "is ready|no GPU kernel")
    if (grepl("resnet|windows|activations", stem)) {
      expect_identical(ferry_status(model)$device, "gpu:0")
    }
    ferry_close(model)
  }
})

test_that("the usable GPU with the most free memory is taken", {
  path <- dense_case()$path
  local_gpus("2048:8.0,16384:3.7,8192:9.0,12288:8.0", "busy:3")
  expect_placed(ferry_load(path), "gpu:2", "GPU C")
  expect_placed(ferry_load(path, "gpu:0"), "gpu:0", "GPU A")
  expect_ferry_error(ferry_load(path, "gpu:1"), "device")
  expect_ferry_error(ferry_load(path, "gpu:4"), "device")

  withr::local_envvar(CUDA_VISIBLE_DEVICES = "1,0,7,2")
  model <- ferry_load(path)
  expect_placed(model, "gpu:1", "GPU A")
  expect_dense_answer(model)
})

test_that("asking for a GPU shrinks the batch, but never falls back", {
  path <- dense_case()$path
  local_gpus("153:7.5")
  expect_placed(ferry_load(path, "gpu"), "gpu:0", "batch cut")
  local_gpus("144:7.5")
  error <- expect_ferry_error(ferry_load(path, "gpu"), "memory")
  expect_s3_class(error, "ferry_error_device")
  expect_gt(error$needed, error$free)
  # With too little memory for CUDA to start, or for cuBLAS.
  for (gpus in c("0:7.5", "200:7.5")) {
    local_gpus(gpus, "library:300")
    expect_error(ferry_load(path, "gpu"), class = "ferry_error_memory")
  }
})

test_that("the CPU and double precision never touch a GPU", {
  local_gpus("4096:8.0", "start-crash")
  expect_no_warning(model <- ferry_load(dense_case()$path, "cpu"))
  expect_placed(model, "cpu", "asked for")
  expect_no_warning(
    model <- ferry_load(dense_case()$path, precision = "double")
  )
  expect_placed(model, "cpu", "Double precision")
})

test_that("TF32 is used only on request", {
  local_gpus("4096:8.0")
  case <- dense_case()
  error <- relative_error(
    predict(ferry_load(case$path, precision = "tf32"), case$x),
    case$y
  )
  expect_gt(error, 1e-5)
  expect_lt(error, 1e-2)
})

test_that("an operator without a GPU kernel runs on the CPU, and is reported", {
  local_gpus("4096:8.0")
  weights <- matrix(1:6 / 8, 2)
  expect_fallback(
    model <- ferry_load(linear_onnx(weights, "Atan"), "gpu"),
    "operators"
  )
  expect_placed(model, "gpu:0+cpu", "no GPU kernel for this model's Atan")
  x <- rbind(c(1, 2), c(NA, 0), c(-3, 4))
  expect_equal(predict(model, x), atan(x %*% weights), tolerance = 1e-6)
})

test_that("CPU work that only the data reveal is reported too", {
  local_gpus("4096:8.0")
  nodes <- list(
    onnx_node("Reshape", c("x", "shape"), "z"),
    onnx_node("Atan", "z", "y")
  )
  ports <- list(onnx_port("x", 1), onnx_port("shape", 1, "int64"))
  path <- withr::local_tempfile(fileext = ".ferry")
  ferry_save(ferry_load(write_onnx(nodes, ports), "cpu"), path)
  model <- ferry_load(path)
  expect_fallback(y <- ferry_run(model, list(x = 1, shape = -1))$y, "operators")
  expect_equal(y, pi / 4, tolerance = 1e-6)
  expect_placed(model, "gpu:0+cpu", "Atan")
})

test_that("a model of unknown shape is placed by weights, then for its data", {
  local_gpus("140:8.0")
  path <- write_onnx(
    list(onnx_node("Relu", "x", "y")),
    onnx_port("x", c(NA, NA))
  )
  model <- ferry_load(path)
  expect_placed(model, "gpu:0", "weights need")
  expect_equal(predict(model, c(-1, 2)), matrix(c(0, 2), 1))
  expect_fallback(wide <- predict(model, rep(3, 1e6)), "memory")
  expect_identical(wide, matrix(3, 1, 1e6))
  expect_identical(ferry_status(model)$device, "cpu")
  expect_equal(ferry_run(model, list(x = diag(2)))$y, diag(2))
  expect_identical(ferry_status(model)$device, "gpu:0")
})

test_that("a bad index on the GPU is the user's error, and no fall-back", {
  local_gpus("4096:8.0")
  table <- matrix(1:6 / 2, 3)
  model <- ferry_load(embedding_onnx(table))
  expect_ferry_error(
    predict(model, matrix(c(0, 1, 3, 2)), batch_size = 1),
    "input"
  )
  expect_equal(predict(model, matrix(2))[1, 1, ], table[3, ])
  expect_identical(
    ferry_status(model)[c("device", "restarts")],
    list(device = "gpu:0", restarts = 0L)
  )
})

test_that("a host limit with no room for CUDA keeps a model on the CPU", {
  local_gpus("4096:8.0")
  expect_fallback(
    model <- ferry_load(dense_case()$path, memory_limit = 1e8),
    "memory"
  )
  expect_placed(model, "cpu", "host memory")
  expect_dense_answer(model)
})

test_that("what CUDA takes of the host's memory is measured", {
  local_gpus("4096:8.0")
  path <- dense_case()$path
  expect_placed(ferry_load(path, memory_limit = 4.5e8), "gpu:0", "is ready")
  local_gpus("4096:8.0", "host:150")
  expect_fallback(ferry_load(path, memory_limit = 4.5e8), "memory")
})

test_that("R's arrays go straight through pinned memory, if that is allowed", {
  case <- dense_case()
  bytes <- 4 * c(up = length(case$x), down = length(case$y))
  # Each of the errors that a refusal may give.
  for (fault in c(NA, "no-pinning:1", "no-pinning:2", "no-pinning:801")) {
    counts <- local_counts()
    local_gpus("4096:8.0", fault)
    model <- ferry_load(case$path, "gpu")
    expect_dense_answer(model)
    counts()
    expect_dense_answer(model)
    seen <- counts()
    pageable <- seen[c("pageable_up", "pageable_down")]
    pinned <- seen[c("pinned_up", "pinned_down")]
    expect_equal(pageable, bytes * !is.na(fault), ignore_attr = TRUE)
    expect_lt(max(abs(pinned - bytes * is.na(fault))), 64)
    expect_lte(seen[["launches"]], 2 + 4 * 2)
    expect_identical(seen[["busy_waits"]], 0)
  }
})

test_that("a model that is read back gives up a GPU that is not there", {
  local_gpus("4096:8.0,4096:8.0")
  kept <- withr::local_tempfile()
  saveRDS(ferry_load(dense_case()$path, "gpu:1"), kept)
  read_back <- function() {
    model <- readRDS(kept)
    model$options$id <- basename(tempfile())
    model
  }

  model <- read_back()
  expect_match(ferry_status(model)$reason, "not been placed")
  expect_no_warning(expect_dense_answer(model))
  expect_identical(ferry_status(model)$device, "gpu:1")

  for (gpus in c("4096:8.0", "")) {
    local_gpus(gpus)
    model <- read_back()
    warning <- expect_fallback(
      expect_dense_answer(model),
      if (gpus == "") "no_gpu" else "ready"
    )
    expect_match(conditionMessage(warning), "\"gpu:1\" cannot be used here")
    expect_identical(
      ferry_status(model)$device,
      if (gpus == "") "cpu" else "gpu:0"
    )
    expect_no_warning(expect_dense_answer(model))
  }
})
