skip_if_not_installed("arrow")

test_that("a damaged file is named, or else skipped whole and listed", {
  withr::local_options(ferry.chunk_bytes = 2^12)
  frame <- score_frame(1500)
  source <- local_shards(frame, 3)
  cut_file(file.path(source, "01.parquet"), 1000)
  # Parts of this one are written before its fault is reached.
  late <- file.path(source, "04.csv")
  utils::write.csv(rbind(score_frame(600), "x"), late, row.names = FALSE)
  dest <- local_dest()
  score <- \(...) ferry_score(score_model(), source, dest, keep = "id", ...)
  error <- expect_error(
    score(),
    "01.parquet.*on_error",
    class = "ferry_error_format"
  )
  expect_identical(error$file, "01.parquet")
  expect_warning(
    result <- score(on_error = "skip"),
    "2 damaged",
    class = "ferry_warning_skipped"
  )
  expect_identical(result$skipped$file, c("01.parquet", "04.csv"))
  expect_identical(result$rows, 1000)
  expect_linear_scores(read_scores(dest), frame[-(1:500), ])
})

test_that("another job's scores are refused, and others' files are spared", {
  frame <- score_frame(30)
  source <- local_shards(frame)
  dest <- local_dest()
  score <- \(model = score_model(), keep = "id", ...) {
    ferry_score(model, source, dest, keep = keep, ...)
  }
  expect_refusal <- \(code, why) {
    expect_error(code, why, class = "ferry_error_input")
  }
  dir.create(file.path(dest, "_ferry"), recursive = TRUE)
  theirs <- file.path(
    dest,
    c("ferry-notes.txt", "part-0.parquet", "_ferry/mine.json")
  )
  file.create(theirs)
  expect_refusal(score(), "did not write: \"ferry-notes.txt\"")
  score(overwrite = TRUE)

  other <- ferry_annotate(
    ferry_load(linear_onnx(2 * score_weights)),
    features = score_features
  )
  expect_refusal(score(other), "another model")
  expect_refusal(
    score(ferry_annotate(score_model(), scale = 2)),
    "other annotations"
  )
  expect_refusal(score(keep = NULL), "another `keep`")
  unlink(file.path(source, "03.parquet"))
  Sys.setFileTime(file.path(source, "01.parquet"), Sys.time() + 5)
  expect_refusal(score(), "changed since: \"01.parquet\", \"03.parquet\"")
  manifest <- file.path(dest, "_ferry", "manifest.json")
  writeLines("{\"version\": 2}", manifest)
  expect_error(score(), "newer ferry", class = "ferry_error_format")
  writeLines("{", manifest)
  expect_refusal(score(), "manifest is lost")

  expect_identical(score(overwrite = TRUE)$new_rows, 20)
  expect_true(all(file.exists(theirs)))
  unlink(theirs)
  expect_linear_scores(read_scores(dest), frame[1:20, ])
})

test_that("a receipt or a manifest with a misshapen count is not trusted", {
  frame <- score_frame(30)
  source <- local_shards(frame, 1)
  dest <- local_dest()
  score <- \() ferry_score(score_model(), source, dest, keep = "id")
  wrap <- function(pattern, field) {
    path <- list.files(file.path(dest, "_ferry"), pattern, full.names = TRUE)
    value <- jsonlite::read_json(path)
    value[[field]] <- list(list(value[[field]]))
    write_settings(value, path)
  }
  score()
  wrap("-000001.json", "rows")
  expect_identical(score()$rows, 30)
  expect_linear_scores(read_scores(dest), frame)
  wrap("manifest.json", "layout")
  expect_error(score(), "manifest is lost", class = "ferry_error_input")
})

test_that("a part that an overwritten job writes late is taken out", {
  frame <- score_frame(30)
  source <- local_shards(frame)
  dest <- local_dest()
  ferry_score(score_model(), source, dest)
  late <- parts_in(dest)[[1]]
  bytes <- readBin(late, "raw", file.size(late))
  score <- score_locally
  local_mocked_bindings(score_locally = function(...) {
    writeBin(bytes, late)
    score(...)
  })
  ferry_score(score_model(), source, dest, keep = "id", overwrite = TRUE)
  expect_linear_scores(read_scores(dest), frame)
})

