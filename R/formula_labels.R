# Matching a formula's labels, which may come as text, factors or numbers.

# The place of each value among `levels`. R tells a missing value from a level
# that is NA, but a file cannot.
level_codes <- function(values, levels, is_file) {
  labels <- if (is.object(values)) as.character(values) else as.vector(values)
  distinct <- unique(labels)
  places <- match(as.character(distinct), levels)
  loose <- is.na(places) & !is.na(distinct)
  if (any(loose)) {
    places[loose] <- match_spellings(distinct[loose], levels, is_file)
  }
  codes <- places[match(labels, distinct)]
  if (is_file) codes else replace(codes, is.na(values), NA)
}

# So that 100000 finds "1e+05", and a file's "true" finds "TRUE".
match_spellings <- function(labels, levels, is_file) {
  if (is_file && all(levels %in% c("FALSE", "TRUE", NA))) {
    numbers <- match(label_numbers(labels, TRUE), 0:1) == 2
    flags <- ifelse(is.na(numbers), as.logical(labels), numbers)
    return(match(as.character(flags), levels, incomparables = NA))
  }
  keys <- label_keys(levels, FALSE)
  unclear <- keys[duplicated(keys)]
  match(label_keys(labels, is_file), keys, incomparables = unclear)
}

# One spelling for each number, to the digits that R's levels have.
label_keys <- function(labels, any_spelling) {
  numbers <- label_numbers(labels, any_spelling)
  at <- which(!is.na(numbers))
  digits <- ifelse(abs(numbers[at]) >= 1e15, 17L, 15L)
  replace(as.character(labels), at, sprintf("%.*g", digits, numbers[at] + 0))
}

# The numbers that labels spell as R would, or else in `any_spelling`, such as
# "2.0" or "0,5". These are not numbers: a code such as "007", an id with more
# digits than a double holds, and "1,000", which could be either of two.
label_numbers <- function(labels, any_spelling) {
  labels <- as.character(labels)
  has <- \(pattern) grepl(pattern, labels, useBytes = TRUE)
  is_number <- if (any_spelling) {
    has("^ *[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)? *$") &
      !has("^ *[-+]?(0[0-9]|[1-9][0-9]{0,2},[0-9]{3} *$)")
  } else {
    has("^-?(0|[1-9][0-9]*)([.][0-9]*[1-9])?(e[-+][0-9]{2,3})?$")
  }
  numbers <- as.double(chartr(",", ".", replace(labels, !is_number, NA)))
  replace(numbers, which(abs(numbers) >= 2^53 & !has("[.,eE]")), NA)
}

# JSON has no NA, so a level that is NA is kept by its place.
store_levels <- function(levels) {
  levels <- as.character(levels)
  stored <- list(
    levels = replace(levels, is.na(levels), "NA"),
    na_level = which(is.na(levels))
  )
  Filter(length, stored)
}

stored_levels <- function(stored) {
  if (!is.null(stored[["levels"]])) {
    replace(stored[["levels"]], stored[["na_level"]], NA)
  }
}

has_valid_levels <- function(stored) {
  place <- stored[["na_level"]]
  is.character(stored[["levels"]] %||% "") &&
    (is.null(place) || are_whole(place, 1, length(stored[["levels"]])))
}
