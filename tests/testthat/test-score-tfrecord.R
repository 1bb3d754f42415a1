# TensorFlow wrote these fixtures: see tools/peers/tfrecord_files.py.
skip_if_not_installed("arrow")

test_that("plain and compressed records give their numbers, ids and tensors", {
  skip_if_not_installed("bit64")
  withr::local_options(ferry.chunk_bytes = 2^12)
  frame <- score_frame(40)
  frame$b[[9]] <- NA
  scores <- scores_of(score_model(), fixture("numbers*"), keep = c("id", "big"))
  expect_linear_scores(scores, frame[rep(1:40, 3), ])
  expect_identical(scores$big[1:40], -bit64::as.integer64(2^62) - 1:40)

  model <- ferry_load(write_onnx(
    list(onnx_node("Identity", "tensor", "y")),
    onnx_port("tensor", c(NA, 3, 2))
  ))
  expect_identical(
    predictions_in(scores_of(model, fixture("numbers.tfrecord"))),
    outer(1:40, c(0, 2, 4, 1, 3, 5), "+")
  )
})

test_that("encoded images are decoded, and a bad one gives NA", {
  skip_if_not_installed("png")
  skip_if_not_installed("jpeg")
  model <- echo_model(c(4, 6, 3), layout = "channels_last", range = c(0, 255))
  expect_warning(
    scores <- scores_of(model, fixture("pictures.tfrecord"), keep = "label"),
    "row 3: It is not a PNG",
    class = "ferry_warning_image"
  )
  expected <- outer(
    c(1, 2, NA, 4, 5),
    as.vector(aperm(array(0:71, c(3, 6, 4))))
  ) %%
    256
  expect_equal(predictions_in(scores), expected, tolerance = 1e-6)
  expect_identical(scores$label, 10L * 1:5)
})

test_that("damage is found by its checksum, and named", {
  source <- withr::local_tempdir()
  paths <- file.path(source, paste0(1:5, ".tfrecord"))
  file.copy(fixture("numbers.tfrecord"), paths[1:4], copy.mode = FALSE)
  file.copy(fixture("numbers-gzip.records"), paths[[5]], copy.mode = FALSE)
  length <- readBin(paths[[1]], "integer", endian = "little")
  flip_byte(paths[[1]], 3)
  flip_byte(paths[[2]], length + 18)
  flip_byte(paths[[3]], length + 40)
  cut_file(paths[[4]], file.size(paths[[4]]) - 1)
  cut_file(paths[[5]], 500)
  result <- suppressWarnings(ferry_score(
    score_model(),
    source,
    local_dest(),
    on_error = "skip"
  ))
  expect_length(result$skipped$reason, 5)
  Map(
    expect_match,
    result$skipped$reason,
    c(
      "does not start as",
      "Record 2 .*its length",
      "Record 2 .*it fails",
      "cut short, in record 40",
      "Truncated"
    )
  )
})

test_that("examples merge as protobuf says, at any level of compression", {
  # tools/peers/merged_examples.py wrote these, and protobuf has read them.
  model <- ferry_load(write_onnx(
    list(onnx_node("Concat", c("a", "b"), "y", axis = 1L)),
    list(onnx_port("a", c(NA, 1)), onnx_port("b", c(NA, 2)))
  ))
  expect_identical(
    predictions_in(scores_of(model, fixture("merged"))),
    outer(rep(c(1:6, NA, 8), 7), 1:3)
  )
})
