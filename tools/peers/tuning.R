# Tunes real pretrained models, which it downloads: a ResNet gets a new head
# from a folder of images, and MiniLM is tuned whole on text. Then tunes
# ferry_mlp() under tune_grid(), in this process and in two others.

# The tests load these in the other order.
invisible(loadNamespace("parsnip"))
library(ferry)

options(cli.progress_show_after = Inf)
set.seed(1)
seconds <- \(code) system.time(code)[["elapsed"]]
accuracy <- \(model, x, y) mean(predict(model, x, "class") == y)

report <- function(what, value, is_good) {
  verdict <- if (is_good) "ok" else "FAILED"
  cat(sprintf("%-52s %7.3f %s\n", what, value, verdict))
  is_good
}

# A folder for each class of the bundled pictures, and others to test on.
write_pictures <- function(folder) {
  test <- readRDS(ferry_example("fashion-test"))
  is_shoe <- grepl("sandal|sneaker|boot", tolower(test$labels[1:60]))
  class <- ifelse(is_shoe, "shoe", "other")
  part <- rep(c("train", "test"), c(40, 20))
  path <- file.path(folder, part, class, paste0(1:60, ".png"))
  for (i in seq_along(path)) {
    dir.create(dirname(path[[i]]), showWarnings = FALSE, recursive = TRUE)
    png::writePNG(test$images[i, 1, , ] / 255, path[[i]])
  }
  split(data.frame(path, class), part)
}

tune_resnet <- function() {
  folder <- tempfile()
  pictures <- write_pictures(folder)
  base <- ferry_load(ferry_download("microsoft/resnet-50"), "cpu")
  predicting <- seconds(predict(base, pictures$train$path))
  training <- seconds(
    tuned <- ferry_train(base, file.path(folder, "train"), layers = "head")
  )
  cat(sprintf("predict(): %.1f s; ten epochs: %.1f s\n", predicting, training))
  right <- accuracy(tuned, pictures$test$path, pictures$test$class)
  report("ResNet-50 with a new head: accuracy held out", right, right >= 0.9)
}

# The verdict follows from "not" and the adjective together, which no head on
# frozen embeddings of single words could tell.
reviews <- function() {
  rows <- expand.grid(
    thing = c("film", "hotel", "meal", "book", "concert", "phone"),
    verb = c("was", "was not"),
    adjective = c("good", "great", "lovely", "bad", "awful", "dull"),
    stringsAsFactors = FALSE
  )
  is_kind <- rows$adjective %in% c("good", "great", "lovely")
  data.frame(
    thing = rows$thing,
    text = paste("The", rows$thing, rows$verb, rows$adjective),
    verdict = factor(is_kind == (rows$verb == "was"), labels = c("no", "yes"))
  )
}

tune_minilm <- function() {
  data <- reviews()
  test <- data[data$thing %in% c("concert", "phone"), ]
  train <- data[!data$thing %in% test$thing, ]
  path <- ferry_download("sentence-transformers/all-MiniLM-L6-v2")
  base <- ferry_load(path, "cpu")
  tuned <- ferry_train(
    base,
    train$text,
    train$verdict,
    learn_rate = 1e-4,
    epochs = 6,
    batch_size = 16
  )
  right <- accuracy(tuned, test$text, test$verdict)
  moved <- max(abs(predict(ferry_cut(tuned), "A") - predict(base, "A")))
  c(
    report("MiniLM tuned whole: accuracy held out", right, right >= 0.9),
    report("MiniLM tuned whole: change in an embedding", moved, moved > 1e-3)
  )
}

count_workers <- function() {
  family <- ps::ps_children(ps::ps_handle(), recursive = TRUE)
  sum(startsWith(vapply(family, ps::ps_name, ""), "ferry-worker"))
}

tune_mlp <- function(where) {
  spec <- parsnip::mlp(
    "classification",
    "ferry",
    hidden_units = tune::tune(),
    learn_rate = tune::tune(),
    epochs = 30
  )
  set.seed(1)
  folds <- rsample::vfold_cv(iris, 3)
  before <- count_workers()
  results <- tune::tune_grid(spec, Species ~ ., folds, grid = 3)
  left <- count_workers() - before
  best <- tune::show_best(results, metric = "accuracy")$mean[[1]]
  c(
    report(paste("tune_grid()", where, "best accuracy"), best, best > 0.92),
    report(paste("tune_grid()", where, "workers left"), left, left <= 0)
  )
}

in_parallel <- function(code) {
  future::plan(future::multisession, workers = 2)
  on.exit(future::plan(future::sequential))
  code
}

checks <- list(
  resnet = tune_resnet,
  minilm = tune_minilm,
  grid = \() tune_mlp("here:"),
  parallel = \() in_parallel(tune_mlp("in parallel:"))
)
chosen <- commandArgs(trailingOnly = TRUE)
checks <- if (length(chosen) > 0) checks[chosen] else checks
passed <- unlist(lapply(checks, \(check) check()))
cat(sum(passed), "passed,", sum(!passed), "failed\n")
quit(status = !all(passed))
