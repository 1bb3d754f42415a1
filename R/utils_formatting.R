format_count <- function(x) {
  format(x, big.mark = ",", decimal.mark = ".", scientific = FALSE, trim = TRUE)
}

format_bytes <- function(bytes) {
  format(
    structure(bytes, class = "object_size"),
    units = "auto",
    standard = "SI"
  )
}

# "n x 3 x ? x ?". With `examples`, the first axis is "n" whatever its size.
format_shape <- function(shape, examples = FALSE) {
  if (is.null(shape)) {
    return("any shape")
  }
  if (length(shape) == 0) {
    return("a single number")
  }
  sizes <- ifelse(is.na(shape), "?", sprintf("%.0f", as.double(shape)))
  if (examples) {
    sizes[[1]] <- "n"
  }
  paste(sizes, collapse = " x ")
}

format_names <- function(names, most = 6) {
  shown <- quoted(utils::head(names, most))
  left <- length(names) - length(shown)
  toString(c(shown, if (left > 0) paste("and", format_count(left), "more")))
}

# As make.unique(), which copies a name to the C stack, so that one of some
# megabytes would crash R.
make_unique <- function(names) {
  is_long <- nchar(names, "bytes", keepNA = FALSE) > 2^14
  long <- names[is_long]
  firsts <- as.character(match(long, long))
  suffixes <- substring(make.unique(firsts), nchar(firsts) + 1)
  names[is_long] <- paste0(long, suffixes)
  names[!is_long] <- make.unique(names[!is_long])
  unname(names)
}
