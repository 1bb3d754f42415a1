# xgboost describes a booster as JSON. It works in float32 throughout.

xgboost_source <- function(fit, caller, task, trees = NULL, levels = NULL) {
  learner <- xgboost_learner(fit, task)
  objective <- xgboost_objective(learner$objective$name, task)
  sizes <- lapply(learner$learner_model_param, as.character)
  width <- as.integer(sizes$num_feature)
  targets <- max(as.integer(c(sizes$num_class, sizes$num_target)))
  base <- as.double(strsplit(gsub("[][]", "", sizes$base_score), ",")[[1]])
  stopifnot(length(base) %in% c(1, targets))

  network <- new_network("float32")
  forest <- NULL
  if (learner$gradient_booster$name == "gblinear") {
    if (!is.null(trees)) {
      abort_task(task, x = "A linear booster has no {.arg trees}.")
    }
    y <- add_linear_booster(network, fit, learner$gradient_booster, width)
  } else {
    forest <- xgboost_forest(learner, trees, task)
    x <- add_whole_categories(network, "x", forest$nodes, width, 0)
    y <- add_forest(network, x, forest, targets)
    y <- add_node(network, "Add", y, objective$to_margin(base))
  }
  y <- add_inverse_link(network, y, objective$link)

  features <- own_features(unlist(learner$feature_names))
  types <- as.character(unlist(learner$feature_types))
  counts <- category_counts(forest, types == "c")
  levels <- levels %||% xgboost_levels(fit, caller, features, counts)
  categories <- Map(
    \(stated, count) stated %||% if (!is.na(count)) unlabelled_category(count),
    stated_categories(levels, features, 0, task),
    counts[seq_along(features)]
  )
  annotations <- c(
    xgboost_outcome(fit, learner$objective$name, targets),
    list(
      design = category_design(features, categories),
      features = features,
      sparse = "missing"
    )
  )
  network_source(network, y, c(width, targets), "xgboost", annotations)
}

xgboost_learner <- function(fit, task) {
  version <- utils::packageVersion("xgboost")
  if (version < "3") {
    refuse_fit("version of xgboost", format(version), task)
  }
  json <- rawToChar(xgboost::xgb.save.raw(fit, raw_format = "json"))
  # Much of the text is about training, and JSON has no NaN or infinity.
  unused <- '"(base_weights|loss_changes|parents|sum_hessian)":\\[[^]]*+\\],'
  json <- gsub(unused, "", json, perl = TRUE, useBytes = TRUE)
  special <- '"(?:[^"\\\\]++|\\\\.)*+"(*SKIP)(*FAIL)|(NaN|-?Infinity)'
  json <- gsub(special, '"\\1"', json, perl = TRUE, useBytes = TRUE)
  Encoding(json) <- "UTF-8"
  jsonlite::parse_json(json)$learner
}

# The numbers of a JSON array, or of several.
json_numbers <- function(items) {
  numbers <- unlist(items, use.names = FALSE)
  if (is.character(numbers)) {
    numbers <- rapply(items, as.double, how = "unlist")
  }
  as.double(numbers)
}

# An objective's link, and what turns its base score into a margin.
xgboost_objective <- function(name, task) {
  links <- list(
    identity = c(
      paste0("reg:", c("squarederror", "linear", "squaredlogerror")),
      paste0("reg:", c("absoluteerror", "pseudohubererror", "quantileerror")),
      paste0("rank:", c("map", "ndcg", "pairwise")),
      "binary:logitraw"
    ),
    logit = c("binary:logistic", "reg:logistic"),
    log = c(
      c("count:poisson", "reg:gamma", "reg:tweedie"),
      c("survival:aft", "survival:cox")
    ),
    multinomial = c("multi:softmax", "multi:softprob"),
    step = "binary:hinge"
  )
  link <- names(Filter(\(names) name %in% names, links))
  if (length(link) == 0) {
    refuse_fit("objective", name, task)
  }
  to_margin <- switch(link, logit = stats::qlogis, log = log, identity)
  list(link = link, to_margin = to_margin)
}

xgboost_outcome <- function(fit, objective, targets) {
  is_binary <- startsWith(objective, "binary:") && targets == 1
  if (!is_binary && !startsWith(objective, "multi:")) {
    return(numeric_outcome())
  }
  labels <- attr(fit, "metadata")[["y_levels"]]
  outcome <- class_outcome(labels %||% (seq_len(max(targets, 2)) - 1))
  if (objective == "binary:logitraw") {
    outcome$link <- "sigmoid"
  }
  outcome
}

# A missing value adds nothing. The bias is asked of xgboost, which gives every
# target of a linear booster the first one's base score.
add_linear_booster <- function(network, fit, booster, width) {
  class(fit) <- "xgb.Booster"
  bias <- predict(fit, matrix(NA_real_, 1, width), outputmargin = TRUE)
  weights <- matrix(
    json_numbers(booster$model$weights),
    width + 1,
    byrow = TRUE
  )
  settings <- list(
    imputed_value_floats = list(floats = I(0)),
    replaced_value_float = list(float = "nan")
  )
  operator <- "ai.onnx.ml.Imputer"
  x <- add_node(network, operator, "x", .attributes = settings, .opset = 3)
  add_dense(network, x, rbind(c(bias), weights[seq_len(width), , drop = FALSE]))
}

