# Times ferry_score() on Parquet in a local MinIO and on JPEGs, beside what it
# is judged by. docs/scoring.md gives the method.
#
# Arguments: the folder of the models, one for the data, and perhaps which of
# "small", "large", "tiny" and "images" to run.
library(ferry)
source("tests/testthat/helper-onnx.R")
source("tests/testthat/helper-processes.R")
source("tests/testthat/helper-score.R")
source("tests/services/helper-servers.R")
source("bench/whole_run.R")

arguments <- commandArgs(trailingOnly = TRUE)
models <- arguments[[1]]
dir.create(arguments[[2]], showWarnings = FALSE)
work <- normalizePath(arguments[[2]])
parts <- if (length(arguments) > 2) {
  arguments[-(1:2)]
} else {
  c("small", "large", "tiny", "images")
}
options(cli.progress_show_after = Inf)
threads <- 2
rounds <- 3

peer <- function(...) {
  run <- processx::run("python", as.character(c("bench/data_peer.py", ...)))
  as.double(run$stdout)
}

made <- function(job, count) {
  folder <- file.path(work, job)
  if (!dir.exists(folder)) {
    dir.create(draft <- tempfile(job, work))
    peer(job, draft, "--count", count)
    file.rename(draft, folder)
  }
  folder
}

spread <- function(x, format = "%.1f") {
  sprintf(gsub("%", format, "% (%-%)", fixed = TRUE), median(x), min(x), max(x))
}

timed_score <- function(model, source, ..., dest = local_dest()) {
  score <- function(model, ...) {
    ferry::ferry_score(ferry::as_ferry(model, "cpu"), ..., type = "class")
  }
  run <- with_peak_memory(score, list(model, source, dest, ...))
  c(run$value, peak = run$peak)
}

# Ten files of 90 MB, `copies` times over.
upload_tables <- function(minio, name, copies) {
  for (copy in seq_len(copies)) {
    arrow::copy_files(
      made("tables", 10),
      minio$bucket$cd(paste0(name, "/", copy))
    )
  }
  # Otherwise the disk would still be busy with them during the first run.
  system2("sync")
  minio$uri(name)
}

mlp <- function() {
  ferry_load(file.path(models, "mlp.onnx"), "cpu", threads = threads)
}

bench_against_parts <- function(source, files, rounds) {
  model <- mlp()
  first <- file.path(made("tables", 10), "00.parquet")
  rows <- as.matrix(arrow::read_parquet(first)[-1])
  runs <- replicate(rounds, {
    scan <- peer("scan", source)
    alone <- seconds_of(
      for (i in seq_len(files)) {
        predict(model, rows, "class")
      }
    )
    result <- timed_score(model, source, keep = "id")
    stopifnot(result$rows == files * nrow(rows))
    c(scan = scan, alone = alone, ours = result$seconds, peak = result$peak)
  })
  report("Bare scan, s", spread(runs["scan", ]))
  report("Bare prediction, s", spread(runs["alone", ]))
  report("ferry_score(), s", spread(runs["ours", ]))
  report(
    "Over the sum of the two",
    spread(runs["ours", ] / (runs["scan", ] + runs["alone", ]), "%.2f")
  )
  report("Peak of all its processes, MB", "%.0f", max(runs["peak", ]) / 1e6)
}

bench_against_peer <- function(source) {
  theirs <- function(batch, dest = local_dest()) {
    model <- file.path(models, "mlp.onnx")
    peer("score", source, "--model", model, "--dest", dest, "--batch", batch)
  }
  sizes <- 4^(4:8)
  best <- sizes[[which.min(vapply(sizes, theirs, 0))]]
  runs <- replicate(
    2 * rounds - 1,
    c(timed_score(mlp(), source, keep = "id")$seconds, theirs(best))
  )
  report("ferry_score(), s", spread(runs[1, ]))
  report(sprintf("pyarrow and ONNX Runtime at %d, s", best), spread(runs[2, ]))
  report(
    "Speed, as a multiple of theirs",
    spread(runs[2, ] / runs[1, ], "%.2f")
  )

  dests <- c(local_dest(), local_dest())
  timed_score(mlp(), source, keep = "id", dest = dests[[1]])
  theirs(best, dests[[2]])
  classes <- lapply(dests, \(dest) as.character(read_scores(dest)$.pred_class))
  report(
    "Rows whose classes differ",
    "%d of %d",
    sum(classes[[1]] != classes[[2]]),
    length(classes[[1]])
  )
}

bench_tables <- function() {
  minio <- local_minio(withr::local_tempdir(tmpdir = work))
  if ("small" %in% parts) {
    cat("0.9 GB of Parquet through the MLP\n")
    source <- upload_tables(minio, "small", 1)
    bench_against_parts(source, 10, rounds)
    bench_against_peer(source)
  }
  if ("large" %in% parts) {
    cat("9 GB of Parquet through the MLP\n")
    bench_against_parts(upload_tables(minio, "large", 10), 100, 1)
  }
}

# Of this R and its readers, which count once they have been reaped.
processor_seconds <- function() {
  Sys.sleep(0.5)
  sum(proc.time()[-3])
}

# Each time is what a thousand more files add, so a reader's start is left out.
bench_tiny_shards <- function() {
  cat("Partitions of 10 rows through a linear model, ms for each\n")
  model <- score_model("cpu", threads = threads)
  for (format in c("parquet", "csv")) {
    sources <- c(tempfile(tmpdir = work), tempfile(tmpdir = work))
    for (i in 1:2) {
      files <- c(1, 1001)[[i]]
      frame <- cbind(score_frame(10 * files), day = seq_len(files))
      arrow::write_dataset(frame, sources[[i]], format, partitioning = "day")
    }
    times <- function(source, dest = local_dest()) {
      before <- processor_seconds()
      seconds <- seconds_of(ferry_score(model, source, dest, keep = "id"))
      c(seconds, processor_seconds() - before)
    }
    runs <- replicate(rounds, times(sources[[2]]) - times(sources[[1]]))
    report(paste(format, "by the clock"), spread(runs[1, ]))
    report(paste(format, "in processor time"), spread(runs[2, ]))
    unlink(sources, recursive = TRUE)
  }
}

bench_images <- function() {
  cat("2,048 JPEGs of 500 x 375 through ResNet-18\n")
  folder <- made("photos", 2048)
  model <- ferry_load(
    file.path(models, "resnet18.onnx"),
    "cpu",
    threads = threads
  ) |>
    ferry_annotate(
      image = list(shorter_side = 256),
      center = c(0.485, 0.456, 0.406),
      scale = c(0.229, 0.224, 0.225)
    )
  images <- array(stats::runif(256 * 3 * 224^2), c(256, 3, 224, 224))
  predict(model, images, "class")
  in_memory <- \() {
    512 / seconds_of(replicate(2, predict(model, images, "class")))
  }
  for (form in c("files", "records")) {
    before <- in_memory()
    result <- timed_score(model, file.path(folder, form))
    stopifnot(result$rows == 2048, result$na_rows == 0)
    rate <- mean(c(before, in_memory()))
    report(
      paste("From", form),
      "%.1f a second, against %.1f in memory: %.0f%%. Peak %.0f MB",
      result$rate,
      rate,
      100 * result$rate / rate,
      result$peak / 1e6
    )
  }
}

cat("Medians, with the range where there are several runs.\n")
if (any(c("small", "large") %in% parts)) {
  bench_tables()
}
if ("tiny" %in% parts) {
  bench_tiny_shards()
}
if ("images" %in% parts) {
  bench_images()
}
