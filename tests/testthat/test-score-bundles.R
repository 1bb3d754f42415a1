skip_if_not_installed("arrow")

test_that("tiny files share parts, and keep their rows' origins", {
  frame <- score_frame(210)
  frame$c <- as.integer(frame$c)
  frame$day <- rep(1:70, each = 3)
  source <- withr::local_tempdir()
  arrow::write_dataset(frame, source, partitioning = c("day", "c"))
  # Within a bundle, files may differ in their format, columns and types.
  extra <- score_frame(4, 211)
  extra$c <- 2L
  folder <- file.path(source, "day=1", "c=2")
  arrow::write_parquet(rev(extra[1, ]), file.path(folder, "q.parquet"))
  arrow::write_parquet(extra[0, ], file.path(folder, "r.parquet"))
  arrow::write_ipc_file(extra[2, ], file.path(folder, "s.arrow"))
  arrow::write_csv_arrow(rbind(NA, extra[3:4, ]), file.path(folder, "t.csv"))
  dest <- local_dest()
  score <- \() ferry_score(score_model(), source, dest, keep = c("id", "day"))
  result <- score()
  expect_identical(c(result$rows, result$empty_rows), c(214, 1))
  expect_lt(length(parts_in(dest)), 10)
  scores <- read_scores(dest)
  scores <- scores[order(scores$id), ]
  expect_linear_scores(scores, rbind(frame[1:5], extra))
  expect_identical(scores$day, c(frame$day, rep(1L, 4)))
  expect_identical(
    scores$.file[1:210],
    sprintf("day=%d/c=%d/part-0.parquet", frame$day, frame$c)
  )
  expect_equal(scores$.row, c(rep(1, 213), 2))

  before <- read_scores(dest)
  expect_identical(score()$new_rows, 0)
  unlink(parts_in(dest)[[2]])
  result <- score()
  expect_identical(c(result$new_rows, result$empty_rows), c(86, 1))
  expect_identical(read_scores(dest), before)
})

test_that("a damaged file among tiny ones is named, or skipped alone", {
  frame <- score_frame(80)
  # Each differs from the last, so that parts are written before the fault.
  write <- function(rows, path) {
    is_odd <- as.integer(rows$id[[2]]) %% 4 == 0
    rows$c <- if (is_odd) as.integer(rows$c) else rows$c
    arrow::write_parquet(rows, path)
  }
  source <- local_shards(frame, 40, write)
  cut_file(file.path(source, "30.parquet"), 1000)
  for (chunk_bytes in c(2^18, 2^25)) {
    withr::local_options(ferry.chunk_bytes = chunk_bytes)
    dest <- local_dest()
    score <- \(...) ferry_score(score_model(), source, dest, keep = "id", ...)
    error <- expect_error(score(), class = "ferry_error_format")
    expect_identical(error$file, "30.parquet")
    unlink(dest, recursive = TRUE)
    expect_warning(result <- score(on_error = "skip"), "1 damaged")
    expect_identical(result$rows, 78)
    expect_linear_scores(read_scores(dest), frame[-(59:60), ])
  }
})

test_that("a bundle's receipt outranks those of its members", {
  frame <- score_frame(80)
  source <- local_shards(frame, 40)
  dests <- c(local_dest(), local_dest())
  score <- \(dest) ferry_score(score_model(), source, dest, keep = "id")
  score(dests[[1]])
  with_mocked_bindings(score(dests[[2]]), bundle_units = \(units, ...) units)
  expect_length(parts_in(dests[[2]]), 40)
  file.copy(dir(dests[[1]], full.names = TRUE), dests[[2]], recursive = TRUE)
  expect_identical(score(dests[[2]])$new_rows, 0)
  expect_linear_scores(read_scores(dests[[2]]), frame)
})
