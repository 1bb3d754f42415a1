# How a factor's levels become columns, in a design's part or a recipe's step.
# Either has one of these:
#   coding      a matrix with a row for each level, listed column by column
#   indicators  for each level, the column in which it has a 1, or 0 for none.
#               All else is 0. This stands for a matrix that would be large

most_listed_levels <- 1000

# `contrast` is a matrix, a function that makes one, or its name.
store_coding <- function(contrast, levels) {
  count <- length(levels)
  is_large <- count > most_listed_levels
  if (is_large && rlang::is_string(contrast, "contr_one_hot")) {
    return(list(indicators = as.double(seq_len(count))))
  }
  if (is_large && rlang::is_string(contrast, "contr.treatment")) {
    return(list(indicators = seq_len(count) - 1))
  }
  matrix <- contrast_matrix(contrast, levels)
  indicators <- if (is_large) indicators_of(matrix)
  if (is.null(indicators)) {
    list(coding = as.double(matrix))
  } else {
    list(indicators = indicators)
  }
}

contrast_matrix <- function(contrast, levels) {
  if (identical(contrast, "contr_one_hot")) {
    return(`dimnames<-`(diag(length(levels)), list(levels, levels)))
  }
  if (is.character(contrast)) {
    contrast <- get(contrast, asNamespace("stats"), mode = "function")
  }
  as.matrix(if (is.function(contrast)) contrast(levels) else contrast)
}

# NULL unless each column marks one level, and no two mark the same.
indicators_of <- function(matrix) {
  cells <- which(matrix != 0 | is.na(matrix), arr.ind = TRUE, useNames = FALSE)
  is_plain <- identical(cells[, 2], seq_len(ncol(matrix))) &&
    !anyDuplicated(cells[, 1]) &&
    all(matrix[cells] %in% 1)
  if (is_plain) replace(double(nrow(matrix)), cells[, 1], cells[, 2])
}

# In these, `x` is the part or the step, and `count` that of its levels.
has_valid_coding <- function(x, count) {
  indicators <- x[["indicators"]]
  if (is.null(indicators)) {
    is.numeric(x[["coding"]]) && length(x[["coding"]]) %% count == 0
  } else {
    length(indicators) == count && are_whole(indicators, 0, count)
  }
}

coding_width <- function(x, count) {
  max(x[["indicators"]] %||% (length(x[["coding"]]) / count))
}

# A row for each of the levels' `codes`, which is all NA for NA.
coded_rows <- function(x, count, codes) {
  if (is.null(x[["indicators"]])) {
    return(matrix(x[["coding"]], count)[codes, , drop = FALSE])
  }
  columns <- x[["indicators"]][codes]
  rows <- matrix(0, length(codes), coding_width(x, count))
  marked <- which(columns > 0)
  rows[cbind(marked, columns[marked])] <- 1
  rows[is.na(columns), ] <- NA
  rows
}
