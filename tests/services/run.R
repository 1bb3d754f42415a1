# Tests that start servers, on 127.0.0.1 only. `make test-services` runs them.
# Each file has its own servers, and much of its time goes in waiting for them.
Sys.setenv(NOT_CRAN = "true", TESTTHAT_PARALLEL = "true")
options(Ncpus = 4)
testthat::test_dir(
  "tests/services",
  filter = if (length(commandArgs(TRUE)) > 0) commandArgs(TRUE),
  package = "ferry",
  load_package = "installed",
  reporter = "check"
)
