# ranger keeps each tree as vectors over its nodes. A leaf has no children, and
# its answer stands in place of a threshold.

ranger_source <- function(fit, caller, task, trees = NULL) {
  grown <- fit[["forest"]]
  if (is.null(grown)) {
    abort_task(
      task,
      x = "It has not kept its trees.",
      i = "Fit it again with {.code write.forest = TRUE}."
    )
  }
  kinds <- c("Regression", "Classification", "Probability estimation")
  if (!grown$treetype %in% kinds) {
    refuse_fit("kind of forest", grown$treetype, task)
  }
  # Those versions count the outcome among the columns.
  if (!is.null(grown[["dependent.varID"]])) {
    refuse_fit("version of ranger", "below 0.11.5", task)
  }
  kept <- seq_len(tree_count(trees, grown$num.trees, task))
  features <- grown$independent.variable.names
  stopifnot(length(grown$is.ordered) == length(features))
  forest <- ranger_splits(grown, kept)
  classes <- if (grown$treetype != "Regression") ranger_class_codes(grown)
  forest$leaves <- ranger_leaves(grown, kept, forest$nodes, classes)

  network <- new_network()
  targets <- max(length(classes), 1)
  y <- add_forest(network, "x", forest, targets, "AVERAGE")
  outcome <- if (is.null(classes)) {
    numeric_outcome()
  } else {
    class_outcome(grown[["levels"]][classes] %||% classes)
  }
  categories <- lapply(grown[["covariate.levels"]], function(labels) {
    count <- length(labels)
    if (count > 0) labelled_category(labels, seq_len(count), count + 1)
  })
  design <- category_design(features, categories)
  annotations <- c(
    outcome,
    list(design = design, features = features, sparse = "zero")
  )
  widths <- c(length(features), targets)
  network_source(network, y, widths, "ranger", annotations)
}

ranger_splits <- function(grown, kept) {
  sizes <- lengths(grown$split.varIDs[kept])
  child <- function(side) {
    of_tree <- function(children, size) {
      ids <- if (length(children) >= side) children[[side]]
      if (side == 3 && length(ids) == 0) double(size) else ids
    }
    unlist(Map(of_tree, grown$child.nodeIDs[kept], sizes))
  }
  nodes <- c(
    node_numbers(sizes),
    list(
      feature = unlist(grown$split.varIDs[kept]),
      threshold = unlist(grown$split.values[kept]),
      yes = child(1),
      no = child(2)
    )
  )
  # The third child is for missing values, which otherwise go left.
  nodes$missing_is_yes <- child(3) != nodes$no
  stopifnot(lengths(nodes) == sum(sizes), sizes > 0)
  is_leaf <- nodes$yes == 0 & nodes$no == 0
  nodes$mode <- replace(
    rep(split_modes[["at_most"]], sum(sizes)),
    is_leaf,
    split_modes[["leaf"]]
  )

  # A partition has a bit for each level that goes right. A missing value goes
  # with the first level.
  at <- which(!is_leaf & !grown$is.ordered[nodes$feature + 1])
  bits <- set_bits(nodes$threshold[at], 64)
  nodes$mode[at] <- split_modes[["among"]]
  nodes$missing_is_yes[at] <- at %in% at[bits$word[bits$bit == 0]]
  right <- nodes$no[at]
  nodes$no[at] <- nodes$yes[at]
  nodes$yes[at] <- right
  list(nodes = nodes, sets = list(node = at[bits$word], value = bits$bit + 1))
}

# The numbers that stand for the classes. A vote may name any of a factor's
# levels, but only those that occurred have probabilities.
ranger_class_codes <- function(grown) {
  has_all <- grown$treetype == "Classification" && !is.null(grown[["levels"]])
  if (has_all) seq_along(grown$levels) else sort(grown$class.values)
}

ranger_leaves <- function(grown, kept, nodes, classes) {
  at <- which(nodes$mode == split_modes[["leaf"]])
  if (grown$treetype == "Regression") {
    return(list(node = at, target = 0, weight = nodes$threshold[at]))
  }
  if (grown$treetype == "Classification") {
    target <- match(nodes$threshold[at], classes) - 1
    return(list(node = at, target = target, weight = rep(1, length(at))))
  }
  shares <- unlist(unlist(grown$terminal.class.counts[kept], FALSE)[at])
  stopifnot(length(shares) == length(at) * length(classes))
  used <- which(is.na(shares) | shares != 0) - 1
  list(
    node = at[used %/% length(classes) + 1],
    target = match(grown$class.values, classes)[used %% length(classes) + 1] -
      1,
    weight = shares[used + 1]
  )
}
