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

# A text file's dates are text. Only one spelling is taken, since days and
# months could be confused in others, and a number could count from any origin.
days_in <- function(values, variable, task) {
  if (inherits(values, "Date")) {
    return(as.double(values))
  }
  texts <- as.character(values)
  distinct <- unique(texts)
  has <- \(pattern) grepl(pattern, distinct, useBytes = TRUE)
  is_spelled <- has("^ *[0-9]{4}-[0-9]{2}-[0-9]{2} *$")
  days <- as.Date(trimws(replace(distinct, !is_spelled, NA)), "%Y-%m-%d")
  wrong <- distinct[is.na(days) & !is.na(distinct) & !has("^ *(NA)? *$")]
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
