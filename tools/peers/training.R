# Trains the networks that training.py left in a folder, and compares the
# answers with PyTorch's. Each result is saved for training_weights.py.
library(ferry)
source("tests/testthat/helper-cases.R")
source("tests/testthat/helper-training-cases.R")

tolerance <- 1e-3
options(cli.progress_show_after = Inf)

errors_of <- function(stem) {
  case <- read_case(stem)
  model <- ferry_load(case$path, "cpu")
  on.exit(ferry_close(model))
  vapply(
    names(peer_optimizers),
    function(optimizer) {
      trained <- train_as_peer(model, case, optimizer)
      on.exit(ferry_close(trained))
      ferry_save(trained, paste(stem, optimizer, "onnx", sep = "."))
      training_error(trained, case, optimizer)
    },
    0
  )
}

cat(sprintf("%-26s %10s %10s\n", "Error in the change", "adamw", "sgd"))
passed <- vapply(
  list_cases(commandArgs(trailingOnly = TRUE)),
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

cat(sum(passed), "passed,", sum(!passed), "failed\n")
quit(status = length(passed) == 0 || !all(passed))
