# Compares ferry with the answers that PyTorch and MXNet left in a folder.
library(ferry)
source("tests/testthat/helper-cases.R")

tolerance <- 1e-4
options(cli.progress_show_after = Inf)

# The fast path runs the source itself, and the reference path a saved copy.
errors_of <- function(stem) {
  case <- read_case(stem)
  saved <- paste0(stem, ".ferry")
  model <- ferry_save(ferry_load(case$path), saved)
  vapply(
    list(model, ferry_load(saved, precision = "double")),
    function(model) {
      on.exit(ferry_close(model))
      relative_error(predict(model, case$input), case$expected)
    },
    0
  )
}

cat(sprintf("%-26s %10s %10s\n", "Relative error", "single", "double"))
passed <- vapply(
  list_cases(commandArgs(trailingOnly = TRUE)),
  function(stem) {
    errors <- errors_of(stem)
    cat(sprintf("%-26s %10.1e %10.1e\n", basename(stem), errors[1], errors[2]))
    isTRUE(all(errors < tolerance))
  },
  NA
)

cat(sum(passed), "passed,", sum(!passed), "failed\n")
quit(status = length(passed) == 0 || !all(passed))
