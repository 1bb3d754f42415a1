# Cases of xgboost, ranger and lightgbm, for r_fits.R.

predictors <- c("age", "income", "year", "time", "member", "region", "size")
numbers <- predictors[1:4]

# Adds rows whose numbers are on thresholds, or as near as a double can be.
on_thresholds <- function(data, features, thresholds) {
  rows <- data[sample(nrow(data), 600, TRUE), , drop = FALSE]
  for (name in intersect(numbers, features)) {
    own <- thresholds[features %in% name & is.finite(thresholds)]
    nudges <- sample(c(0, 0, 2^-52, -2^-53, 2^-25, -2^-24), 600, TRUE)
    rows[, name] <- own[sample(length(own), 600, TRUE)] * (1 + nudges)
  }
  rbind(data, rows)
}

add_xgboost <- function(name, fit, data, ...) {
  # A number's split is written as "[name<threshold]".
  dump <- if (name != "linear") xgboost::xgb.dump(fit)
  splits <- utils::strcapture(
    "\\[(.*)<(.*)\\]",
    as.character(dump),
    list(feature = "", threshold = 0)
  )
  data <- on_thresholds(data, splits$feature, splits$threshold)
  range <- if (!is.null(list(...)$trees)) c(1, list(...)$trees)
  booster <- structure(fit, class = "xgb.Booster")
  raw <- predict(booster, data, iterationrange = range)
  expected <- if (name == "multi:softmax") {
    list(class = raw)
  } else {
    list(raw = raw)
  }
  if (length(attr(fit, "metadata")$y_levels) > 0) {
    expected$class <- predict(fit, data, type = "class")
  }
  add_fit(paste0("xgboost-", name), as_ferry(fit, ...), data, expected)
}

xgboost_cases <- function(train) {
  x <- data.matrix(train[numbers])
  new <- data.matrix(people$new[numbers])
  boost <- function(label, ..., data = x, info = list()) {
    data <- do.call(xgboost::xgb.DMatrix, c(list(data, label = label), info))
    xgboost::xgb.train(list(nthread = 1, ...), data, 12)
  }
  positive <- train$visits + 1
  bought <- as.integer(train$bought) - 1
  tier <- as.integer(train$tier) - 1
  labels <- list(
    "reg:squarederror" = train$spend,
    "reg:squaredlogerror" = positive,
    "reg:absoluteerror" = train$spend,
    "reg:pseudohubererror" = log(positive),
    "reg:logistic" = 1 / positive,
    "reg:gamma" = positive,
    "reg:tweedie" = train$visits,
    "count:poisson" = train$visits,
    "survival:cox" = positive * (2 * bought - 1),
    "binary:logistic" = bought,
    "binary:logitraw" = bought,
    "binary:hinge" = bought,
    "rank:pairwise" = tier,
    "rank:ndcg" = tier,
    "rank:map" = bought
  )
  for (name in names(labels)) {
    add_xgboost(name, boost(labels[[name]], objective = name), new)
  }
  for (name in c("multi:softprob", "multi:softmax")) {
    add_xgboost(name, boost(tier, objective = name, num_class = 3), new)
  }
  bounds <- list(label_lower_bound = positive, label_upper_bound = positive + 1)
  add_xgboost(
    "aft",
    boost(NULL, objective = "survival:aft", info = bounds),
    new
  )
  alpha <- c(0.1, 0.5, 0.9)
  fit <- boost(tier, objective = "reg:quantileerror", quantile_alpha = alpha)
  add_xgboost("quantiles", fit, new)
  both <- cbind(train$spend, train$visits)
  add_xgboost("several", boost(both), new)
  add_xgboost("vector", boost(both, multi_strategy = "multi_output_tree"), new)
  fit <- boost(cbind(bought, tier > 0), objective = "binary:logistic")
  add_xgboost("several-labels", fit, new)
  add_xgboost("dart", boost(both, booster = "dart", rate_drop = 0.3), new)
  add_xgboost("pruned", boost(tier, tree_method = "exact", gamma = 2), new)
  add_xgboost("only-roots", boost(tier, gamma = 1e9), new)
  add_xgboost(
    "base",
    boost(bought, objective = "reg:logistic", base_score = 0.2),
    new
  )
  fit <- boost(both, num_parallel_tree = 3, subsample = 0.7)
  add_xgboost("parallel", fit, new, trees = 5)
  add_xgboost("unnamed", boost(tier, data = unname(x)), new)
  scaled <- \(data) scale(data, colMeans(x, TRUE), apply(x, 2, sd, TRUE))
  fit <- boost(
    tier,
    data = scaled(x),
    booster = "gblinear",
    objective = "multi:softprob",
    num_class = 3
  )
  add_xgboost("linear", fit, scaled(new))
  xgboost_frame_cases(train, boost)
}

