# Compares workflows, parsnip fits and caret models with their own predict().
source("tools/peers/round_trip.R")
suppressPackageStartupMessages({
  library(recipes)
  library(parsnip)
  library(workflows)
  library(caret)
})

make_rows <- function(n) {
  pick <- \(labels, odds = NULL) sample(labels, n, TRUE, odds)
  sizes <- c("small", "medium", "large")
  colours <- c("red", "dark blue", "green", "1e+05", "teal")
  rows <- data.frame(
    id = sprintf("row %d", seq_len(n)),
    a = rnorm(n, 3, 2),
    b = rlnorm(n),
    share = runif(n),
    count = rpois(n, 2),
    constant = 1,
    colour = factor(pick(colours, c(8, 6, 5, 1, 1)), colours),
    size = ordered(pick(sizes), sizes),
    shop = pick(c("north", "south", "east", "west"), c(8, 6, 5, 1)),
    flag = pick(c(TRUE, FALSE))
  )
  rows$twin <- 2 * rows$a + 1
  score <- with(rows, a / 2 - log(b) + (colour == "red") + flag - share * count)
  score <- score + (rows$shop == "east") - (rows$size == "large") + rnorm(n)
  rows$y <- exp(score / 4)
  rows$two <- factor(ifelse(score > 1, "yes", "no"), c("yes", "no"))
  rows$three <- cut(score, c(-Inf, 0, 2, Inf), c("low", "mid", "high"))
  rows
}

with_holes <- function(rows) {
  for (name in c("a", "b", "count", "colour", "shop")) {
    rows[[name]][sample(nrow(rows), nrow(rows) / 12)] <- NA
  }
  rows
}

set.seed(1)
train <- make_rows(400)
test <- make_rows(120)
holed_train <- with_holes(train)
holed <- with_holes(test)
novel <- transform(
  holed,
  colour = replace(as.character(colour), 1:4, "pink"),
  shop = replace(shop, 3:8, "online")
)

# Rounding decides between classes that tie, as a small forest's may.
class_answers <- function(prob, class) {
  gap <- apply(prob, 1, \(row) -diff(sort(row, decreasing = TRUE)[1:2]))
  list(prob = prob, class = replace(class, which(gap < 1e-12), NA))
}

parsnip_answers <- function(fit, data) {
  model <- if (inherits(fit, "workflow")) extract_fit_parsnip(fit) else fit
  if (model$spec$mode == "regression") {
    return(list(raw = predict(fit, data)$.pred))
  }
  # parsnip puts a network's probabilities through a second softmax.
  is_network <- inherits(model$spec, "mlp")
  prob <- as.matrix(predict(fit, data, if (is_network) "raw" else "prob"))
  if (ncol(prob) == 1) {
    prob <- cbind(1 - prob, prob)
  }
  class_answers(prob, predict(fit, data)$.pred_class)
}

caret_answers <- function(fit, data) {
  if (fit$modelType == "Regression") {
    list(raw = predict(fit, data))
  } else {
    class_answers(predict(fit, data, "prob"), predict(fit, data))
  }
}

# The first argument of the script, if any, is a pattern for the cases to run.
add_fit <- function(name, fit, data = test) {
  if (!grepl(c(commandArgs(TRUE), "")[[1]], name, perl = TRUE)) {
    return(invisible())
  }
  set.seed(1)
  suppressWarnings(force(fit))
  answers <- if (inherits(fit, "train")) caret_answers else parsnip_answers
  add_case(name, as_ferry(fit), data, suppressWarnings(answers(fit, data)))
}

for (name in c("steps", "parsnip", "caret")) {
  source(sprintf("tools/peers/wrapped/%s.R", name))
}
absent <- c("recipes", "hardhat", "parsnip", "workflows", "caret", "nnet")
quit(status = !check_round_trips(c(absent, "glmnet", "xgboost", "ranger")))
