# What the columns of a sample's strata hold, and evening them out. The rows
# come from `each(visit)`, as R/sample_frames.R has it.

most_strata <- 2^20

# Gives the count of `rows`, and for each of the `columns`:
#   values  its distinct values, if it is to be taken as categories
#   range   of its finite numbers
survey_strata <- function(each, method, task) {
  rows <- 0
  columns <- NULL
  each(function(frame) {
    rows <<- rows + nrow(frame)
    known <- columns %||% rep(list(list(values = logical())), length(frame))
    columns <<- Map(\(...) survey_column(..., task), known, frame, names(frame))
  })
  settle <- function(column) {
    values <- column$values
    if (isTRUE(column$has_text)) {
      warn_of_spoilt_numbers(values, column$name, task)
    }
    is_category <- isTRUE(column$has_labels) ||
      length(values) <= 32 ||
      (method == "balance" && all(values == trunc(values)))
    list(
      values = if (is_category && !is.null(values)) {
        sort(values, method = "radix")
      },
      range = column$range
    )
  }
  list(rows = rows, columns = lapply(columns, settle))
}

# Text for labels, and doubles for what has an order and distances.
stratum_values <- function(values) {
  if (is_strings(values)) as_utf8(as.character(values)) else as.double(values)
}

survey_column <- function(column, values, name, task) {
  is_single <- is.atomic(values) || inherits(values, "POSIXlt")
  if (!is_single || !is.null(dim(values)) || is.complex(values)) {
    abort_task(
      task,
      x = "Column {quoted(name)} is {.obj_type_friendly {values}}.",
      i = "{.arg by} takes columns that have one number or label in each row."
    )
  }
  column$name <- name
  column$has_text <- isTRUE(column$has_text) || is.character(values)
  values <- stratum_values(values)
  values <- values[!is.na(values)]
  column$has_labels <- isTRUE(column$has_labels) || is.character(values)
  if (is.double(values) && any(is.finite(values))) {
    column$range <- range(column$range, values, finite = TRUE)
  }
  if (!is.null(column$values)) {
    distinct <- unique(c(column$values, values))
    if (length(distinct) > most_strata && column$has_labels) {
      abort_many_strata(task)
    }
    column$values <- if (column$has_labels || length(distinct) <= 1000) distinct
  }
  column
}

abort_many_strata <- function(task) {
  abort_task(
    task,
    x = "{.arg by} makes over {format_count(most_strata)} different groups.",
    i = "Name fewer columns, or columns with fewer values."
  )
}

# A matrix, in which categories are their numbers from 1.
stratum_keys <- function(frame, columns) {
  key <- function(values, column) {
    values <- stratum_values(values)
    if (is.null(column$values)) values else match(values, column$values)
  }
  matrix(
    as.double(unlist(Map(key, frame, columns), use.names = FALSE)),
    nrow(frame)
  )
}

# One number for each row's combination of categories and bins, or -1 for NA.
balance_cells <- function(frame, columns, task) {
  bins <- 10
  keys <- stratum_keys(frame, columns)
  cells <- 0
  count <- 1
  for (j in seq_along(columns)) {
    key <- keys[, j]
    size <- length(columns[[j]]$values)
    if (is.null(columns[[j]]$values)) {
      range <- columns[[j]]$range
      edges <- seq(range[[1]], range[[2]], length.out = bins + 1)
      key <- findInterval(key, edges, all.inside = TRUE)
      size <- bins
    }
    cells <- cells + count * (key - 1)
    count <- count * size
  }
  if (count > 2^53) {
    abort_many_strata(task)
  }
  replace(cells, is.na(cells), -1)
}

# `n` in all, as equal as the `counts` allow.
even_quotas <- function(counts, n) {
  sorted <- sort(counts)
  others <- rev(seq_along(sorted))
  before <- cumsum(sorted) - sorted
  # The smallest cell that cannot be taken whole sets the level of the rest.
  first <- match(TRUE, before + others * sorted > n)
  if (is.na(first)) {
    return(counts)
  }
  quotas <- pmin(counts, (n - before[[first]]) %/% others[[first]])
  open <- which(quotas < counts)
  lucky <- open[sample.int(length(open), n - sum(quotas))]
  replace(quotas, lucky, quotas[lucky] + 1)
}

# The cells are counted, and then the rows with some ranks in each are taken.
balancing_rows <- function(each, columns, n, task) {
  cells <- -1
  counts <- 0
  each(function(frame) {
    own <- balance_cells(frame, columns, task)
    cells <<- union(cells, own)
    # The first cell is that of the rows with NA.
    if (length(cells) - 1 > most_strata) {
      abort_many_strata(task)
    }
    added <- tabulate(match(own, cells), length(cells))
    counts <<- c(counts, double(length(cells) - length(counts))) + added
  })
  quotas <- even_quotas(counts[-1], n)
  quotas <- c(n - sum(quotas), quotas)
  # Ranks run on from one cell to the next.
  reached <- cumsum(counts) - counts
  draw <- \(i) reached[[i]] + sample.int(counts[[i]], quotas[[i]])
  wanted <- sort(unlist(lapply(which(quotas > 0), draw)))
  rows <- 0
  chosen <- list()
  each(function(frame) {
    own <- match(balance_cells(frame, columns, task), cells)
    added <- tabulate(own, length(cells))
    ranks <- double(length(own))
    ranks[order(own)] <- rep(reached, added) + sequence(added)
    is_wanted <- c(0, wanted)[findInterval(ranks, wanted) + 1] == ranks
    chosen[[length(chosen) + 1]] <<- rows + which(is_wanted)
    reached <<- reached + added
    rows <<- rows + length(own)
  })
  unlist(chosen)
}
