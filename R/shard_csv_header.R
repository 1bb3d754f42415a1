# Finding a text file's delimiter and its header.

# Of the first lines, under each delimiter, the header is the one with the most
# of the `needed` names. Failing that, it is the first that is as wide as the
# rows. With a stated `skip`, it is the first. Gives its `names`, its `dialect`,
# and the text `before` it and of the header `itself`; or NULL if there is no
# text.
find_header <- function(block, needed, csv, task) {
  text <- byte_string(block$bytes)
  first_lines <- paste0("^(?:[^\r\n]*+", line_end, "){0,100}")
  size <- regexpr(first_lines, text, perl = TRUE, useBytes = TRUE)
  text <- substr(text, 1, attr(size, "match.length"))
  quote <- csv[["quote"]] %||% "\""
  delims <- csv[["delim"]] %||% delims_to_try(text, quote)
  candidates <- lapply(delims, function(delim) {
    dialect <- remembered(paste("dialect", delim, quote), {
      csv_dialect(delim, quote)
    })
    best_header(text, dialect, needed, is.null(csv[["skip"]]))
  })
  candidates <- Filter(Negate(is.null), candidates)
  if (length(candidates) == 0) {
    is_unread <- length(block$bytes) > byte_count(text) &&
      grepl("[^[:space:],;|]", rawToChar(block$bytes), useBytes = TRUE)
    has_quote <- nzchar(quote) && count_in(text, quote) > 0
    if (!block$is_last || is_unread || has_quote) {
      abort_task(
        task,
        kind = "format",
        x = "Its first line is not well formed."
      )
    }
    return(NULL)
  }
  header <- likeliest_header(candidates)
  if (header$found == 0 && !are_names(header$names)) {
    abort_task(
      task,
      x = "It has no header: its first row is {format_names(header$names)}.",
      i = "Add a line with the names of the columns."
    )
  }
  header$names <- respell(header$names, needed)
  header
}

# Commas in numbers or in text can split the rows into more fields than the true
# delimiter does, but seldom split the header and every row alike. Where they
# do, as in "weight, kg;height, cm", semicolons are the likelier.
likeliest_header <- function(candidates) {
  each <- \(measure) -vapply(candidates, measure, 0)
  ranked <- order(
    each(\(header) header$found),
    each(\(header) header$fit),
    each(\(header) header$fit > 0 && header$dialect$delim == ";"),
    each(\(header) length(header$names))
  )
  candidates[[ranked[[1]]]]
}

# Those that the text lacks would all read it alike, so one of them will do.
delims_to_try <- function(text, quote) {
  delims <- setdiff(c(",", ";", "\t", "|"), quote)
  is_there <- vapply(delims, grepl, NA, text, fixed = TRUE, useBytes = TRUE)
  delims[is_there | !duplicated(is_there)]
}

best_header <- function(text, dialect, needed, may_search) {
  fields <- fields_in(text, dialect$field)
  values <- as_text(unquote(fields$value, dialect))
  is_filled <- nzchar(values)
  widths <- integer(length(fields$ends))
  widths[fields$record[is_filled]] <- fields$place[is_filled]
  records <- which(widths > 0)
  if (length(records) == 0) {
    return(NULL)
  }
  sought <- loose_name(needed)
  seen <- match(loose_name(values), sought)
  is_new <- !is.na(seen) & !duplicated(seen + length(sought) * fields$record)
  worth <- tabulate(match(sought, sought), length(sought))[seen[is_new]]
  found <- tabulate(rep(fields$record[is_new], worth), length(widths))
  is_wide <- widths[records] >= stats::median(widths[records])
  ranked <- if (may_search) records[order(-found[records], !is_wide)]
  best <- (ranked %||% records)[[1]]
  width <- widths[[best]]
  rows <- records[records >= best]
  fits <- tabulate(fields$record)[rows] >= width & widths[rows] <= width
  start <- c(0, fields$ends)[[best]]
  list(
    names = values[fields$record == best][seq_len(width)],
    found = found[[best]],
    # The share of records that fit it. One more is counted, since a wrong
    # delimiter may read no further than the first quote.
    fit = if (width > 1) sum(fits) / (length(records) + 1) else 0,
    dialect = dialect,
    before = substr(text, 1, start),
    itself = substr(text, start + 1, fields$ends[[best]])
  )
}

# pandas numbers from 0 the columns that have no names.
are_names <- function(fields) {
  is_number <- !is.na(suppressWarnings(as.double(chartr(",", ".", fields))))
  counted <- as.character(seq_len(sum(is_number)) - 1)
  is_counted <- length(counted) > 1 && identical(fields[is_number], counted)
  mean(is_number) < 0.5 || is_counted
}

loose_name <- function(names) {
  tolower(gsub("[[:space:]\u00a0._-]", "", names))
}

# A name that differs only in case or spacing stands for one that is absent.
respell <- function(names, needed) {
  absent <- setdiff(as.character(needed), names)
  meant <- absent[match(loose_name(names), loose_name(absent))]
  ifelse(is.na(meant) | names %in% needed, names, meant)
}
