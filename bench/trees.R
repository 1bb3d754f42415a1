# Times tree ensembles in ferry and ONNX Runtime alternately, as speed.R does.
# Arguments after the folder choose among the models of tree_models.py.
source("bench/timing.R")

rows <- 100000
models <- c(
  "forest-2",
  "forest-10",
  "forest-regression",
  "xgboost-2",
  "xgboost-10",
  "lightgbm"
)
chosen <- commandArgs(trailingOnly = TRUE)[-1]
models <- models[length(chosen) == 0 | models %in% chosen]

layout <- "%-18s %10s %24s %24s %5s %7s %7s\n"
report <- function(name) {
  peer <- local_peer(name, rows)
  model <- ferry_load(peer$case$path, "cpu", threads = threads)
  on.exit(ferry_close(model), add = TRUE)
  x <- peer$case$input
  seconds <- alternate(
    \() second_run(\() predict(model, x)),
    \() peer$seconds(rows)
  )
  medians <- apply(seconds, 1, median)
  row <- leading_rows(x, 1)
  one_row <- median(replicate(200, seconds_of(predict(model, row))))
  cat(sprintf(
    layout,
    name,
    format(sum(summary(model)$parameters), big.mark = ","),
    spread(1000 * seconds[1, ]),
    spread(1000 * seconds[2, ]),
    sprintf("%.1f", medians[[2]] / medians[[1]]),
    sprintf("%.2f", 1000 * one_row),
    sprintf("%.0e", relative_error(predict(model, x), peer$case$expected))
  ))
  peer$version
}

cat(
  "Milliseconds for 100,000 rows of 30 features, on ",
  threads,
  " threads: ",
  "median (quartiles) of ",
  rounds,
  " rounds.\n",
  sep = ""
)
cat(sprintf(
  layout,
  "Model",
  "Parameters",
  "ferry",
  "ONNX Runtime",
  "Speed",
  "One row",
  "Error"
))
cat("ONNX Runtime", vapply(models, report, "")[[1]], "\n")
