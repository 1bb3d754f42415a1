# pyarrow wrote these fixtures: see tools/peers/arrow_files.py.
skip_if_not_installed("arrow", "21.0.0")

arrow_fixture <- function(name) file.path(fixture("arrow"), name)

expect_features_scored <- function(scores, rows) {
  expected <- as.matrix(score_frame(max(rows))[rows, score_features])
  testthat::expect_equal(
    predictions_in(scores),
    unname(expected %*% score_weights),
    tolerance = 1e-5
  )
}

as_strings <- function(column) vapply(unclass(column), rawToChar, "")

test_that("extension columns are kept as what they are stored as", {
  scores <- scores_of(
    score_model(),
    arrow_fixture("extensions*"),
    keep = c("uuid", "json", "uuids", "flag", "opaque")
  )
  expect_features_scored(scores, rep(1:2, 3))
  uuids <- c("0123456789abcdef", "fedcba9876543210")
  expect_identical(as_strings(scores$uuid), rep(uuids, 3))
  expect_identical(as_strings(scores$uuids[[5]]), uuids)
  expect_identical(scores$json, rep(c("{\"n\": 1}", NA), 3))
  expect_identical(scores$flag, rep(1:0, 3))
  expect_identical(scores$opaque, rep(7:8, 3))

  # A model with no names takes all the other columns, but for UUIDs and JSON.
  unnamed <- score_model(features = NULL)
  scores <- scores_of(unnamed, arrow_fixture("described.parquet"))
  expect_features_scored(scores, 1:2)
})

test_that("tensors have their shape, whatever their type and permutation", {
  model <- ferry_load(write_onnx(
    list(onnx_node("Identity", "x", "y")),
    onnx_port("x", c(NA, 2, 3, 4))
  ))
  expected <- matrix(aperm(array(0:47 + 0, c(4, 3, 2, 2))), 2)
  scores <- scores_of(model, arrow_fixture("tensors*"))
  expect_identical(predictions_in(scores), expected[rep(1:2, 7), ])

  other <- ferry_load(write_onnx(
    list(onnx_node("Identity", "x", "y")),
    onnx_port("x", c(NA, 4, 3, 2))
  ))
  source <- arrow_fixture("tensors.parquet")
  expect_score_error(other, source, "input", "2 x 3 x 4")
})

test_that("views are text and bytes, to keep and for a formula", {
  source <- arrow_fixture("views.arrows")
  texts <- c("setosa", "a text too long to be inlined")
  keep <- c("text", "bytes", "texts", "coded")
  scores <- scores_of(score_model(), source, keep = keep)
  expect_features_scored(scores, 1:2)
  expect_identical(scores$text, texts)
  expect_identical(as_strings(scores$bytes), texts)
  expect_identical(scores$texts[[2]], texts)
  expect_identical(as.character(scores$coded), rev(texts))

  skip_if_not_installed("nnet")
  frame <- data.frame(text = texts, coded = texts[c(2, 1, 1, 2)], y = 1:4)
  fit <- withr::with_seed(
    1,
    nnet::nnet(y ~ text + coded, frame, size = 1, linout = TRUE, trace = FALSE)
  )
  expect_equal(
    scores_of(as_ferry(fit), source)$.pred,
    fit$fitted.values[1:2],
    tolerance = 1e-5
  )
})

test_that("dictionaries may differ within a file, and outgrow their codes", {
  frame <- score_frame(300)
  for (name in c("groups.parquet", "overflow.parquet", "replaced.arrows")) {
    dest <- local_dest()
    ferry_score(score_model(), arrow_fixture(name), dest, keep = c("id", "ids"))
    scores <- read_scores(dest)
    expect_s3_class(scores$id, "factor")
    expect_identical(vapply(scores$ids, as.character, ""), frame$id)
    expect_linear_scores(transform(scores, id = as.character(id)), frame)
  }
})

# Scores a file for each of the `columns`, and gives what was kept of them.
kept_across <- function(...) {
  columns <- list(...)
  source <- withr::local_tempdir()
  for (i in seq_along(columns)) {
    table <- arrow::arrow_table(
      score_frame(length(columns[[i]])),
      x = columns[[i]]
    )
    arrow::write_parquet(table, file.path(source, paste0(i, ".parquet")))
  }
  scores_of(score_model(), source, keep = "x")$x
}

test_that("files may differ in their dictionaries, or in having one", {
  many <- sprintf("%03d", 1:200)
  nulls <- arrow::Scalar$create(NULL)$as_array(1)
  kept <- kept_across(factor(c("u", "v")), factor(many), nulls, c("w", "u"))
  expect_s3_class(kept, "factor")
  expect_identical(as.character(kept), c("u", "v", many, NA, "w", "u"))
  expect_identical(kept_across("u", factor(many)), c("u", many))
  kept <- kept_across(ordered("b", c("b", "a")), ordered("a", c("b", "a")))
  expect_identical(kept, ordered(c("b", "a"), c("b", "a")))
})

test_that("a column with no values takes its type from the other files", {
  nulls <- arrow::Scalar$create(NULL)$as_array(2)
  expect_identical(
    kept_across(nulls, NA, NA_real_, "u", NA, nulls),
    c(NA, NA, NA, NA, "u", NA, NA, NA)
  )
  day <- as.Date("2020-02-02")
  expect_identical(kept_across(NA, day, NA_character_), day + c(NA, 0, NA))
  expect_identical(kept_across(NA_character_, 7L), c(NA, 7L))
  single <- arrow::Array$create(2, arrow::float32())
  expect_identical(kept_across(single, c(NaN, 1)), c(2, NaN, 1))
  expect_identical(kept_across(nulls, NA), rep(NA, 3))
  no_items <- arrow::Array$create(list(NULL), arrow::list_of(arrow::null()))
  kept <- kept_across(no_items, list(c("u", "v")))
  expect_identical(kept[[2]], c("u", "v"))
})
