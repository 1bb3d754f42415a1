# Small data sets for ferry_score(), and plain R's answers for them.

score_weights <- matrix(sin(1:12), 4)
score_features <- c("a", "b", "c", "d")

score_model <- function(..., features = score_features) {
  model <- ferry_load(linear_onnx(score_weights), ...)
  ferry_annotate(model, features = features)
}

# Every value is exact as a float, and in a few decimal digits.
score_frame <- function(rows, from = 1) {
  id <- from - 1 + seq_len(rows)
  data.frame(
    id = sprintf("%06d", id),
    a = id %% 17 / 4,
    b = -(id %% 5) / 2,
    c = id %% 3,
    d = id %% 101 / 16
  )
}

# Writes `frame` as files of equal shares of its rows, and gives their folder.
local_shards <- function(
  frame,
  files = 3,
  write = \(rows, path) arrow::write_parquet(rows, path, chunk_size = 100),
  ending = "parquet",
  env = parent.frame()
) {
  folder <- withr::local_tempdir("caf\u00e9 {x} ", .local_envir = env)
  shares <- split(frame, ceiling(seq_len(nrow(frame)) * files / nrow(frame)))
  for (i in seq_along(shares)) {
    write(shares[[i]], file.path(folder, sprintf("%02d.%s", i, ending)))
  }
  folder
}

local_dest <- function(env = parent.frame()) {
  file.path(withr::local_tempdir(.local_envir = env), "scores")
}

local_plan <- function(strategy, ..., env = parent.frame()) {
  old <- future::plan(strategy, workers = 2, ...)
  withr::defer(future::plan(old), env)
}

# In the order of the source.
read_scores <- function(dest) {
  scores <- as.data.frame(as.data.frame(arrow::open_dataset(dest)))
  scores <- scores[order(scores$.file, scores$.row), ]
  `rownames<-`(scores, NULL)
}

scores_of <- function(model, source, ...) {
  dest <- local_dest()
  ferry_score(model, source, dest, ...)
  read_scores(dest)
}

predictions_in <- function(scores) {
  unname(as.matrix(scores[startsWith(names(scores), ".pred")]))
}

expect_linear_scores <- function(scores, frame) {
  testthat::expect_identical(scores$id, frame$id)
  testthat::expect_equal(
    predictions_in(scores),
    unname(as.matrix(frame[score_features]) %*% score_weights),
    tolerance = 1e-5
  )
}

expect_score_error <- function(model, source, kind, pattern, ...) {
  testthat::expect_error(
    ferry_score(model, source, local_dest(), ...),
    pattern,
    class = paste0("ferry_error_", kind)
  )
}

parts_in <- function(dest) list.files(dest, "[.]parquet$", full.names = TRUE)

flip_byte <- function(path, at) {
  bytes <- readBin(path, "raw", file.size(path))
  bytes[[at]] <- !bytes[[at]]
  writeBin(bytes, path)
}

cut_file <- function(path, bytes) writeBin(readBin(path, "raw", bytes), path)
