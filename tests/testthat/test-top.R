scores <- rbind(c(1, 3, 2), c(NA, 0, 0), c(5, 5, -1), c(0, -900, -800))
softmax <- \(x) exp(x) / sum(exp(x))

test_that("the best classes come in order, with their probabilities", {
  model <- ferry_load(linear_onnx(diag(3)), "cpu") |>
    ferry_annotate(classes = c("a", "b", "c"))
  expected <- data.frame(
    .row = rep(1:4, each = 2),
    .rank = rep(1:2, 4),
    # Ties take the first, and scores rank what rounds to no probability at all.
    .class = factor(c("b", "c", NA, NA, "a", "b", "a", "c")),
    .prob = c(softmax(1:3)[3:2], NA, NA, softmax(scores[3, ])[1:2], 1, 0)
  )
  expect_equal(predict(model, scores, top = 2), expected)
  expect_equal(predict(model, scores, "prob", top = 2), expected)
  expect_equal(ferry_collect(ferry_submit(model, scores, top = 2)), expected)
  expect_equal(predict(model, scores[0, ], top = 2), expected[0, ])
  expect_equal(predict(model, scores[1, ], top = 1), expected[1, ])
  expect_identical(predict(model, scores, top = 10)$.rank, rep(1:3, 4))
  expect_error(predict(model, scores, top = 0), class = "ferry_error_input")
})

test_that("one score ranks two classes", {
  model <- ferry_load(linear_onnx(diag(1)), "cpu")
  best <- predict(model, c(2, -1), top = 2)
  expect_identical(as.integer(best$.class), c(2L, 1L, 1L, 2L))
  expect_equal(best$.prob, plogis(c(2, -2, 1, -1)))
})

test_that("rows are counted on from one chunk of images to the next", {
  skip_if_not_installed("png")
  skip_if_not_installed("jpeg")
  images <- readRDS(ferry_example("fashion-test"))$images[
    1:5,
    ,
    ,
    ,
    drop = FALSE
  ]
  paths <- file.path(withr::local_tempdir(), paste0(1:5, ".png"))
  for (i in 1:5) {
    png::writePNG(images[i, 1, , ] / 255, paths[[i]])
  }
  model <- ferry_annotate(
    ferry_load(ferry_example("fashion")),
    image = list(size = 28, range = c(0, 255))
  )
  local_mocked_bindings(chunk_elements = \() 2 * 28^2)
  expect_equal(
    predict(model, paths, top = 3),
    predict(model, images, top = 3),
    tolerance = 1e-4
  )
})
