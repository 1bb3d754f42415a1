skip_on_cran()

any_size <- c("[0-9.]+ [kMGT]B" = "<size>")

# y = x, by way of an image of 4 MB for each row.
hungry_onnx <- function() {
  write_onnx(
    list(
      onnx_node("Reshape", c("x", "pixel"), "one"),
      onnx_node("Expand", c("one", "sides"), "image"),
      onnx_node("GlobalMaxPool", "image", "largest"),
      onnx_node("Flatten", "largest", "y")
    ),
    onnx_port("x", c(NA, 1)),
    weights = list(pixel = c(-1L, 1L, 1L, 1L), sides = c(1024L, 1024L))
  )
}

test_that("under `memory_limit` the batch shrinks, and the answers stay", {
  skip_unless_linux()
  path <- hungry_onnx()
  x <- 1:64
  roomy <- ferry_load(path)
  expected <- predict(roomy, x, batch_size = 64)
  limit <- 160e6
  tight <- ferry_load(path, memory_limit = limit)
  expect_equal(predict(tight, x, batch_size = 64), expected, tolerance = 1e-6)

  status <- ferry_status(tight)
  expect_lt(status$batch_size, ferry_status(roomy)$batch_size)
  expect_lte(status_bytes(status$pid, "VmHWM"), limit)
  expect_gt(status_bytes(ferry_status(roomy)$pid, "VmHWM"), limit)
})

test_that("if one example cannot fit, nothing is allocated", {
  skip_unless_linux()
  # The output is n x size x size.
  path <- write_onnx(
    list(
      onnx_node("Transpose", "x", "t", perm = I(c(0, 2, 1))),
      onnx_node("Add", c("x", "t"), "y")
    ),
    onnx_port("x", c(NA, NA, 1))
  )
  for (limit in list(1e9, NULL)) {
    model <- ferry_load(path, memory_limit = limit)
    size <- if (is.null(limit)) 2.9e5 else 2e4
    error <- expect_ferry_error(
      predict(model, array(0, c(1, size, 1))),
      "memory",
      any_size
    )
    expect_gt(error$needed, 4 * size^2)
    expect_lt(error$free, error$needed)
    expect_lt(status_bytes(ferry_status(model)$pid, "VmHWM"), 30e6)
    expect_equal(
      predict(model, array(1:2, c(1, 2, 1)))[1, , ],
      outer(1:2, 1:2, "+")
    )
  }
})

test_that("a model runs in little more than its file, and plans say so", {
  skip_unless_linux()
  withr::local_seed(1)
  weights <- matrix(rnorm(2^20, sd = 1 / 32), 1024)
  path <- build_onnx(
    \(op) Reduce(\(x, i) op("MatMul", x, weights), 1:20, "x"),
    onnx_port("x", c(NA, 1024))
  )
  x <- matrix(rnorm(40 * 1024), 40)
  expected <- Reduce(\(x, i) x %*% weights, 1:20, x)
  limit <- 1.25 * file.size(path)

  model <- ferry_load(path, memory_limit = limit)
  expect_lt(relative_error(predict(model, x), expected), 1e-4)
  peak <- status_bytes(ferry_status(model)$pid, "VmHWM")
  expect_lte(peak, limit)
  expect_equal(ferry_status(model)$memory, peak, tolerance = 0.03)

  plan <- ferry_plan(model, batch_size = 40)[1, ]
  expect_true(plan$fits)
  expect_lte(plan$needed, limit)
  expect_match(plan$reason, "slower than with more memory")
  expect_gt(ferry_plan(path, batch_size = 40)$needed[[1]], 2 * file.size(path))
})

test_that("weights that cannot fit are refused at load", {
  withr::local_dir(dirname(ferry_example("fashion")))
  expect_ferry_error(
    ferry_load("fashion", memory_limit = 1e6),
    "memory",
    any_size
  )
})

test_that("`memory_limit` is named wherever it is the cause", {
  blames_limit <- function(code) {
    error <- expect_error(code, class = "ferry_error_memory")
    expect_match(conditionMessage(error), "`memory_limit` allows only 12")
    expect_no_match(conditionMessage(error), "free", ignore.case = TRUE)
  }
  # These 1.2 MB fit in the limit once, and not again when they are packed.
  weights <- list(w = matrix(1, 1000, 300))
  nodes <- list(onnx_node("MatMul", c("x", "w"), "y"))
  for (shape in list(c(NA, 1000), c(NA, NA, 1000))) {
    path <- write_onnx(nodes, onnx_port("x", shape), weights = weights)
    blames_limit(ferry_load(path, memory_limit = 12.3e6))
  }

  path <- write_onnx(list(onnx_node("Relu", "x", "y")), onnx_port("x"))
  model <- ferry_load(path, memory_limit = 12e6)
  blames_limit(ferry_run(model, list(x = numeric(1e6))))
  plan <- ferry_plan(model, input_shape = 1e6)
  expect_match(plan$reason[[1]], "not fit.*`memory_limit` allows 12.*higher")
  expect_identical(ferry_plan(path, input_shape = 1)$reason[[1]], "It fits.")
})

