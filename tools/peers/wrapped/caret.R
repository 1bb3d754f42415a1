# caret's methods, interfaces and preProcess.

once <- \(...) trainControl("none", ...)
unit <- data.frame(size = 3, decay = 1)
methods <- list(
  lm = list(outcomes = "y"),
  glm = list(outcomes = c("y", "two")),
  glmStepAIC = list(outcomes = "two", trace = 0),
  glmnet = list(tuneGrid = data.frame(alpha = 0.5, lambda = 0.017)),
  nnet = list(tuneGrid = unit, trace = FALSE, maxit = 30),
  multinom = list(
    outcomes = c("two", "three"),
    tuneGrid = unit["decay"],
    trace = FALSE
  ),
  ranger = list(num.trees = 15)
)
for (method in names(methods)) {
  settings <- methods[[method]]
  outcomes <- settings$outcomes %||% c("y", "two", "three")
  settings$outcomes <- NULL
  for (outcome in outcomes) {
    if (method == "ranger") {
      rule <- if (outcome == "y") "variance" else "gini"
      settings$tuneGrid <- data.frame(
        mtry = 2,
        splitrule = rule,
        min.node.size = 5
      )
    }
    add <- function(how, ...) {
      control <- once(classProbs = outcome != "y")
      arguments <- c(list(..., method = method, trControl = control), settings)
      add_fit(
        paste0("caret's ", method, " for ", outcome, ": ", how),
        do.call(caret::train, arguments)
      )
    }
    add(
      "formula",
      reformulate(c("a * shop", "log(b)", "size", "flag"), outcome),
      data = train,
      preProcess = c("center", "scale")
    )
    add(
      "x and y",
      train[c(plain, if (method != "glmnet") "colour")],
      train[[outcome]],
      preProcess = "range"
    )
    recipe <- recipe(reformulate(c(plain, "shop"), outcome), train) |>
      step_YeoJohnson(b) |>
      step_dummy(shop)
    add("recipe", recipe, data = train)
  }
}

treatments <- list(
  c("BoxCox", "center"),
  c("YeoJohnson", "scale"),
  "expoTrans",
  "invHyperbolicSine",
  c("zv", "nzv", "corr", "center", "scale"),
  c("zv", "pca"),
  c("zv", "pca", "spatialSign"),
  c("zv", "spatialSign"),
  c("zv", "medianImpute", "range"),
  c("zv", "medianImpute", "YeoJohnson", "pca")
)
for (treatment in treatments) {
  has_gaps <- "medianImpute" %in% treatment
  columns <- c(plain, "share", "twin", if ("zv" %in% treatment) "constant")
  training <- if (has_gaps) holed_train else train
  add_fit(
    paste("preProcess:", toString(treatment)),
    caret::train(
      training[columns],
      training$y,
      "nnet",
      preProcess = treatment,
      trControl = once(),
      tuneGrid = unit,
      linout = TRUE,
      trace = FALSE,
      maxit = 30
    ),
    if (has_gaps) holed else test
  )
}
add_fit(
  "caret's formula that leaves out a factor",
  caret::train(
    y ~ a + size + shop - shop,
    train,
    method = "lm",
    trControl = once()
  )
)
add_fit(
  "caret's best tuning",
  caret::train(
    three ~ a + b + colour,
    train,
    method = "glmnet",
    tuneLength = 3,
    trControl = trainControl("cv", 2, classProbs = TRUE)
  )
)
add_fit(
  "caret's bounds",
  caret::train(
    y ~ a + b,
    train,
    method = "lm",
    trControl = once(predictionBounds = c(1.1, 1.6))
  )
)
add_fit(
  "caret's limits",
  caret::train(
    y ~ a + b,
    train,
    method = "lm",
    trControl = once(predictionBounds = c(TRUE, FALSE))
  ),
  transform(test, b = b * 9)
)
add_fit(
  "caret's changed outcome",
  caret::train(
    step_log(numbers, y, b),
    train,
    method = "lm",
    trControl = once()
  )
)
add_fit(
  "caret's neuralnet",
  caret::train(
    y ~ a + share,
    train[1:40, ],
    method = "neuralnet",
    preProcess = "range",
    trControl = once(),
    threshold = 0.1,
    tuneGrid = data.frame(layer1 = 2, layer2 = 0, layer3 = 0)
  )
)
