# Keeps what the installed ferry stores, for test-stored-formats.R. Run it once
# for each release, with that release installed. The answers that it keeps come
# from plain R and from the models' own libraries, except where it says so.
#
# Usage, from the root: Rscript tools/release-fixtures.R VERSION
library(ferry)
for (name in c("cases", "onnx", "pipelines", "release", "text", "train")) {
  source(sprintf("tests/testthat/helper-%s.R", name))
}
root <- getwd()
fixture <- \(...) file.path(root, "tests/testthat/fixtures", ...)
archive <- fixture(sprintf("release-%s.tgz", commandArgs(trailingOnly = TRUE)))
stopifnot(length(archive) == 1, !file.exists(archive))
work <- tempfile()
dir.create(work)
setwd(work)
set.seed(1)

new_rows <- function(n) {
  data.frame(
    id = sprintf("%04d", seq_len(n)),
    a = sample(40, n, TRUE) / 4,
    b = sample(-8:8, n, TRUE) / 2,
    site = sample(c("caf\u00e9", "north", "south, east"), n, TRUE),
    grade = ordered(sample(c("lo", "mid", "hi"), n, TRUE), c("lo", "mid", "hi"))
  )
}
softmax <- \(scores) exp(scores) / rowSums(exp(scores))

# Models ----------------------------------------------------------------------

cases <- list()
store_model <- function(name, model) {
  ferry_save(model, paste0(name, ".ferry"))
  saveRDS(model, paste0(name, ".rds"))
}
keep_model <- function(name, model, input, type, expected) {
  store_model(name, model)
  cases[[name]] <<- list(input = input, type = type, expected = expected)
}

rows <- new_rows(60)
rows$y <- factor(sample(c("x", "y", "z"), 60, TRUE))
fit <- nnet::multinom(
  y ~ poly(a, 2) + scale(b) * site + grade + I(log(a) > 1) + pmax(b, 0),
  rows,
  trace = FALSE
)
saveRDS(fit, "fit.rds")
input <- new_rows(6)
keep_model("formula", as_ferry(fit), input, "prob", predict(fit, input, "prob"))

net <- nnet::nnet(b ~ a + site, rows, size = 2, linout = TRUE, trace = FALSE)
model <- as_ferry(net, precision = "double", threads = 1, memory_limit = 1e9)
keep_model("regression", model, input, "raw", predict(net, input))

weights <- matrix(sin(1:6), 2)
invisible(linear_onnx(weights, path = "linear.onnx"))
annotated_answer <- function(rows) {
  softmax(cbind((rows$a - 5) / 4, (rows$b + 1) / 2) %*% weights)
}
model <- release_recipes$annotated()
keep_model("annotated", model, input, "prob", annotated_answer(input))
ferry_save(model, "annotated.onnx")

dir.create("images")
files <- sprintf("images/%d.png", 1:3)
pixels <- replicate(3, array(sample(0:255, 24), c(2, 4, 3)), simplify = FALSE)
invisible(Map(\(image, file) png::writePNG(image / 255, file), pixels, files))
invisible(write_onnx(
  list(onnx_node("Flatten", "x", "y")),
  onnx_port("x", c(NA, 2, 2, 3)),
  path = "flat.onnx"
))
image_answer <- t(sapply(pixels, \(image) aperm(image[, 2:3, 3:1] - 100) / 50))
keep_model("image", release_recipes$image(), files, "raw", image_answer)

# Scores ----------------------------------------------------------------------

# 0.1.0's archive also has those of Parquet and of images, which are unchanged.
rows <- new_rows(260)
rows$a[c(7, 140)] <- NA
dir.create("csv")
for (file in 1:2) {
  half <- rows[1:130 + 130 * (file - 1), ]
  # Resuming counts rows, so these have lines that are not rows.
  half$note <- c("", "two\nlines", rep("", 128))
  path <- sprintf("csv/%d.csv", file)
  write.csv(half, path, row.names = FALSE)
  writeLines(append(readLines(path), c("", ",,,,,"), 5), path)
}

jobs <- list()
keep_job <- function(
  source,
  model,
  keep,
  ids,
  expected,
  can_stop = TRUE,
  csv = list()
) {
  Sys.setFileTime(list.files(source, full.names = TRUE), release_file_time)
  score <- function(dest, ...) {
    withr::local_options(ferry.chunk_bytes = 2^12)
    scorer <- release_recipes[[model]]()
    ferry_score(scorer, source, dest, keep = keep, csv = csv, ...)
  }
  dests <- paste0(source, c("-finished", if (can_stop) "-stopped"))
  score(dests[[1]])
  if (can_stop) {
    # A folder in the place of its last part stops the job within a file.
    last <- max(list.files(dests[[1]], "parquet$"))
    stopifnot(!endsWith(last, "0001.parquet"))
    dir.create(file.path(dests[[2]], last), recursive = TRUE)
    outcome <- tryCatch(score(dests[[2]], overwrite = TRUE), error = identity)
    stopifnot(inherits(outcome, "ferry_error_io"))
    unlink(file.path(dests[[2]], last), recursive = TRUE)
  }
  for (dest in dests) {
    move_source(dest, normalizePath(source), "/source")
    jobs[[dest]] <<- list(
      source = source,
      model = model,
      keep = keep,
      csv = csv,
      ids = ids,
      expected = expected
    )
  }
}
keep_job("csv", "formula", "id", rows$id, predict(fit, rows, "prob"))

# Enough tiny files to make bundles, with settings that the manifest keeps.
dir.create("bundles")
for (file in 1:34) {
  path <- sprintf("bundles/%02d.csv", file)
  write.csv2(rows[file, c("id", "a", "b")], path, row.names = FALSE)
}
keep_job(
  "bundles",
  "annotated",
  "id",
  rows$id[1:34],
  annotated_answer(rows[1:34, ]),
  can_stop = FALSE,
  csv = list(delim = ";", decimal_mark = ",")
)
stopifnot(length(list.files("bundles-finished")) < 20)

source(file.path(root, "tools/release-features.R"))
source(file.path(root, "tools/release-training.R"))
saveRDS(
  list(models = cases, jobs = jobs, features = features, runs = runs),
  "cases.rds"
)
system2("tar", c("-czf", archive, "--owner=0 --group=0 --numeric-owner *"))
