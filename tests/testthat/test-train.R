data <- blobs()
x <- data$x
y <- data$y
model <- two_layer_model()
named <- ferry_annotate(model, classes = c("a", "b", "c"))

train_in_order <- function(model, x, y, ...) {
  ferry_train(
    model,
    x,
    y,
    optimizer = "sgd",
    epochs = 2,
    batch_size = 16,
    shuffle = FALSE,
    ...
  )
}

test_that("training takes plain R's steps, and records its losses", {
  trained <- train_in_order(model, x, y, learn_rate = \(step) 0.5 / step)
  expected <- plain_sgd(x, y, 0.5 / 1:8, 16)
  expect_lt(relative_error(predict(trained, x), expected$outputs), 1e-5)
  history <- ferry_history(trained)
  expect_named(history, c("epoch", "loss", "accuracy"))
  expect_equal(history$loss, expected$losses, tolerance = 1e-5)

  probabilities <- predict(trained, x, "prob")
  expect_identical(colnames(probabilities), c("a", "b", "c"))
  expect_lt(relative_error(probabilities, softmax_rows(expected$outputs)), 1e-5)
})

test_that("numbers are fitted by their mean squared error", {
  trained <- train_in_order(model, x, x[, 1:3], learn_rate = 0.1)
  expected <- plain_sgd(x, x[, 1:3], rep(0.1, 8), 16)
  expect_lt(relative_error(predict(trained, x), expected$outputs), 1e-5)
  expect_equal(ferry_history(trained)$loss, expected$losses, tolerance = 1e-5)
})

test_that("only the layers that are asked for train", {
  expected <- plain_sgd(x, y, rep(0.5, 8), 16, trains_first = FALSE)$outputs
  for (layers in c("head", "v2a")) {
    trained <- train_in_order(model, x, y, learn_rate = 0.5, layers = layers)
    expect_lt(relative_error(predict(trained, x), expected), 1e-5)
  }
  expect_input_error(ferry_train(model, x, y, layers = "v9"), "v9")
})

test_that("a final softmax is taken into the loss, and is not applied twice", {
  soft <- two_layer_model(last = "Softmax")
  trained <- train_in_order(soft, x, y, learn_rate = 0.5)
  expected <- softmax_rows(plain_sgd(x, y, rep(0.5, 8), 16)$outputs)
  expect_lt(relative_error(predict(trained, x, "prob"), expected), 1e-5)

  wanted <- diag(3)[as.integer(y), ]
  from_array <- train_in_order(
    soft,
    x,
    wanted,
    learn_rate = 0.5,
    loss = "cross_entropy"
  )
  expect_lt(relative_error(predict(from_array, x, "prob"), expected), 1e-5)
})

test_that("the model's classes are matched by name", {
  backwards <- factor(y, c("c", "b", "a"))
  trained <- train_in_order(named, x, backwards, learn_rate = 0.5)
  expected <- plain_sgd(x, y, rep(0.5, 8), 16)$outputs
  expect_lt(relative_error(predict(trained, x), expected), 1e-5)
  expect_identical(levels(predict(trained, x, "class")), c("a", "b", "c"))

  some <- which(y != "a")[1:32]
  trained <- train_in_order(named, x[some, ], factor(y[some]), learn_rate = 0.5)
  expected <- plain_sgd(x[some, ], y[some], rep(0.5, 4), 16)$outputs
  expect_lt(relative_error(predict(trained, x[some, ]), expected), 1e-5)
})

test_that("other classes, or numbers, give a classifier a new head", {
  withr::local_seed(1)
  is_a <- factor(y == "a", labels = c("no", "yes"))
  trained <- ferry_train(named, x, is_a, learn_rate = 0.05)
  expect_identical(colnames(predict(trained, x, "prob")), c("no", "yes"))
  expect_gt(accuracy_of(trained, x, is_a), 0.85)

  trained <- ferry_train(named, x, x[, 1], learn_rate = 0.05, epochs = 30)
  expect_gt(cor(predict(trained, x, "response")[, 1], x[, 1]), 0.9)
  expect_input_error(predict(trained, x, "class"), "predicts numbers")

  expect_input_error(ferry_train(model, x, x[, 1:2]), "shape")
})

