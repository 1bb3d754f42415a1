# Networks that tools/peers/training.py trained in PyTorch, with these settings.

peer_optimizers <- list(
  adamw = list(learn_rate = 0.003),
  sgd = list(learn_rate = 0.05, momentum = 0.9, penalty = 0.01)
)

train_as_peer <- function(model, case, optimizer) {
  y <- case$input[[2]]
  is_numeric <- identical(dim(y), dim(case$expected[[1]]))
  rlang::exec(
    ferry_train,
    model,
    case$input[[1]],
    if (is.null(dim(y))) factor(y) else y,
    loss = if (is_numeric) "mse" else "cross_entropy",
    optimizer = optimizer,
    epochs = 2,
    batch_size = 5,
    shuffle = FALSE,
    !!!peer_optimizers[[optimizer]]
  )
}

# Relative to how far PyTorch's answers moved, so that no training at all is 1.
training_error <- function(trained, case, optimizer) {
  before <- case$expected[[1]]
  after <- case$expected[[1 + match(optimizer, names(peer_optimizers))]]
  answers <- unname(predict(trained, case$input[[1]]))
  relative_error(answers - before, after - before)
}
