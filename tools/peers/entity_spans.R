# Compares ferry's spans with those that entity_spans.py wrote.
library(ferry)

expected <- jsonlite::fromJSON(commandArgs(trailingOnly = TRUE)[[1]])
model <- ferry_load(ferry_download(expected$repo), "cpu")
spans <- predict(model, expected$texts, type = "class")
spans$.class <- as.character(spans$.class)
stopifnot(
  nrow(spans) > 0,
  identical(as.list(spans[1:5]), as.list(expected$spans[1:5])),
  max(abs(spans$.prob - expected$spans$.prob)) < 1e-3
)
cat(nrow(spans), "spans match those of transformers\n")
