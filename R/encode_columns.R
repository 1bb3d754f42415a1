# Finding a model's columns among the data's, and checking their types.

match_columns <- function(present, features, task) {
  places <- match(features, present)
  if (!anyNA(places) && !anyDuplicated(present)) {
    return(places)
  }
  absent <- setdiff(features, present)
  repeated <- intersect(features, present[duplicated(present)])
  if (length(absent) > 0 || length(repeated) > 0) {
    near <- near_matches(absent, setdiff(present, features))
    abort_task(
      task,
      x = if (length(absent) > 0) "Missing columns: {format_names(absent)}.",
      i = if (length(near) > 0) "Did you mean {format_names(near)}?",
      x = if (length(repeated) > 0) {
        "Repeated columns: {format_names(repeated)}."
      },
      i = "Columns are matched by name to the model's features."
    )
  }
  places
}

# The column that each of the inputs' `names` stands for. skl2onnx writes "_"
# for punctuation and before a first digit: Sepal.Length becomes Sepal_Length.
columns_for <- function(names, present) {
  absent <- which(!names %in% present)
  if (length(absent) == 0) {
    return(names)
  }
  spare <- present[!present %in% names & validEnc(present) & !is.na(present)]
  spelled <- gsub("[^\\p{L}\\p{N}_+]", "_", spare, perl = TRUE)
  spelled <- sub("^(?=[0-9])", "_", spelled, perl = TRUE)
  spelled[spelled %in% spelled[duplicated(spelled)]] <- NA
  found <- spare[match(names[absent], spelled)]
  replace(names, absent[!is.na(found)], found[!is.na(found)])
}

# For each name, the closest of `others`, if it differs in little more than case
# and punctuation.
near_matches <- function(names, others) {
  plain <- \(x) tolower(gsub("[[:punct:][:space:]]", "", encodeString(x)))
  names <- plain(utils::head(names, 20))
  distances <- utils::adist(names, plain(others))
  closest <- function(i) {
    best <- which.min(distances[i, ])
    others[best[distances[i, best] <= min(2, nchar(names[[i]]) %/% 3)]]
  }
  unique(unlist(lapply(seq_along(names), closest)))
}

# Checked, and with any class's own idea of its numbers.
number_columns <- function(columns, rows, task, allow_matrix = FALSE) {
  unusual <- !are_plain_numbers(columns, rows)
  if (any(unusual)) {
    check_number_columns(columns[unusual], task, allow_matrix)
    if (any(vapply(columns[unusual], NROW, 0) != rows)) {
      abort_task(task, x = "The data frame's columns differ in length.")
    }
    columns[unusual] <- lapply(columns[unusual], function(column) {
      matrix(as.double(column), rows, NCOL(column))
    })
  }
  columns
}

check_number_columns <- function(columns, task, allow_matrix = FALSE) {
  is_usable <- function(column) {
    width <- if (allow_matrix) as.double(NCOL(column)) else 1
    (is.numeric(column) || is.logical(column)) &&
      length(column) == NROW(column) * width &&
      !inherits(column, "integer64")
  }
  wrong <- columns[!vapply(columns, is_usable, NA)]
  if (length(wrong) > 0) {
    text <- if (is.character(wrong[[1]]) || is.factor(wrong[[1]])) {
      first_text(wrong[[1]])
    }
    abort_task(
      task,
      x = "Not numeric columns: {format_names(names(wrong))}.",
      i = if (length(text) > 0) {
        "{quoted(names(wrong)[[1]])} holds the text {quoted(text)}."
      },
      i = if (is.character(wrong[[1]]) && length(text) == 0) {
        "Convert numbers that are held as text with {.fn as.numeric}."
      } else {
        "Convert or drop them, or name features with {.fn ferry_annotate}."
      }
    )
  }
}

# The first value that is not a number in disguise, if there is one.
first_text <- function(column) {
  values <- trimws(encodeString(as.character(column), na.encode = FALSE))
  utils::head(
    values[!is.na(values) & is.na(suppressWarnings(as.double(values)))],
    1
  )
}
