# A new kind of input is one row in the table of encoders.

# Takes words, and gives the model how often each has some letters.
letters_encoder <- function(letters) {
  counts <- function(words, input, task) {
    count <- \(x) nchar(words) - nchar(gsub(x, "", words, fixed = TRUE))
    encode_array(do.call(cbind, lapply(letters, count)), input, task)
  }
  new_encoder(
    takes = is.character,
    encode = counts,
    feed = \(...) NULL,
    encode_span = NULL,
    describe = \() c(Letters = toString(letters))
  )
}

test_that("an encoder that is added to the table works in the verbs", {
  row <- list(read = \(x, ...) x, make = letters_encoder)
  table <- c(encoder_table(), list(letters = row))
  local_mocked_bindings(encoder_table = \() table)
  weights <- matrix(c(1, -2, 0.5, 0, 3, -1), 3)
  model <- ferry_load(linear_onnx(weights), "cpu")
  model$annotations$letters <- c("a", "b", "n")
  words <- c("banana", NA, "nab")
  expected <- rbind(c(3, 1, 2), NA, c(1, 1, 1)) %*% weights

  expect_equal(predict(model, words), expected)
  expect_equal(predict(model, diag(3)), weights)
  expect_equal(ferry_collect(ferry_submit(model, words)), expected)
  expect_equal(augment(model, words)$.pred_2, expected[, 2])
  expect_true(all(ferry_verify(model, words)$ok))
  expect_s3_class(ferry_profile(model, words), "ferry_profile")
  expect_output(print(model), "Letters +a, b, n")

  path <- withr::local_tempfile(fileext = ".ferry")
  ferry_save(model, path, example = words)
  expect_equal(predict(ferry_load(path, "cpu"), words), expected)
})
