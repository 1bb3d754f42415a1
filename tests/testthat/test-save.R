read_header <- function(path) {
  file <- withr::local_connection(file(path, "rb"))
  length <- readBin(file, "integer", 2)[[1]]
  header <- jsonlite::fromJSON(rawToChar(readBin(file, "raw", length)))
  data <- readBin(file, "raw", file.size(path))
  tensor <- function(key) {
    entry <- header[[key]]
    bytes <- data[(entry$data_offsets[[1]] + 1):entry$data_offsets[[2]]]
    readBin(
      bytes,
      "double",
      prod(entry$shape),
      size = if (entry$dtype == "F32") 4 else 8
    )
  }
  model <- jsonlite::fromJSON(header$`__metadata__`$ferry.model)
  list(keys = names(header), tensor = tensor, example = model$example)
}

test_that("a file keeps an example, with its float64 answer", {
  weights <- matrix(c(1, 2, 3, 4, 5, 6), 3)
  model <- ferry_load(linear_onnx(weights))
  path <- withr::local_tempfile()

  ferry_save(model, path)
  saved <- read_header(path)
  input <- saved$tensor("example/input/x")
  expect_gt(sd(input), 0)
  expect_null(saved$example$computed_in)
  expect_equal(
    saved$tensor("example/output/y"),
    c(input %*% weights),
    tolerance = 1e-14
  )

  ferry_save(
    ferry_annotate(model, scale = 2),
    path,
    example = rbind(c(2, 4, 6), 0)
  )
  expect_equal(read_header(path)$tensor("example/input/x"), c(1, 2, 3))
  expect_equal(read_header(path)$tensor("example/output/y"), c(14, 32))
})

test_that("a large model's example is in float32, and the file says so", {
  path <- withr::local_tempfile()
  ferry_save(ferry_load(wide_onnx(256, 200)), path, example = 3)
  saved <- read_header(path)
  expect_identical(saved$example$computed_in, "float32")
  expect_equal(saved$tensor("example/output/y"), 3, tolerance = 1e-5)
  for (precision in c("single", "double")) {
    checks <- ferry_verify(ferry_load(path, precision = precision))
    expect_identical(checks$ok[checks$against == "saved example"], TRUE)
  }
})

test_that("a model of unknown shape keeps an example only if given one", {
  model <- ferry_load(ferry_example("fashion"))
  test <- fashion_test()
  path <- withr::local_tempfile()
  ferry_save(model, path)
  expect_false("example/input/data" %in% read_header(path)$keys)
  ferry_save(model, path, example = test$images)
  kept <- read_header(path)$tensor("example/output/softmax_output")
  expect_lt(max(abs(kept - test$mxnet[1, ])), 1e-5)
})

test_that("saving a loaded file over itself changes nothing", {
  path <- withr::local_tempfile()
  file.copy(fixture("format-1-annotated.ferry"), path, copy.mode = FALSE)
  before <- readBin(path, "raw", 1e5)
  Sys.chmod(path, "600")
  ferry_save(ferry_load(path), path)
  expect_identical(readBin(path, "raw", 1e5), before)
  skip_on_os("windows")
  expect_equal(format(file.mode(path)), "600")
})

test_that("saving through a link writes its target", {
  skip_on_os("windows")
  withr::local_dir(withr::local_tempdir())
  file.symlink("target", "link")
  ferry_save(ferry_load(linear_onnx(diag(2))), "link")
  ferry_save(ferry_load(wide_onnx(2, 0)), "link")
  expect_equal(Sys.readlink("link"), "target")
  expect_identity_answer(ferry_load("target"))
})

test_that("a place that cannot be written is an I/O error", {
  model <- ferry_load(wide_onnx(2, 0))
  withr::local_dir(withr::local_tempdir())
  dir.create("folder")
  expect_ferry_error(ferry_save(model, "absent/model.ferry"), "io")
  expect_ferry_error(ferry_save(model, "folder"), "io")
  expect_equal(list.files(all.files = TRUE, no.. = TRUE), "folder")
})

test_that("a full disk leaves the old file whole", {
  skip_unless_linux()
  disk <- withr::local_tempdir()
  outcome <- in_new_r(
    {
      setwd(!!disk)
      writeLines("old", "model.ferry")
      error <- catch_error(ferry_save(
        ferry_load(ferry_example("fashion")),
        "model.ferry"
      ))
      list(
        error,
        readLines("model.ferry"),
        list.files(all.files = TRUE, no.. = TRUE)
      )
    },
    shell = paste("mount -t tmpfs -o size=100k none", disk),
    prefix = private_mounts()
  )
  expect_ferry_error(stop(outcome[[1]]), "io")
  expect_equal(outcome[-1], list("old", "model.ferry"))
})

test_that("a write that fails half way leaves the old file whole", {
  skip_unless_posix()
  model <- ferry_close(ferry_load(ferry_example("fashion")))
  withr::local_dir(withr::local_tempdir())
  writeLines("old", "model.ferry")
  local_worker_script("ulimit -f 100", 'exec "$WORKER" "$@"')
  expect_error(ferry_save(model, "model.ferry"), class = "ferry_error_io")
  expect_equal(readLines("model.ferry"), "old")
  expect_equal(list.files(all.files = TRUE, no.. = TRUE), "model.ferry")
})
