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
