minio <- local_minio()
frame <- put_rows(minio)

test_that("a folder, a glob and a file on S3 give plain R's answers", {
  model <- score_model()
  scores <- scores_of(model, minio$uri("rows/"), keep = c("id", "year"))
  expect_linear_scores(scores, frame)
  expect_identical(scores$year, rep(2020:2021, each = 2000))
  scores <- scores_of(model, minio$uri("rows/*/part [12].parque?"), keep = "id")
  expect_linear_scores(scores, frame[1:1000, ])
  arrow::write_csv_arrow(frame, minio$bucket$path("rows.csv.gz"))
  expect_linear_scores(
    scores_of(model, minio$uri("rows.csv.gz"), keep = "id"),
    frame
  )
  expect_score_error(model, minio$uri("absent"), "format", "does not exist")
})

test_that("images on S3 give the answers of predict()", {
  folder <- withr::local_tempdir()
  files <- file.path(folder, c("a.png", "b.png"))
  Map(png::writePNG, list(diag(2), 1 - diag(2)), files)
  arrow::copy_files(folder, minio$bucket$cd("images"))
  model <- echo_model(c(1, 2, 2))
  expect_identical(
    predictions_in(scores_of(model, minio$uri("images"))),
    matrix(predict(model, files), 2)
  )
})

test_that("scores can be written to S3, resumed and overwritten there", {
  score <- \(...) {
    ferry_score(score_model(), minio$uri("rows"), minio$uri("out"), ...)
  }
  expect_identical(score(keep = "id")$rows, 4000)
  out <- minio$bucket$cd("out")
  out$DeleteFile(grep("parquet$", out$ls(), value = TRUE)[[1]])
  expect_identical(score(keep = "id")$new_rows, 500)
  expect_linear_scores(read_scores(out), frame)
  expect_error(score(), "another `keep`", class = "ferry_error_input")
  expect_identical(score(overwrite = TRUE)$new_rows, 4000)
  expect_identical(dim(read_scores(out)), c(4000L, 5L))
})

test_that("a future plan's workers write to S3, and leave no lease there", {
  local_plan("multisession")
  ferry_score(score_model(), minio$uri("rows"), minio$uri("many"), keep = "id")
  out <- minio$bucket$cd("many")
  expect_linear_scores(read_scores(out), frame)
  expect_match(out$ls("_ferry"), "[.]json$")
})

test_that("several reads of one file are in flight at once", {
  wide <- cbind(score_frame(20000), noise = matrix(sin(1:8e4), ncol = 4))
  arrow::write_parquet(
    wide[c(2, 6, 3, 7, 4, 8, 5, 9)],
    minio$bucket$path("wide")
  )
  gate <- local_gate(minio)
  gate$set("slow")
  expect_identical(
    nrow(scores_of(score_model(), minio$uri("wide", gate$port))),
    20000L
  )
  expect_gte(gate$peak(), 4)
})

test_that("a name that is an empty object and a prefix means the prefix", {
  gate <- local_gate(minio)
  part <- minio$bucket$path("marked/all.parquet/1.parquet")
  arrow::write_parquet(frame, part)
  put_object(minio, "marked/all.parquetGAP", raw())
  gate$set("answer 200 - Inf ^HEAD /data/marked$")
  source <- minio$uri("marked", gate$port)
  expect_linear_scores(scores_of(score_model(), source, keep = "id"), frame)

  # MinIO itself then lists nothing below it.
  put_object(minio, "marked", raw())
  expect_score_error(score_model(), minio$uri("marked"), "format", "only empty")
  put_object(minio, "empty.csv", raw())
  result <- ferry_score(score_model(), minio$uri("empty.csv"), local_dest())
  expect_identical(result$rows, 0)
})

test_that("keys that hold two slashes are refused, and never left out", {
  gate <- local_gate(minio)
  for (key in c("gaps/a/1.parquet", "gaps/a/GAP/2.parquet")) {
    arrow::write_parquet(frame, minio$bucket$path(key))
  }
  for (path in c("gaps", "gaps/a/*.parquet", "gaps/*/*")) {
    expect_score_error(
      score_model(),
      minio$uri(path, gate$port),
      "unsupported",
      "/2.parquet",
      on_error = "skip"
    )
  }
  source <- minio$uri("gaps/*/1.*", gate$port)
  expect_linear_scores(scores_of(score_model(), source, keep = "id"), frame)
  expect_score_error(score_model(), minio$uri("gaps//a"), "input", "one `/`")
})
