# Compares ferry with the answers that a peer left in a folder, for each model
# as it came and as saved in both formats. A case named "whole-" goes through
# ferry_run(). Any other's rows must be proved independent.
library(ferry)
source("tests/testthat/helper-cases.R")

options(cli.progress_show_after = Inf)
folder <- commandArgs(trailingOnly = TRUE)[[1]]

answers_of <- function(model, case) {
  ports <- names(asNamespace("ferry")$session_of(model)$description$inputs)
  inputs <- rlang::set_names(as_list(case$input), ports)
  if (startsWith(basename(case$path), "whole-")) {
    return(ferry_run(model, inputs))
  }
  answers <- as_list(predict(model, inputs))
  if (!is.na(ferry_status(model)$doubt)) {
    stop(ferry_status(model)$doubt)
  }
  answers
}

passes <- function(stem) {
  case <- read_case(stem)
  tolerance <- if (grepl("quantized", basename(stem))) 5e-2 else 1e-3
  model <- ferry_load(case$path, "cpu")
  saved <- tempfile(fileext = c(".ferry", ".onnx"))
  lapply(saved, \(path) ferry_save(model, path))
  models <- c(list(model), lapply(saved, ferry_load, "cpu"))
  on.exit({
    lapply(models, ferry_close)
    unlink(saved)
  })
  errors <- lapply(models, function(one) {
    mapply(relative_error, answers_of(one, case), as_list(case$expected))
  })
  worst <- sprintf("%10.1e", vapply(errors, max, 0))
  cat(sprintf("%-26s", basename(stem)), worst, "\n")
  errors <- do.call(pmax, errors)
  is_wrong <- is.na(errors) | errors >= tolerance
  if (any(is_wrong)) {
    print(errors[is_wrong])
  }
  !any(is_wrong)
}

cat(
  sprintf("%-26s", "Relative error"),
  sprintf("%10s", c("source", ".ferry", ".onnx")),
  "\n"
)
passed <- vapply(
  list_cases(folder),
  function(stem) {
    tryCatch(passes(stem), error = function(error) {
      message(basename(stem), ": ", conditionMessage(error))
      FALSE
    })
  },
  NA
)
cat(sum(passed), "passed,", sum(!passed), "failed\n")
quit(status = length(passed) == 0 || !all(passed))
