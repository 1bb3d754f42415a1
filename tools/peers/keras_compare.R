# Compares ferry with the answers that keras_models.py left in a folder, after a
# round trip through a .ferry file. Then exports each model to the folder's
# `exports`, for check_exports.py. A second argument picks cases by name.
library(ferry)
source("tests/testthat/helper-cases.R")

tolerance <- 3e-4
options(cli.progress_show_after = Inf)
arguments <- c(commandArgs(trailingOnly = TRUE), "")
exports <- file.path(arguments[[1]], "exports")
unlink(exports, recursive = TRUE)
dir.create(exports)

errors_of <- function(path) {
  stem <- tools::file_path_sans_ext(path)
  case <- read_case(stem)
  saved <- tempfile(fileext = ".ferry")
  imported <- ferry_load(path, "cpu")
  ferry_save(imported, saved)
  model <- ferry_load(saved, "cpu")
  on.exit(lapply(list(imported, model), ferry_close))
  on.exit(unlink(saved), add = TRUE)
  ports <- names(asNamespace("ferry")$session_of(model)$description$inputs)
  answers <- as_list(predict(
    model,
    rlang::set_names(as_list(case$input), ports)
  ))
  # Rows must be proved independent, with no trial.
  doubt <- ferry_status(model)$doubt
  if (!is.na(doubt)) {
    stop(doubt)
  }
  if (endsWith(path, ".keras")) {
    export <- file.path(exports, basename(stem))
    ferry_save(model, paste0(export, ".onnx"))
    write_case_arrays(case$input, paste0(export, ".input"))
    write_case_arrays(answers, paste0(export, ".expected"))
  }
  stopifnot(length(answers) == length(as_list(case$expected)))
  mapply(relative_error, answers, as_list(case$expected))
}

paths <- list.files(arguments[[1]], "[.](h5|keras)$", full.names = TRUE)
passed <- vapply(
  paths[grepl(arguments[[2]], basename(paths))],
  function(path) {
    errors <- tryCatch(errors_of(path), error = function(error) {
      message(conditionMessage(error))
      NA
    })
    wrong <- which(errors >= tolerance)
    cat(
      sprintf("%-36s %8.1e", basename(path), max(errors)),
      paste(wrong, names(wrong)),
      "\n"
    )
    isTRUE(all(errors < tolerance))
  },
  NA
)

cat(sum(passed), "passed,", sum(!passed), "failed\n")
quit(status = length(passed) == 0 || !all(passed))
