# The fixture gives 1 if x <= 0.1 or is missing, 2 if it is 0.3 or 0.7, else 3.
# In float32, the numbers in each pair here would be equal.
path <- test_path("fixtures", "double-tree.onnx")
x <- cbind(c(0.1, 0.1 + 1e-16, 0.3, 0.1 + 0.2, 0.7, 1e300, -1e300, NA))
expected <- cbind(c(1, 3, 2, 3, 2, 3, 1, 1))

test_that("a tree on float64 compares doubles, in every verb", {
  model <- ferry_load(path)
  expect_no_warning(expect_equal(predict(model, x), expected))
  expect_identical(ferry_status(model)$doubt, NA_character_)
  expect_equal(ferry_run(model, list(x = x))$y, expected)
  expect_equal(ferry_collect(ferry_submit(model, x)), expected)
  expect_true(all(ferry_verify(model, x)$ok))
  expect_contains(ferry_profile(model, x)$operator, "ai.onnx.ml.TreeEnsemble")
  expect_equal(summary(model)$parameters, 5)

  many <- rep(seq_len(nrow(x)), 2000)
  expect_equal(predict(model, cbind(x[many])), cbind(expected[many]))
  expect_equal(predict(ferry_load(path, precision = "double"), x), expected)
  for (ending in c(".ferry", ".onnx")) {
    saved <- withr::local_tempfile(fileext = ending)
    ferry_save(model, saved)
    expect_equal(predict(ferry_load(saved), x), expected)
  }
})

test_that("a tree on float64 compares doubles when files are scored", {
  skip_if_not_installed("arrow")
  source <- withr::local_tempfile(fileext = ".parquet")
  dest <- withr::local_tempfile()
  arrow::write_parquet(data.frame(x = x[, 1]), source)
  ferry_score(ferry_load(path), source, dest)
  scores <- as.data.frame(arrow::open_dataset(dest))
  expect_equal(scores$.pred[order(scores$.row)], expected[, 1])
})
