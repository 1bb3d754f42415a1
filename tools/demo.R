# Shows each step, then what it printed.
steps <- expression(
  library(ferry),
  test <- readRDS(ferry_example("fashion-test")),
  images <- test$images[1:6, , , , drop = FALSE],
  model <- ferry_load(ferry_example("fashion")),
  model <- ferry_annotate(model, classes = levels(test$labels)),
  ferry_save(model, "fashion.ferry"),
  predict(ferry_load("fashion.ferry"), images, type = "class"),
  "Now a long prediction, whose worker is shot half a second in.",
  many <- test$images[rep(1:100, 200), , , , drop = FALSE],
  slow <- ferry_load("fashion.ferry", precision = "double"),
  system(paste("(sleep 0.5; kill -s SEGV", ferry_status(slow)$pid, ") &")),
  try(predict(slow, many), outFile = stdout()),
  "R is still here, and the same model works again.",
  predict(slow, images, type = "class"),
  stopifnot(ferry_status(slow)$restarts == 1)
)

setwd(tempdir())
for (step in steps) {
  if (is.character(step)) {
    cat("\n#", step, "\n")
    next
  }
  cat(">", deparse1(step), "\n")
  result <- withVisible(eval(step))
  if (result$visible) print(result$value)
}
