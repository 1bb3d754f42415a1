# Telling numbers from labels, in a column that no model gives a type.

# Whether each of a text file's fields could be a fraction or some thousands,
# as "1,234" could where the usual decimal `mark` is a point.
are_doubtful_fields <- function(texts, mark) {
  other <- setdiff(c(".", ","), mark)
  grepl(paste0("^[-+]?[1-9][0-9]{0,2}[", other, "][0-9]{3}$"), texts)
}

# With NA for what is not surely a number. R alone would take "3D" for one.
text_numbers <- function(texts, mark) {
  numbers <- suppressWarnings(as.double(chartr(",", ".", texts)))
  replace(
    numbers,
    are_doubtful_fields(texts, mark) | !read_as_numbers(texts),
    NA
  )
}

# Whether those fields are all numbers, or words for a missing one. Codes such
# as "007", and those too long for a double, are not numbers.
are_number_fields <- function(texts, numbers) {
  words <- unique(texts[is.na(numbers) & !is.na(texts)])
  !any(grepl("[0-9]|true|false", words, ignore.case = TRUE)) &&
    all(read_as_numbers(words)) &&
    !any(grepl("^[-+]?(0[0-9]+|[0-9]{16,})$", texts))
}

# Labels that look like quantities would each become a class of their own. If
# these do, gives one that shows why they were not read as numbers. Else NULL.
spoilt_number <- function(labels) {
  labels <- as_utf8(labels[!is.na(labels)])
  group <- "[.,' \u00a0\u202f]"
  # With any signs, brackets or currency before it, and a unit after.
  amount <- paste0(
    "^[^[:alnum:]]{0,3}[0-9]+(",
    group,
    "[0-9]{3})*([.,][0-9]+)?[^0-9]{0,8}$"
  )
  amounts <- grep(amount, labels, value = TRUE, perl = TRUE)
  # A few whole numbers, or nothing but digits, are as likely to be codes.
  are_quantities <- any(grepl(paste0("[0-9]", group, "[0-9]"), amounts)) ||
    (length(amounts) > 32 && any(grepl("[^0-9]", labels)))
  if (are_quantities && length(amounts) > length(labels) / 2) {
    labels[[which.max(!read_as_numbers(labels))]]
  }
}

spoilt_number_remedy <- paste(
  "Numbers must have no units or thousands separators,",
  "and missing ones be NA."
)

warn_of_spoilt_numbers <- function(labels, name, task) {
  example <- spoilt_number(labels)
  if (!is.null(example)) {
    warn_of_labels("quantities", example, spoilt_number_remedy, name, task)
  }
}

warn_of_labels <- function(kind, example, remedy, name, task) {
  rlang::warn(
    interpolate(c(
      "{quoted(name)} looks like {kind}, but is text, and so categories.",
      `!` = "It holds {quoted(example)}.",
      i = remedy
    )),
    class = "ferry_warning_labels",
    column = name,
    call = task$frame
  )
}
