minio <- local_minio()
frame <- score_frame(4000)
for (i in 1:8) {
  arrow::write_parquet(
    frame[500 * (i - 1) + 1:500, ],
    minio$bucket$path(sprintf(
      "rows/year=%d/part %d.parquet",
      2020 + i %/% 5,
      i
    )),
    chunk_size = 250
  )
}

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

test_that("passing errors are retried, and after an outage the call resumes", {
  gate <- local_gate(minio)
  source <- minio$uri("rows", gate$port)
  gate$set("flaky")
  expect_linear_scores(scores_of(score_model(), source, keep = "id"), frame)

  gate$set("slow")
  dest <- local_dest()
  withr::local_options(ferry.retry_timeout = 1)
  local_mocked_bindings(show_progress = function(...) {
    if (length(parts_in(dest)) >= 2) gate$set("shut")
  })
  score <- \() {
    ferry_score(score_model(), source, dest, keep = "id", on_error = "skip")
  }
  expect_error(score(), "S3 kept failing", class = "ferry_error_io")
  local_mocked_bindings(show_progress = \(...) NULL)
  gate$set("open")
  expect_lte(score()$new_rows, 3000)
  expect_linear_scores(read_scores(dest), frame)
})

test_that("credentials in a URI work, and show nowhere", {
  withr::local_envvar(
    AWS_ACCESS_KEY_ID = "other-key",
    AWS_SECRET_ACCESS_KEY = "other-secret"
  )
  dest <- local_dest()
  source <- minio$uri("rows", user = paste0(s3_key, ":", s3_secret, "@"))
  result <- ferry_score(score_model(), source, dest)
  expect_identical(result$rows, 4000)
  records <- list.files(file.path(dest, "_ferry"), full.names = TRUE)
  shown <- c(deparse(result), unlist(lapply(records, readLines, warn = FALSE)))

  wrong <- minio$uri("rows", user = paste0(s3_key, ":wrong-secret@"))
  for (source in c(wrong, minio$uri("rows"))) {
    error <- catch_error(eval(bquote(ferry_score(
      score_model(),
      .(source),
      dest
    ))))
    expect_s3_class(error, "ferry_error_io")
    expect_match(conditionMessage(error), "Check the bucket")
    shown <- c(shown, format(error), deparse(unclass(error)))
  }
  expect_no_match(shown, "secret|-key")
})