test_that("a text model is tuned whole, and gains a head", {
  withr::local_seed(1)
  texts <- rep(c("the ferry sails", "anna", "new york", "to the cafe"), 4)
  kind <- factor(rep(c("boat", "other", "other", "boat"), 4))
  for (layers in c("all", "head")) {
    trained <- ferry_train(
      text_model(masked_mean),
      texts,
      kind,
      layers = layers,
      learn_rate = 0.2,
      epochs = 20,
      batch_size = 8
    )
    losses <- ferry_history(trained)$loss
    expect_lt(losses[[20]], losses[[1]])
    expect_identical(levels(predict(trained, texts, "class")), levels(kind))
    if (layers == "all") {
      expect_identical(predict(trained, texts, "class"), kind)
    }
  }
})

test_that("a mask holds the numbers of classes", {
  withr::local_seed(1)
  images <- array(rnorm(8 * 2 * 9), c(8, 2, 3, 3))
  mask <- 1 * (images[, 2, , ] > images[, 1, , ])
  path <- build_onnx(
    \(op) op("Conv", "x", array(1:4 / 8, c(2, 2, 1, 1))),
    onnx_port("x", c(NA, 2, 3, 3))
  )
  train <- function(mask) {
    model <- ferry_load(path)
    ferry_train(model, images, mask, loss = "cross_entropy", learn_rate = 0.1)
  }
  scores <- predict(train(mask), images)
  expect_gt(mean((scores[, 2, , ] > scores[, 1, , ]) == mask), 0.9)
  expect_input_error(train(mask / 2), "numbers of classes")
})

test_that("a batch norm that sees only part of a batch is warned of", {
  build <- function(op) {
    z <- op("Gemm", "x", some_weights(4, 2048))
    ones <- rep(1, 2048)
    z <- op("BatchNormalization", z, ones, 0 * ones, 0 * ones, ones)
    op("Gemm", op("Relu", z), some_weights(2048, 3))
  }
  tight <- ferry_load(build_onnx(build), memory_limit = 6e7)
  many <- blobs(4000)
  warning <- expect_warning(
    ferry_train(tight, many$x, many$y, batch_size = 4000, epochs = 1),
    class = "ferry_warning_batch_norm"
  )
  expect_lt(warning$part, 4000)
  # A batch is never larger than the data.
  expect_no_warning(ferry_train(tight, x, y, batch_size = 1e9, epochs = 1))
})

test_that("set.seed() repeats a run", {
  answer <- function(seed) {
    withr::local_seed(seed)
    predict(ferry_train(model, x, y, epochs = 2, reset = TRUE), x)
  }
  expect_identical(answer(1), answer(1))
  expect_false(identical(answer(1), answer(2)))
})

test_that("patience stops early, and keeps the best weights", {
  other <- blobs(30, seed = 2)
  # From the third epoch on, the steps are far too long.
  rate <- \(step) if (step <= 8) 0.5 else 50
  trained <- ferry_train(
    model,
    x,
    y,
    optimizer = "sgd",
    learn_rate = rate,
    batch_size = 16,
    shuffle = FALSE,
    validation = other,
    patience = 2
  )
  history <- ferry_history(trained)
  expect_identical(history$epoch, 1:4)
  expect_identical(attr(history, "kept"), 2L)
  expected <- plain_sgd(x, y, rep(0.5, 8), 16)$outputs
  expect_lt(relative_error(predict(trained, x), expected), 1e-5)

  own <- predict(trained, other$x, "prob")[cbind(1:30, as.integer(other$y))]
  expect_equal(history$validation_loss[[2]], -mean(log(own)), tolerance = 1e-5)
  expect_equal(
    history$validation_accuracy[[2]],
    accuracy_of(trained, other$x, other$y)
  )
  withr::local_pdf(NULL)
  expect_identical(plot(history, main = "Blobs"), history)
  expect_identical(par("mfrow"), c(1L, 1L))
})

test_that("rows with NA are left out, and counted", {
  gappy <- rbind(c(1, NA, 1, 1), x, 1)
  labels <- factor(c("a", as.character(y), NA))
  warning <- expect_warning(
    trained <- train_in_order(model, gappy, labels, learn_rate = 0.5),
    class = "ferry_warning_rows"
  )
  expect_equal(c(warning$inputs, warning$outcomes), c(1, 1))
  expected <- plain_sgd(x, y, rep(0.5, 8), 16)$outputs
  expect_lt(relative_error(predict(trained, x), expected), 1e-5)
})

