# Windows's rules are plain functions, so every system tests them. Paths follow
# Microsoft's "File path formats on Windows systems", and statuses ntstatus.h.

on_windows <- function(path, folder = "C:/work") {
  absolute_path(path, windows = TRUE, folder)
}

test_that("each form of a Windows path becomes absolute", {
  expect_equal(on_windows("D:\\my data\\a.ferry"), "D:/my data/a.ferry")
  expect_equal(on_windows("d:/a"), "d:/a")
  expect_equal(on_windows("models\\a"), "C:/work/models/a")
  expect_equal(on_windows("a", "C:/"), "C:/a")
  expect_equal(on_windows("\\a"), "C:/a")
  expect_equal(on_windows("c:a"), "C:/work/a")
  expect_equal(on_windows("\\\\host\\share\\a"), "//host/share/a")
  expect_equal(on_windows("/a", "\\\\host/share/deep"), "//host/share/a")
  expect_equal(on_windows("\\\\?\\C:\\a"), "C:/a")
  expect_equal(on_windows("\\\\?\\UNC\\host\\share\\a"), "//host/share/a")
})

test_that("another drive has its own working folder", {
  local_mocked_bindings(normal_path = \(path) c("D:." = "D:/last")[[path]])
  expect_equal(on_windows("d:a"), "D:/last/a")
})

test_that("elsewhere, backslashes and colons are only characters", {
  expect_equal(absolute_path("C:\\a", FALSE, "/work"), "/work/C:\\a")
  expect_equal(absolute_path("/a\\b", FALSE, "/work"), "/a\\b")
})

test_that("a drive's root keeps its slash, without which it is another place", {
  expect_equal(normal_path("Q:\\", windows = TRUE), "Q:/")
  expect_equal(normal_path("Q:\\absent\\", windows = TRUE), "Q:/absent")
  expect_equal(as_folder("Q:/"), "Q:/")
})

test_that("a drive is not the scheme of a URI", {
  local_mocked_bindings(is_windows = \() TRUE)
  location <- as_location("Q://absent", "dest", new_headless_task())
  expect_match(location$path, "^Q:/+absent$")
})

test_that("Windows gets names in UTF-8", {
  name <- iconv("\u00e9", "UTF-8", "latin1")
  expect_identical(path_bytes(name, windows = TRUE), as.raw(c(0xC3, 0xA9)))
})

test_that("files have the URIs that Java reads", {
  expect_equal(file_uri("/my data/a%20"), "file:///my%20data/a%2520")
  expect_equal(file_uri("C:/my data/a"), "file:///C:/my%20data/a")
  expect_equal(file_uri("//host/share/a"), "file:////host/share/a")
})

test_that("programs have their system's ending, and need no shell", {
  expect_equal(program_name("Rscript", windows = TRUE), "Rscript.exe")
  expect_equal(program_name("Rscript", windows = FALSE), "Rscript")
  program <- grep("^[A-Z_]+=", reader_command(), invert = TRUE, value = TRUE)
  expect_equal(program[[1]], rscript_path())
})

exited <- function(status) list(status = status, out_of_memory = FALSE)

test_that("Windows's statuses are explained", {
  expect_equal(
    how_it_ended(exited(3221225477)),
    "The worker died of an access violation (0xC0000005)."
  )
  expect_equal(
    how_it_ended(exited(0xC0000135)),
    "The worker exited with status 0xC0000135."
  )
  expect_equal(how_it_ended(exited(0)), "The worker exited with status 0.")
  cause <- \(status, windows = TRUE) likely_cause(exited(status), windows)[[1]]
  expect_match(cause(0xC00000FD), "fault in ferry")
  expect_match(cause(0xC000001D), "newer processor")
  expect_match(cause(0xC0000006), "cut short")
  expect_match(cause(0xC0000017), "out of memory")
  expect_match(cause(0xC0000135), "library")
  expect_match(cause(1), "Another program")
  expect_match(cause(1, windows = FALSE), "fault in ferry")
})

test_that("a fault on Windows has the signal by which scoring judges it", {
  state <- list(failure = exited(0xC0000005), layer = "")
  death <- reader_death(state, character())
  expect_identical(death$fields$signal, "SIGSEGV")
  expect_match(death$message, "The reader died of an access violation")
  expect_identical(signal_of(exited(0xC0000409)), "SIGABRT")
  expect_identical(signal_of(exited(1)), NA_character_)
  expect_identical(signal_of(list()), NA_character_)
})
