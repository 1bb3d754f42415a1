x <- matrix(3 * sin(1:18), 6)
first <- matrix(cos(1:9), 3)
second <- matrix(sin(2 * 1:9), 3)
softmax <- \(z) exp(z) / rowSums(exp(z))
p <- softmax(x %*% first)
q <- softmax(x %*% second)

# The logits "a" and "b", their softmaxes "p" and "q", and then the nodes.
ensemble <- function(..., weights = list()) {
  ferry_load(write_onnx(
    list(
      onnx_node("MatMul", c("x", "first"), "a"),
      onnx_node("MatMul", c("x", "second"), "b"),
      onnx_node("Softmax", "a", "p"),
      onnx_node("Softmax", "b", "q"),
      ...
    ),
    onnx_port("x", c(NA, 3)),
    weights = c(list(first = first, second = second, one = 1), weights)
  ))
}

expect_link <- function(model, link, expected) {
  expect_equal(unname(predict(model, x, "prob")), expected, tolerance = 1e-5)
  expect_output(print(model), paste0("Link +", link))
  ferry_close(model)
}

test_that("means of probabilities are not squashed again", {
  model <- ensemble(onnx_node("Mean", c("p", "q"), "y"))
  expect_link(model, "identity", (p + q) / 2)
  model <- ensemble(
    onnx_node("Add", c("p", "q"), "sum"),
    onnx_node("Div", c("sum", "two"), "y"),
    weights = list(two = 2)
  )
  expect_link(model, "identity", (p + q) / 2)
  shares <- c(0.1, 0.5, 0.8)
  model <- ensemble(
    onnx_node("Mul", c("p", "shares"), "left"),
    onnx_node("Mul", c("q", "rest"), "right"),
    onnx_node("Add", c("left", "right"), "y"),
    weights = list(shares = shares, rest = 1 - shares)
  )
  expect_link(model, "identity", t(t(p) * shares + t(q) * (1 - shares)))
  stacked <- function(last) {
    ensemble(
      onnx_node("Concat", c("p", "q"), "both", axis = 1),
      onnx_node("Reshape", c("both", "shape"), "stack"),
      onnx_node("Mul", c("stack", "shares"), "weighted"),
      last,
      weights = list(shape = c(-1L, 2L, 3L), shares = rbind(0.3, 0.7), on = 1L)
    )
  }
  mean <- onnx_node("ReduceMean", "stack", "y", axes = I(1), keepdims = 0)
  expect_link(stacked(mean), "identity", (p + q) / 2)
  sum <- onnx_node("ReduceSum", c("weighted", "on"), "y", keepdims = 0)
  expect_link(stacked(sum), "identity", 0.3 * p + 0.7 * q)
  gate <- plogis(x %*% first[, 1])[, 1]
  model <- ensemble(
    onnx_node("MatMul", c("x", "column"), "z"),
    onnx_node("Sigmoid", "z", "gate"),
    onnx_node("Sub", c("one", "gate"), "rest"),
    onnx_node("Mul", c("gate", "p"), "left"),
    onnx_node("Mul", c("rest", "q"), "right"),
    onnx_node("Add", c("left", "right"), "y"),
    weights = list(column = first[, 1, drop = FALSE])
  )
  expect_link(model, "identity", gate * p + (1 - gate) * q)
})

test_that("probabilities are known however they are written", {
  model <- ensemble(
    onnx_node("LogSoftmax", "a", "z"),
    onnx_node("Exp", "z", "y")
  )
  expect_link(model, "identity", p)
  model <- ensemble(
    onnx_node("Exp", "a", "powers"),
    onnx_node("ReduceSum", c("powers", "on"), "sum"),
    onnx_node("Div", c("powers", "sum"), "y"),
    weights = list(on = 1L)
  )
  expect_link(model, "identity", p)
  model <- ensemble(
    onnx_node("Neg", "a", "z"),
    onnx_node("Exp", "z", "odds"),
    onnx_node("Add", c("odds", "one"), "sum"),
    onnx_node("Reciprocal", "sum", "y")
  )
  expect_link(model, "identity", plogis(x %*% first))
  model <- ensemble(
    onnx_node("Gather", c("p", "last"), "z", axis = 1),
    onnx_node("Sub", c("one", "z"), "y"),
    weights = list(last = 2L)
  )
  expect_link(model, "identity", cbind(p[, 3], 1 - p[, 3]))
})

