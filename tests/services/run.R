# Tests that start servers, on 127.0.0.1 only. `make test-services` runs them.
Sys.setenv(NOT_CRAN = "true")
testthat::test_dir(
  "tests/services",
  filter = if (length(commandArgs(TRUE)) > 0) commandArgs(TRUE),
  package = "ferry",
  load_package = "installed",
  reporter = "check"
)
