# Where the time of each workload goes, and how much of it has no fast kernel.
# It takes the inputs that speed.R left in the folder.
source("bench/timing.R")

workloads <- read.table("bench/workloads.txt", header = TRUE)
workloads <- workloads[workloads$precision == "single", ]

with_rows <- function(x, rows) {
  if (is.list(x)) {
    return(lapply(x, with_rows, rows))
  }
  picked <- rep_len(seq_len(nrow(x)), rows)
  array(matrix(x, nrow(x))[picked, ], c(rows, dim(x)[-1]))
}

layout <- "%-18s %6s %9s %7s %7s %10s\n"
report <- function(model, rows) {
  case <- read_case(file.path(folder, model))
  loaded <- ferry_load(case$path, "cpu", threads = threads)
  on.exit(ferry_close(loaded))
  inputs <- named_inputs(loaded, with_rows(case$input, rows))
  shares <- replicate(5, {
    profile <- ferry_profile(loaded, inputs)
    products <- grepl("Conv|Gemm|MatMul|LSTM", profile$operator)
    moving <- profile$operator == ""
    slow <- profile$layer %in% attr(profile, "reference")
    parts <- list(products, !products & !moving, moving, slow)
    vapply(parts, \(part) 100 * sum(profile$share[part]), 0)
  })
  shown <- sprintf("%.1f", apply(shares, 1, median))
  count <- format(rows, scientific = FALSE)
  cat(do.call(sprintf, as.list(c(layout, model, count, shown))))
}

cat("\nShares of the worker's time, in %: medians of 5 profiles.\n")
cat(sprintf(
  layout,
  "Model",
  "Rows",
  "Products",
  "Others",
  "Moving",
  "Reference"
))
invisible(Map(report, workloads$model, workloads$rows))
