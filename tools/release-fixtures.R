# Keeps what the installed ferry stores, for test-stored-formats.R. Run it once
# for each release, with that release installed. The answers that it keeps come
# from plain R and from the fits' own packages, and never from ferry.
#
# Usage, from the root: Rscript tools/release-fixtures.R
library(ferry)
source("tests/testthat/helper-onnx.R")
source("tests/testthat/helper-release.R")
archive <- file.path(
  normalizePath("tests/testthat/fixtures"),
  paste0("release-", packageVersion("ferry"), ".tgz")
)
stopifnot(!file.exists(archive))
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
keep_model <- function(name, model, input, type, expected) {
  ferry_save(model, paste0(name, ".ferry"))
  saveRDS(model, paste0(name, ".rds"))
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

rows <- new_rows(260)
rows$a[c(7, 140)] <- NA
dir.create("parquet")
dir.create("csv")
for (file in 1:2) {
  half <- rows[1:130 + 130 * (file - 1), ]
  arrow::write_parquet(half, sprintf("parquet/%d.parquet", file))
  # Resuming counts rows, so these have lines that are not rows.
  half$note <- c("", "two\nlines", rep("", 128))
  path <- sprintf("csv/%d.csv", file)
  write.csv(half, path, row.names = FALSE)
  writeLines(append(readLines(path), c("", ",,,,,"), 5), path)
}

jobs <- list()
keep_job <- function(source, model, keep, ids, expected, can_stop = TRUE) {
  Sys.setFileTime(list.files(source, full.names = TRUE), release_file_time)
  score <- function(dest, ...) {
    withr::local_options(ferry.chunk_bytes = 2^12)
    scorer <- release_recipes[[model]]()
    ferry_score(scorer, source, dest, keep = keep, ...)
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
      ids = ids,
      expected = expected
    )
  }
}
keep_job("parquet", "annotated", "id", rows$id, annotated_answer(rows))
keep_job("csv", "formula", "id", rows$id, predict(fit, rows, "prob"))
keep_job("images", "image", NULL, NULL, image_answer, can_stop = FALSE)

saveRDS(list(models = cases, jobs = jobs), "cases.rds")
system2("tar", c("-czf", archive, "--owner=0 --group=0 --numeric-owner *"))
