for (package in c("arrow", "jpeg", "png")) {
  skip_if_not_installed(package)
}
local_shared_reader()

four <- identity_model(4)
grey <- echo_model(c(1, 6, 6))
numbers_of <- \(found) round(255 * found$x[, 1])

test_that("shards that are sorted by class give the batches of a data frame", {
  withr::local_options(ferry.chunk_bytes = 2^13)
  frame <- score_frame(600)[-1]
  frame$kind <- factor(rep(c("z", "b", "a"), each = 200), c("z", "b", "a"))
  frame$a[5] <- frame$kind[300] <- NA
  expected <- epoch_of(local_examples(four, frame, outcome = "kind"))
  expect_gt(mean(apply(matrix(expected$y[1:592], 8), 2, sd) > 0), 0.95)
  found <- \(source, ...) {
    epoch_of(local_examples(four, source, outcome = "kind", ...))
  }

  folder <- local_shards(frame, 7)
  expect_identical(found(folder), expected)
  withr::with_options(
    list(ferry.spill_bytes = 15000),
    expect_identical(found(local_shards(frame, 1)), expected)
  )
  # Text has no order of levels.
  expected$y <- 2 - expected$y
  write <- \(rows, path) write.csv2(rows, path, row.names = FALSE)
  expect_identical(found(local_shards(frame, 2, write, "csv")), expected)
})

test_that("a source that changes or is damaged is an error", {
  withr::local_options(ferry.spill_bytes = 100)
  frame <- cbind(score_frame(20)[-1], y = 0.5)
  folder <- local_shards(frame, 2)
  data <- local_examples(four, folder, outcome = "y")
  last <- file.path(folder, "02.parquet")
  arrow::write_parquet(frame[1:10, ], last)
  expect_error(epoch_of(data), "have changed", class = "ferry_error_input")
  expect_error(local_examples(four, folder), "name of their `outcome`")
  expect_error(local_examples(four, folder, outcome = "z"), "No one column")
  cut_file(last, 100)
  expect_error(
    local_examples(four, folder, outcome = "y"),
    "02.parquet",
    class = "ferry_error_format"
  )
})

test_that("an outcome may be a partition, or a column of lists", {
  frame <- cbind(score_frame(6)[-1], label = c(3L, 3L, 0L, 0L, 2L, 2L))
  folder <- withr::local_tempdir()
  arrow::write_dataset(frame, folder, "csv", partitioning = "label")
  data <- local_examples(
    four,
    file.path(folder, "*", "*.csv"),
    outcome = "label"
  )
  expect_identical(epoch_of(data, shuffle = FALSE)$y, c(0, 0, 2, 2, 3, 3))

  frame$label <- lapply(1:6, \(i) if (i != 2) i * c(1, 2, 3))
  data <- local_examples(four, local_shards(frame, 2), outcome = "label")
  found <- epoch_of(data, shuffle = FALSE)
  expect_identical(found$y, outer(c(1, 3:6), 1:3))
  expect_identical(found$x, unname(as.matrix(frame[-2, 1:4])))
})

test_that("a text file's outcome is numbers only if all of it is", {
  read <- function(..., csv = list()) {
    path <- withr::local_tempfile(lines = c("x;y", paste0("1;", c(...))))
    data <- local_examples(identity_model(1), path, outcome = "y", csv = csv)
    y <- epoch_of(data, shuffle = FALSE)$y
    if (data$outcome$kind == "classes") data$outcome$classes[y + 1] else y
  }
  expect_identical(read("1,5", "null", "NA", "", "2"), c(1.5, 2))
  expect_identical(read("none", "mild", "NA"), c("none", "mild"))
  expect_identical(read("007", "12"), c("007", "12"))
  expect_identical(read("2D", "3D"), c("2D", "3D"))
  expect_input_error(read("1.250,5", "99,5"), "looks like quantities")
  expect_identical(read("TRUE", "FALSE"), c("TRUE", "FALSE"))
  expect_error(read("1.234", "2"), "thousands", class = "ferry_error_input")
  expect_identical(read("1.234", csv = list(decimal_mark = ".")), 1.234)
  withr::local_options(ferry.chunk_bytes = 2^12)
  labels <- c(rep(1:2, 400), "other")
  expect_identical(read(labels), labels)
})

test_that("a text file that ends in a row of totals is named", {
  withr::local_options(ferry.chunk_bytes = 2^12)
  folder <- withr::local_tempdir()
  write <- function(name, y) {
    writeLines(c("x,y", sprintf("1,%.2f", y)), file.path(folder, name))
  }
  read <- \() local_examples(identity_model(1), folder, outcome = "y")$rows
  y <- sqrt(1:400)
  write("outlier.csv", c(y, 1.01 * sum(y)))
  write("rare.csv", c(1, rep(0, 9), 1))
  write("short.csv", 1:3)
  expect_no_warning(read())
  write("{sales}.csv", c(y, sum(y)))
  expect_warning(
    rows <- read(),
    'others in "{sales}.csv".',
    fixed = TRUE,
    class = "ferry_warning_totals"
  )
  expect_equal(rows[["training"]], 401 + 11 + 3 + 401)
})