xgboost_frame_cases <- function(train, boost) {
  frame <- train[predictors]
  new <- people$new[predictors]
  known <- lapply(frame[c("region", "size")], levels)
  seen <- unseen_as_na(new)
  fit <- boost(train$spend, data = frame)
  add_xgboost("categories", fit, new)
  add_xgboost("categories-labelled", fit, seen, levels = known)
  codes <- data.matrix(new)
  codes[, "region"] <- codes[, "region"] + runif(nrow(codes), -2.5, 1)
  add_xgboost("categories-fractions", fit, codes)
  fit <- boost(train$spend, data = frame, max_cat_to_onehot = 100)
  add_xgboost("categories-one-hot", fit, new)
  for (outcome in c("spend", "bought", "tier", "member")) {
    fit <- xgboost::xgboost(
      frame,
      train[[outcome]],
      nrounds = 40,
      eval_set = 0.3,
      early_stopping_rounds = 2,
      verbosity = 0,
      nthreads = 1
    )
    add_xgboost(paste0("stopped-", outcome), fit, seen, levels = known)
  }
}

add_ranger <- function(name, fit, data = people$new, trees = NULL) {
  splits <- do.call(rbind, lapply(1:10, ranger::treeInfo, object = fit))
  features <- fit$forest$independent.variable.names
  values <- unlist(fit$forest$split.values[1:10])
  data <- on_thresholds(data[, features], splits$splitvarName, values)
  count <- trees %||% fit$num.trees
  answer <- \(...) predict(fit, data, num.trees = count, ...)$predictions
  expected <- list(raw = answer())
  if (fit$treetype == "Classification") {
    votes <- answer(predict.all = TRUE)
    shares <- sapply(sort(fit$forest$class.values), \(k) rowMeans(votes == k))
    is_tied <- rowSums(shares == apply(shares, 1, max)) > 1
    expected <- list(prob = shares, class = replace(answer(), is_tied, NA))
  }
  add_fit(paste0("ranger-", name), as_ferry(fit, trees = trees), data, expected)
}

ranger_cases <- function(train) {
  grow <- function(outcome, ..., data = train) {
    formula <- reformulate(predictors, outcome)
    ranger::ranger(formula, data, 20, num.threads = 1, ...)
  }
  for (way in c("ignore", "order", "partition")) {
    fit <- \(...) grow(..., respect.unordered.factors = way)
    add_ranger(paste0("regression-", way), fit("spend"))
    add_ranger(paste0("votes-", way), fit("tier"))
    add_ranger(paste0("probability-", way), fit("tier", probability = TRUE))
  }
  whole <- na.omit(train)
  add_ranger("omitted", grow("spend", na.action = "na.omit"))
  add_ranger("extra", grow("bought", data = whole, splitrule = "extratrees"))
  add_ranger("poisson", grow("visits", data = whole, splitrule = "poisson"))
  add_ranger("stats", grow("bought", probability = TRUE, node.stats = TRUE))
  add_ranger("numeric-classes", grow("visits", classification = TRUE))
  add_ranger("some-trees", grow("spend"), trees = 7)
  as_text <- \(data) transform(data, region = as.character(region))
  add_ranger("text", grow("spend", data = as_text(train)), as_text(people$new))
  x <- data.matrix(train[numbers])
  fit <- ranger::ranger(x = x, y = train$member, num.trees = 20)
  add_ranger("matrix", fit, data.matrix(people$new[numbers]))
}

