# lightgbm describes a booster as lines of `key=value`: a header, and then those
# of each tree. It compares in doubles.

# It takes any number this small for zero: 1e-35, as a float32.
lightgbm_zero <- 13937966 * 2^-140

lightgbm_source <- function(fit, caller, task, trees = NULL, levels = NULL) {
  rounds <- if (!is.null(trees)) {
    fit$restore_handle()
    tree_count(trees, fit$current_iter(), task)
  }
  text <- lightgbm_text(fit$save_model_to_string(num_iteration = rounds))
  if (any(unlist(text("is_linear")) == "1")) {
    refuse_fit("kind of tree", "linear_tree", task)
  }
  width <- as.integer(text("max_feature_idx")) + 1
  targets <- as.integer(text("num_tree_per_iteration"))
  forest <- lightgbm_forest(text, targets)
  if (length(text("average_output")) > 0) {
    rounds <- length(text("Tree")) / targets
    forest$leaves$weight <- forest$leaves$weight / rounds
  }

  network <- new_network()
  x <- add_zero_as_missing(network, "x", forest, width, task)
  x <- add_whole_categories(network, x, forest$nodes, width, -1)
  y <- add_forest(network, x, forest, targets)
  objective <- unlist(text("objective")) %||% "custom"
  y <- add_lightgbm_link(network, y, objective, task)

  names <- text("feature_names")[[1]]
  are_made_up <- identical(names, paste0("Column_", seq_len(width) - 1))
  features <- if (!are_made_up) own_features(names)
  categories <- stated_categories(levels, features, 1, task)
  outcome <- if (
    objective[[1]] %in% c("binary", "multiclass", "multiclassova")
  ) {
    labels <- fit$data_processor$factor_levels
    class_outcome(labels %||% (seq_len(max(targets, 2)) - 1))
  } else {
    numeric_outcome()
  }
  annotations <- c(
    outcome,
    list(
      design = category_design(features, categories),
      features = features,
      sparse = "zero"
    )
  )
  network_source(network, y, c(width, targets), "lightgbm", annotations)
}

# Gives a function from a key to the words of each line that has it.
lightgbm_text <- function(text) {
  Encoding(text) <- "UTF-8"
  lines <- strsplit(text, "\n", fixed = TRUE)[[1]]
  lines <- lines[seq_len(match("end of trees", lines))]
  function(key) {
    found <- lines[startsWith(lines, paste0(key, "=")) | lines == key]
    strsplit(substring(found, nchar(key) + 2, nchar(found)), " ", fixed = TRUE)
  }
}

# `objective` is its name, and then its settings.
add_lightgbm_link <- function(network, x, objective, task) {
  link <- switch(
    objective[[1]],
    regression = ,
    regression_l1 = ,
    huber = ,
    fair = ,
    quantile = ,
    mape = if ("sqrt" %in% objective) "signed_sqrt" else "identity",
    lambdarank = ,
    rank_xendcg = ,
    custom = "identity",
    poisson = ,
    gamma = ,
    tweedie = "log",
    binary = ,
    multiclassova = ,
    cross_entropy = "logit",
    cross_entropy_lambda = "softplus",
    multiclass = "multinomial",
    refuse_fit("objective", objective[[1]], task)
  )
  slope <- as.double(sub(
    "^sigmoid:",
    "",
    grep("^sigmoid:", objective, value = TRUE)
  ))
  if (length(slope) > 0 && slope != 1) {
    x <- add_node(network, "Mul", x, slope)
  }
  add_inverse_link(network, x, link)
}

# A tree's splits come first, and then its leaves, which a child counts down
# from -1. The forest also has each split's `missing` kind.
lightgbm_forest <- function(text, targets) {
  numbers <- \(key) as.double(unlist(text(key)))
  splits <- numbers("num_leaves") - 1
  nodes <- node_numbers(2 * splits + 1)
  is_leaf <- nodes$id >= splits[nodes$tree + 1]
  at <- which(!is_leaf)
  of_splits <- function(values, others = 0) {
    stopifnot(length(values) == length(at))
    replace(rep(others, length(is_leaf)), at, values)
  }
  child <- function(key) {
    ids <- numbers(key)
    of_splits(ifelse(ids < 0, rep(splits, splits) - ids - 1, ids))
  }
  # Its bits: on categories, missing goes left, and two for what is missing.
  decision <- numbers("decision_type")
  is_set <- decision %% 2 == 1
  missing <- replace(
    c("none", "zero", "nan")[decision %/% 4 + 1],
    is_set,
    "nan"
  )
  threshold <- exact_numbers(unlist(text("threshold")))
  mode <- ifelse(threshold == -lightgbm_zero, "below", "at_most")
  mode <- unname(split_modes[replace(mode, is_set, "among")])
  is_left <- ifelse(missing == "none", threshold >= 0, decision %/% 2 %% 2 == 1)
  nodes <- c(
    nodes,
    list(
      mode = of_splits(mode, split_modes[["leaf"]]),
      feature = of_splits(numbers("split_feature")),
      threshold = of_splits(threshold),
      yes = child("left_child"),
      no = child("right_child"),
      missing_is_yes = of_splits(is_left & !is_set)
    )
  )
  weight <- numbers("leaf_value")
  stopifnot(length(weight) == sum(is_leaf))
  target <- nodes$tree[is_leaf] %% targets
  list(
    nodes = nodes,
    sets = lightgbm_sets(text, nodes, at[is_set]),
    leaves = list(node = which(is_leaf), target = target, weight = weight),
    missing = of_splits(missing, "")
  )
}

# The threshold of each of the nodes `at` numbers one of its tree's sets, each
# of which is some words of 32 bits.
lightgbm_sets <- function(text, nodes, at) {
  counts <- as.double(unlist(text("num_cat")))
  sizes <- unlist(lapply(text("cat_boundaries"), \(x) diff(as.double(x))))
  set <- (cumsum(counts) - counts)[nodes$tree[at] + 1] + nodes$threshold[at] + 1
  size <- as.integer(sizes[set])
  places <- sequence(size, as.integer((cumsum(sizes) - sizes)[set]) + 1L)
  bits <- set_bits(as.double(unlist(text("cat_threshold")))[places], 32)
  list(
    node = rep(at, size)[bits$word],
    value = 32 * (sequence(size)[bits$word] - 1) + bits$bit
  )
}

# A split for which nothing is missing takes NaN as zero, so it is not upset.
add_zero_as_missing <- function(network, x, forest, width, task) {
  features <- \(kind) forest$nodes$feature[forest$missing == kind]
  if (length(features("zero")) == 0) {
    return(x)
  }
  if (any(features("zero") %in% features("nan"))) {
    refuse_fit("zero_as_missing", "true for only some trees", task)
  }
  bounds <- replace(rep(-1, width), features("zero") + 1, lightgbm_zero)
  size <- add_node(network, "Abs", x)
  is_zero <- add_node(network, "LessOrEqual", size, bounds)
  add_node(network, "Where", is_zero, NaN, x)
}
