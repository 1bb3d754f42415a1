# An API that goes on answering while it predicts. Run it with:
#   api <- system.file("examples", "plumber", "plumber.R", package = "ferry")
#   plumber::pr_run(plumber::pr(api), port = 8000)
library(ferry)

test <- readRDS(ferry_example("fashion-test"))
model <- ferry_load(ferry_example("fashion")) |>
  ferry_annotate(classes = levels(test$labels))

#* Classifies the bundled images, repeated to make `count` of them
#* @get /classes
function(res, count = 1) {
  count <- strtoi(count, base = 10)
  if (!isTRUE(count >= 1 & count <= 50000)) {
    res$status <- 400
    return(list(error = "`count` must be a whole number from 1 to 50000."))
  }
  rows <- rep_len(seq_along(test$labels), count)
  images <- test$images[rows, , , , drop = FALSE]
  ferry_submit(model, images, "class", timeout = 60) |>
    promises::catch(function(error) {
      res$status <- 503
      list(error = conditionMessage(error))
    })
}

#* Says how the worker is
#* @get /status
function() {
  ferry_status(model)[c("device", "pid", "restarts")]
}
