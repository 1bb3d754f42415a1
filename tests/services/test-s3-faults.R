minio <- local_minio()
gate <- local_gate(minio)
frame <- put_rows(minio)

test_that("passing errors are retried", {
  withr::defer(gate$set("open"))
  # arrow tries no second time after these, so the retries are ferry's.
  gate$set("answer 409 OperationAborted 3 part%204")
  source <- minio$uri("rows", gate$port)
  expect_linear_scores(scores_of(score_model(), source, keep = "id"), frame)

  put_object(minio, "busy.csv", charToRaw("a,b,c,d\n1,2,3,4\n"))
  gate$set("answer 503 SlowDown 3 ^GET /data/busy")
  source <- minio$uri("busy.csv", gate$port)
  expect_identical(nrow(scores_of(score_model(), source)), 1L)
})

test_that("after an outage the call resumes", {
  gate$set("slow")
  dest <- local_dest()
  withr::local_options(ferry.retry_timeout = 1)
  local_mocked_bindings(show_progress = function(...) {
    if (length(parts_in(dest)) >= 2) gate$set("answer 503 SlowDown Inf .")
  })
  score <- \() {
    source <- minio$uri("rows", gate$port)
    ferry_score(score_model(), source, dest, keep = "id", on_error = "skip")
  }
  expect_error(score(), "S3 kept failing", class = "ferry_error_io")
  local_mocked_bindings(show_progress = \(...) NULL)
  gate$set("open")
  expect_lte(score()$new_rows, 3000)
  expect_linear_scores(read_scores(dest), frame)
})

test_that("an object that is listed but cannot be read is no outage", {
  withr::defer(gate$set("open"))
  arrow::write_csv_arrow(frame, minio$bucket$path("closed/large.csv"))
  # This one is shorter than the refusal.
  put_object(minio, "closed/tiny.csv", charToRaw("a,b,c,d\n1,2,3,4\n"))
  # The refusals soon end, so a call that waited them out would succeed.
  cases <- list(
    c("rows", "InvalidObjectState 1 ^GET .*part%207", "part 7.parquet"),
    c("closed", "AccessDenied 1 ^GET .*large", "large.csv"),
    c("closed", "InvalidObjectState 6 ^GET .*tiny", "tiny.csv")
  )
  for (case in cases) {
    gate$set("answer 403", case[[2]])
    error <- expect_score_error(
      score_model(),
      minio$uri(case[[1]], gate$port),
      "io",
      "not archived",
      on_error = "skip"
    )
    expect_match(conditionMessage(error), case[[3]], fixed = TRUE)
    expect_no_match(conditionMessage(error), s3_key)
  }
})

test_that("an upload that the server has lost is begun again", {
  withr::defer(gate$set("open"))
  store <- open_store(
    as_location(minio$uri("lost", gate$port)),
    new_headless_task()
  )
  local_mocked_bindings(reader_note = \(...) NULL)
  faults <- c(
    "404 NoSuchUpload 1 ^PUT",
    "404 NoSuchUpload 1 ^POST.*uploadId",
    "400 InvalidPart 1 ^POST.*uploadId"
  )
  for (fault in faults) {
    gate$set("answer", fault)
    store$write("part", charToRaw(fault))
    gc()
    expect_identical(rawToChar(read_whole(store, "part")), fault)
  }
})

test_that("a delete can be repeated, and fails only if it is refused", {
  withr::defer(gate$set("open"))
  store <- open_store(
    as_location(minio$uri("old", gate$port)),
    new_headless_task()
  )
  local_mocked_bindings(reader_note = \(...) NULL)
  store$write("part", raw(1))
  gate$set("answer 403 AccessDenied 1 ^DELETE")
  expect_error(store$delete("part"), "ACCESS_DENIED", class = "ferry_error_io")
  # This fails the last step of a delete, which marks the emptied folder.
  gate$set("answer 409 OperationAborted 1 ^PUT")
  store$delete(c("part", "part"))
  expect_identical(nrow(store$info("part")), 0L)
})
