minio <- local_minio()
frame <- score_frame(10)
arrow::write_parquet(frame, minio$bucket$path("rows/me@example.org/1.parquet"))
withr::local_envvar(
  AWS_ACCESS_KEY_ID = "other-key",
  AWS_SECRET_ACCESS_KEY = "other-secret"
)
user <- \(secret) paste0(s3_key, ":", secret, "@")
pieces <- "-key|secret|rry@|test/|s[+]c|ret[?]|%40|%2F"

test_that("credentials in a URI work, as they are or escaped", {
  escaped <- utils::URLencode(s3_secret, reserved = TRUE, repeated = TRUE)
  for (secret in c(s3_secret, escaped)) {
    name <- basename(tempfile("to@"))
    result <- ferry_score(
      score_model(),
      minio$uri("rows/me@example.org/", user = user(secret)),
      minio$uri(name, user = user(secret)),
      keep = "id"
    )
    expect_identical(result$dest, paste0("s3://data/", name))
    out <- minio$bucket$cd(name)
    expect_linear_scores(read_scores(out), frame)
    records <- lapply(out$ls("_ferry"), \(name) {
      rawToChar(as.raw(out$OpenInputFile(name)$Read()))
    })
    expect_no_match(c(deparse(result), unlist(records)), pieces)
  }
})

test_that("wrong credentials fail at once, and show nowhere", {
  sources <- c(
    minio$uri("rows"),
    minio$uri("rows", user = user("wrong-secret")),
    minio$uri("rows", user = user(paste0(s3_secret, "-secret"))),
    paste0(minio$uri("rows", user = user("secret")), "&secret_key=a secret")
  )
  kinds <- c("io", "io", "io", "input")
  for (i in seq_along(sources)) {
    call <- bquote(ferry_score(score_model(), .(sources[[i]]), local_dest()))
    error <- catch_error(eval(call))
    expect_s3_class(error, paste0("ferry_error_", kinds[[i]]))
    expect_match(conditionMessage(error), "Check the (bucket|URI)")
    expect_no_match(c(format(error), deparse(unclass(error))), pieces)
  }
})
