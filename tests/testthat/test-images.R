skip_if_not_installed("png")
skip_if_not_installed("jpeg")

write_png <- function(pixels) {
  path <- tempfile("caf\u00e9 {x} ", fileext = ".png")
  png::writePNG(pixels, path)
  path
}

colours <- array((1:96 * 37) %% 256 / 255, c(4, 6, 4))
first_of <- \(model, pixels) predict(model, write_png(pixels))[1, , , ]
channels_first <- \(pixels) aperm(pixels, c(3, 1, 2))

test_that("grey, RGB and RGBA files become the model's channels", {
  rgb <- echo_model(c(3, 4, 6))
  expect_equal(
    first_of(rgb, colours[, , 1:3]),
    channels_first(colours[, , 1:3]),
    tolerance = 1e-6
  )
  expect_equal(
    first_of(rgb, colours),
    channels_first(colours[, , 1:3]),
    tolerance = 1e-6
  )
  expect_equal(
    first_of(rgb, colours[, , 1]),
    channels_first(colours[, , c(1, 1, 1)]),
    tolerance = 1e-6
  )
  expect_equal(
    first_of(rgb, colours[, , 1:2]),
    channels_first(colours[, , c(1, 1, 1)]),
    tolerance = 1e-6
  )
  expect_equal(
    first_of(echo_model(c(4, 4, 6)), colours[, , 1:3])[4, , ],
    matrix(1, 4, 6)
  )
  luma <- apply(colours[, , 1:3], 1:2, \(x) sum(x * c(0.299, 0.587, 0.114)))
  expect_equal(
    first_of(echo_model(c(1, 4, 6)), colours),
    luma,
    tolerance = 1e-6
  )
})

test_that("order, layout and scaling are saved with the model", {
  model <- echo_model(
    c(4, 6, 3),
    channels = "bgr",
    layout = "channels_last",
    range = c(0, 255)
  ) |>
    ferry_annotate(center = array(1:3, c(1, 1, 3)))
  expected <- sweep(colours[, , 3:1] * 255, 3, 1:3)
  for (extension in c(".ferry", ".onnx")) {
    path <- withr::local_tempfile(fileext = extension)
    ferry_save(model, path)
    expect_equal(
      first_of(ferry_load(path), colours),
      expected,
      tolerance = 1e-6
    )
  }
})

test_that("resizing and cropping give what torchvision does", {
  case <- read_case_arrays(fixture("resized-photo.arrays"))
  settings <- list(
    list(),
    list(resize = "crop"),
    list(shorter_side = 12),
    list()
  )
  for (i in seq_along(settings)) {
    model <- do.call(echo_model, c(list(dim(case[[i + 1]])), settings[[i]]))
    expect_lt(
      relative_error(
        first_of(model, aperm(case[[1]], c(2, 3, 1))),
        case[[i + 1]]
      ),
      1e-5
    )
  }
})

test_that("an unreadable image gives NA for its row, and one warning", {
  model <- echo_model(c(3, 4, 6))
  photo <- tempfile(fileext = ".png")
  jpeg::writeJPEG(array(0.5, c(200, 300, 3)) + sin(1:200) / 1000, photo)
  cut_short <- function(path) {
    short <- tempfile()
    writeBin(
      utils::head(readBin(path, "raw", 1e6), file.size(path) * 0.8),
      short
    )
    short
  }
  files <- c(
    a = photo,
    b = "no-such-file",
    c = cut_short(photo),
    d = write_png(colours),
    e = cut_short(write_png(colours)),
    f = NA,
    g = tempdir(),
    h = linear_onnx(diag(2))
  )
  warnings <- capture_warnings(result <- predict(model, files))
  expect_length(warnings, 1)
  expect_match(warnings, "6 images could not be read")
  expect_identical(
    apply(is.na(result), 1, mean),
    c(a = 0, b = 1, c = 1, d = 0, e = 1, f = 1, g = 1, h = 1)
  )
  expect_equal(result[1, , , ], array(0.5, c(3, 4, 6)), tolerance = 0.01)
  expect_identical(dim(predict(model, character())), c(0L, 3L, 4L, 6L))
})