add_lightgbm <- function(name, fit, data, trees = NULL) {
  splits <- lightgbm::lgb.model.dt.tree(fit)
  values <- suppressWarnings(as.double(splits$threshold))
  data <- on_thresholds(data, splits$split_feature, values)
  expected <- list(raw = predict(fit, data, num_iteration = trees))
  if (name %in% c("binary", "multiclass", "factor")) {
    expected$class <- predict(fit, data, type = "class")
  }
  model <- as_ferry(fit, trees = trees)
  add_fit(paste0("lightgbm-", name), model, data, expected)
}

lightgbm_cases <- function(train) {
  # Ages about zero, and many categories.
  as_matrix <- function(data) {
    data <- transform(data, age = pmin(age - 40, 0) + pmax(age - 50, 0))
    cbind(data.matrix(data[predictors]), shop = data$shop)
  }
  x <- as_matrix(train)
  new <- as_matrix(people$new)
  new[, "region"] <- new[, "region"] + runif(nrow(new), -2.5, 1)
  boost <- function(label, ..., data = x, group = NULL, stop = NULL) {
    set <- function(rows) {
      lightgbm::lgb.Dataset(
        data[rows, ],
        label = label[rows],
        group = group,
        categorical_feature = c("region", "shop")
      )
    }
    settings <- list(num_threads = 1, verbose = -1, min_data_per_group = 5, ...)
    if (is.null(stop)) {
      return(lightgbm::lgb.train(settings, set(TRUE), 12))
    }
    settings$early_stopping_round <- stop
    lightgbm::lgb.train(settings, set(-1:-100), 99, list(held = set(1:100)))
  }
  bought <- as.integer(train$bought) - 1
  tier <- as.integer(train$tier) - 1
  counts <- c("regression_l1", "huber", "fair", "quantile", "mape", "tweedie")
  for (name in c("regression", "poisson", "gamma", counts)) {
    add_lightgbm(name, boost(train$visits + 1, objective = name), new)
  }
  for (name in c("binary", "cross_entropy", "cross_entropy_lambda")) {
    add_lightgbm(name, boost(bought, objective = name, sigmoid = 0.7), new)
  }
  for (name in c("multiclass", "multiclassova")) {
    fit <- boost(tier, objective = name, num_class = 3, sigmoid = 2)
    add_lightgbm(name, fit, new)
  }
  for (name in c("lambdarank", "rank_xendcg")) {
    add_lightgbm(name, boost(tier, objective = name, group = rep(20, 30)), new)
  }
  spend <- \(...) boost(train$spend, objective = "regression", ...)
  add_lightgbm("sqrt", spend(reg_sqrt = TRUE), new)
  add_lightgbm("zero-missing", spend(zero_as_missing = TRUE), new)
  add_lightgbm("no-missing", spend(use_missing = FALSE), new)
  add_lightgbm("complete", spend(data = replace(x, is.na(x), 1)), new)
  add_lightgbm("dart", spend(boosting = "dart", drop_rate = 0.5), new)
  add_lightgbm("stopped", spend(stop = 2, learning_rate = 0.6), new)
  add_lightgbm("copied", unserialize(serialize(spend(), NULL)), new, trees = 5)
  squares <- function(preds, dtrain) {
    errors <- preds - lightgbm::get_field(dtrain, "label")
    list(grad = errors, hess = errors * 0 + 1)
  }
  fit <- boost(train$spend, objective = squares)
  expected <- list(raw = predict(fit, new, type = "raw"))
  add_fit("lightgbm-custom", as_ferry(fit), new, expected)
  fit <- spend(min_data_in_leaf = 1000, feature_pre_filter = FALSE)
  add_fit("lightgbm-root", as_ferry(fit), new, list(raw = predict(fit, new)))
  fit <- boost(
    tier,
    objective = "multiclass",
    num_class = 3,
    boosting = "rf",
    bagging_freq = 1,
    bagging_fraction = 0.6
  )
  add_lightgbm("forest", fit, new, trees = 7)
  fit <- lightgbm::lightgbm(x, train$tier, nrounds = 9, verbose = -1)
  add_lightgbm("factor", fit, new)
}
