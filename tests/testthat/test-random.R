noisy_model <- function(then = \(op, y) y, ...) {
  ferry_load(
    build_onnx(\(op) then(op, op("Add", "x", op("RandomNormalLike", "x")))),
    ...
  )
}

seeded <- function(code, seed = 1) withr::with_seed(seed, code)

test_that("random operators follow set.seed(), however the rows are divided", {
  model <- noisy_model(threads = 2)
  x <- matrix(0, 20000, 4)
  first <- seeded(predict(model, x))
  expect_true(is.na(ferry_status(model)$doubt))
  expect_gt(ks.test(unique(c(first)), "pnorm")$p.value, 0.001)
  expect_equal(anyDuplicated(first), 0)
  expect_lt(max(abs(cor(first) - diag(4))), 0.03)
  expect_identical(seeded(predict(model, x, batch_size = 777)), first)
  expect_identical(seeded(predict(model, x[1:3, ])), first[1:3, ])

  x <- x[1:3, ]
  expect_false(any(seeded(predict(model, x), 2) == first[1:3, ]))
  expect_false(any(seeded(predict(model, x) == predict(model, x))))
  run <- \() ferry_run(model, list(x = x))[[1]]
  expect_identical(seeded(run()), seeded(run()))
  expect_false(any(seeded(run() == run())))

  # A call that must start a new worker draws no more numbers.
  seeded(predict(model, x))
  ferry_close(model)
  expect_identical(seeded(predict(model, x)), first[1:3, ])

  requests <- lapply(1:3, \(i) seeded(ferry_submit(model, x)))
  for (request in requests) {
    expect_identical(ferry_collect(request), first[1:3, ])
  }
})

test_that("other models leave R's generator alone", {
  model <- ferry_load(build_onnx(\(op) op("Relu", op("Dropout", "x"))))
  withr::local_seed(1)
  before <- .Random.seed
  predict(model, diag(4))
  ferry_collect(ferry_submit(model, diag(4)))
  expect_identical(.Random.seed, before)
})

test_that("noise is no fault in a trial, a check or a saved example", {
  flip <- \(op, y) {
    op("Slice", y, op("Neg", 1L), op("Neg", 1000L), 0L, op("Neg", 1L))
  }
  model <- noisy_model(\(op, y) flip(op, flip(op, y)))
  x <- matrix(0, 6, 4)
  expect_equal(anyDuplicated(predict(model, x)), 0)
  expect_false(is.na(ferry_status(model)$doubt))
  expect_error(
    predict(noisy_model(flip), matrix(1:24, 6)),
    class = "ferry_error_input"
  )

  path <- withr::local_tempfile(fileext = ".ferry")
  ferry_save(model, path)
  checks <- ferry_verify(ferry_load(path))
  expect_true("output" %in% checks$operator)
  expect_lt(max(checks$error), 1e-6)
})

test_that("scoring follows set.seed(), with other noise for each file", {
  skip_if_not_installed("arrow")
  source <- withr::local_tempdir()
  for (name in c("a.csv", "b.csv")) {
    write.csv(matrix(0, 5, 4), file.path(source, name), row.names = FALSE)
  }
  model <- ferry_annotate(noisy_model(), features = paste0("V", 1:4))
  score <- function(seed) {
    dest <- withr::local_tempdir()
    seeded(ferry_score(model, source, dest), seed)
    parts <- list.files(dest, "parquet$", full.names = TRUE)
    scores <- do.call(rbind, lapply(parts, arrow::read_parquet))
    unlist(scores[startsWith(names(scores), ".pred")])
  }
  first <- score(1)
  expect_length(unique(first), 40)
  expect_identical(score(1), first)
  expect_false(any(score(2) == first))
})

test_that("each turn of a loop draws anew", {
  body <- c(
    pb(
      1,
      list(
        onnx_node("Identity", "going", "goes_on"),
        onnx_node("RandomUniformLike", "x", "drawn")
      )
    ),
    pb(11, list(onnx_port("turn"), onnx_port("going"))),
    pb(12, list(onnx_port("goes_on"), onnx_port("drawn")))
  )
  model <- ferry_load(build_onnx(\(op) op("Loop", 5L, "", body = body)))
  run <- \() ferry_run(model, list(x = matrix(0, 2, 4)))[[1]]
  drawn <- seeded(run())
  expect_length(unique(c(drawn)), 40)
  expect_identical(seeded(run()), drawn)
})
