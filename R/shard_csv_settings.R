# What the user states about text files, in ferry_score()'s `csv`.

is_sign <- function(x) {
  rlang::is_string(x) &&
    grepl("^[\t -~\001-\010\013\014\016-\037]$", x, useBytes = TRUE)
}

# For each setting, what it must be, and a test of that.
csv_rules <- function() {
  list(
    decimal_mark = list('"." or ","', \(x) rlang::is_string(x, c(".", ","))),
    delim = list("one ASCII character", is_sign),
    encoding = list("an encoding that `iconv()` knows", is_encoding),
    quote = list("one ASCII character that is not blank, or \"\"", is_quote),
    skip = list("a count of lines", \(x) is_one_whole(x, 0)),
    skip_empty_rows = list("`TRUE` or `FALSE`", rlang::is_bool)
  )
}

is_encoding <- function(x) {
  rlang::is_string(x) && nzchar(x) && !is.null(decoder_for(x))
}

is_quote <- function(x) {
  identical(x, "") || (is_sign(x) && !x %in% c(" ", "\t"))
}

# Only what differs from the defaults, in one order, so that two calls that mean
# the same have the same manifest.
csv_settings <- function(csv, call) {
  rules <- csv_rules()
  names <- rlang::names2(csv)
  if (!is.list(csv) || !all(nzchar(names)) || anyDuplicated(names)) {
    abort_argument(csv, "a list with distinct names", "csv", call)
  }
  unknown <- setdiff(names, names(rules))
  if (length(unknown) > 0) {
    abort_ferry(
      "input",
      c(
        "Unknown setting{?s} in {.arg csv}: {.field {unknown}}.",
        i = "It takes {.field {names(rules)}}."
      ),
      call = call
    )
  }
  csv <- Filter(Negate(is.null), csv[intersect(names(rules), names)])
  for (name in names(csv)) {
    if (!rules[[name]][[2]](csv[[name]])) {
      expected <- rules[[name]][[1]]
      abort_argument(csv[[name]], expected, paste0("csv$", name), call)
    }
  }
  quote <- csv[["quote"]] %||% "\""
  if (rlang::is_string(csv[["delim"]], quote)) {
    abort_argument(quote, "another character than the quote", "csv$delim", call)
  }
  if (isTRUE(csv[["skip_empty_rows"]])) {
    csv$skip_empty_rows <- NULL
  }
  lapply(csv, as.vector)
}
