# Linear models. Their coefficients may be large and cancel, as those of a
# polynomial in years do, so they run in double precision.

lm_source <- function(fit, caller, task) {
  formula_source(fit, caller, task, "lm", stats::gaussian(), numeric_outcome())
}

glm_source <- function(fit, caller, task) {
  outcome <- if (is_binomial(fit$family)) {
    class_outcome(binomial_classes(fit))
  } else {
    numeric_outcome()
  }
  formula_source(fit, caller, task, "glm", fit$family, outcome)
}

# NULL for counts and proportions.
binomial_classes <- function(fit) {
  kind <- attr(fit$terms, "dataClasses")[[1]]
  outcome <- \() quiet_value(quote(stats::model.frame(fit)[[1]]), NULL, frame)
  frame <- environment()
  if (kind == "logical") {
    c(FALSE, TRUE)
  } else if (kind %in% c("factor", "ordered")) {
    labels <- levels(outcome())
    # Every level but the first counts as a success.
    if (length(labels) > 2) {
      labels <- c(labels[[1]], paste("not", labels[[1]]))
    }
    if (length(labels) == 2) labels
  } else if (kind == "numeric") {
    values <- fit[["y"]] %||% outcome()
    if (length(values) > 0 && all(values %in% 0:1)) 0:1
  }
}

formula_source <- function(fit, caller, task, origin, family, outcome) {
  stopifnot(inherits(fit$terms, "terms"), is.numeric(fit$coefficients))
  scope <- fit_scope(fit, caller, task)
  offsets <- offset_expressions(fit)
  terms <- structure(fit$terms, offset = NULL)
  # A graph needs some input, if only the intercept's ones.
  is_empty <- length(c(attr(terms, "term.labels"), offsets)) == 0
  design <- describe_design(terms, fit$xlevels, fit$contrasts, is_empty, scope)

  weights <- as.matrix(fit$coefficients)
  # A coefficient that is aliased is NA.
  weights[is.na(weights)] <- 0
  has_bias <- !is_empty && attr(terms, "intercept") == 1
  if (!has_bias) {
    weights <- rbind(0, weights)
  }
  stopifnot(nrow(weights) == 1 + design_width(design))
  features <- c(rownames(weights)[-1], names(offsets))

  network <- new_network()
  y <- add_predictor(network, weights, has_bias, rep(1, length(offsets)))
  network_source(
    network,
    add_family_link(network, y, family, task),
    c(nrow(weights) - 1 + length(offsets), ncol(weights)),
    origin,
    c(
      outcome,
      list(
        design = with_columns(design, describe_variables(offsets, scope)),
        features = make_unique(features),
        precision = "double"
      )
    )
  )
}

# The linear predictor. The first row of `weights` is the bias, and `offsets`
# has the width of each block of columns that follows the predictors. What the
# fit did not learn is no weight of the layer, so that training leaves it alone.
add_predictor <- function(network, weights, has_bias, offsets) {
  count <- nrow(weights) - 1
  x <- "x"
  if (count > 0 && length(offsets) > 0) {
    x <- add_columns(network, x, 1, count)
  }
  y <- if (count == 0 && length(offsets) > 0) {
    add_weight(network, weights)
  } else if (has_bias) {
    add_dense(network, x, weights)
  } else {
    add_node(network, "Gemm", x, weights[-1, , drop = FALSE])
  }
  for (width in offsets) {
    offset <- add_columns(network, "x", count + 1, count + width)
    y <- add_node(network, "Add", y, offset)
    count <- count + width
  }
  y
}

# Those in the formula, and the `offset` argument.
offset_expressions <- function(fit) {
  variables <- as.list(attr(fit$terms, "variables"))[-1]
  calls <- variables[attr(fit$terms, "offset")]
  offsets <- c(lapply(calls, `[[`, 2), fit$call[["offset"]])
  rlang::set_names(offsets, rep("(offset)", length(offsets)))
}
