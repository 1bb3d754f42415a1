# glmnet's own coef() finds the coefficients between the penalties of its path,
# and blends those of a relaxed fit.

glmnet_source <- function(fit, caller, task, penalty = NULL) {
  path <- if (inherits(fit, "cv.glmnet")) fit$glmnet.fit else fit
  stopifnot(inherits(path, "glmnet"))
  coefficients <- stats::coef(fit, s = glmnet_penalty(fit, penalty, task))
  # Some families have a column for each class or outcome.
  weights <- do.call(cbind, lapply(c(coefficients), as.matrix))
  if (inherits(path, "coxnet")) {
    weights <- rbind(0, weights)
  }
  stopifnot(nrow(weights) == 1 + path$dim[[1]], !anyNA(weights))
  features <- own_features(rownames(weights)[-1])
  width <- if (path$offset) ncol(weights)
  if (path$offset && !is.null(features)) {
    offsets <- paste0("offset", if (width > 1) seq_len(width))
    features <- make_unique(c(features, offsets))
  }

  network <- new_network()
  y <- add_predictor(network, weights, any(weights[1, ] != 0), width)
  if (inherits(path, "glmnetfit")) {
    y <- add_family_link(network, y, path$family, task)
    has_classes <- is_binomial(path$family)
  } else {
    kind <- intersect(class(path), names(glmnet_links))
    y <- add_inverse_link(network, y, glmnet_links[[kind]])
    has_classes <- kind %in% c("lognet", "multnet")
  }
  outcome <- if (has_classes) {
    class_outcome(path[["classnames"]])
  } else {
    numeric_outcome()
  }
  annotations <- c(
    outcome,
    list(features = features, sparse = "zero", precision = "double")
  )
  widths <- c(sum(nrow(weights) - 1, width), ncol(weights))
  network_source(network, y, widths, "glmnet", annotations)
}

glmnet_links <- c(
  coxnet = "log",
  elnet = "identity",
  fishnet = "log",
  lognet = "logit",
  mrelnet = "identity",
  multnet = "multinomial"
)

glmnet_penalty <- function(fit, penalty, task) {
  choices <- if (inherits(fit, "cv.glmnet")) c("lambda.1se", "lambda.min")
  penalty <- penalty %||% choices[1] %||% fit$lambda
  if (length(penalty) > 1 && identical(penalty, fit$lambda)) {
    abort_task(
      task,
      x = "It is a path of {length(penalty)} fits, one for each penalty.",
      i = "Choose one with {.arg penalty}, or use {.fn glmnet::cv.glmnet}."
    )
  }
  is_number <- is.numeric(penalty) && isTRUE(penalty >= 0 & penalty < Inf)
  if (!is_number && !rlang::is_string(penalty, as.character(choices))) {
    expected <- paste(
      c("a number from 0 up", quoted(choices)),
      collapse = " or "
    )
    abort_argument(penalty, expected, "penalty", task$frame)
  }
  penalty
}
