test_that("networks train as in PyTorch, with each optimiser", {
  stems <- list_cases(test_path("fixtures", "training"))
  expect_length(stems, 3)
  for (stem in stems) {
    case <- read_case(stem)
    model <- ferry_load(case$path, "cpu")
    for (optimizer in names(peer_optimizers)) {
      trained <- train_as_peer(model, case, optimizer)
      error <- training_error(trained, case, optimizer)
      expect_lt(error, 1e-3, label = paste(basename(stem), optimizer))
      ferry_close(trained)
    }
    ferry_close(model)
  }
})

test_that("imported dropout drops by the seed while a model trains", {
  keras <- withr::local_tempdir()
  utils::unzip(test_path("fixtures", "keras.zip"), exdir = keras)
  from_keras <- read_case(file.path(keras, "classifier-2"))
  from_keras$path <- paste0(from_keras$path, ".h5")
  from_mxnet <- list(
    path = ferry_example("fashion"),
    input = readRDS(ferry_example("fashion-test"))$images[
      1:2,
      ,
      ,
      ,
      drop = FALSE
    ]
  )
  from_torch7 <- read_case(test_path("fixtures", "torch7", "resnet-cuda"))
  for (case in list(from_keras, from_mxnet, from_torch7)) {
    x <- case$input
    model <- ferry_load(case$path, "cpu")
    y <- 0 * predict(model, x)
    answers_after <- function(seed) {
      withr::local_seed(seed)
      trained <- ferry_train(model, x, y, epochs = 2, shuffle = FALSE)
      on.exit(ferry_close(trained))
      predict(trained, x)
    }
    first <- answers_after(1)
    expect_identical(answers_after(1), first)
    expect_gt(relative_error(answers_after(2), first), 1e-5)
    ferry_close(model)
  }
})
