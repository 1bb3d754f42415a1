# A sample that keeps the distribution of some columns. Rows are put in an order
# in which neighbours are alike, and taken from it at even steps.
#
# A *pool* is a matrix of rows that are still in the running. Its columns are
# their keys, as stratum_keys() gives them, and then their row numbers.

# Large enough that thinning moves the quantiles much less than a sample does.
pool_rows <- function(n) max(chunk_bytes() / 2^8, 8 * n)

matching_rows <- function(each, columns, n) {
  is_category <- vapply(columns, \(column) !is.null(column$values), NA)
  pools <- list()
  rows <- 0
  each(function(frame) {
    keys <- stratum_keys(frame, columns)
    keys[is.na(keys)] <- Inf
    added <- cbind(keys, rows + seq_len(nrow(keys)))
    pools <<- with_rows_pooled(pools, added, is_category, pool_rows(n))
    rows <<- rows + nrow(keys)
  })
  pool <- do.call(rbind, pools)
  weights <- rep(2^(seq_along(pools) - 1), vapply(pools, nrow, 0))
  order <- alike_order(pool, is_category)
  pool <- pool[order, , drop = FALSE]
  weights <- weights[order]
  # No row weighs more than a step, so none is taken twice.
  steps <- (seq_len(n) - stats::runif(1)) * (rows / n)
  picks <- findInterval(steps, cumsum(weights)) + 1
  if (length(columns) > 1) {
    picks <- with_closer_margins(picks, pool, weights, is_category)
  }
  pool[picks, ncol(pool)]
}

# A row of pool k stands for 2^(k - 1) of the source. A pool that is full passes
# one of each two neighbours, at random, to the next, as the compactors of
# Karnin, Lang and Liberty's sketch of quantiles do.
with_rows_pooled <- function(pools, added, is_category, most) {
  level <- 1
  repeat {
    pool <- rbind(if (level <= length(pools)) pools[[level]], added)
    if (nrow(pool) < most) {
      return(replace(pools, level, list(pool)))
    }
    pairs <- nrow(pool) %/% 2
    order <- alike_order(pool[seq_len(2 * pairs), , drop = FALSE], is_category)
    kept <- order[2 * seq_len(pairs) - (stats::runif(pairs) < 0.5)]
    added <- pool[kept, , drop = FALSE]
    pools[[level]] <- pool[-seq_len(2 * pairs), , drop = FALSE]
    level <- level + 1
  }
}

# By categories, then along a curve through the numbers, and then at random.
alike_order <- function(pool, is_category) {
  keys <- lapply(seq_along(is_category), \(j) pool[, j])
  numbers <- keys[!is_category]
  curve <- if (length(numbers) > 1) list(z_order(utils::head(numbers, 52)))
  ties <- list(stats::runif(nrow(pool)))
  do.call(order, c(keys[is_category], curve, utils::head(numbers, 1), ties))
}

# Interleaves the bits of each column's quantile. A double has room for 52.
z_order <- function(columns) {
  count <- length(columns)
  bits <- min(52 %/% count, 10)
  spread <- 0
  for (bit in seq_len(bits)) {
    spread <- c(spread, spread + 2^(count * (bit - 1)))
  }
  key <- 0
  for (values in columns) {
    edges <- sort(values)[ceiling(
      length(values) * seq_len(2^bits - 1) / 2^bits
    )]
    key <- 2 * key + spread[findInterval(values, edges, left.open = TRUE) + 1]
  }
  key
}

# Each value's quantile, from 1 to `bins`. Equal values share one.
quantile_bins <- function(values, weights, bins) {
  order <- order(values)
  shares <- cumsum(weights[order]) / sum(weights)
  ceiling(bins * shares)[findInterval(values, values[order])]
}

# One order cannot suit all columns at once. So picks are traded for near
# neighbours wherever that lowers the sum of squares of `gaps`: for each bin of
# each column, the picks up to it, less those that should be. The first
# category's counts stay as they are.
with_closer_margins <- function(picks, pool, weights, is_category) {
  n <- length(picks)
  bins <- 256
  columns <- seq_along(is_category)
  bin_of <- vapply(
    columns,
    \(j) quantile_bins(pool[, j], weights, bins),
    weights
  )
  gaps <- unlist(lapply(columns, function(j) {
    by_bin <- order(bin_of[, j])
    reached <- findInterval(seq_len(bins), bin_of[by_bin, j])
    due <- c(0, cumsum(weights[by_bin]))[reached + 1] * n / sum(weights)
    cumsum(tabulate(bin_of[picks, j], bins)) - due
  }))
  places <- t(bin_of) + bins * (columns - 1)
  group <- if (any(is_category)) pool[, which.max(is_category)] else 0 * weights
  ends <- c(0, (picks[-n] + picks[-1]) %/% 2, nrow(pool))
  for (i in rep_len(sample.int(n), min(4 * n, 2e4))) {
    size <- ends[[i + 1]] - ends[[i]]
    near <- ends[[i]] + sample.int(size, min(size, 32), size > 32)
    near <- c(picks[[i]], near[group[near] == group[[picks[[i]]]]])
    from <- places[, picks[[i]]]
    to <- places[, near, drop = FALSE]
    sums <- c(0, cumsum(gaps))
    best <- which.min(colSums(abs(to - from) - 2 * (sums[to] - sums[from])))
    if (best > 1) {
      moves <- to[, best] - from
      passed <- sequence(abs(moves), pmin(from, to[, best]))
      gaps[passed] <- gaps[passed] - rep(sign(moves), abs(moves))
      picks[[i]] <- near[[best]]
    }
  }
  picks
}
