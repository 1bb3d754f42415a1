# Trains a reset LeNet on Fashion-MNIST, from memory and from TFRecord shards
# that are sorted by class, and measures ferry_sample(). docs/training-data.md
# gives the method.
#
# Arguments: the folder of the models, one for the data, and perhaps which of
# "rate", "memory" and "sample" to run. BENCH_ROWS and BENCH_EPOCHS make it
# smaller.
library(ferry)
source("tests/testthat/helper-processes.R")
source("bench/whole_run.R")

arguments <- commandArgs(trailingOnly = TRUE)
parts <- if (length(arguments) > 2) {
  arguments[-(1:2)]
} else {
  c("rate", "memory", "sample")
}
rows <- as.integer(Sys.getenv("BENCH_ROWS", "60000"))
epochs <- as.integer(Sys.getenv("BENCH_EPOCHS", "8"))
dataset <- Sys.getenv("FASHION_MNIST", "/usr/share/datasets/fashion-mnist")
forms <- c("png", "floats")
options(cli.progress_show_after = Inf)

lenet <- ferry_load(
  file.path(arguments[[1]], "lenet.onnx"),
  "cpu",
  threads = 2
) |>
  ferry_annotate(image = list())

fashion <- function(part, rows) {
  read <- function(name, header, count) {
    file <- gzfile(file.path(dataset, paste0(part, name)), "rb")
    on.exit(close(file))
    as.integer(readBin(file, "raw", header + count)[-seq_len(header)])
  }
  pixels <- read("-images-idx3-ubyte.gz", 16, 784 * rows)
  list(
    x = aperm(array(pixels / 255, c(28, 28, 1, rows))),
    y = read("-labels-idx1-ubyte.gz", 8, rows)
  )
}

shards <- function(form) {
  folder <- file.path(arguments[[2]], paste0("fashion-", rows))
  if (!dir.exists(folder)) {
    draft <- tempfile("draft", arguments[[2]])
    processx::run("python", c("bench/fashion_shards.py", dataset, draft, rows))
    file.rename(draft, folder)
  }
  normalizePath(file.path(folder, form))
}

# The rate falls to nothing by the last step.
train <- function(model, ..., epochs, rows) {
  steps <- epochs * ceiling(rows / 64)
  set.seed(1)
  ferry::ferry_train(
    model,
    ...,
    epochs = epochs,
    batch_size = 64,
    learn_rate = \(step) 0.003 * (1 - (step - 1) / steps),
    reset = TRUE
  )
}

bench_rate <- function() {
  cat(sprintf(
    "%d epochs of %d images, with all that a call does\n",
    epochs,
    rows
  ))
  images <- fashion("train", rows)
  test <- fashion("t10k", 10000)
  run <- function(...) {
    seconds <- seconds_of(
      model <- train(lenet, ..., epochs = epochs, rows = rows)
    )
    classes <- as.character(predict(model, test$x, "class"))
    c(rate = rows * epochs / seconds, accuracy = 100 * mean(classes == test$y))
  }
  sources <- sapply(forms, shards)
  before <- run(images$x, images$y)
  runs <- lapply(sources, run, outcome = "label")
  after <- run(images$x, images$y)
  report(
    "From memory, before and after",
    "%.0f and %.0f a second. Test accuracy %.1f%%",
    before[["rate"]],
    after[["rate"]],
    after[["accuracy"]]
  )
  for (form in forms) {
    report(
      paste("From shards of", form),
      "%.0f a second, or %.0f%%. Test accuracy %.1f%%",
      runs[[form]][["rate"]],
      200 * runs[[form]][["rate"]] / (before[["rate"]] + after[["rate"]]),
      runs[[form]][["accuracy"]]
    )
  }
}

# Links stand for the copies.
local_copies <- function(folder, copies, env = parent.frame()) {
  all <- withr::local_tempdir(.local_envir = env)
  file.symlink(folder, file.path(all, seq_len(copies)))
  all
}

bench_memory <- function() {
  cat("Peak of all processes over one epoch, MB\n")
  for (form in forms) {
    peak_for <- function(copies) {
      source <- local_copies(shards(form), copies)
      given <- list(
        lenet,
        source,
        outcome = "label",
        epochs = 1,
        rows = copies * rows
      )
      with_peak_memory(train, given)$peak / 1e6
    }
    report(
      paste("Shards of", form),
      "%.0f, and %.0f with ten times as many",
      peak_for(1),
      peak_for(10)
    )
  }
}

bench_sample <- function() {
  cat("Largest gap in quantiles, in % of the rows: 1,000 of a million\n")
  set.seed(1)
  size <- 1e6
  frame <- as.data.frame(exp(matrix(rnorm(5 * size), size) + rnorm(size)))
  shares <- lapply(frame, ecdf)
  gap <- function(values, share) {
    100 * max(abs(share(sort(values)) - (seq_along(values) - 0.5) / 1000))
  }
  for (count in c(0, 1, 2, 3, 5)) {
    by <- if (count > 0) names(frame)[seq_len(count)]
    judged <- by %||% names(frame)
    gaps <- replicate(3, {
      mapply(gap, ferry_sample(frame, 1000, by)[judged], shares[judged])
    })
    report(
      if (count == 0) "At random" else paste("By", count, "columns"),
      "%.2f",
      mean(gaps)
    )
  }
}

if ("rate" %in% parts) {
  bench_rate()
}
if ("memory" %in% parts) {
  bench_memory()
}
if ("sample" %in% parts) {
  bench_sample()
}
