skip_if_not_installed("arrow")
skip_if_not_installed("future")
skip_on_cran()

# In the smallest chunks, this one unit takes far longer than a test lets it.
long_rows <- 5e5
local_long_source <- function(env = parent.frame()) {
  withr::local_options(ferry.chunk_bytes = 2^12, .local_envir = env)
  write <- \(rows, path) arrow::write_ipc_stream(rows, path)
  local_shards(score_frame(long_rows), 1, write, "arrows", env)
}

# Calls `action()` in the user's R, once a worker has written a part.
local_midway <- function(dest, action, env = parent.frame()) {
  is_due <- TRUE
  hook <- function(...) {
    if (is_due && length(parts_in(dest)) > 0) {
      is_due <<- FALSE
      action()
    }
  }
  testthat::local_mocked_bindings(show_progress = hook, .env = env)
}

leases_in <- function(dest) Sys.glob(file.path(dest, "_ferry", ".*.lease"))

expect_idle_plan <- function() {
  testthat::expect_equal(future::nbrOfFreeWorkers(), 2)
  testthat::expect_no_warning(census <- take_census(2))
  testthat::expect_length(unique(census), 2)
}

test_that("a future plan's workers share the files, and one host's threads", {
  frame <- score_frame(900)
  source <- local_shards(frame, 9)
  writeLines("x", file.path(source, "10.parquet"))
  local_plan("multisession")
  model <- score_model(threads = 2)
  expect_warning(
    scores <- scores_of(model, source, keep = "id", on_error = "skip"),
    class = "ferry_warning_skipped"
  )
  expect_linear_scores(scores, frame)
  expect_score_error(model, source, "format", "10.parquet")

  census <- take_census(2)
  shares <- lapply(1:2, \(i) start_future("host_share", census, 1))
  shares <- lapply(shares, future::value)
  expect_setequal(vapply(shares, \(share) share$rank, 0), 0:1)
  expect_identical(whole_seat(model, shares[[1]])$threads, 1)
})

test_that("a plan's limit on globals is lifted, and no option stays changed", {
  withr::local_options(future.globals.maxSize = 1000)
  local_plan("multisession")
  withr::local_options(ferry.chunk_bytes = 2^12)
  frame <- score_frame(30)
  scores <- scores_of(score_model(), local_shards(frame), keep = "id")
  expect_linear_scores(scores, frame)
  expect_error(
    future::future(NULL, globals = list(large = raw(2000))),
    "size of the globals"
  )
  left <- lapply(1:2, \(i) future::future(getOption("ferry.chunk_bytes")))
  expect_identical(future::value(left), list(NULL, NULL))
})

# A cluster plan, as for SSH, cannot interrupt its workers.
for (strategy in c("multisession", "cluster")) {
  test_that(paste("a call that stops leaves no work in a", strategy, "plan"), {
    source <- local_long_source()
    local_plan(strategy)
    model <- score_model()
    dest <- local_dest()
    local({
      local_midway(dest, rlang::interrupt)
      outcome <- tryCatch(ferry_score(model, source, dest), interrupt = class)
      expect_contains(outcome, "interrupt")
    })
    expect_idle_plan()
    expect_lt(nrow(read_scores(dest)), long_rows)

    writeLines("x", file.path(source, "02.parquet"))
    dest <- local_dest()
    score <- \(...) ferry_score(model, source, dest, keep = "id", ...)
    expect_error(score(), "02.parquet", class = "ferry_error_format")
    expect_idle_plan()

    withr::local_options(ferry.chunk_bytes = NULL)
    expect_warning(
      result <- score(on_error = "skip"),
      class = "ferry_warning_skipped"
    )
    expect_gt(result$new_rows, 0)
    expect_linear_scores(read_scores(dest), score_frame(long_rows))
    expect_length(leases_in(dest), 0)
  })
}

# In a new R, since forks and processx compete for the signal of a child's end.
test_that("a call that fails leaves no work in a multicore plan", {
  skip_if_not(future::supportsMulticore())
  source <- local_long_source()
  writeLines("x", file.path(source, "02.parquet"))
  outcome <- in_new_r({
    options(ferry.chunk_bytes = 2^12, warn = 2)
    future::plan("multicore", workers = 2)
    list(
      error = catch_error(ferry_score(score_model(), !!source, tempfile())),
      free = future::nbrOfFreeWorkers(),
      later = future::value(lapply(1:2, \(i) future::future(i)))
    )
  })
  expect_s3_class(outcome$error, "ferry_error_format")
  expect_equal(outcome$free, 2)
  expect_identical(outcome$later, list(1L, 2L))
})

test_that("a future that does not stop by itself is cancelled and collected", {
  local_mocked_bindings(call_reader = \(...) NULL)
  local_plan("multisession")
  stuck <- future::future(Sys.sleep(600))
  end_shares(list(NULL, stuck), grace = 0)
  expect_idle_plan()
  expect_error(future::value(stuck), class = "FutureError")
})

test_that("workers stop writing once another call has taken the destination", {
  source <- local_long_source()
  local_plan("multisession")
  frame <- score_frame(30)
  other <- local_shards(frame)
  dest <- local_dest()
  again <- rlang::expr(
    ferry_score(score_model(), !!other, !!dest, keep = "id", overwrite = TRUE)
  )
  local_midway(dest, \() rlang::inject(in_new_r(!!again)))
  expect_error(
    ferry_score(score_model(), source, dest),
    class = "ferry_error_io"
  )
  expect_linear_scores(read_scores(dest), frame)

  dest <- local_dest()
  local_midway(dest, \() unlink(leases_in(dest)))
  expect_error(ferry_score(score_model(), source, dest), "Another call")
})
