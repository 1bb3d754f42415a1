fashion_test <- function() readRDS(ferry_example("fashion-test"))

fixture <- function(name) testthat::test_path("fixtures", name)

shared_file <- function(...) {
  folder <- Sys.getenv("FERRY_SHARED")
  testthat::skip_if(folder == "", "The public test files are not here.")
  file.path(folder, ...)
}

catch_error <- function(code) tryCatch(code, error = identity)

# Checks an error's classes, and snapshots its message. `mask` maps patterns for
# the parts that vary to their replacements.
expect_ferry_error <- function(code, kind, mask = NULL) {
  rlang::local_options(cli.unicode = FALSE, cli.num_colors = 1)
  error <- catch_error(code)
  testthat::expect_s3_class(error, "ferry_error")
  testthat::expect_s3_class(error, paste0("ferry_error_", kind))
  text <- conditionMessage(error)
  # Errors from another R process may have been formatted with Unicode bullets.
  mask <- c(mask, "\u2716" = "x", "\u2139" = "i")
  mask <- c(
    mask,
    "Using the CPU: [^\n]*" = "Using the CPU.",
    "from CUDA [0-9.]+," = "from CUDA,",
    '"[^"]*[/\\\\]Rtmp[^/\\\\"]*[/\\\\]+' = '"',
    "The system cannot find the path specified" = "No such file or directory",
    "file[0-9a-f]{6,}" = "file"
  )
  for (pattern in names(mask)) {
    text <- gsub(pattern, mask[[pattern]], text)
  }
  testthat::expect_snapshot_output(writeLines(text))
  invisible(error)
}

expect_identity_answer <- function(model) {
  testthat::expect_equal(
    predict(model, c(2, 3)),
    matrix(c(2, 3)),
    tolerance = 1e-5
  )
}
