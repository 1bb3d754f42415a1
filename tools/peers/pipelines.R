# Compares ferry with the answers that pipelines.py left in a folder, from a
# data frame, and again after saving to each format. The files that it saves
# stay in the folder's `exports`.
library(ferry)
source("tests/testthat/helper-cases.R")
source("tests/testthat/helper-pipelines.R")

tolerance <- 1e-3
folder <- commandArgs(trailingOnly = TRUE)
exports <- file.path(folder, "exports")
dir.create(exports, showWarnings = FALSE)
people <- read_people(folder)

error_of <- function(model, pipeline) {
  on.exit(ferry_close(model))
  # XGBoost and LightGBM take one matrix.
  is_booster <- grepl("^(xgboost|lightgbm)", basename(pipeline$path))
  data <- if (is_booster) people[1:3] else people
  expected <- pipeline$outputs[[length(pipeline$outputs)]]
  raw <- as_list(predict(model, data))
  stopifnot(is.na(ferry_status(model)$doubt))
  if (length(pipeline$classes) > 0) {
    labels <- as.character(pipeline$outputs[[1]])
    classes <- predict(model, data, "class")
    stopifnot(
      identical(as.character(raw[[1]]), labels),
      identical(classes, factor(labels, pipeline$classes))
    )
  }
  probabilities <- tryCatch(
    if (length(pipeline$classes) > 0) predict(model, data, "prob"),
    ferry_error_input = \(error) NULL
  )
  stopifnot(is.null(probabilities) != pipeline$has_probabilities)
  max(
    relative_error(unname(raw[[length(raw)]]), expected),
    if (!is.null(probabilities)) relative_error(unname(probabilities), expected)
  )
}

errors_of <- function(name) {
  pipeline <- read_pipeline(file.path(folder, name))
  model <- ferry_load(pipeline$path, "cpu")
  saved <- file.path(exports, paste0(name, c(".ferry", ".onnx")))
  lapply(saved, ferry_save, model = model)
  models <- c(list(model), lapply(saved, ferry_load, "cpu"))
  vapply(models, error_of, 0, pipeline)
}

cat(sprintf(
  "%-26s %8s %8s %8s\n",
  "Relative error",
  "source",
  ".ferry",
  ".onnx"
))
passed <- vapply(
  sub("[.]onnx$", "", list.files(folder, "[.]onnx$")),
  function(name) {
    errors <- tryCatch(errors_of(name), error = function(error) {
      message(conditionMessage(error))
      NA
    })
    cat(sprintf("%-26s", name), sprintf("%8.1e", errors), "\n")
    isTRUE(all(errors < tolerance))
  },
  NA
)
cat(sum(passed), "passed,", sum(!passed), "failed\n")
quit(status = length(passed) == 0 || !all(passed))
