# Compares ferry with the answers that hub_models.py left in a folder, from raw
# text and from photos. Repositories named after the folder are run alone.
library(ferry)
source("tests/testthat/helper-cases.R")

options(cli.progress_show_after = Inf)
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[[1]]
listing <- jsonlite::read_json(file.path(folder, "cases.json"))
texts <- unlist(listing$texts)

# One text is too long on purpose, which gives a warning.
error_of <- function(model, case) {
  expected <- as_list(read_case_arrays(file.path(folder, case$file)))
  given <- switch(
    case$takes,
    texts = list(texts),
    "each text" = as.list(texts),
    pairs = list(data.frame(query = unlist(listing$queries), text = texts)),
    photos = list(file.path(folder, unlist(listing$photos)))
  )
  if (case$takes == "texts") {
    expected <- list(do.call(rbind, expected))
  }
  answers <- suppressWarnings(lapply(given, predict, object = model))
  stopifnot(length(answers) == length(expected))
  max(mapply(relative_error, lapply(answers, unname), expected))
}

# From the cache, and then from a file whose source is gone.
errors_of <- function(case) {
  cached <- ferry_download(case$repo)
  model <- ferry_load(cached, "cpu")
  on.exit(ferry_close(model))
  first <- error_of(model, case)
  stopifnot(
    is.na(ferry_status(model)$doubt),
    identical(
      as.character(model$annotations$classes),
      make.unique(as.character(case$labels))
    )
  )
  ferry_close(model)

  scratch <- withr::local_tempdir()
  file.copy(cached, scratch, recursive = TRUE)
  copy <- file.path(scratch, basename(cached))
  model <- ferry_load(copy, "cpu")
  ferry_save(model, file.path(scratch, "saved.ferry"))
  ferry_close(model)
  unlink(copy, recursive = TRUE)
  model <- ferry_load(file.path(scratch, "saved.ferry"), "cpu")
  c(first, error_of(model, case))
}

passes <- function(case) {
  errors <- tryCatch(errors_of(case), error = function(error) {
    message(conditionMessage(error))
    c(NA, NA)
  })
  cat(sprintf("%-60s %8.1e %8.1e\n", case$repo, errors[1], errors[2]))
  isTRUE(all(errors < if (case$takes == "photos") 1e-2 else 1e-3))
}

is_asked <- \(case) length(arguments) == 1 || case$repo %in% arguments
cat(sprintf("%-60s %8s %8s\n", "Relative error", "folder", "saved"))
passed <- vapply(Filter(is_asked, listing$cases), passes, NA)
cat(sum(passed), "passed,", sum(!passed), "failed\n")
quit(status = length(passed) == 0 || !all(passed))
