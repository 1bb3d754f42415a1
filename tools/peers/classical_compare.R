# Compares ferry with the answers that classical_models.py left in a folder, and
# saves a copy of each model in the folder's `copies`.
library(ferry)

tolerance <- 1e-3
options(cli.progress_show_after = Inf)
folder <- commandArgs(trailingOnly = TRUE)[[1]]
copies <- file.path(folder, "copies")
unlink(copies, recursive = TRUE)
dir.create(copies)

read_table <- function(path) {
  cells <- unname(as.matrix(read.csv(path, FALSE, colClasses = "character")))
  if (all(grepl("^-?(0x|nan|inf)", cells))) {
    storage.mode(cells) <- "double"
  }
  cells
}

# Labels must be equal.
error_of <- function(actual, expected) {
  if (length(actual) != length(expected)) {
    return(Inf)
  }
  if (is.character(expected) || !is.double(actual)) {
    return(if (all(as.vector(actual) == expected)) 0 else Inf)
  }
  max(abs(as.vector(actual) - expected)) / max(abs(expected))
}

errors_of <- function(name) {
  stem <- file.path(folder, name)
  x <- read_table(paste0(stem, ".input.csv"))
  expected <- lapply(Sys.glob(paste0(stem, ".output*.csv")), read_table)
  run <- function(model) {
    max(mapply(error_of, ferry_run(model, list(X = x)), expected))
  }
  reload <- function(extension, ...) {
    path <- file.path(copies, paste0(name, extension))
    ferry_save(model, path)
    copy <- ferry_load(path, "cpu", ...)
    on.exit(ferry_close(copy))
    run(copy)
  }
  model <- ferry_load(paste0(stem, ".onnx"), "cpu")
  on.exit(ferry_close(model))
  answers <- predict(model, x)
  if (is.list(answers)) {
    answers <- answers[[length(answers)]]
  }
  # With a missing value that nothing handles, a row's answer would be NA.
  c(
    run(model),
    error_of(answers, expected[[length(expected)]]),
    reload(".ferry", precision = "double"),
    reload(".onnx")
  )
}

layout <- "%-24s %9s %9s %9s %9s\n"
cat(sprintf(layout, "Relative error", "run", "predict", "double", ".onnx"))
passed <- vapply(
  tools::file_path_sans_ext(list.files(folder, "[.]onnx$")),
  function(name) {
    errors <- tryCatch(errors_of(name), error = function(error) {
      message(conditionMessage(error))
      rep(NA, 4)
    })
    cat(do.call(sprintf, as.list(c(layout, name, sprintf("%.1e", errors)))))
    isTRUE(all(errors < tolerance))
  },
  NA
)
cat(sum(passed), "passed,", sum(!passed), "failed\n")
quit(status = length(passed) == 0 || !all(passed))
