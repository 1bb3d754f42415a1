# A column of dates, which R's formulas take as days since 1970. Its variable in
# a design `is_date`.

# For a variable of a class that R calls "other".
describe_date <- function(expression, name, scope) {
  column <- expression[["column"]]
  values <- if (!is.null(column)) training_values(as.name(column), scope)
  if (!inherits(values, "Date")) {
    how <- if (is.object(values)) {
      paste(", of the class", class(values)[[1]])
    } else {
      ", of a class that is not a number or a factor"
    }
    refuse_in_formula(name, scope, how)
  }
  list(expression = expression, is_date = TRUE)
}

is_date_variable <- function(variable) isTRUE(variable[["is_date"]])

# Only one spelling is taken, since days and months could be confused in others,
# and a number could count from any origin. The rest give NA.
text_dates <- function(texts) {
  spelling <- "^ *[0-9]{4}-[0-9]{2}-[0-9]{2} *$"
  is_spelled <- grepl(spelling, texts, useBytes = TRUE)
  as.Date(trimws(replace(texts, !is_spelled, NA)), "%Y-%m-%d")
}

# Labels that look like dates would each become a category, and any other day be
# unknown.
warn_of_date_labels <- function(labels, name, task) {
  date <- "^[0-9]{1,4}([-/.][0-9]{1,2}[-/.]|[- ][A-Za-z]{3,9}[- ])[0-9]{2,4}\\b"
  dates <- grep(date, labels, value = TRUE, useBytes = TRUE)
  if (length(dates) > length(labels) / 2) {
    remedy <- "Use {.fn as.Date}, or in a file write {.val 2024-12-31}."
    warn_of_labels("dates", dates[[1]], remedy, name, task)
  }
}

# A text file's dates are text.
days_in <- function(values, variable, task) {
  if (inherits(values, "Date")) {
    return(as.double(values))
  }
  texts <- as.character(values)
  distinct <- unique(texts)
  days <- text_dates(distinct)
  is_blank <- grepl("^ *(NA)? *$", distinct, useBytes = TRUE)
  wrong <- distinct[is.na(days) & !is.na(distinct) & !is_blank]
  if (length(wrong) > 0) {
    abort_task(
      task,
      x = paste(
        "{format_names(columns_in(variable$expression))} must hold dates,",
        "and has {quoted(wrong[[1]])}."
      ),
      i = "Use {.fn as.Date}, or write them as {.val 2024-12-31}."
    )
  }
  as.double(days)[match(texts, distinct)]
}
