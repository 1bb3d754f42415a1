# Trees, as ONNX's TreeEnsembleRegressor has them. A forest has:
#   nodes   vectors with an element for each node of all the trees, roots first:
#     tree, id     both from 0
#     mode         one of `split_modes`
#     feature      from 0
#     threshold
#     yes, no      the ids of the children
#     missing_is_yes
#   sets    for splits on categories: a `node`'s place among those, and a
#           `value` for which it says yes. They follow their nodes' order
#   leaves  a `node`'s place, a `target` from 0, and the `weight` that it adds

split_modes <- c(at_most = 0, below = 1, among = 4, leaf = 7)

# The sum of the trees for each of the targets, in float32. They compare in the
# type of `x`.
add_forest <- function(network, x, forest, targets, aggregate = "SUM") {
  force(x)
  leaves <- forest$leaves
  nodes <- with_set_chains(forest$nodes, forest$sets)
  is_leaf <- nodes$mode == split_modes[["leaf"]]
  for (field in c("feature", "threshold", "yes", "no", "missing_is_yes")) {
    nodes[[field]][is_leaf] <- 0
  }
  stopifnot(!anyNA(nodes, recursive = TRUE), !anyNA(leaves, recursive = TRUE))
  array <- \(values, type) add_array(network, values, length(values), type)
  integers <- \(values) list(ints = array(values, "int32"))
  reals <- function(name, values) {
    key <- array(values, network$type)
    if (network$type == "float32") {
      rlang::set_names(list(list(floats = key)), name)
    } else {
      rlang::set_names(list(list(tensor = key)), paste0(name, "_as_tensor"))
    }
  }
  attributes <- c(
    list(
      aggregate_function = list(string = aggregate),
      n_targets = list(int = as.integer(targets)),
      nodes_treeids = integers(nodes$tree),
      nodes_nodeids = integers(nodes$id),
      nodes_modes = list(tensor = array(nodes$mode, "uint8")),
      nodes_featureids = integers(nodes$feature),
      nodes_truenodeids = integers(nodes$yes),
      nodes_falsenodeids = integers(nodes$no),
      nodes_missing_value_tracks_true = integers(nodes$missing_is_yes),
      target_treeids = integers(forest$nodes$tree[leaves$node]),
      target_nodeids = integers(forest$nodes$id[leaves$node]),
      target_ids = integers(rep_len(leaves$target, length(leaves$node)))
    ),
    reals("nodes_values", nodes$threshold),
    reals("target_weights", leaves$weight)
  )
  network$type <- "float32"
  operator <- "ai.onnx.ml.TreeEnsembleRegressor"
  add_node(network, operator, x, .attributes = attributes, .opset = 3)
}

# The operator has no sets, so each becomes a chain of tests for equality, which
# share their `yes`.
with_set_chains <- function(nodes, sets) {
  at <- which(nodes$mode == split_modes[["among"]])
  if (length(at) == 0) {
    return(nodes)
  }
  # ONNX Runtime may take two chains on one feature for one, if nothing stands
  # between them. So a split that always says the same does.
  after <- match(
    paste(nodes$tree[at], nodes$no[at], nodes$feature[at]),
    paste(nodes$tree[at], nodes$id[at], nodes$feature[at])
  )
  joined <- at[!is.na(after)]
  spacers <- lapply(nodes, `[`, joined)
  spacers$mode[] <- split_modes[["at_most"]]
  spacers$yes <- spacers$no
  spacers$id <- spare_ids(nodes, spacers$tree)
  nodes$no[joined] <- spacers$id
  nodes <- Map(c, nodes, spacers)

  # No category is a half, so an empty set says no.
  nodes$threshold[at] <- 0.5
  is_first <- !duplicated(sets$node)
  nodes$threshold[sets$node[is_first]] <- sets$value[is_first]
  links <- lapply(nodes, `[`, sets$node[!is_first])
  links$threshold <- sets$value[!is_first]
  links$id <- spare_ids(nodes, links$tree)
  count <- length(nodes$id)
  places <- replace(sets$node, !is_first, count + seq_along(links$id))
  nodes <- Map(c, nodes, links)
  nodes$no[places[which(!is_first) - 1]] <- links$id
  lapply(nodes, `[`, order(nodes$tree))
}

# An id for a new node in each of the `trees`, which are in order.
spare_ids <- function(nodes, trees) {
  last_ids <- replace(double(), nodes$tree + 1, nodes$id)
  last_ids[trees + 1] + sequence(rle(trees)$lengths)
}

# The tree and id of each node, for trees of these sizes.
node_numbers <- function(sizes) {
  list(tree = rep(seq_along(sizes) - 1, sizes), id = sequence(sizes) - 1)
}

# For whole numbers that hold `width` bits each: the `word` and the `bit`, from
# 0, of each one that is set, in that order.
set_bits <- function(words, width) {
  with_bit <- \(bit) which(floor(words / 2^bit) %% 2 == 1)
  found <- lapply(seq_len(width) - 1, with_bit)
  word <- unlist(found)
  bit <- rep(seq_len(width) - 1, lengths(found))
  list(word = sort(word), bit = bit[order(word)])
}

# The boosters drop the fraction of a category's code, if it is above `least`.
add_whole_categories <- function(network, x, nodes, width, least) {
  features <- nodes$feature[nodes$mode == split_modes[["among"]]]
  if (length(features) == 0) {
    return(x)
  }
  bounds <- replace(rep(Inf, width), features + 1, least)
  is_code <- add_node(network, "Greater", x, bounds)
  whole <- add_node(network, "Floor", add_node(network, "Abs", x))
  add_node(network, "Where", is_code, whole, x)
}

# How many of a fit's `available` trees, or rounds of boosting, to take.
tree_count <- function(trees, available, task, default = available) {
  check_count(trees, most = available, call = task$frame)
  trees %||% default
}

# The categories that the user's `levels` give, for each of the `features`.
# Labels without codes count from `first`.
stated_categories <- function(levels, features, first, task) {
  as_category <- function(x) {
    is_coded <- is.numeric(x) && rlang::is_named(x) && all(is.finite(x))
    labels <- if (is_coded) names(x) else x
    if (!is.character(labels) || length(x) == 0 || anyDuplicated(labels)) {
      abort_task(
        task,
        x = "Each of {.arg levels} must be distinct labels, or named codes."
      )
    }
    labelled_category(labels, if (is_coded) x else first + seq_along(x) - 1)
  }
  is_valid <- is.null(levels) ||
    (is.list(levels) && all(rlang::names2(levels) %in% features))
  if (!is_valid) {
    abort_task(
      task,
      x = "{.arg levels} must be a list named by some of the fit's columns.",
      i = if (is.null(features)) "It was fitted without their names.",
      i = if (!is.null(features)) "They are {format_names(features)}."
    )
  }
  lapply(features, \(name) {
    if (name %in% names(levels)) as_category(levels[[name]])
  })
}

# Numbers that a library wrote as text. R's own reader may miss the last bit,
# which decides a value that lies on a threshold.
exact_numbers <- function(words) {
  numbers <- as.double(words)
  is_finite <- is.finite(numbers)
  json <- paste0("[", paste(words[is_finite], collapse = ","), "]")
  replace(numbers, is_finite, as.double(unlist(jsonlite::parse_json(json))))
}