test_that("so are an ordinal model's steps, and a mean taken in logarithms", {
  model <- ensemble(
    onnx_node("MatMul", c("x", "column"), "z"),
    onnx_node("Add", c("z", "one"), "next"),
    onnx_node("Sigmoid", "z", "low"),
    onnx_node("Sigmoid", "next", "high"),
    onnx_node("Sub", c("high", "low"), "step"),
    onnx_node("Sub", c("one", "high"), "rest"),
    onnx_node("Concat", c("low", "step", "rest"), "y", axis = 1),
    weights = list(column = first[, 1, drop = FALSE])
  )
  below <- plogis(outer(drop(x %*% first[, 1]), c(-Inf, 0, 1, Inf), "+"))
  expect_link(model, "identity", below[, -1] - below[, -4])
  model <- ensemble(
    onnx_node("Concat", c("a", "b"), "both", axis = 1),
    onnx_node("Reshape", c("both", "shape"), "stack"),
    onnx_node("LogSoftmax", "stack", "logs"),
    onnx_node("ReduceLogSumExp", "logs", "sum", axes = I(1), keepdims = 0),
    onnx_node("Sub", c("sum", "count"), "mean"),
    onnx_node("Exp", "mean", "y"),
    weights = list(shape = c(-1L, 2L, 3L), count = log(2))
  )
  expect_link(model, "identity", (p + q) / 2)
})

test_that("scores that could leave 0 to 1 are still squashed", {
  model <- ensemble(onnx_node("Mean", c("a", "b"), "y"))
  expect_link(model, "softmax", softmax(x %*% (first + second) / 2))
  model <- ensemble(onnx_node("MatMul", c("p", "second"), "y"))
  expect_link(model, "softmax", softmax(p %*% second))
  model <- ensemble(onnx_node("Add", c("p", "b"), "y"))
  expect_link(model, "softmax", softmax(p + x %*% second))
  model <- ensemble(onnx_node("Sub", c("p", "q"), "y"))
  expect_link(model, "softmax", softmax(p - q))
  model <- ensemble(onnx_node("Log", "p", "y"))
  expect_link(model, "softmax", p)
  model <- ensemble(onnx_node("Mean", c("p", "q"), "y"))
  stated <- ferry_annotate(model, link = "sigmoid")
  expect_link(stated, "sigmoid\n", plogis((p + q) / 2))
})

test_that("what only looked like a probability is an error", {
  model <- ensemble(
    onnx_node("Sigmoid", "a", "z"),
    onnx_node("CumSum", c("z", "on"), "y"),
    weights = list(on = 1L)
  )
  expect_error(predict(model, x, "prob"), "link", class = "ferry_error_input")
  sums <- t(apply(plogis(x %*% first), 1, cumsum))
  expect_link(ferry_annotate(model, link = "softmax"), "softmax", softmax(sums))

  skip_if_not_installed("arrow")
  source <- local_shards(as.data.frame(x), 1)
  expect_score_error(model, source, "input", "link", type = "prob")
  model <- ensemble(onnx_node("Mean", c("p", "q"), "y"))
  scores <- scores_of(model, source, type = "prob")
  expect_equal(predictions_in(scores), (p + q) / 2, tolerance = 1e-5)
})