test_that("a second source's columns are matched to the first's", {
  frame <- cbind(score_frame(6)[-1], y = 0.5)
  sources <- list(frame, local_shards(frame, 1))
  for (x in sources) {
    second <- local_shards(frame[5:1], 1)
    data <- local_examples(four, x, outcome = "y", validation = second)
    held <- epoch_of(data, "validation")
    expect_identical(held$x, unname(as.matrix(frame[1:4])))
  }
})

test_that("a column of labels is not taken for the text", {
  frame <- data.frame(mood = c("good", "bad"), words = some_texts(10))
  data <- local_examples(
    text_model(masked_mean),
    local_shards(frame),
    outcome = "mood"
  )
  found <- epoch_of(data)
  expect_equal(
    found$x,
    mean_embeddings(frame$words[found$ids]),
    tolerance = 1e-5
  )
  expect_identical(found$y, found$ids %% 2)
})

test_that("images come the same from folders, paths, bytes and shards", {
  withr::local_options(ferry.chunk_bytes = 2^13)
  folder <- withr::local_tempdir("caf\u00e9 {x} ")
  kinds <- rep(c("cat", "dog"), each = 25)
  paths <- write_grey_images(file.path(
    folder,
    kinds,
    sprintf("%02d.png", 1:50)
  ))
  for (path in paths[c(3, 4, 50)]) {
    cut_file(path, 40)
  }
  data <- local_examples(grey, folder)
  expected <- epoch_of(data)
  expect_identical(data$outcome$classes, c("cat", "dog"))
  expect_identical(numbers_of(expected), expected$ids)
  expect_setequal(expected$ids, c(1:2, 5:49))
  expect_identical(expected$y, as.double(expected$ids > 25))
  expect_identical(expected$rows, c(16L, 16L, 15L))
  expect_identical(epoch_of(data), expected)
  expect_warning(
    warn_of_left_out(data),
    "3 images could not be read, and were left out.*cat/03.png",
    class = "ferry_warning_image"
  )
  rest <- epoch_of(
    local_examples(grey, folder),
    position = expected$position[[1]]
  )
  expect_identical(rest$ids, expected$ids[-(1:16)])

  bytes <- lapply(paths, \(path) readBin(path, "raw", 1000))
  sources <- list(
    local_shards(list2DF(list(kind = kinds, picture = bytes))),
    local_shards(data.frame(kind = kinds, picture = paths))
  )
  # The first has room for nothing, and the second only for what is encoded.
  for (room in list(1000, 12000, NULL)) {
    withr::local_options(ferry.spill_bytes = room)
    expect_identical(epoch_of(local_examples(grey, bytes, kinds)), expected)
  }
  expect_identical(epoch_of(local_examples(grey, paths, kinds)), expected)
  for (source in sources) {
    data <- local_examples(grey, source, outcome = "kind")
    expect_identical(epoch_of(data), expected)
  }
  expect_error(
    epoch_of(local_examples(grey, paths[3:4], c("a", "b"))),
    "None of the images",
    class = "ferry_error_input"
  )
  expect_error(local_examples(grey, dirname(paths[[1]])), "not in folders")
})

test_that("images of other formats are reported", {
  folder <- withr::local_tempdir()
  write_grey_images(file.path(folder, c("a/1.png", "b/2.png", "b/3.webp")))
  reads <- list(\() local_examples(grey, folder), \() ferry_sample(folder, 2))
  for (read in reads) {
    expect_warning(read(), "b/3.webp", class = "ferry_warning_image")
  }
})

test_that("TFRecord's images are those that scoring sees", {
  source <- fixture("pictures.tfrecord")
  data <- local_examples(grey, source, outcome = "label", loss = "mse")
  rows <- draw_sample(source, 100, data$task, at_most = TRUE)
  expected <- suppressWarnings(matrix(predict(grey, rows), nrow(rows)))
  is_read <- !is.na(expected[, 1])
  found <- epoch_of(data, shuffle = FALSE)
  expect_equal(found$x, expected[is_read, ], tolerance = 1e-6)
  expect_equal(found$y, rows$label[is_read])
})

test_that("a crash in a decoder costs one row", {
  skip_unless_posix()
  paths <- write_grey_images(file.path(withr::local_tempdir(), 1:4))
  writeBin(charToRaw("fault"), paths[[2]])
  fault <- withr::local_tempfile(
    lines = c(
      "real <- asNamespace('ferry')$decode_image",
      "faulty <- function(x) {",
      "  if (length(x) == 5) tools::pskill(Sys.getpid(), 11) else real(x)",
      "}",
      "unlockBinding('decode_image', asNamespace('ferry'))",
      "assign('decode_image', faulty, asNamespace('ferry'))"
    )
  )
  fault <- sprintf("source('%s');", fault)
  command <- reader_command()
  command[[length(command)]] <- paste0(fault, command[[length(command)]])
  local_mocked_bindings(
    reader_command = \() command,
    new_reader = \(...) new_session(1L, "cpu")
  )
  data <- local_examples(grey, paths, c("a", "b", "a", "b"))
  expect_identical(numbers_of(epoch_of(data, shuffle = FALSE)), c(1, 3, 4))
  expect_warning(warn_of_left_out(data), "Its decoder crashed")
})
