skip_if_not_installed("arrow")

test_that("a column of text is embedded as a fixed-size list", {
  withr::local_options(ferry.chunk_bytes = 2^16)
  model <- ferry_annotate(text_model(masked_mean), text = list(max_length = 90))
  texts <- replace(some_texts(96), 5, NA)
  frame <- data.frame(id = sprintf("%03d", 1:96), text = texts)
  expected <- mean_embeddings(sub("^((\\w+ ){88}).*", "\\1", texts))
  source <- local_shards(frame, 2)
  write.csv(frame, file.path(source, "03.csv"), row.names = FALSE)
  dest <- local_dest()
  expect_no_warning(expect_warning(
    result <- ferry_score(model, source, dest, keep = "id"),
    class = "ferry_warning_truncation"
  ))
  expect_equal(result$na_rows, 2)
  type <- arrow::open_dataset(dest)$schema$.pred$type
  expect_match(type$ToString(), "^fixed_size_list<.*: float>\\[3\\]")
  scores <- read_scores(dest)
  expect_identical(scores$id, rep(frame$id, 2))
  found <- do.call(rbind, as.list(scores$.pred))
  expect_equal(found, rbind(expected, expected), tolerance = 1e-5)
})

test_that("pairs are classified, and spans are written as lists", {
  frame <- data.frame(a = c("the", NA, "anna to new york"), b = factor("ferry"))
  source <- local_shards(frame, 1)
  model <- ferry_annotate(text_model(masked_mean), classes = c("x", "y", "z"))
  expect_error(scores_of(model, source), "Several", class = "ferry_error_input")
  model <- ferry_annotate(model, text = list(column = c("a", "b")))
  expected <- predict(model, frame, type = "prob")[, "y"]
  expect_equal(scores_of(model, source)$.pred_y, expected)

  tagger <- ferry_annotate(tagging_model(), text = list(column = "a"))
  spans <- scores_of(tagger, source)$.pred_class
  expect_identical(nrow(spans[[1]]), 0L)
  expect_null(spans[[2]])
  expect_identical(spans[[3]]$.text, c("anna", "new york"))
  expect_error(
    scores_of(tagger, source, type = "raw"),
    "each token",
    class = "ferry_error_input"
  )
})