test_that("the result is an ordinary model", {
  base <- two_layer_model(threads = 1, memory_limit = 1e9) |>
    ferry_annotate(features = c("p", "q", "r", "s"), center = 1:4, scale = 2)
  frame <- data.frame(kind = y, s = x[, 4], p = x[, 1], q = x[, 2], r = x[, 3])
  trained <- train_in_order(base, frame, NULL, outcome = "kind", learn_rate = 1)
  expected <- plain_sgd(t(t(x) - 1:4) / 2, y, rep(1, 8), 16)$outputs
  settings <- c("device", "threads", "memory_limit", "precision")
  expect_identical(trained$options[settings], base$options[settings])
  expect_output(print(trained), "Training +2 epochs, loss")

  copies <- list(
    trained,
    unserialize(serialize(trained, NULL)),
    saved_copy(trained),
    saved_copy(trained, ".onnx")
  )
  for (copy in copies) {
    expect_lt(relative_error(predict(copy, frame), expected), 1e-5)
    expect_identical(ferry_history(copy), ferry_history(trained))
  }
  again <- ferry_train(trained, frame, outcome = "kind", epochs = 1)
  expect_identical(nrow(ferry_history(again)), 1L)
  expect_identical(ferry_history(saved_copy(again)), ferry_history(again))
  expect_input_error(ferry_history(ferry_cut(again)), "no history")
})

test_that("a failure leaves the model untouched, and nothing behind", {
  skip_if_not_installed("ps")
  before <- predict(model, x)
  pid <- ferry_status(model)$pid
  workers <- live_workers()
  files <- list.files(tempdir(), all.files = TRUE)
  expect_error(
    ferry_train(model, x, x[, 1:3], optimizer = "sgd", learn_rate = 1e20),
    class = "ferry_error_training"
  )
  killer <- function(step) {
    if (step == 3) {
      send_signal(setdiff(live_workers(), workers), "KILL")
    }
    0.1
  }
  expect_error(
    ferry_train(model, x, y, layers = "head", learn_rate = killer),
    class = "ferry_error_crash"
  )
  expect_length(setdiff(live_workers(), workers), 0)
  expect_length(setdiff(list.files(tempdir(), all.files = TRUE), files), 0)
  expect_identical(predict(model, x), before)
  expect_identical(ferry_status(model)$pid, pid)
})

test_that("wrong arguments are refused by name", {
  wrong <- list(
    epoch = 1,
    layers = 1,
    loss = "hinge",
    optimizer = "adam",
    learn_rate = -1,
    learn_rate = \() 1,
    learn_rate = \(step) NA,
    penalty = Inf,
    momentum = 1,
    epochs = 0,
    batch_size = NULL,
    shuffle = NA,
    patience = 2,
    reset = "yes",
    checkpoint = tempdir()
  )
  for (i in seq_along(wrong)) {
    expect_input_error(
      do.call(ferry_train, c(list(model, x, y), wrong[i])),
      paste0("`", names(wrong)[[i]])
    )
  }
  expect_input_error(ferry_train(model), "`x` is absent")
})

test_that("the progress bar shows the epoch, the loss and the time left", {
  withr::local_options(cli.progress_show_after = 0)
  shown <- character()
  local_mocked_bindings(
    cli_progress_bar = \(...) "bar",
    cli_progress_update = \(status, ...) shown <<- c(shown, status),
    .package = "cli"
  )
  trained <- ferry_train(model, x, y, epochs = 2, validation = data)
  first <- ferry_history(trained)[1, ]
  expected <- sprintf(
    "[======      ] epoch 2/2 | loss %.3g | validation %.3g | ",
    first$loss,
    first$validation_loss
  )
  expect_true(any(startsWith(shown, expected) & endsWith(shown, " s left")))
})

test_that("a model that states that it gives probabilities trains on them", {
  fit <- stats::glm(am ~ wt, stats::binomial("probit"), mtcars)
  model <- as_ferry(fit)
  same <- ferry_train(model, mtcars, outcome = "am", learn_rate = 0, epochs = 1)
  expect_equal(ferry_history(same)$loss, fit$deviance / 64, tolerance = 1e-6)
  expect_equal(
    predict(same, mtcars, "prob")[, 2],
    stats::fitted(fit),
    tolerance = 1e-6,
    ignore_attr = TRUE
  )
})