test_that("a fit to numbers with a linear output has no classes", {
  for (package in c("arrow", "nnet", "neuralnet")) {
    skip_if_not_installed(package)
  }
  data <- as.data.frame(scale(mtcars))
  fits <- withr::with_seed(1, {
    list(
      nnet::nnet(mpg ~ wt, data, size = 2, linout = TRUE, trace = FALSE),
      nnet::nnet(data["wt"], data[1:2], size = 2, linout = TRUE, trace = FALSE),
      neuralnet::neuralnet(mpg ~ wt, data, threshold = 1),
      neuralnet::neuralnet(exp(mpg) + exp(hp) ~ wt, data, threshold = 5)
    )
  })
  expect_refusal <- \(code) {
    expect_error(code, "numeric outcome", class = "ferry_error_input")
  }
  for (fit in fits) {
    model <- as_ferry(fit)
    expect_refusal(predict(model, data["wt"], "class"))
    expect_refusal(augment(model, data["wt"], type = "prob"))
    expect_false(".pred_class" %in% names(augment(model, data["wt"])))
    ferry_close(model)
  }
  for (ending in c(".ferry", ".onnx")) {
    path <- withr::local_tempfile(fileext = ending)
    ferry_save(as_ferry(fits[[1]]), path)
    model <- ferry_load(path)
    expect_refusal(predict(model, data["wt"], "prob"))
    expect_output(print(model), "Link +none")
  }
  dest <- local_dest()
  expect_refusal(ferry_score(model, local_shards(data), dest, type = "class"))
  expect_false(dir.exists(dest))
  stated <- ferry_annotate(model, link = "sigmoid")
  expect_equal(
    predict(stated, data["wt"], "prob")[, 2],
    plogis(predict(fits[[1]], data)[, 1]),
    tolerance = 1e-5
  )
})

test_that("class names that repeat are made unique", {
  model <- ferry_load(linear_onnx(diag(4)))
  named <- ferry_annotate(model, classes = c("a", "a.1", "a", "b"))
  unique <- c("a", "a.1", "a.2", "b")
  expect_identical(predict(named, diag(4), "class"), factor(unique))
  expect_named(
    augment(named, diag(4))[-(1:5)],
    paste0(".pred_", unique)
  )
  expect_error(
    ferry_annotate(model, features = c("a", "a", "b", "c")),
    class = "ferry_error_input"
  )

  # As in a file that another program wrote.
  named$annotations$classes <- c("a", "a.1", "a", "b")
  for (ending in c(".ferry", ".onnx")) {
    path <- withr::local_tempfile(fileext = ending)
    ferry_save(named, path)
    classes <- predict(ferry_load(path), diag(4), "class")
    expect_identical(levels(classes), unique)
  }
  zip <- c(
    onnx_node("ZipMap", "x", "y", classlabels_int64s = I(c(7, 7, 9))),
    pb(7, "ai.onnx.ml")
  )
  path <- write_onnx(list(zip), onnx_port("x", c(NA, 3)))
  opset <- pb(8, c(pb(1, "ai.onnx.ml"), pb(2, 1)))
  writeBin(c(readBin(path, "raw", 1e4), opset), path)
  classes <- predict(ferry_load(path), diag(3), "class")
  expect_identical(classes, factor(c("7", "7.1", "9")))

  skip_if_not_installed("nnet")
  y <- `colnames<-`(diag(3), c("a", "b", "a"))
  fit <- nnet::nnet(diag(3), y, size = 1, softmax = TRUE, trace = FALSE)
  answer <- predict(as_ferry(fit), diag(3), "prob")
  expect_identical(colnames(answer), c("a", "b", "a.1"))
})

test_that("neuralnet's classes are right whichever label comes first", {
  skip_if_not_installed("neuralnet")
  data <- data.frame(kind = rep(c("c", "a", "b"), 5), diag(3)[rep(1:3, 5), ])
  fit <- withr::with_seed(1, {
    neuralnet::neuralnet(kind ~ ., data, hidden = 3, linear.output = FALSE)
  })
  classes <- predict(as_ferry(fit), data, "class")
  expect_identical(as.character(classes), data$kind)
})

test_that("a share of a sum is a probability, however it is divided", {
  shares <- function(...) {
    ensemble(
      ...,
      onnx_node("ReduceSum", c("parts", "on"), "sum"),
      onnx_node("Reciprocal", "sum", "inverse"),
      onnx_node("Mul", c("inverse", "parts"), "y"),
      weights = list(on = 1L)
    )
  }
  expect_link(shares(onnx_node("Exp", "a", "parts")), "identity", p)
  squares <- (x %*% first)^2
  model <- shares(onnx_node("Mul", c("a", "a"), "parts"))
  expect_link(model, "identity", proportions(squares, 1))
  model <- shares(
    onnx_node("Mul", c("a", "a"), "square"),
    onnx_node("Add", c("square", "one"), "more"),
    onnx_node("Div", c("one", "more"), "parts")
  )
  expect_link(model, "identity", proportions(1 / (1 + squares), 1))
})
