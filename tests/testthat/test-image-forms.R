skip_if_not_installed("png")
skip_if_not_installed("jpeg")

# Pillow's pixels for these files, once they are upright.
turned_files <- dir(fixture("turned"), "b[.]png$", full.names = TRUE)
upright <- read_case_arrays(fixture("turned.arrays"))[3 * 1:8 - 1, , , ]
turned_bytes <- lapply(turned_files, readBin, "raw", 1e4)
turning_model <- \(...) echo_model(c(3, 4, 6), orient = TRUE, ...)

expect_upright <- function(answer, rows = 1:8) {
  expected <- upright[rows, , , , drop = FALSE]
  expect_equal(as.vector(answer), as.vector(expected), tolerance = 1e-6)
}

test_that("pictures may be bytes, or a column of paths or bytes, in any verb", {
  model <- turning_model()
  forms <- list(
    turned_bytes,
    factor(turned_files),
    data.frame(id = 1:8, photo = turned_files),
    data.frame(species = "cat", path = factor(turned_files)),
    data.frame(path = "absent", photo = I(turned_bytes))
  )
  local_mocked_bindings(chunk_elements = \() 3 * 72)
  for (data in forms) {
    expect_upright(predict(model, data))
    expect_upright(ferry_collect(ferry_submit(model, data)))
    expect_upright(as.matrix(augment(model, data)[paste0(".pred_", 1:72)]))
    expect_s3_class(ferry_profile(model, data), "ferry_profile")
    expect_no_error(ferry_verify(model, data))
    path <- withr::local_tempfile(fileext = ".ferry")
    expect_no_error(ferry_save(model, path, example = data))
  }
  expect_upright(predict(model, turned_bytes[[6]]), 6)
  expect_identical(nrow(augment(model, turned_bytes[[6]])), 1L)
  expect_identical(dim(predict(model, forms[[3]][0, ])), c(0L, 3L, 4L, 6L))
  expect_identical(rownames(predict(model, forms[[3]][8:2, ])), paste(8:2))
})

test_that("bytes that cannot be read give NA, and the warning has their rows", {
  local_mocked_bindings(
    chunk_elements = \() 4 * 72,
    most_image_bytes = \() 600
  )
  data <- c(turned_bytes[1:4], list(as.raw(1:9), NULL, raw(), raw(601)))
  warning <- expect_warning(
    answer <- predict(turning_model(), data),
    class = "ferry_warning_image"
  )
  expect_identical(sub(":.*", "", warning$causes), paste("Row", 5:8))
  expect_upright(answer[1:4, , , ], 1:4)
  expect_true(all(is.na(answer[5:8, , , ])))
})

test_that("`column` says which column has the pictures, and is saved", {
  data <- data.frame(before = rev(turned_files), after = turned_files, n = 1)
  expect_input_error <- \(code, pattern) {
    expect_error(code, pattern, class = "ferry_error_input")
  }
  expect_input_error(predict(turning_model(), data), "Several columns")
  expect_input_error(predict(turning_model(column = "n"), data), "neither")
  expect_input_error(turning_model(column = 1), "column")

  path <- withr::local_tempfile(fileext = ".ferry")
  ferry_save(turning_model(column = "after"), path)
  model <- ferry_load(path)
  expect_upright(predict(model, data))
  expect_upright(predict(model, turned_files))
  expect_input_error(predict(model, data[-2]), "Missing columns")

  skip_if_not_installed("arrow")
  files <- file.path(withr::local_tempdir(), c("a.csv", "b.parquet", "c.csv"))
  utils::write.csv(data, files[[1]], row.names = FALSE)
  arrow::write_parquet(transform(data, after = factor(after)), files[[2]])
  utils::write.csv(data.frame(n = 1, path = turned_files), files[[3]])
  expect_upright(predictions_in(scores_of(model, files[[1]])))
  expect_upright(predictions_in(scores_of(model, files[[2]])))
  expect_upright(predictions_in(scores_of(turning_model(), files[[3]])))
})

test_that("magick images are taken, alone or in a list", {
  skip_if_not_installed("magick")
  files <- dir(fixture("turned"), "a[.]jpg$", full.names = TRUE)
  expected <- read_case_arrays(fixture("turned.arrays"))[3 * 1:8 - 2, , , ]
  images <- magick::image_read(files)
  model <- turning_model()
  local_mocked_bindings(chunk_elements = \() 3 * 72)
  # JPEG decoders may round differently.
  for (data in list(images, lapply(files, magick::image_read))) {
    expect_lt(max(abs(predict(model, data) - expected)), 2 / 255)
  }
  expect_identical(nrow(augment(model, images)), 8L)
  expect_error(predict(model, list(images)), class = "ferry_error_input")
  lost <- unserialize(serialize(images, NULL))
  expect_error(predict(model, lost), "lost", class = "ferry_error_input")
})

test_that("a file requires each setting that 0.1.0 lacks, and no other", {
  required_by <- function(...) {
    path <- withr::local_tempfile(fileext = ".ferry")
    ferry_save(echo_model(c(3, 4, 6), ...), path)
    size <- readBin(path, "integer")
    header <- rawToChar(readBin(path, "raw", 8 + size)[-(1:8)])
    unique(regmatches(header, gregexpr("image[.][a-z_]+", header))[[1]])
  }
  expect_identical(
    required_by(filter = "bilinear", convention = "torchvision"),
    character()
  )
  expect_setequal(
    required_by(
      filter = "bicubic",
      convention = "transformers",
      stretch_to = 9,
      column = "x"
    ),
    paste0("image.", c("filter", "convention", "stretch_to", "column"))
  )
  for (wrong in list(list(filter = "box"), list(stretch_to = 5))) {
    expect_error(do.call(turning_model, wrong), class = "ferry_error_input")
  }
})
