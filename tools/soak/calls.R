# The kinds of call that the soak makes. Each gives whether its answer was
# right: that of MXNet or nnet, or else the one that it gave in a calm.
library(ferry)

hub <- \(name) file.path("tests/testthat/fixtures/hub", name)
test <- readRDS(ferry_example("fashion-test"))
fit <- nnet::nnet(Species ~ ., iris, size = 4, trace = FALSE)
models <- list(
  fashion = ferry_load(ferry_example("fashion")),
  flowers = as_ferry(fit),
  sentences = ferry_load(hub("sentence-mean")),
  photos = ferry_load(hub("resnet"))
)

is_near <- function(answer, expected) {
  identical(dim(answer), dim(expected)) && max(abs(answer - expected)) < 1e-5
}

some_images <- function() {
  count <- sample(c(1, 7, 100, 400), 1, prob = c(8, 8, 2, 1))
  rows <- sample(100, count, replace = TRUE)
  list(
    x = test$images[rows, , , , drop = FALSE],
    expected = test$mxnet[rows, , drop = FALSE]
  )
}

predicts_images <- function(model) {
  case <- some_images()
  is_near(predict(model, case$x, timeout = 0.5), case$expected)
}

closing <- function(model, use) {
  force(model)
  on.exit(ferry_close(model))
  use(model)
}

# A call whose answer must stay what it was before the storm.
steady <- function(answer) {
  expected <- answer()
  \() is_near(answer(), expected)
}

# Of several requests, some are collected, and the rest are dropped.
in_background <- function() {
  cases <- replicate(3, some_images(), simplify = FALSE)
  submit <- \(case) ferry_submit(models$fashion, case$x, timeout = 0.5)
  requests <- lapply(cases, submit)
  ferry_cancel(ferry_submit(models$fashion, test$images))
  is_right <- \(i) is_near(ferry_collect(requests[[i]]), cases[[i]]$expected)
  (runif(1) < 0.5 || predicts_images(models$fashion)) &&
    all(vapply(sample(3, sample(3, 1)), is_right, NA))
}

# Whatever stops a save, the file at this path stays whole.
saved <- tempfile(fileext = ".ferry")
ferry_save(models$fashion, saved)

# These two resume what the storm has stopped, and begin anew once they finish.
flowers_csv <- tempfile(fileext = ".csv")
write.csv(iris, flowers_csv, row.names = FALSE)
scores <- tempfile()
score <- function() {
  ferry_score(models$flowers, flowers_csv, scores, type = "prob")
  parts <- list.files(scores, "parquet$", full.names = TRUE)
  rows <- lapply(parts, arrow::read_parquet, mmap = FALSE)
  suspendInterrupts(unlink(scores, recursive = TRUE))
  answer <- do.call(rbind, rows)[paste0(".pred_", levels(iris$Species))]
  is_near(as.matrix(answer), predict(fit, iris))
}

checkpoint <- tempfile()
train <- function() {
  trained <- withr::with_seed(
    1,
    ferry_train(models$flowers, iris, iris$Species, checkpoint = checkpoint)
  )
  unlink(checkpoint)
  closing(trained, \(model) predict(model, iris))
}

texts <- c("the cat sat", "a dog", "", "and so on")

kind <- \(weight, call) list(weight = weight, call = call)
calls <- list(
  array = kind(30, \() predicts_images(models$fashion)),
  submit = kind(6, in_background),
  run = kind(10, function() {
    case <- some_images()
    answer <- ferry_run(models$fashion, list(data = case$x), timeout = 0.5)
    is_near(answer[[1]], case$expected)
  }),
  table = kind(25, function() {
    rows <- iris[sample(150, sample(20, 1)), ]
    is_near(predict(models$flowers, rows, timeout = 0.5), predict(fit, rows))
  }),
  text = kind(20, steady(\() predict(models$sentences, texts, timeout = 0.5))),
  photo = kind(3, steady(\() predict(models$photos, hub("photo.png")))),
  load = kind(1, \() closing(ferry_load(saved), predicts_images)),
  save = kind(1, \() !is.null(ferry_save(models$fashion, saved))),
  copy = kind(1, function() {
    closing(unserialize(serialize(models$fashion, NULL)), predicts_images)
  }),
  # This leaves room for only a few examples at a time.
  limited = kind(1, function() {
    closing(ferry_load(saved, memory_limit = 12e6), predicts_images)
  }),
  quantize = kind(0.5, steady(function() {
    closing(ferry_quantize(models$fashion), \(x) predict(x, test$images))
  })),
  train = kind(1, steady(train)),
  score = kind(0.5, score)
)
