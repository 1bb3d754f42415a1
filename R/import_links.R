# From a fit's linear predictor, or its trees' sum, to the scale of its outcome.

add_inverse_link <- function(network, x, link) {
  node <- \(...) add_node(network, ...)
  switch(
    link,
    identity = x,
    log = node("Exp", x),
    logit = node("Sigmoid", x),
    multinomial = node("Softmax", x),
    probit = add_normal_cdf(network, x),
    cauchit = {
      # ONNX Runtime has Atan only in float32.
      angle <- node("Atan", add_cast(network, x, "float32"))
      turns <- node("Div", add_cast(network, angle, "float64"), pi)
      node("Clip", node("Add", turns, 0.5), 0, 1)
    },
    cloglog = node("Sub", 1, node("Exp", node("Neg", node("Exp", x)))),
    sqrt = node("Mul", x, x),
    signed_sqrt = node("Mul", x, node("Abs", x)),
    inverse = node("Reciprocal", x),
    "1/mu^2" = node("Reciprocal", node("Sqrt", x)),
    softplus = node("Log", node("Add", node("Exp", x), 1)),
    step = add_cast(network, node("Greater", x, 0), network$type),
    stop("No such link.")
  )
}

# For one column. ONNX Runtime has Erf only in float32, which loses the tails.
# With t = 1 / (1 + |x| / 4), the tail is exp(P(t) - x^2 / 2) * t for a smooth
# P, which a polynomial matches to 1e-10 for |x| up to 40.
add_normal_cdf <- function(network, x) {
  node <- \(...) add_node(network, ...)
  degrees <- 0:16
  points <- (6 + 5 * cospi(degrees / 16)) / 11
  sizes <- 4 / points - 4
  values <- stats::pnorm(-sizes, log.p = TRUE) + sizes^2 / 2 - log(points)
  coefficients <- solve(outer(points, degrees, `^`), cbind(values), tol = 0)

  t <- node("Div", 4, node("Add", node("Abs", x), 4))
  smooth <- node("MatMul", node("Pow", t, degrees), coefficients)
  exponent <- node("Sub", smooth, node("Mul", node("Mul", x, x), 0.5))
  tail <- node("Mul", node("Exp", exponent), t)
  node("Where", node("Less", x, 0), tail, node("Sub", 1, tail))
}

stats_links <- c(
  c("identity", "log", "logit", "probit", "cauchit", "cloglog"),
  c("sqrt", "inverse", "1/mu^2")
)

# A family's link is known by what it does, since anyone may give it any name.
add_family_link <- function(network, x, family, task) {
  points <- c(0.1, 0.7, 2.5)
  values <- family$linkinv(points)
  is_like <- \(link) isTRUE(all.equal(link$linkinv(points), values))
  known <- Find(\(name) is_like(stats::make.link(name)), stats_links)
  if (!is.null(known)) {
    return(add_inverse_link(network, x, known))
  }
  exponent <- if (startsWith(family$link, "mu^")) log(family$linkfun(exp(1)))
  if (!isTRUE(exponent > 0) || !is_like(stats::power(exponent))) {
    refuse_fit("link", family$link, task)
  }
  power <- add_node(network, "Pow", x, 1 / exponent)
  add_node(network, "Max", power, .Machine$double.eps)
}

is_binomial <- function(family) {
  family$family %in% c("binomial", "quasibinomial")
}

# The annotations of a fit whose output is its outcome's numbers.
numeric_outcome <- function() list(outcome = "numeric")

# Those of one that gives probabilities: of each class, or of the second of two.
class_outcome <- function(classes) {
  list(
    classes = if (!is.null(classes)) as.character(classes),
    link = "identity"
  )
}
