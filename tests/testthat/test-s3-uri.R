# None of these reaches a server. tests/services has those that do.

test_that("a secret may hold any of a URI's own characters", {
  secrets <- c("ab@cd@ef", "a/b+c", "a:b", "a@b:c/d", "a?x=1#", "50%", "a%00b")
  for (secret in secrets) {
    location <- as_location(paste0("s3://me@x:", secret, "@data/a?region=r"))
    expect_identical(location$shown, "s3://data/a")
    pair <- regmatches(
      location$bucket,
      regexec("^s3://([^:@/]+):([^:@/?#]+)@data[?]region=r$", location$bucket)
    )[[1]][-1]
    expect_identical(utils::URLdecode(pair), c("me@x", secret))
  }
})

test_that("only the start of a URI makes it one with credentials", {
  path <- "data/at=12:30/me@example.org/part?.csv"
  location <- as_location(paste0("s3://", path, "?endpoint_override=h:9"))
  expect_identical(location$path, path)
  expect_identical(location$bucket, "s3://data?endpoint_override=h:9")
  expect_identical(without_credentials(location$shown), location$shown)
  expect_identical(as_location("s3://KEY@data/a")$shown, "s3://data/a")
  expect_identical(
    as_location("s3://data/a?X-Amz-Credential=KEY")$shown,
    "s3://data/a"
  )
})

test_that("where a secret's end is in doubt, none of it is shown", {
  location <- as_location("s3://key:one@two/three@data/a")
  expect_identical(location$shown, "s3://***@data/a")
  expect_identical(
    vapply(location$readings, \(reading) reading$path, ""),
    c("data/a", "two/three@data/a")
  )
})

test_that("a URI in the wrong place or form gives no credentials away", {
  skip_if_not_installed("arrow")
  model <- score_model()
  uri <- "s3://HUSH:HUSH@HUSH/HUSH@data/a"
  calls <- list(
    bquote(ferry_load(.(uri))),
    bquote(ferry_load(.(sub("s3", "https", uri)))),
    quote(ferry_load("https://host/a?X-Amz-Credential=HUSH&token=HUSH")),
    bquote(ferry_score(.(uri), model)),
    bquote(ferry_score(model, "s3://HUSH:HUSH/data/a", "b")),
    bquote(ferry_score(model, "a", .(sub("//", "/", uri)))),
    bquote(ferry_score(model, "a", .(paste0(" ", uri)))),
    bquote(ferry_score(model, .(toupper(uri)), "b"))
  )
  for (call in calls) {
    error <- catch_error(eval(call))
    expect_s3_class(error, "ferry_error")
    expect_no_match(c(format(error), deparse(unclass(error))), "HUSH")
  }
})

test_that("only errors that may pass are retried", {
  kind <- \(text) s3_error_kind(paste("For key 'SLOW_DOWN': AWS Error", text))
  status <- \(code) sprintf("UNKNOWN (HTTP status %d) during GetObject", code)
  passing <- c("NETWORK_CONNECTION", "SLOW_DOWN", status(c(429, 502, 504)))
  for (text in passing) {
    expect_identical(kind(text), "passing")
  }
  lasting <- c("[code 136]", "NO_SUCH_KEY", status(c(400, 403, 416, 501)))
  for (text in lasting) {
    expect_identical(kind(text), "lasting")
  }
})
