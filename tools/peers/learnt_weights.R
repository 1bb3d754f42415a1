# Trains the exports of learnt_weights.py as PyTorch trained their networks, and
# compares the answers.
library(ferry)
source("tests/testthat/helper-cases.R")

tolerance <- 1e-4
options(cli.progress_show_after = Inf)

error_of <- function(stem) {
  case <- read_case(stem)
  x <- case$input[[1]]
  y <- factor(case$input[[2]], seq_len(ncol(case$expected)) - 1)
  trained <- ferry_train(
    ferry_annotate(ferry_load(case$path, "cpu"), classes = levels(y)),
    x,
    y,
    optimizer = "sgd",
    learn_rate = 0.1,
    momentum = 0.5,
    penalty = 0.5,
    epochs = 1,
    batch_size = 4,
    shuffle = FALSE
  )
  on.exit(ferry_close(trained))
  max(abs(predict(trained, x) - case$expected)) / max(abs(case$expected))
}

files <- list.files(commandArgs(TRUE), "[.]expected$", full.names = TRUE)
errors <- vapply(
  tools::file_path_sans_ext(files),
  FUN.VALUE = 0,
  function(stem) {
    error <- tryCatch(error_of(stem), ferry_error = function(condition) {
      message(conditionMessage(condition))
      Inf
    })
    cat(sprintf("%-26s %10.1e\n", basename(stem), error))
    error
  }
)
stopifnot(length(errors) > 0, errors < tolerance)
