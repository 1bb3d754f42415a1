for (package in c("arrow", "jpeg", "png")) {
  skip_if_not_installed(package)
}

# Files named "kind=<n>/<i>.png" or ".JPG", which are given in order.
local_photos <- function(count, env = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = env)
  i <- seq_len(count)
  endings <- ifelse(i %% 3 == 0, "JPG", "png")
  files <- file.path(folder, sprintf("kind=%d/%03d.%s", i > 4, i, endings))
  for (i in i) {
    dir.create(dirname(files[[i]]), showWarnings = FALSE)
    write <- if (i %% 3 == 0) jpeg::writeJPEG else png::writePNG
    write(array(sin(i * 1:(27 * (i + 5)))^2, c(9, i + 5, 3)), files[[i]])
  }
  files
}

test_that("a folder of images gives the answers of predict()", {
  withr::local_options(ferry.chunk_bytes = 2^12)
  files <- local_photos(40)
  folder <- dirname(dirname(files[[1]]))
  cut_file(files[[6]], 200)
  writeLines("file,label", file.path(folder, "labels.csv"))
  model <- echo_model(c(3, 4, 6), shorter_side = 7) |>
    ferry_annotate(center = c(0.1, 0.2, 0.3), scale = 2)
  dest <- local_dest()
  expect_warning(
    result <- ferry_score(model, folder, dest, keep = "kind"),
    "006.JPG",
    class = "ferry_warning_image"
  )
  scores <- read_scores(dest)
  expected <- suppressWarnings(predict(model, files))
  expect_equal(predictions_in(scores), matrix(expected, 40), tolerance = 1e-6)
  expect_identical(file.path(folder, scores$.file), files)
  expect_identical(scores$kind, as.integer(1:40 > 4))
  expect_identical(
    result[c("na_rows", "ignored")],
    list(na_rows = 1, ignored = "labels.csv")
  )
  expect_score_error(
    score_model(),
    file.path(folder, "kind=0"),
    "input",
    "These are images"
  )
})

test_that("images that are all unreadable give NA", {
  files <- local_photos(2)
  lapply(files, cut_file, 40)
  expect_warning(
    scores <- scores_of(echo_model(c(3, 4, 6)), dirname(files[[1]])),
    "2 images",
    class = "ferry_warning_image"
  )
  expect_identical(predictions_in(scores), matrix(NA_real_, 2, 72))
})

test_that("a crash in a decoder costs one row", {
  skip_unless_posix()
  files <- local_photos(5)
  model <- echo_model(c(3, 4, 6))
  expected <- matrix(predict(model, files), 5)
  expected[3, ] <- NA
  # A jpeg package whose decoder faults.
  library <- withr::local_tempdir()
  package <- file.path(withr::local_tempdir(), "jpeg")
  dir.create(file.path(package, "R"), recursive = TRUE)
  fields <- c(
    "Package",
    "Version",
    "Title",
    "Description",
    "Author",
    "Maintainer",
    "License"
  )
  description <- read.dcf(system.file("DESCRIPTION", package = "jpeg"), fields)
  write.dcf(description, file.path(package, "DESCRIPTION"))
  writeLines("export(readJPEG)", file.path(package, "NAMESPACE"))
  writeLines(
    "readJPEG <- function(...) tools::pskill(Sys.getpid(), 11)",
    file.path(package, "R", "read.R")
  )
  callr::rcmd(
    "INSTALL",
    c(paste0("--library=", library), package),
    fail_on_status = TRUE
  )
  command <- sub("^R_LIBS=", paste0("R_LIBS=", library, ":"), reader_command())
  local_mocked_bindings(reader_command = \() command)

  expect_warning(
    scores <- scores_of(model, dirname(dirname(files[[1]]))),
    "003.JPG\": Its decoder crashed",
    class = "ferry_warning_image"
  )
  expect_equal(predictions_in(scores), expected, tolerance = 1e-6)
})
