# Quantises pretrained models, and compares each with what it was. They come
# from huggingface.co. The arguments are a folder of photos, and one for ONNX
# files, which check_exports.py then gives to ONNX Runtime.
library(ferry)
source("tests/testthat/helper-cases.R")

options(cli.progress_show_after = Inf)
arguments <- commandArgs(trailingOnly = TRUE)
photos <- list.files(arguments[[1]], "[.](jpg|png)$", full.names = TRUE)
folder <- arguments[[2]]
dir.create(folder, showWarnings = FALSE)
sentences <- readLines("tools/peers/review_sentences.txt")
cases <- list(
  "distilbert/distilbert-base-uncased-finetuned-sst-2-english" = sentences,
  "sentence-transformers/all-MiniLM-L6-v2" = sentences,
  "microsoft/resnet-50" = photos
)
# The aim for text, and ferry's general allowance for the noise of rounding.
limits <- c(0.1, 0.1, 0.2)

# What the graph itself takes, for one example.
inputs_for <- function(model, given) {
  ports <- names(asNamespace("ferry")$session_of(model)$description$inputs)
  inputs <- if (identical(given, sentences)) {
    ids <- rbind(ferry_tokenize(model, given[[5]])$.id)
    lapply(ports, \(x) {
      if (x == "input_ids") ids else ids * 0 + grepl("mask", x)
    })
  } else {
    list(array(outer(sin(1:672 / 20), cos(1:224 / 9)), c(1, 3, 224, 224)))
  }
  rlang::set_names(inputs, ports)
}

passes <- function(repo, given, limit) {
  model <- ferry_load(ferry_download(repo), "cpu")
  on.exit(ferry_close(model))
  small <- ferry_quantize(model)
  on.exit(ferry_close(small), add = TRUE)
  answers <- predict(small, given)
  error <- relative_error(answers, predict(model, given))
  share <- length(small$image) / length(model$image)
  cat(sprintf("%-60s %8.3f %8.3f\n", repo, error, share))

  stem <- file.path(folder, basename(repo))
  inputs <- inputs_for(small, given)
  ferry_save(small, paste0(stem, ".onnx"), example = inputs)
  write_case_arrays(inputs, paste0(stem, ".input"))
  write_case_arrays(ferry_run(small, inputs), paste0(stem, ".expected"))
  error < limit && share < 0.35 && is.na(ferry_status(small)$doubt)
}

cat(sprintf("%-60s %8s %8s\n", "In int8", "error", "size"))
passed <- mapply(passes, names(cases), cases, limits)
cat(sum(passed), "passed,", sum(!passed), "failed\n")
quit(status = !all(passed))