test_that("a result too big for R is refused", {
  path <- linear_onnx(matrix(1, 1, 1e5))
  model <- ferry_load(path)
  expect_ferry_error(predict(model, numeric(2.5e6)), "memory", any_size)
  expect_equal(dim(predict(model, 1:2)), c(2, 1e5))

  error <- in_new_r(
    catch_error(predict(ferry_load(!!path), numeric(1000))),
    env = c(R_MAX_VSIZE = "300M")
  )
  expect_ferry_error(stop(error), "memory", any_size)
})

test_that("in a real cgroup, the batch shrinks and the worker dies first", {
  skip_unless_linux()
  limit <- "400M"
  cgroup <- local_cgroup(
    "memory",
    v1 = c(memory.limit_in_bytes = limit, memory.swappiness = "0"),
    v2 = c(memory.max = limit, memory.swap.max = "0")
  )
  hungry <- hungry_onnx()
  outcome <- in_new_r(shell = join_cgroup(cgroup), {
    model <- ferry_load(!!hungry)
    answer <- predict(model, 1:256, batch_size = 256)
    batch <- ferry_status(model)$batch_size
    ferry_close(model)

    # Another process takes the memory after the worker has planned for it.
    model <- slow_model()
    hog <- "sleep 1.5; head -c 250M /dev/zero | tail -c 250M | sleep 5"
    hog <- processx::process$new("sh", c("-c", hog), cleanup_tree = TRUE)
    error <- catch_error(predict(
      model,
      endless_rows(),
      batch_size = 4e4,
      timeout = 60
    ))
    hog$kill_tree()
    list(
      answer = answer,
      batch = batch,
      error = error,
      after = predict(model, 2)
    )
  })
  expect_equal(outcome$answer, matrix(1:256), tolerance = 1e-4)
  expect_lte(outcome$batch, 64)
  expect_ferry_error(
    stop(outcome$error),
    "crash",
    c("It was [^\n]*" = "It was <somewhere>.")
  )
  expect_equal(outcome$after, matrix(2), tolerance = 1e-5)
})

test_that("the worker is the out-of-memory killer's first choice", {
  skip_unless_linux()
  model <- ferry_load(wide_onnx(2, 0))
  expect_equal(
    readLines(sprintf("/proc/%d/oom_score_adj", ferry_status(model)$pid)),
    "1000"
  )
})

test_that("1 GB streams past a 64 MB /dev/shm and a useless temporary folder", {
  skip_unless_linux()
  temporary <- withr::local_tempdir()
  path <- linear_onnx(matrix(1, 128, 1))
  outcome <- in_new_r(
    {
      x <- rep_len(c(1, 2), 2^27)
      dim(x) <- c(2^20, 128)
      run <- function() {
        model <- ferry_load(!!path)
        on.exit(ferry_close(model))
        right <- identical(
          predict(model, x),
          matrix(rep_len(c(128, 256), 2^20))
        )
        c(right = right, peak = status_bytes(ferry_status(model)$pid, "VmHWM"))
      }
      system2(
        "sh",
        c("-c", shQuote("cat /dev/zero > $TMPDIR/filler")),
        stderr = FALSE
      )
      full <- run()
      unlink(tempdir(), recursive = TRUE)
      cleaned <- run()
      stopifnot(system2("mount", c("-o remount,bind,ro", !!temporary)) == 0)
      rbind(full, cleaned, read_only = run())
    },
    shell = paste(
      "mount -t tmpfs -o size=64m none /dev/shm;",
      "mount -t tmpfs -o size=1m none",
      temporary
    ),
    prefix = private_mounts(),
    env = c(TMPDIR = temporary)
  )
  expect_equal(unname(outcome[, "right"]), c(1, 1, 1))
  expect_lt(max(outcome[, "peak"]), 64e6)
})

test_that("limits on file size and on descriptors give errors, not signals", {
  skip_unless_posix()
  load <- quote(catch_error(ferry_load(ferry_example("fashion"))))
  expect_s3_class(in_new_r(!!load, shell = "ulimit -f 1000"), "ferry_error_io")

  error <- in_new_r(shell = "ulimit -n 200", {
    models <- list()
    catch_error(
      repeat {
        models <- c(
          models,
          list(ferry_load(ferry_example("fashion"), threads = 1))
        )
      }
    )
  })
  expect_s3_class(error, "ferry_error_io")
  expect_match(conditionMessage(error), "ulimit -n")
})

test_that("a result takes no more of R's memory than was checked for", {
  skip_unless_linux()
  path <- linear_onnx(matrix(1, 1, 1000))
  growth <- function(type) {
    in_new_r({
      model <- ferry_load(!!path)
      x <- rlang::set_names(numeric(25000), 1:25000)
      before <- status_bytes(Sys.getpid(), "VmRSS")
      predict(model, x, !!type)
      (status_bytes(Sys.getpid(), "VmHWM") - before) / 200e6
    })
  }
  expect_lt(growth("raw"), 1.1)
  for (type in c("prob", "class")) {
    expect_lt(growth(type), result_copies(NULL, list(columns = 1000), type))
  }
})
