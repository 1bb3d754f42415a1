# What a real DistilBERT gains and loses by each way of making it smaller: low
# precision, int8, and a limit on memory. It downloads the model. Linux only.
source("bench/timing.R")

repo <- "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
sentences <- readLines("tools/peers/review_sentences.txt")
original <- ferry_download(repo)
open_model <- \(path, ...) ferry_load(path, "cpu", threads = threads, ...)

saved <- tempfile(fileext = ".ferry")
quantized <- tempfile(fileext = ".ferry")
model <- open_model(original)
ferry_save(model, saved)
small <- ferry_save(ferry_quantize(model), quantized)
invisible(lapply(list(model, small), ferry_close))
bytes <- file.size(saved)

models <- list(
  "float32" = open_model(saved),
  "bfloat16" = open_model(saved, precision = "bfloat16"),
  "int8" = open_model(quantized),
  "limit of 1.25 files" = open_model(saved, memory_limit = 1.25 * bytes),
  "the same, imported" = open_model(original, memory_limit = 1.25 * bytes)
)

# Loading maps all of a model's bytes, and then lets go of them. Running maps
# only those that it reads, but the others still take memory.
worker_of <- \(model) ferry_status(model)$pid
peak_in_loading <- function(model) {
  on.exit(cat("5", file = sprintf("/proc/%d/clear_refs", worker_of(model))))
  status_bytes(worker_of(model), "VmHWM")
}
peak_in_running <- function(model) {
  unmapped <- length(model$image) - status_bytes(worker_of(model), "RssShmem")
  status_bytes(worker_of(model), "VmHWM") + max(unmapped, 0)
}

loading <- vapply(models, peak_in_loading, 0)
answers <- lapply(models, predict, sentences)
timer <- \(model) \() second_run(\() predict(model, sentences))
seconds <- do.call(alternate, c(lapply(models, timer), pause = 0.01))
running <- vapply(models, peak_in_running, 0)

cat(sprintf(
  "\nDistilBERT on %d sentences. Sizes are multiples of its file, %.0f MB.\n",
  length(sentences),
  bytes / 1e6
))
layout <- "%-20s %24s %8s %6s %6s\n"
cat(sprintf(layout, "", "ms", "Error", "File", "Peak"))
cat(
  sprintf(
    layout,
    names(models),
    apply(1000 * seconds, 1, spread),
    sprintf("%.2g", vapply(answers, relative_error, 0, answers$float32)),
    sprintf("%.2f", vapply(models, \(x) length(x$image), 0) / bytes),
    sprintf("%.2f", pmax(loading, running) / bytes)
  ),
  sep = ""
)
unlink(c(saved, quantized))
