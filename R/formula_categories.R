# Trees take a factor as one column of codes. Its variable in a design has one
# of these:
#   unseen      beside `levels`: the place of the one that stands for any other
#               label, or 0 if such a label counts as missing
#   categories  if the labels are not known: how many levels a factor must have.
#               They count from 0, and numbers are taken as they are

is_category <- function(variable) {
  !is.null(variable[["unseen"]] %||% variable[["categories"]])
}

has_valid_categories <- function(variable) {
  is_count <- \(x, ...) is.null(x) || is_one_whole(x, 0, ...)
  is_count(variable[["unseen"]], length(variable[["levels"]])) &&
    is_count(variable[["categories"]]) &&
    (!is_category(variable) || !is.null(variable$expression[["column"]]))
}

# A design with a term for each of the `columns`, or NULL if all are plain.
# `categories` has, for each, NULL or what one of the functions below gives.
category_design <- function(columns, categories) {
  if (all(lengths(categories) == 0)) {
    return(NULL)
  }
  variable <- function(name, category) {
    c(list(expression = list(column = name)), category$variable)
  }
  term <- function(i, category) {
    list(Filter(length, list(variable = i, coding = category$codes)))
  }
  list(
    intercept = FALSE,
    variables = unname(Map(variable, columns, categories)),
    terms = unname(Map(term, seq_along(columns), categories))
  )
}

# `other` is the code of any other label, unless that counts as missing.
labelled_category <- function(labels, codes, other = NULL) {
  if (!is.null(other)) {
    spare <- make_unique(c(labels[!is.na(labels)], "(other)"))
    labels <- c(labels, spare[[length(spare)]])
  }
  unseen <- if (is.null(other)) 0L else length(labels)
  list(
    variable = c(store_levels(labels), unseen = unseen),
    codes = as.double(c(codes, other))
  )
}

unlabelled_category <- function(count) {
  list(variable = list(categories = count))
}

with_unseen_codes <- function(codes, values, variable, data) {
  is_unseen <- is.na(codes) & !is.na(values)
  labels <- stored_levels(variable)
  are_codes <- is.numeric(values) &&
    any(is_unseen) &&
    all(is.na(label_numbers(labels, TRUE)))
  if (are_codes) {
    abort_task(
      data$task,
      x = paste(
        "{quoted(variable$expression$column)} holds numbers, but was fitted",
        "with the levels {format_names(labels, most = 4)}."
      )
    )
  }
  note_unseen(data, variable$expression, values, codes, "tolerated")
  codes[is.na(values)] <- match(NA, labels)
  if (variable$unseen > 0) replace(codes, is_unseen, variable$unseen) else codes
}

# The data with a variable's factor as numbers.
with_category_numbers <- function(data, variable) {
  name <- variable$expression$column
  column <- data$columns[[name]]
  is_short <- is.factor(column) && nlevels(column) < variable$categories
  if (is.character(column) || is_short) {
    abort_task(
      data$task,
      x = paste(
        "{quoted(name)} must be a factor with the levels that it had in",
        "training, since the fit did not keep their labels."
      ),
      i = "To match them by label, give {.fn as_ferry} the {.arg levels}."
    )
  }
  if (is.factor(column)) {
    data$columns[[name]] <- as.integer(column) - 1
  }
  data
}
