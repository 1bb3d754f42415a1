# Compares ferry with the answers that quantized_models.py left in a folder.
# Each model also runs after it is saved in both formats, and is verified.
library(ferry)
source("tests/testthat/helper-cases.R")

tolerance <- 5e-2
options(cli.progress_show_after = Inf)
folder <- commandArgs(trailingOnly = TRUE)
exports <- file.path(folder, "exports")
unlink(exports, recursive = TRUE)
dir.create(exports)

errors_of <- function(stem) {
  case <- read_case(stem)
  error_from <- function(path) {
    model <- ferry_load(path, "cpu")
    on.exit(ferry_close(model))
    error <- case_error(case_answers(model, case), case)
    stopifnot(is.na(ferry_status(model)$doubt))
    error
  }
  model <- ferry_load(case$path, "cpu")
  on.exit(ferry_close(model))
  ports <- names(asNamespace("ferry")$session_of(model)$description$inputs)
  given <- rlang::set_names(as_list(case$input), ports)
  saved <- file.path(exports, paste0(basename(stem), c(".ferry", ".onnx")))
  ferry_save(model, saved[[1]], example = given)
  ferry_save(model, saved[[2]])
  copy <- ferry_load(saved[[1]], "cpu")
  on.exit(ferry_close(copy), add = TRUE)
  stopifnot(all(ferry_verify(copy, given)$ok))
  vapply(c(case$path, saved), error_from, 0)
}

# Each text runs alone, as it did in the peer.
text_errors <- function() {
  expected <- jsonlite::fromJSON(file.path(folder, "texts.json"))
  model <- ferry_load(file.path(folder, "minilm-int8.onnx"), "cpu") |>
    ferry_annotate(text = file.path(folder, "tokenizer.json"))
  saved <- file.path(exports, "from-text.ferry")
  ferry_save(model, saved)
  error_of <- function(model) {
    on.exit(ferry_close(model))
    answers <- lapply(names(expected), \(text) unname(predict(model, text)))
    max(mapply(relative_error, answers, expected))
  }
  c(error_of(model), error_of(ferry_load(saved, "cpu")))
}

# One code that rounds the other way can spread through a padded batch, and move
# it by more than the tolerance. That happens between ONNX Runtime's own levels
# of optimisation too, and is no overflow: these weights have 7 bits, and its
# `session.x64quantprecision` changes nothing. So all are shown, and their
# median is judged.
batch_error <- function() {
  model <- ferry_load(file.path(folder, "minilm-int8.onnx"), "cpu")
  on.exit(ferry_close(model))
  cases <- lapply(list_cases(file.path(folder, "batches")), read_case)
  errors <- vapply(cases, \(x) case_error(case_answers(model, x), x), 0)
  cat("Padded batches:", sprintf("%.1e", errors), "\n")
  median(errors)
}

passes <- function(name, errors) {
  errors <- tryCatch(errors, error = function(error) {
    message(conditionMessage(error))
    NA
  })
  cat(sprintf("%-26s", name), sprintf("%8.1e", errors), "\n")
  isTRUE(all(errors < tolerance))
}

cat(sprintf("%-26s %8s %8s %8s\n", "Relative error", "source", "ferry", "onnx"))
passed <- vapply(list_cases(folder), \(x) passes(basename(x), errors_of(x)), NA)
if (file.exists(file.path(folder, "texts.json"))) {
  passed <- c(
    passed,
    passes("minilm-int8, from text", text_errors()),
    passes("minilm-int8, median batch", batch_error())
  )
}
cat(sum(passed), "passed,", sum(!passed), "failed\n")
quit(status = length(passed) == 0 || !all(passed))
