skip_on_cran()

# The default, and how many threads the worker has besides its watchdog.
threads_in_new_r <- function(..., env = NULL) {
  unset <- c(
    "OMP_THREAD_LIMIT",
    "OMP_NUM_THREADS",
    "_R_CHECK_LIMIT_CORES_",
    "_R_CHECK_PACKAGE_NAME_"
  )
  withr::local_envvar(rlang::rep_named(unset, NA))
  in_new_r(..., env = env, code = {
    status <- ferry_status(model <- ferry_load(ferry_example("fashion")))
    c(
      status$threads,
      length(list.files(sprintf("/proc/%d/task", status$pid))) - 1
    )
  })
}

test_that("the default number of threads obeys affinity and OMP_THREAD_LIMIT", {
  skip_unless_linux()
  allowed <- parallel::mcaffinity()
  skip_if(host_cores() < 2, "There is only one core.")
  expect_equal(threads_in_new_r(), rep(host_cores(), 2))
  expect_equal(
    threads_in_new_r(prefix = c("taskset", "-c", allowed[[1]] - 1)),
    c(1, 1)
  )
  expect_equal(threads_in_new_r(env = c(OMP_THREAD_LIMIT = "1")), c(1, 1))
})

test_that("it obeys a real CPU quota", {
  skip_unless_linux()
  cgroup <- local_cgroup(
    "cpu",
    v1 = c(cpu.cfs_quota_us = "100000"),
    v2 = c(cpu.max = "100000")
  )
  expect_equal(threads_in_new_r(shell = join_cgroup(cgroup)), c(1, 1))
})

test_that("it is at most 2 under R CMD check", {
  local_mocked_bindings(host_cores = \() 64L)
  withr::local_envvar(
    OMP_THREAD_LIMIT = "nonsense",
    OMP_NUM_THREADS = NA,
    `_R_CHECK_LIMIT_CORES_` = NA,
    `_R_CHECK_PACKAGE_NAME_` = NA
  )
  expect_equal(default_threads(), 64)
  expect_equal(
    withr::with_envvar(c(`_R_CHECK_LIMIT_CORES_` = "TRUE"), default_threads()),
    2
  )
  expect_equal(
    withr::with_envvar(c(`_R_CHECK_PACKAGE_NAME_` = "x"), default_threads()),
    2
  )
})

test_that("an idle worker uses no CPU", {
  skip_unless_linux()
  model <- slow_model(threads = 2)
  predict(model, 1:100)
  switches <- function() {
    files <- Sys.glob(sprintf(
      "/proc/%d/task/*/status",
      ferry_status(model)$pid
    ))
    grep("ctxt_switches|^State", unlist(lapply(files, readLines)), value = TRUE)
  }
  Sys.sleep(0.3)
  before <- switches()
  Sys.sleep(0.7)
  expect_equal(switches(), before)
  expect_no_match(before, "running")
})

test_that("paths may hold spaces, ~, accents and Chinese", {
  skip_if_not(l10n_info()[["UTF-8"]])
  # R itself refuses to start with a space in TMPDIR.
  temporary <- withr::local_tempdir("\u00e9t\u00e9~\u4e2d")
  home <- file.path(withr::local_tempdir(), "caf\u00e9 \u6a21\u578b {a}")
  library <- file.path(home, "my library")
  dir.create(library, recursive = TRUE)
  file.copy(system.file(package = "ferry"), library, recursive = TRUE)
  folders <- c(HOME = home, R_USER = home, TMPDIR = temporary)
  outcome <- in_new_r(bare = TRUE, env = folders, {
    library(ferry, lib.loc = !!library)
    ferry_save(
      ferry_load(ferry_example("fashion")),
      "~/\u00e9t\u00e9 \u4e2d.ferry"
    )
    model <- ferry_load("~/\u00e9t\u00e9 \u4e2d.ferry")
    list(
      answer = predict(model, fashion_test()$images),
      worker = ps::ps_exe(ps::ps_handle(ferry_status(model)$pid))
    )
  })
  expect_lt(max(abs(outcome$answer - fashion_test()$mxnet)), 1e-5)
  expect_true(startsWith(normal_path(outcome$worker), normal_path(library)))
  expect_true(file.exists(file.path(home, "\u00e9t\u00e9 \u4e2d.ferry")))
})

test_that("a relative path follows R's working folder, not the worker's", {
  model <- ferry_load(wide_onnx(2, 0))
  withr::local_dir(withr::local_tempdir())
  ferry_save(model, "here.ferry")
  expect_identity_answer(ferry_load("here.ferry"))
})
