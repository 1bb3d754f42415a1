# Cases of lm, glm and glmnet, for r_fits.R.

add_lm <- function(name, fit, data = unseen_as_na(people$new)) {
  expected <- suppressWarnings(predict(fit, data, type = "response"))
  add_fit(name, as_ferry(fit), data, list(raw = expected))
}

lm_cases <- function(train) {
  train$twice <- 2 * train$age
  aliased <- transform(unseen_as_na(people$new), twice = 2 * age)
  add_lm("lm", lm(spend ~ age + income + region + member + size, train))
  add_lm("lm-years", lm(spend ~ poly(year, 3, raw = TRUE) + income, train))
  add_lm("lm-basis", lm(spend ~ poly(age, 3) + splines::ns(income, 4), train))
  add_lm("lm-interactions", lm(spend ~ 0 + region * log(income) * size, train))
  add_lm("lm-aliased", lm(spend ~ age + twice + region, train), aliased)
  add_lm("lm-intercept", lm(spend ~ 1, train))
  add_lm("lm-only-offset", lm(spend ~ 0 + offset(age), train))
  add_lm("lm-offsets", lm(spend ~ offset(year) + size, train, offset = age / 2))
  add_lm("lm-weights", lm(spend ~ region, train, age > 30, weights = income))
  add_lm("lm-several", lm(cbind(spend, visits) ~ age + region, train))
  add_lm("lm-aov", aov(spend ~ region * size, train))
  add_lm("lm-manova", manova(cbind(spend, visits) ~ region, train))
  sums <- list(region = "contr.sum", size = contr.helmert(3))
  add_lm("lm-contrasts", lm(spend ~ region + size, train, contrasts = sums))
}

glm_cases <- function(train) {
  for (link in c("logit", "probit", "cauchit", "cloglog")) {
    fit <- glm(bought ~ age + income + region, binomial(link), train)
    data <- unseen_as_na(people$new)
    p <- predict(fit, data, type = "response")
    class <- levels(train$bought)[1 + (p > 0.5)]
    expected <- list(raw = p, response = cbind(1 - p, p), class = class)
    add_fit(paste0("glm-", link), as_ferry(fit), data, expected)
  }
  families <- list(
    log = poisson(),
    sqrt = poisson("sqrt"),
    identity = gaussian(),
    inverse = Gamma(),
    "inverse-square" = inverse.gaussian(),
    power = quasi(power(1 / 3), "mu")
  )
  for (name in names(families)) {
    fit <- glm(visits + 1 ~ year + member + size, families[[name]], train)
    add_lm(paste0("glm-", name), fit)
  }
  add_lm("glm-logical", glm(member ~ income, binomial, train))
  add_lm("glm-three-levels", glm(tier ~ age, quasibinomial, train))
  add_lm("glm-counts", glm(cbind(visits, 30) ~ age, binomial, train))
  add_lm("glm-offset", glm(visits ~ size + offset(log(age)), poisson, train))
  add_lm("glm-negbin", MASS::glm.nb(visits ~ size + offset(log(age)), train))
}

add_glmnet <- function(name, fit, x, penalty = NULL, offset = NULL) {
  answer <- function(type) {
    settings <- list(s = penalty, newoffset = offset, type = type)
    drop(do.call(predict, c(list(fit, x), Filter(length, settings))))
  }
  expected <- list(raw = answer("response"))
  if (grepl("nomial", name) && !grepl("family", name)) {
    expected$class <- answer("class")
  }
  model <- as_ferry(fit, penalty = penalty)
  add_fit(paste0("glmnet-", name), model, cbind(x, offset), expected)
}

glmnet_cases <- function(train) {
  columns <- c("age", "income", "year", "member")
  x <- data.matrix(train[columns])
  new <- data.matrix(na.omit(people$new[columns]))
  outcomes <- list(
    gaussian = train$spend,
    binomial = train$bought,
    multinomial = train$tier,
    poisson = train$visits,
    mgaussian = cbind(train$spend, train$visits),
    cox = survival::Surv(train$visits + 1, train$bought == "yes")
  )
  for (family in names(outcomes)) {
    y <- outcomes[[family]]
    fit <- glmnet::cv.glmnet(
      x,
      y,
      family = family,
      nfolds = 3,
      alpha = 0.5,
      cox.ties = "efron"
    )
    add_glmnet(paste0(family, "-1se"), fit, new)
    add_glmnet(paste0(family, "-min"), fit, new, "lambda.min")
    between <- mean(fit$lambda[9:10])
    add_glmnet(paste0(family, "-between"), fit$glmnet.fit, new, between)
    add_glmnet(paste0(family, "-beyond"), fit$glmnet.fit, new, 0)
  }
  fit <- glmnet::glmnet(unname(x), train$spend, lambda = 0.1, intercept = FALSE)
  add_glmnet("unnamed", fit, unname(new))
  fit <- glmnet::glmnet(x, train$member, binomial("probit"), exclude = 4)
  add_glmnet("family-binomial", fit, new, 0.01)
  fit <- glmnet::glmnet(x, train$visits, "poisson", offset = log(train$age))
  add_glmnet("offset", fit, new, 0.01, log(new[, "age"]))
  fit <- glmnet::cv.glmnet(x, train$spend, relax = TRUE, nfolds = 3)
  add_glmnet("relaxed-cv", fit, new)
  add_glmnet("relaxed", fit$glmnet.fit, new, 1)
}
