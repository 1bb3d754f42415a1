# Translators, as in R/recipe_steps.R, for splines and polynomials.

spline_call <- function(name, column, settings) {
  rlang::call2(name, as.name(column), !!!settings, .ns = "splines")
}

translate_splines <- function(step, draft) {
  for (column in names(step$objects)) {
    basis <- step$objects[[column]]
    name <- class(basis)[[1]]
    kept <- c(
      "knots",
      "Boundary.knots",
      "intercept",
      if (name == "bs") "degree"
    )
    add_calls(
      draft,
      list(spline_call(name, column, attributes(basis)[kept])),
      numbered(paste0(column, "_", name, "_"), ncol(basis))
    )
  }
}

translate_poly <- function(step, draft) {
  for (column in names(step$objects)) {
    basis <- step$objects[[column]]
    coefs <- attr(basis, "coefs")
    call <- rlang::call2(
      "poly",
      as.name(column),
      degree = max(attr(basis, "degree")),
      !!!if (is.null(coefs)) list(raw = TRUE) else list(coefs = coefs)
    )
    add_calls(draft, list(call), paste0(column, "_poly_", seq_len(ncol(basis))))
  }
}

# Each of splines2's bases is a mixture of R's own splines on the same knots. So
# the weights are found from its values, and then checked at other points.
translate_splines2 <- function(step, draft) {
  check_installed("splines2", "Reading this recipe", draft$task)
  for (column in names(step$results)) {
    trained <- step$results[[column]]
    call <- spanning_splines(trained, column)
    weights <- tryCatch(
      suppressWarnings(spline_weights(trained, call, column)),
      error = \(error) NULL
    )
    if (is.null(weights)) {
      refuse_step(draft, "has options for which ferry cannot match its basis")
    }
    own <- fresh_names(draft, rep(column, nrow(weights)))
    add_calls(draft, list(call), own)
    names <- numbered(paste0(column, "_"), ncol(weights))
    # Trees tell zero from a rounding error.
    add_projection(draft, own, names, weights, 1e-13 * max(abs(weights)))
  }
}

spanning_splines <- function(trained, column) {
  settings <- list(
    knots = as.double(trained[["knots"]]),
    Boundary.knots = as.double(trained$Boundary.knots),
    intercept = TRUE
  )
  if (trained$.fn == "naturalSpline") {
    return(spline_call("ns", column, settings))
  }
  integrals <- switch(trained$.fn, iSpline = 1, cSpline = 2, 0)
  spline_call("bs", column, c(settings, degree = trained$degree + integrals))
}

# NULL unless the mixture has the library's values.
spline_weights <- function(trained, call, column) {
  theirs <- function(x) {
    settings <- trained[!names(trained) %in% c(".fn", ".ns", "nm")]
    basis <- getExportedValue("splines2", trained$.fn)
    matrix(do.call(basis, c(settings, list(x = x))), length(x))
  }
  ours <- function(x) {
    matrix(eval(call, rlang::set_names(list(x), column)), length(x))
  }
  ends <- trained$Boundary.knots
  breaks <- sort(unique(c(ends, trained[["knots"]])))
  between <- function(count) {
    shares <- (seq_len(count) - 0.5) / count
    as.vector(outer(diff(breaks), shares) + utils::head(breaks, -1))
  }
  fitted <- between(max(trained$degree, 3) + 4)
  weights <- qr.coef(qr(ours(fitted)), theirs(fitted))
  # A knot that is repeated too often leaves a spline that is always zero.
  weights[is.na(weights)] <- 0
  agree_at <- function(x) {
    expected <- theirs(x)
    max(abs(ours(x) %*% weights - expected)) <= 1e-8 * max(abs(expected))
  }
  beyond <- c(
    ends[[1]] - diff(ends) / c(2, 9),
    ends[[2]] + diff(ends) / c(2, 9)
  )
  # Some bases are an error beyond their ends, which leaves nothing to match.
  agree_beyond <- tryCatch(agree_at(beyond), error = \(error) TRUE)
  if (agree_at(c(breaks, between(2))) && agree_beyond) weights
}