test_that("a version 1 destination is resumed", {
  # The first release wrote this, and was stopped within its second file.
  folder <- withr::local_tempdir()
  utils::untar(fixture("scores-1.tgz"), exdir = folder, tar = "internal")
  source <- normalizePath(file.path(folder, "source"))
  Sys.setFileTime(list.files(source, full.names = TRUE), .POSIXct(1e9))
  dest <- file.path(folder, "scores")
  manifest <- file.path(dest, "_ferry", "manifest.json")
  writeLines(
    sub("/source", source, readLines(manifest, warn = FALSE), fixed = TRUE),
    manifest
  )
  model <- ferry_load(file.path(folder, "model.ferry"))
  result <- ferry_score(model, source, dest, keep = "id")
  expect_identical(result$rows, 400)
  expect_true(result$new_rows > 0 && result$new_rows < 200)
  expect_linear_scores(read_scores(dest), score_frame(400))
})

test_that("a run that is killed at random moments ends with the same rows", {
  skip_on_cran()
  withr::local_options(ferry.chunk_bytes = 2^13)
  frame <- score_frame(9000)
  source <- local_shards(frame[1:6000, ], 3)
  utils::write.csv(frame[-(1:6000), ], file.path(source, "04.csv"))
  model <- score_model()
  dest <- local_dest()
  job <- rlang::expr({
    options(ferry.chunk_bytes = 2^13)
    ferry_score(!!model, !!source, !!dest, keep = "id")
  })
  withr::local_seed(1)
  signals <- if (is_windows()) "KILL" else c("KILL", "INT", "KILL", "TERM")
  for (signal in signals) {
    before <- length(parts_in(dest))
    command <- new_r_command(job, tempfile())
    run <- processx::process$new(
      command[[1]],
      command[-1],
      env = c("current", R_TESTS = "")
    )
    while (run$is_alive() && length(parts_in(dest)) <= before) {
      Sys.sleep(0.005)
    }
    family <- vapply(ps::ps_children(run$as_ps_handle(), TRUE), ps::ps_pid, 0L)
    Sys.sleep(stats::runif(1, 0, 0.1))
    send_signal(run$get_pid(), signal)
    run$wait()
    expect_true(all(vapply(family, is_gone_within, NA, 5, orphan = TRUE)))
  }
  result <- ferry_score(model, source, dest, keep = "id")
  expect_true(result$new_rows > 0 && result$new_rows < 9000)
  expect_identical(read_scores(dest), scores_of(model, source, keep = "id"))
  expect_linear_scores(read_scores(dest), frame)
})

test_that("a reader or a worker that is killed is replaced", {
  skip_on_cran()
  withr::local_options(ferry.chunk_bytes = 2^13)
  frame <- score_frame(6000)
  source <- local_shards(frame, 2)
  dest <- local_dest()
  victims <- c("ferry-worker", "R")
  poll <- poll_call
  local_mocked_bindings(poll_call = function(reader, ...) {
    if (
      length(victims) > 0 && length(parts_in(dest)) > 2 * (2 - length(victims))
    ) {
      is_reader <- function(p) {
        # A child that has just ended has no command line.
        command <- tryCatch(ps::ps_cmdline(p), ps_error = \(error) NULL)
        any(grepl("serve_reader", command))
      }
      readers <- Filter(is_reader, ps::ps_children(ps::ps_handle()))
      reader_process <- readers[[which.max(vapply(
        readers,
        ps::ps_create_time,
        0
      ))]]
      victim <- if (victims[[1]] == "R") {
        reader_process
      } else {
        worker_below(reader_process)
      }
      ps::ps_kill(victim)
      victims <<- victims[-1]
    }
    poll(reader, ...)
  })
  expect_identical(
    ferry_score(score_model(), source, dest, keep = "id")$rows,
    6000
  )
  expect_length(victims, 0)
  expect_linear_scores(read_scores(dest), frame)
})

test_that("a full disk is an error, after which the call resumes", {
  skip_unless_linux()
  frame <- score_frame(6000)
  source <- local_shards(frame, 6)
  disk <- withr::local_tempdir()
  outcome <- in_new_r(
    {
      score <- \() {
        ferry_score(
          score_model(),
          !!source,
          file.path(!!disk, "out"),
          keep = "id"
        )
      }
      error <- catch_error(score())
      unlink(file.path(!!disk, "fill"))
      list(
        error = error,
        result = score(),
        scores = read_scores(file.path(!!disk, "out"))
      )
    },
    shell = sprintf(
      "mount -t tmpfs -o size=1m none %1$s; head -c 930k /dev/zero >%1$s/fill",
      disk
    ),
    prefix = private_mounts()
  )
  expect_s3_class(outcome$error, "ferry_error_io")
  expect_match(conditionMessage(outcome$error), "No space left")
  expect_lt(outcome$result$new_rows, 6000)
  expect_linear_scores(outcome$scores, frame)
})
