spark <- local_spark(Sys.getenv("FERRY_MASTER", "local-cluster[1,2,1024]"))

in_spark <- function(table, partitions = 2) {
  path <- tempfile(fileext = ".parquet")
  arrow::write_parquet(table, path)
  sparklyr::spark_session(spark) |>
    sparklyr::invoke("read") |>
    sparklyr::invoke("parquet", paste0("file://", path)) |>
    sparklyr::invoke("repartition", as.integer(partitions)) |>
    sparklyr::sdf_register()
}

# Through Parquet, since sparklyr's own way would round 64-bit integers.
from_spark <- function(table) {
  path <- tempfile()
  sparklyr::spark_write_parquet(table, paste0("file://", path))
  rows <- as.data.frame(as.data.frame(arrow::open_dataset(path)))
  `rownames<-`(rows[order(rows[[1]]), ], NULL)
}

# An executor on another host could not read the driver's own copy of a file.
score_remotely <- function(...) {
  scored <- ferry_score(...)
  class <- "org.apache.spark.SparkFiles"
  root <- sparklyr::invoke_static(spark, class, "getRootDirectory")
  copies <- list.files(root, "^ferry-", full.names = TRUE, recursive = TRUE)
  testthat::expect_true(length(copies) > 0 && all(file.remove(copies)))
  scored
}

test_that("executors give the answers of predict(), and keep columns exactly", {
  frame <- score_frame(5000)
  frame$b[3:4] <- c(NA, NaN)
  frame$big <- bit64::as.integer64("9007199254740993") + 0:4999
  frame[["a 'b'.c"]] <- c("caf\u00e9\t\"{x}\"\n\u4e2d", NA)
  frame$day <- as.Date("2020-02-28") + 0:4
  frame$time <- .POSIXct(1.6e9 + 1:5000 / 64, "UTC")
  model <- ferry_annotate(
    score_model(),
    classes = c("caf\u00e9", "y \"z\"", "w")
  )
  keep <- c("id", "big", "a 'b'.c", "day", "time")
  scored <- score_remotely(model, in_spark(frame, 4), keep = keep)
  expect_s3_class(scored, "tbl_spark")

  scores <- from_spark(scored)
  scores$time <- .POSIXct(as.double(scores$time), "UTC")
  expected <- augment(model, frame)[-(2:5)]
  expected$.pred_class <- as.character(expected$.pred_class)
  expect_identical(scores[keep], expected[keep])
  expect_equal(scores, expected, tolerance = 1e-6)
  expect_identical(nrow(sparklyr::sdf_collect(utils::head(scored, 3))), 3L)

  added <- sparklyr::invoke(
    sparklyr::spark_context(spark),
    "%>%",
    list("listFiles"),
    list("size")
  )
  expect_identical(added, 1L)
})

test_that("array columns are tensors, and a formula takes labels", {
  frame <- score_frame(20)
  table <- arrow::arrow_table(
    id = frame$id,
    x = lapply(asplit(frame[-1], 1), as.vector)
  )
  scored <- score_remotely(
    score_model(features = NULL),
    in_spark(table),
    keep = "id"
  )
  # Spark fills a cache from a copy of the session.
  expect_linear_scores(from_spark(sparklyr::sdf_persist(scored)), frame)

  frame <- data.frame(id = 1:150, iris, long = iris$Sepal.Length > 6)
  levels(frame$Species)[[1]] <- "NaN"
  formula <- Petal.Width ~ Petal.Length + Species + long
  fit <- withr::with_seed(
    1,
    nnet::nnet(formula, frame, size = 2, linout = TRUE, trace = FALSE)
  )
  scores <- from_spark(ferry_score(
    as_ferry(fit),
    in_spark(frame, 1),
    keep = "id"
  ))
  expect_equal(scores$.pred, unname(stats::fitted(fit)[, 1]), tolerance = 1e-5)
})

test_that("wrong columns and arguments are classed errors on the driver", {
  table <- in_spark(score_frame(2)[-2])
  expect_error(
    ferry_score(score_model(), table),
    "Missing columns",
    class = "ferry_error_input"
  )
  expect_error(
    ferry_score(score_model(features = NULL), table),
    "Not numeric",
    class = "ferry_error_input"
  )
  expect_score_error(score_model(), table, "input", "takes no `dest`")
})
