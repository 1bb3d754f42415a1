minio <- local_minio()
frame <- put_rows(minio)

test_that("shards on S3 give the examples and the sample of a data frame", {
  model <- score_model()
  frame$year <- rep(2020:2021, each = 2000)
  epoch <- function(x) {
    epoch_of(local_examples(model, x, outcome = "year", loss = "mse"))
  }
  expect_identical(epoch(minio$uri("rows")), epoch(frame))

  draw <- \(...) withr::with_seed(1, ferry_sample(..., n = 50, by = "d"))
  draw(minio$uri("rows"), dest = minio$uri("drawn/some.parquet"))
  written <- arrow::read_parquet(minio$bucket$path("drawn/some.parquet"))
  expect_identical(written$id, draw(frame)$id)
})

test_that("a folder of images on S3 trains, and so does its sample", {
  folder <- withr::local_tempdir()
  write_grey_images(file.path(
    folder,
    rep(c("a", "b"), each = 3),
    paste0(1:6, ".png")
  ))
  arrow::copy_files(folder, minio$bucket$cd("photos"))
  model <- echo_model(c(1, 6, 6))
  expected <- epoch_of(local_examples(model, folder))
  expect_identical(
    epoch_of(local_examples(model, minio$uri("photos"))),
    expected
  )
  some <- ferry_sample(minio$uri("photos"), 6, "intensity")
  expect_identical(
    epoch_of(local_examples(model, some, outcome = "class")),
    expected
  )
})

test_that("no error shows a URI's credentials", {
  uri <- minio$uri("absent", user = "someone:hunter2@")
  errors <- list(
    catch_error(ferry_train(score_model(), uri, outcome = "year")),
    catch_error(ferry_train(score_model(), uri, 1:2)),
    catch_error(ferry_sample(uri, 1))
  )
  for (error in errors) {
    expect_s3_class(error, "ferry_error")
    expect_no_match(format(error), "hunter2")
  }
})
