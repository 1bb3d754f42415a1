# The few best classes of each row, for `top =`.

# The type that asks for them.
top_type <- function(top, call = caller_env()) {
  check_count(top, call = call)
  structure("top", count = top)
}

# Gives the `classes` and the `probs`, each as a list with a vector for each
# rank, so that chunks can be joined.
rank_classes <- function(scores, scoring, count, block, task) {
  check_presumed(scores, scoring, "prob", task)
  ranks <- seq_len(min(count, length(scoring$classes)))
  convert <- \(some, link) best_few(some, link, ranks)
  best <- convert_in_blocks(scores, scoring, convert, 2 * length(ranks), block)
  as_class <- function(rank) {
    codes <- as.integer(best[, rank])
    structure(codes, levels = scoring$classes, class = "factor")
  }
  list(
    classes = lapply(ranks, as_class),
    probs = lapply(ranks, \(rank) best[, length(ranks) + rank])
  )
}

# The classes' numbers, and then their probabilities. They are ranked by score,
# as best_class() does, since probabilities may round to a tie.
best_few <- function(scores, link, ranks) {
  probs <- as_probabilities(scores, link)
  if (ncol(scores) == 1) {
    scores <- cbind(if (link == "identity") 0.5 else 0, scores)
  }
  places <- matrix(order(row(scores), -scores, method = "radix"), ncol(scores))
  places <- t(places[ranks, , drop = FALSE])
  places[is.na(best_class(scores, link)), ] <- NA
  classes <- (places - 1) %/% nrow(scores) + 1
  cbind(classes, matrix(probs[c(places)], nrow(places)))
}

as_ranking <- function(ranked) {
  count <- length(ranked$classes)
  rows <- length(ranked$classes[[1]])
  by_row <- c(t(matrix(seq_len(rows * count), rows, count)))
  data.frame(
    .row = rep(seq_len(rows), each = count),
    .rank = rep(seq_len(count), rows),
    .class = unlist(ranked$classes)[by_row],
    .prob = unlist(ranked$probs)[by_row]
  )
}
