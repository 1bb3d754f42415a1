# Compares ferry with the answers that other frameworks left in a folder. Then
# exports each model to the folder's `exports`, with ferry's own answers.
library(ferry)
source("tests/testthat/helper-cases.R")

tolerance <- 1e-4
# Every other model's rows must be proved independent, with no trial.
tried_models <- "scripted-halving"
options(cli.progress_show_after = Inf)
folder <- commandArgs(trailingOnly = TRUE)
exports <- file.path(folder, "exports")
unlink(exports, recursive = TRUE)
dir.create(exports)

export_case <- function(model, name, input, answers) {
  stem <- file.path(exports, name)
  ferry_save(model, paste0(stem, ".onnx"))
  write_case_arrays(input, paste0(stem, ".input"))
  write_case_arrays(answers, paste0(stem, ".expected"))
}

# The fast path runs the source itself, and the reference path a saved copy.
errors_of <- function(stem) {
  case <- read_case(stem)
  shape <- if (!is.list(case$input)) dim(case$input)[-1]
  model <- ferry_load(case$path, "cpu", input_shape = shape)
  saved <- paste0(stem, ".ferry")
  ferry_save(model, saved)
  double <- ferry_load(saved, precision = "double")
  on.exit(lapply(list(model, double), ferry_close))
  answers <- case_answers(model, case)
  doubt <- ferry_status(model)$doubt
  if (!is.na(doubt) && !basename(stem) %in% tried_models) {
    stop(doubt)
  }
  # Another engine does not pad a fixed batch.
  if (!startsWith(basename(stem), "timm")) {
    export_case(model, basename(stem), case$input, answers)
  }
  c(case_error(answers, case), case_error(case_answers(double, case), case))
}

# R's own networks, and scaling. A formula's export takes the design matrix.
export_fits <- function() {
  set.seed(1)
  formula <- Species ~ log(Sepal.Length) * Petal.Width
  design <- model.matrix(formula, iris)
  x <- as.matrix(iris[1:4])
  fit <- nnet::nnet(
    formula,
    iris,
    size = 3,
    skip = TRUE,
    decay = 0.1,
    trace = FALSE
  )
  export_case(as_ferry(fit), "nnet", design[, -1], predict(as_ferry(fit), iris))
  model <- as_ferry(nnet::multinom(formula, iris, decay = 0.1, trace = FALSE))
  export_case(model, "multinom", design, predict(model, iris))
  model <- as_ferry(neuralnet::neuralnet(
    Species ~ .,
    iris,
    3,
    threshold = 0.5
  )) |>
    ferry_annotate(center = colMeans(x), scale = 2)
  export_case(model, "neuralnet", x, predict(model, x))
}

cat(sprintf("%-26s %10s %10s\n", "Relative error", "single", "double"))
passed <- vapply(
  list_cases(folder),
  function(stem) {
    errors <- tryCatch(errors_of(stem), error = function(error) {
      message(conditionMessage(error))
      c(NA, NA)
    })
    cat(sprintf("%-26s %10.1e %10.1e\n", basename(stem), errors[1], errors[2]))
    isTRUE(all(errors < tolerance))
  },
  NA
)
export_fits()

cat(sum(passed), "passed,", sum(!passed), "failed\n")
quit(status = length(passed) == 0 || !all(passed))
