# Comparisons in a formula. What one means depends on whether its sides are
# numbers, text or ordered factors, which a text file does not say. So its node
# keeps what the training data showed: their `levels`, or what to compare `by`.

is_numeric <- function(x) is.numeric(x) || is.logical(x)

has_basis <- function(node) !is.null(node[["levels"]] %||% node[["by"]])

# `varies` says which of the two `sides`, and their `nodes`, use columns.
describe_comparison <- function(name, nodes, sides, varies, scope) {
  samples <- lapply(sides[varies], training_values, scope)
  constant <- if (!all(varies)) constant_in(sides[!varies][[1]], scope)
  has_text <- !is.null(constant) && !is_numeric(constant)
  sample <- Find(Negate(is_numeric), samples) %||% if (has_text) samples[[1]]
  if (is.null(sample)) {
    return(call_node(name, nodes))
  }
  if (is.object(sample) && !inherits(sample, c("factor", "Date", "AsIs"))) {
    how <- ", of a class that is not a number, a factor or a date"
    refuse_in_formula(deparse1(sides[varies][[1]]), scope, how)
  }
  text <- as.character(constant)
  # A file's dates are text, which must be spelled alike to be compared.
  if (inherits(sample, "Date") && !is.null(constant)) {
    text <- as.character(as.Date(constant))
    nodes[!varies] <- list(describe_value(text, NULL, scope))
  }
  c(call_node(name, nodes), comparison_basis(name, sample, text, has_text))
}

comparison_basis <- function(name, sample, text, has_text) {
  labels <- levels(sample) %||% unique(as.character(sample))
  numbers <- label_numbers(labels, FALSE)
  if (name %in% orderings) {
    is_rising <- !anyNA(numbers) && !is.unsorted(numbers, strictly = TRUE)
    if (!is.ordered(sample)) {
      list(by = "text")
    } else if (is_rising) {
      list(by = "numbers")
    } else {
      store_levels(labels)
    }
  } else if (anyNA(levels(sample))) {
    store_levels(labels)
  } else if (!has_text || !all(is.na(label_numbers(text, TRUE)))) {
    # Numbers will do only if they tell apart all that the text did.
    keys <- label_keys(union(labels, text), TRUE)
    will_do <- identical(is.na(numbers), is.na(labels)) && !anyDuplicated(keys)
    list(by = if (will_do) "numbers" else "text")
  }
}

compare_values <- function(node, sides, data) {
  if (compares_labels(node) || !all(vapply(sides, is_numeric, NA))) {
    prepare <- if (node$call %in% orderings) rank_sides else equate_sides
    sides <- prepare(node, sides, data)
  }
  standard_function(node$call)(sides[[1]], sides[[2]])
}

# A data frame's columns are compared as they are, as R does.
equate_sides <- function(node, sides, data) {
  by <- node[["by"]]
  if (identical(by, "text")) {
    return(lapply(sides, as.character))
  }
  if (!data$is_file) {
    is_text <- vapply(node$arguments, gives_labels, NA) &
      !vapply(sides, is.object, NA)
    return(replace(sides, is_text, lapply(sides[is_text], as.character)))
  }
  keys <- lapply(sides, label_keys, any_spelling = !is.null(by))
  if (is.null(node[["na_level"]]) || node$call == "%in%") {
    return(keys)
  }
  lapply(keys, match, unlist(keys))
}

rank_sides <- function(node, sides, data) {
  by <- node[["by"]]
  levels <- stored_levels(node)
  # A data frame's own order counts, as it does in R.
  if (!data$is_file || is.null(by %||% levels)) {
    levels <- own_order(sides) %||% levels
  }
  if (is.null(by %||% levels)) {
    by <- presumed_order(node, sides, data)
  }
  if (is.null(levels) && by == "text") {
    return(lapply(sides, as.character))
  }
  lapply(sides, function(side) {
    ranks <- if (is.null(levels)) {
      label_numbers(side, TRUE)
    } else {
      level_codes(side, levels, data$is_file)
    }
    note_unseen(data, node, side, ranks)
    ranks
  })
}

# An ordered side's levels, if they place the other side's labels too.
own_order <- function(sides) {
  levels <- levels(Find(is.ordered, sides))
  is_placed <- function(side) {
    all(is.na(side) | !is.na(level_codes(side, levels, FALSE)))
  }
  if (!is.null(levels) && all(vapply(sides, is_placed, NA))) levels
}

# For a model whose training data were not at hand.
presumed_order <- function(node, sides, data) {
  is_made <- any(vapply(node$arguments, makes_order, NA))
  any_side <- \(test) any(vapply(sides, test, NA))
  if (any_side(is.factor)) {
    abort_unknown_order(data, node)
  }
  if (is_made && any_side(\(side) is.numeric(side) && length(side) > 1)) {
    return("numbers")
  }
  if (!data$is_file || any_side(is.object)) {
    return("text")
  }
  is_counted <- \(side) all(is.na(side) | !is.na(label_numbers(side, TRUE)))
  if (!all(vapply(sides, is_counted, NA))) {
    abort_unknown_order(data, node)
  }
  data$presumed <- union(data$presumed, columns_in(node))
  "numbers"
}

makes_order <- function(node) {
  any(node[["call"]] %in% c("ordered", "as.ordered"))
}
