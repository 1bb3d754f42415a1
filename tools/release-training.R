# For release-fixtures.R: trained models, and runs that were interrupted.

data <- blobs(80)
file.copy(two_layer_onnx(), "dense.onnx")
plain <- plain_sgd(data$x, data$y, rep(0.1, 30), 8)

runs <- list()
# The `arguments` are for ferry_train(), and its 17th step is never taken.
keep_run <- function(name, arguments, expected = NULL) {
  train <- function(...) {
    withr::local_seed(1)
    withr::local_options(ferry.chunk_bytes = 4096)
    rlang::exec(ferry_train, ferry_load("dense.onnx", "cpu"), !!!arguments, ...)
  }
  model <- train(learn_rate = 0.1)
  breaking <- \(step) if (step == 17) rlang::interrupt() else 0.1
  path <- paste0(name, ".checkpoint")
  tryCatch(train(learn_rate = breaking, checkpoint = path), interrupt = list)
  bytes <- readBin(path, raw(), 1e4)
  stopifnot(length(grepRaw('position\\\\*":[1-9]', bytes)) > 0)
  runs[[path]] <<- list(
    arguments = arguments,
    expected = expected %||%
      list(outputs = predict(model, data$x), losses = ferry_history(model)$loss)
  )
  model
}

arguments <- c(data, epochs = 3, batch_size = 8)
in_order <- c(arguments, optimizer = "sgd", shuffle = FALSE)
model <- keep_run("sgd", in_order, plain)
keep_feature("trained", model, data$x, plain$outputs, losses = plain$losses)

# Only ferry knows its order of rows, so this answer is its unbroken run's.
keep_run("adamw", c(arguments, validation = 0.1, patience = 5))

# Without a hidden layer, it finds lm()'s fit.
formula <- mpg ~ log(hp) + wt
model <- ferry_mlp(formula, mtcars, integer(), learn_rate = 0.1, epochs = 200)
expected <- cbind(fitted(lm(formula, mtcars)))
keep_feature("mlp", model, mtcars[c("hp", "wt")], expected, 1e-4)