xgboost_forest <- function(learner, rounds, task) {
  booster <- learner$gradient_booster
  if (!booster$name %in% c("gbtree", "dart")) {
    refuse_fit("booster", booster$name, task)
  }
  model <- (booster[["gbtree"]] %||% booster)$model
  # Python's xgboost numbers categories anew from their labels.
  if (length(model[["cats"]]$enc) > 0) {
    refuse_fit("coding of categories", "by label, from Python", task)
  }
  ends <- json_numbers(model$iteration_indptr)[-1]
  best <- as.integer(learner$attributes[["best_iteration"]]) + 1
  rounds <- tree_count(rounds, length(ends), task, min(best, length(ends)))
  kept <- seq_len(ends[[rounds]])
  trees <- model$trees[kept]

  forest <- xgboost_splits(trees)
  leaves <- xgboost_leaves(trees, forest$nodes, json_numbers(model$tree_info))
  scales <- json_numbers(booster[["weight_drop"]] %||% model[["weight_drop"]])
  if (length(scales) > 0) {
    leaves$weight <- leaves$weight * scales[forest$nodes$tree[leaves$node] + 1]
  }
  without_pruned(c(forest, list(leaves = leaves)))
}

tree_field <- function(trees, name) json_numbers(lapply(trees, `[[`, name))

# A number goes left if it is below the threshold, and a category goes right if
# it is in the set.
xgboost_splits <- function(trees) {
  field <- \(name) tree_field(trees, name)
  sizes <- lengths(lapply(trees, `[[`, "left_children"))
  left <- field("left_children")
  right <- field("right_children")
  is_set <- field("split_type") == 1
  mode <- ifelse(is_set, split_modes[["among"]], split_modes[["below"]])
  nodes <- c(
    node_numbers(sizes),
    list(
      mode = replace(mode, left < 0, split_modes[["leaf"]]),
      feature = field("split_indices"),
      threshold = field("split_conditions"),
      yes = ifelse(is_set, right, left),
      no = ifelse(is_set, left, right),
      missing_is_yes = (field("default_left") == 1) != is_set
    )
  )
  stopifnot(lengths(nodes) == sum(sizes))
  # Where each tree's part of a field begins, for each of its sets.
  start <- function(name) {
    counts <- \(name) lengths(lapply(trees, `[[`, name))
    rep(cumsum(counts(name)) - counts(name), counts("categories_nodes"))
  }
  counts <- field("categories_sizes")
  firsts <- start("categories") + field("categories_segments") + 1
  sets <- list(
    node = rep(start("left_children") + field("categories_nodes") + 1, counts),
    value = field("categories")[sequence(counts, firsts)]
  )
  is_live <- left[sets$node] >= 0
  list(nodes = nodes, sets = lapply(sets, `[`, is_live))
}

# A leaf's answer stands in place of its threshold, unless it has one for each
# target. Then its right child is its place among the tree's `leaf_weights`.
xgboost_leaves <- function(trees, nodes, targets) {
  at <- which(nodes$mode == split_modes[["leaf"]])
  size_of <- \(tree) max(as.integer(tree$tree_param$size_leaf_vector), 1L)
  size <- unique(vapply(trees, size_of, 0L))
  tree <- nodes$tree[at] + 1
  stopifnot(length(size) == 1)
  if (size == 1) {
    return(list(
      node = at,
      target = targets[tree],
      weight = nodes$threshold[at]
    ))
  }
  counts <- lengths(lapply(trees, `[[`, "leaf_weights"))
  stopifnot(counts > 0)
  firsts <- (cumsum(counts) - counts)[tree] + nodes$no[at] * size + 1
  places <- sequence(rep(size, length(at)), firsts)
  list(
    node = rep(at, each = size),
    target = rep(seq_len(size) - 1, length(at)),
    weight = tree_field(trees, "leaf_weights")[places]
  )
}

# Pruning leaves nodes behind that nothing leads to.
without_pruned <- function(forest) {
  nodes <- forest$nodes
  at <- which(nodes$mode != split_modes[["leaf"]])
  is_live <- nodes$id == 0
  is_live[at - nodes$id[at] + c(nodes$yes[at], nodes$no[at])] <- TRUE
  renumbered <- function(part) {
    part <- lapply(part, `[`, is_live[part$node])
    replace(part, "node", list(cumsum(is_live)[part$node]))
  }
  list(
    nodes = lapply(nodes, `[`, is_live),
    sets = renumbered(forest$sets),
    leaves = renumbered(forest$leaves)
  )
}

# For each column, the fewest levels that it had, or NA if it is not a factor.
category_counts <- function(forest, is_factor) {
  counts <- ifelse(is_factor, 0, NA)
  rising <- order(as.double(forest$sets$value))
  features <- forest$nodes$feature[forest$sets$node[rising]]
  replace(counts, features + 1, forest$sets$value[rising] + 1)
}

# xgboost() keeps no labels, so they are looked for in its training data.
xgboost_levels <- function(fit, caller, features, counts) {
  is_factor <- !is.na(counts)
  data <- if (any(is_factor)) {
    quiet_value(attr(fit, "call")[["x"]], NULL, caller)
  }
  is_like <- is.data.frame(data) &&
    identical(names(data), features) &&
    all(vapply(data, is.factor, NA) == is_factor) &&
    all(vapply(data, nlevels, 0) >= counts, na.rm = TRUE)
  if (is_like) lapply(as.list(data)[is_factor], levels)
}
