# Keras itself wrote these files and their answers; see keras_fixtures.py.
keras_folder <- withr::local_tempdir()
utils::unzip(test_path("fixtures", "keras.zip"), exdir = keras_folder)

keras_file <- \(name) file.path(keras_folder, name)
keras_bytes <- \(name) readBin(keras_file(name), "raw", 1e6)
keras_case <- \(name) read_case(keras_file(sub("[.].*", "", name)))

expect_keras_answers <- function(model, name) {
  case <- keras_case(name)
  error <- case_error(case_answers(model, case), case)
  testthat::expect_lt(error, 1e-5)
  testthat::expect_identical(ferry_status(model)$doubt, NA_character_)
  ferry_close(model)
}

keras_models <- c(
  "classifier-2.h5",
  "classifier-2.old.h5",
  "cudnn-2.h5",
  "deferred-2.2-13.keras",
  "deferred-3.h5",
  "deferred-3.new.h5",
  "deferred-3.zip",
  "sentiment-2.keras",
  "sentiment-3.keras"
)
for (name in keras_models) {
  test_that(paste(name, "gives Keras's answers"), {
    expect_keras_answers(ferry_load(keras_file(name)), name)
  })
}

test_that("a Keras model survives both of ferry's formats", {
  model <- ferry_load(keras_file("sentiment-3.keras"))
  for (extension in c(".ferry", ".onnx")) {
    path <- withr::local_tempfile(fileext = extension)
    ferry_save(model, path)
    expect_keras_answers(ferry_load(path), "sentiment-3")
  }
})

test_that("an unzipped .keras file and R's raw vectors load too", {
  folder <- withr::local_tempdir()
  utils::unzip(keras_file("sentiment-3.keras"), exdir = folder)
  expect_keras_answers(ferry_load(folder), "sentiment-3")
  for (name in c("classifier-2.h5", "sentiment-3.keras")) {
    expect_keras_answers(as_ferry(keras_bytes(name)), name)
  }
})

test_that("inputs, outputs and layers have Keras's names", {
  case <- keras_case("sentiment-2")
  model <- ferry_load(keras_file("sentiment-2.keras"))
  inputs <- list(extra = case$input[[2]], words = case$input[[1]])
  expect_named(predict(model, inputs), c("liked", "other"))

  images <- keras_case("classifier-2")$input
  features <- ferry_cut(ferry_load(keras_file("classifier-2.h5")), "features")
  expect_identical(dim(predict(features, images)), c(5L, 8L, 8L, 3L))
})

test_that("a final softmax or sigmoid is not applied again", {
  case <- keras_case("classifier-2")
  model <- ferry_load(keras_file("classifier-2.h5"))
  probabilities <- predict(model, case$input, type = "prob")
  expect_equal(
    unname(probabilities),
    case$expected,
    tolerance = 1e-5
  )

  case <- keras_case("sentiment-3")
  model <- ferry_load(keras_file("sentiment-3.keras")) |>
    ferry_annotate(output = "liked")
  inputs <- rlang::set_names(case$input, c("words", "extra"))
  probabilities <- predict(model, inputs, type = "prob")
  expect_equal(
    unname(probabilities[, 2]),
    case$expected[[1]][, 1],
    tolerance = 1e-5
  )
})

test_that("the Keras example tells its stripes apart", {
  images <- array(0, c(2, 8, 8, 1))
  images[1, 3, , ] <- 1
  images[2, , 5, ] <- 1
  scores <- predict(ferry_load(ferry_example("stripes")), images)
  expect_identical(max.col(scores), 1:2)
})

test_that("what cannot be read from Keras is refused by name, with advice", {
  load <- \(name) as_ferry(keras_bytes(name))
  expect_ferry_error(load("lacking.keras"), "unsupported")
  expect_ferry_error(load("random.keras"), "unsupported")
  expect_ferry_error(load("only.weights.h5"), "format")
  # An archive of something else.
  expect_ferry_error(
    as_ferry(readBin(test_path("fixtures", "keras.zip"), "raw", 1e6)),
    "format"
  )
  live <- structure(list(), class = c("keras.Model", "python.builtin.object"))
  expect_ferry_error(as_ferry(live), "unsupported")
  bundled <- structure(
    list(object = as.raw(c(0x1f, 0x8b, 8))),
    class = c("bundled_keras", "bundle")
  )
  expect_ferry_error(as_ferry(bundled), "format")
})

test_that("a damaged Keras file is a format error", {
  archive <- keras_bytes("sentiment-3.keras")
  expect_ferry_error(as_ferry(head(archive, -30)), "format")
  archive[20000] <- !archive[20000]
  expect_ferry_error(as_ferry(archive), "format")
  expect_ferry_error(
    as_ferry(head(keras_bytes("classifier-2.h5"), -9)),
    "format"
  )
})