test_that("a crash in the decoder costs one row", {
  skip_unless_posix()
  model <- echo_model(c(1, 2, 2))
  files <- c(
    write_png(diag(2)),
    write_png(matrix(0.2, 5000, 5000)),
    write_png(diag(2))
  )
  predict(model, files[[1]])
  signal_when_busy(worker_pid(the$reader), "SEGV")
  expect_warning(
    result <- predict(model, files),
    "decoder crashed",
    class = "ferry_warning_image"
  )
  expect_identical(result[, 1, 1, 1], c(1, NA, 1))
})

test_that("many files are read in parts, and keep their order", {
  test <- fashion_test()
  model <- ferry_annotate(
    ferry_load(ferry_example("fashion")),
    classes = levels(test$labels),
    image = list(size = 28, range = c(0, 255))
  )
  files <- vapply(1:5, \(i) write_png(test$images[i, 1, , ] / 255), "")
  local_mocked_bindings(chunk_elements = \() 2 * 28^2)
  expect_identical(
    predict(model, files, "class"),
    predict(model, test$images[1:5, , , , drop = FALSE], "class")
  )
  named <- rlang::set_names(files, letters[1:5])
  expect_equal(
    predict(model, named, "prob")["e", ],
    predict(model, files[[5]], "prob")[1, ],
    tolerance = 1e-5
  )
  expect_identical(augment(model, files)$file, files)
})

test_that("image settings are checked", {
  fashion <- ferry_load(ferry_example("fashion"))
  expect_ferry_error(predict(fashion, "shoe.png"), "input")
  expect_ferry_error(ferry_annotate(fashion, image = list()), "input")
  expect_ferry_error(echo_model(c(3, 4, 6), colour = "rgb"), "input")
  expect_ferry_error(echo_model(c(4, 6, 3), channels = "rgb"), "input")
})

test_that("orient applies each EXIF orientation as Pillow does", {
  files <- list.files(fixture("turned"), full.names = TRUE)
  expected <- read_case_arrays(fixture("turned.arrays"))
  path <- withr::local_tempfile(fileext = ".ferry")
  ferry_save(echo_model(c(3, 4, 6), orient = TRUE), path)
  model <- ferry_load(path)
  errors <- apply(abs(predict(model, files) - expected), 1, max)
  # JPEG decoders may round differently.
  expect_lt(max(errors[endsWith(files, "jpg")]), 2 / 255)
  expect_lt(max(errors[endsWith(files, "png")]), 1e-6)

  as_stored <- predict(echo_model(c(3, 4, 6)), files)
  is_same <- apply(abs(as_stored - expected), 1, max) < 2 / 255
  expect_identical(is_same, startsWith(basename(files), "1"))
  expect_error(
    ferry_annotate(model, image = list(orient = NA)),
    "orient",
    class = "ferry_error_input"
  )

  skip_if_not_installed("arrow")
  encoded <- withr::local_tempfile(fileext = ".parquet")
  bytes <- lapply(files, readBin, "raw", 1e4)
  images <- arrow::Array$create(bytes, arrow::binary())
  arrow::write_parquet(arrow::arrow_table(image = images), encoded)
  for (source in c(fixture("turned"), encoded)) {
    scores <- predictions_in(scores_of(model, source))
    expect_lt(max(abs(scores - matrix(expected, 24))), 2 / 255)
  }
})

test_that("an image whose EXIF data are absent or damaged stays as it is", {
  bytes <- readBin(fixture("turned/3a.jpg"), "raw", 1e4)
  start <- grepRaw("Exif", bytes) + 6
  entry <- grepRaw(as.raw(c(0x12, 0x01, 3, 0)), bytes)
  damaged <- list(
    replace(bytes, start, as.raw(0)),
    replace(bytes, start + 4:7, as.raw(255)),
    replace(bytes, entry + 8, as.raw(9))
  )
  files <- file.path(withr::local_tempdir(), paste0(1:3, ".jpg"))
  Map(writeBin, damaged, files)
  files <- c(files, write_png(colours))
  expect_identical(
    predict(echo_model(c(3, 4, 6), orient = TRUE), files),
    predict(echo_model(c(3, 4, 6)), files)
  )
})
