skip_on_cran()

# Starts an R that runs `code` with a `model`. Returns it, and its worker's pid.
start_owner <- function(code) {
  code <- bquote({
    model <- slow_model()
    writeLines(as.character(ferry_status(model)$pid))
    flush(stdout())
    .(substitute(code))
  })
  command <- new_r_command(code, tempfile())
  r <- processx::process$new(
    command[[1]],
    command[-1],
    stdout = "|",
    env = c("current", R_TESTS = "")
  )
  list(r = r, worker = as.integer(next_line(r)))
}

test_that("the worker goes when R is killed, even if busy or stopped", {
  for (stopped in c(FALSE, TRUE)) {
    owner <- start_owner(predict(model, endless_rows(), batch_size = 1e5))
    Sys.sleep(0.5)
    if (stopped) {
      send_signal(owner$worker, "STOP")
    }
    expect_false(is_gone_within(owner$worker, 0))
    send_signal(owner$r$get_pid(), "KILL")
    expect_true(is_gone_within(owner$worker, 2, orphan = TRUE))
  }
})

test_that("the worker goes when R quits, and is reaped", {
  owner <- start_owner(quit())
  owner$r$wait(20000)
  expect_equal(owner$r$get_exit_status(), 0)
  expect_true(is_gone_within(owner$worker, 0))
})

test_that("dropping the last copy leaves no process, descriptor or file", {
  path <- wide_onnx(2, 0)
  leavings <- function() {
    gc()
    list(
      count_descriptors(),
      list.files(c(tempdir(), "/dev/shm"), all.files = TRUE)
    )
  }
  before <- leavings()
  model <- ferry_load(path)
  copy <- unserialize(serialize(model, NULL))
  pid <- ferry_status(copy)$pid
  rm(model)
  gc()
  expect_identity_answer(copy)
  expect_equal(ferry_status(copy)$pid, pid)

  copy <- NULL
  gc()
  expect_true(is_gone_within(pid, 2))
  try(ferry_load("absent"), silent = TRUE)
  expect_equal(leavings(), before)
})

test_that("dropped models do not pile up while R sees no need to collect", {
  path <- wide_onnx(2, 0)
  most <- in_new_r({
    counts <- sapply(1:60, function(i) {
      ferry_load(!!path)
      count_descriptors()
    })
    max(counts) - min(counts)
  })
  expect_lt(most, 45)
})

test_that("the worker holds none of R's connections", {
  skip_unless_linux()
  path <- withr::local_tempfile()
  withr::local_connection(file(path, "w"))
  model <- ferry_load(wide_onnx(2, 0))
  descriptors <- list.files(sprintf("/proc/%d/fd", ferry_status(model)$pid))
  expect_equal(descriptors, as.character(0:5))
})

test_that("copies share a worker, and separate loads do not", {
  path <- wide_onnx(2, 0)
  model <- ferry_load(path)
  copies <- list(
    ferry_annotate(model, classes = 1:2),
    unserialize(serialize(model, NULL)),
    unserialize(serialize(model, NULL, version = 2))
  )
  for (copy in copies) {
    expect_identity_answer(ferry_close(copy))
    expect_equal(ferry_status(copy)$pid, ferry_status(model)$pid)
  }
  expect_false(ferry_status(ferry_load(path))$pid == ferry_status(model)$pid)
})

test_that("forked children get their own workers, and spare their parent's", {
  skip_unless_posix()
  outcome <- in_new_r({
    model <- ferry_load(wide_onnx(2, 0))
    pid <- ferry_status(model)$pid
    children <- parallel::mclapply(
      1:4,
      mc.cores = 2,
      mc.preschedule = FALSE,
      function(i) {
        if (i == 1) {
          ferry_close(model)
        }
        answers <- sapply(1:100, \(j) predict(model, i * j))
        own <- ferry_status(model)$pid
        if (i == 2) {
          rm(model, envir = globalenv())
        }
        gc()
        c(right = all(answers == i * 1:100), pid = own)
      }
    )
    children <- do.call(rbind, children)
    list(
      children = children,
      pid = pid,
      answer = predict(model, 5),
      after = ferry_status(model)$pid,
      gone = sapply(children[, "pid"], is_gone_within, 2, orphan = TRUE)
    )
  })
  expect_true(all(outcome$children[, "right"] == 1))
  expect_length(unique(c(outcome$children[, "pid"], outcome$pid)), 5)
  expect_equal(outcome$after, outcome$pid)
  expect_equal(outcome$answer, matrix(5))
  expect_true(all(outcome$gone))
})

test_that("future and mirai workers give right answers", {
  skip_if_not_installed("future")
  skip_if_not_installed("mirai")
  outcome <- in_new_r({
    model <- ferry_load(wide_onnx(2, 0))
    job <- quote(c(predict(model, 7), ferry::ferry_status(model)$pid))
    by_future <- lapply(c("multisession", "multicore"), function(strategy) {
      future::plan(strategy, workers = 2)
      on.exit(future::plan("sequential"))
      future::value(future::future(job, substitute = FALSE))
    })
    mirai::daemons(1)
    by_mirai <- mirai::mirai(eval(job), job = job, model = model)[]
    mirai::daemons(0)
    rbind(by_future[[1]], by_future[[2]], by_mirai, eval(job))
  })
  expect_equal(unname(outcome[, 1]), rep(7, 4))
  expect_length(unique(outcome[, 2]), 4)
})

test_that("saveRDS() and save.image() work in an R that never attached ferry", {
  files <- withr::local_tempfile(fileext = c(".rds", ".RData"))
  in_new_r({
    path <- wide_onnx(2, 0)
    model <- ferry_load(path, threads = 64, precision = "single")
    unlink(path)
    saveRDS(model, !!files[[1]])
    save.image(!!files[[2]])
  })
  outcome <- in_new_r(bare = TRUE, env = c(OMP_THREAD_LIMIT = "1"), {
    kept <- readRDS(!!files[[1]])
    answer <- predict(kept, 3)
    load(!!files[[2]], envir = restored <- new.env())
    c(answer, predict(restored$model, 4), ferry::ferry_status(kept)$threads)
  })
  expect_equal(outcome, c(3, 4, 1))
})

test_that("damage to a kept model's bytes is noticed", {
  model <- ferry_close(ferry_load(wide_onnx(2, 0)))
  last <- length(model$image)
  bytes <- model$image[seq_len(last)]
  model$image <- replace(bytes, last, xor(bytes[last], as.raw(1)))
  expect_error(predict(model, 1), "checksum", class = "ferry_error_format")
})

test_that("R's heap holds no copy of the weights", {
  path <- linear_onnx(matrix(0, 2000, 2000))
  heap <- function() gc()["Vcells", "used"] * 8
  before <- heap()
  model <- ferry_load(path)
  copy <- unserialize(serialize(ferry_annotate(model, scale = 2), NULL))
  predict(ferry_close(copy), numeric(2000))
  expect_gt(length(copy$image), 16e6)
  expect_lt(heap() - before, 2e6)
})
