# Readying delimited text for arrow's reader. That takes any quote as it comes,
# keeps blanks, and does not number lines. So a block is first cut at the end of
# a record, and its few records that are not plain are checked and tidied.

longest_record <- 2^26

# The `delim`, the `quote`, and patterns for text that has them. In a template,
# D is the delimiter, Q the quote, and B the blanks.
csv_dialect <- function(delim, quote) {
  hex <- \(x) paste(sprintf("\\x%02x", utf8ToInt(x)), collapse = "")
  parts <- c(
    STRING = "Q(?:[^Q]++|QQ)*+Q",
    END = line_end,
    D = hex(delim),
    # No text has a zero.
    Q = if (nzchar(quote)) hex(quote) else "\\x00",
    B = hex(sub(delim, "", " \t", fixed = TRUE))
  )
  field <- r"{[B]*+(?:STRING[B]*+|(?!Q)[^D\r\n]*+)}"
  plain <- r"{(?:Q(?:[^Q\r\n]++|QQ)*+Q|(?![QB])[^D\r\n]*+(?<![B]))}"
  patterns <- c(
    # The group is a record with an empty last field, blanks or several lines.
    record = sprintf(
      r"{\G(?:%s(?:D%s)*+(?<=[^D\r\n])(?<!QQ)END|(%s(?:D%s)*+END))}",
      plain,
      plain,
      field,
      field
    ),
    # The groups are a field, and the delimiter if one follows.
    field = sprintf(r"{\G(%s)(?:(D)|END)}", field),
    lone_field = r"{\G(Q(?:[^Q\r\n]++|QQ)*+Q|[^D\r\n]*+)(?:(D)|END)}",
    overrun = sprintf(r"{^(?:%sD)*+[B]*+STRING[B]*+[^D\r\n]}", field),
    blanks = "(?<![^D])(?:[B]*+(STRING)[B]*+|[B]++)|[B]++(?![^D])",
    string = "(?<![^D])STRING",
    empty_string = "(?<![^D])QQ(?![^D])",
    last_delims = r"{(?<!D)D++\z}",
    empty_field = "(?:D(?:QQ)?)"
  )
  for (name in names(parts)) {
    patterns[] <- gsub(name, parts[[name]], patterns, fixed = TRUE)
  }
  c(list(delim = delim, quote = quote), patterns)
}

replace_all <- function(texts, pattern, replacement = "") {
  gsub(pattern, replacement, texts, perl = TRUE, useBytes = TRUE)
}

byte_count <- function(texts) nchar(texts, "bytes")

count_in <- function(texts, sign) {
  without <- gsub(sign, "", texts, fixed = TRUE, useBytes = TRUE)
  byte_count(texts) - byte_count(without)
}

line_breaks <- function(texts) count_in(replace_all(texts, "\r\n?", "\n"), "\n")

slices_of <- function(text, spans, which = TRUE) {
  starts <- spans$start[which]
  if (length(starts) == 0) {
    return(character())
  }
  substring(`Encoding<-`(text, "bytes"), starts, spans$end[which])
}

# Each field of the records that are whole: its `value`, its `record`, and its
# `place` in that. `ends` has the last byte of each record.
fields_in <- function(text, pattern) {
  found <- matches_in(text, pattern)
  is_last <- found[[3]]$start < 1
  taken <- seq_len(max(which(is_last), 0))
  record <- (cumsum(is_last) - is_last + 1)[taken]
  list(
    value = slices_of(text, found[[2]], taken),
    record = record,
    place = taken - match(record, record) + 1,
    ends = found[[1]]$end[is_last]
  )
}

unquote <- function(fields, dialect) {
  quote <- dialect$quote
  fields <- replace_all(fields, "^[ \t]+|[ \t]+$")
  if (nzchar(quote)) {
    Encoding(fields) <- "bytes"
    at <- substr(fields, 1, 1) == quote
    inner <- substr(fields[at], 2, byte_count(fields[at]) - 1)
    twice <- strrep(quote, 2)
    fields[at] <- gsub(twice, quote, inner, fixed = TRUE, useBytes = TRUE)
  }
  fields
}

# `layout` has the `dialect`, the header's `width`, the places of the `numbers`,
# and whether it `trusts_quotes`. The block starts on `line`. Gives:
#   bytes      the records that are rows, for arrow
#   rest       the bytes of a record that is not yet whole
#   lines      the line of each record but the blank ones, or 0 for empty fields
#   next_line
#   is_utf8
#   check()    names the first record of another width
tidy_block <- function(block, line, layout, task) {
  text <- rawToChar(block$bytes)
  found <- matches_in(text, layout$dialect$record)
  records <- found[[1]]
  end <- max(records$end, 0)
  odd <- which(found[[2]]$start > 0)
  record_texts <- \(at) replace_all(slices_of(text, records, at), "\r?\n?\\z")
  texts <- record_texts(odd)
  spans <- replace(rep(1, length(records$end)), odd, 1 + line_breaks(texts))
  lines <- line + cumsum(spans) - spans
  is_long <- spans[odd] > 1
  check_quotes(texts[is_long], lines[odd][is_long], layout, task)
  tidied <- tidy_records(texts, lines[odd], layout, task)
  rest <- bytes_after(block$bytes, end)
  check_rest(rest, block$is_last, line + sum(spans), layout$dialect, task)

  bytes <- if (any(tidied != texts | !nzchar(tidied))) {
    between <- slices_of(
      text,
      list(
        start = c(1, records$end[odd] + 1),
        end = c(records$start[odd] - 1, end)
      )
    )
    charToRaw(paste0(between, c(tidied, ""), "\n", collapse = ""))
  } else {
    # This is many times faster than indexing.
    readBin(block$bytes, "raw", end)
  }
  # With one column, a missing value is written as a blank line.
  is_blank <- !nzchar(tidied) & layout$width > 1
  is_blank[is_blank] <- !grepl("[^ ]", texts[is_blank], useBytes = TRUE)
  numbered <- replace(lines, odd[!nzchar(tidied)], 0)
  list(
    bytes = bytes,
    rest = rest,
    lines = if (any(is_blank)) numbered[-odd[is_blank]] else numbered,
    next_line = line + sum(spans),
    is_utf8 = validUTF8(text),
    check = \() tidy_records(record_texts(TRUE), lines, layout, task)
  )
}

# Without the blanks around their fields, or empty fields past the header's
# last. One whose fields are all empty becomes "".
tidy_records <- function(texts, lines, layout, task) {
  if (length(texts) == 0) {
    return(character())
  }
  dialect <- layout$dialect
  width <- layout$width
  texts <- replace_all(texts, dialect$blanks, "\\1")
  outlines <- texts |>
    replace_all(dialect$empty_string) |>
    replace_all(dialect$string, "\n")
  widths <- count_in(outlines, dialect$delim) + 1
  filled <- replace_all(outlines, dialect$last_delims)
  is_empty <- !nzchar(filled)
  is_wrong <- widths < width | count_in(filled, dialect$delim) >= width
  for (i in utils::head(which(is_wrong & !is_empty), 1)) {
    abort_task(
      task,
      kind = "format",
      x = paste(
        "Line {whole(lines[[i]])} has {widths[[i]]} field{?s},",
        "but the header has {width}."
      ),
      i = "Mend or remove that line."
    )
  }
  texts[is_empty] <- ""
  surplus <- (widths - width) * !is_empty
  while (any(surplus > 0)) {
    # A pattern can repeat only so often.
    count <- min(surplus[surplus > 0], 200)
    at <- surplus >= count
    pattern <- sprintf("%s{%d}\\z", dialect$empty_field, count)
    texts[at] <- replace_all(texts[at], pattern)
    surplus[at] <- surplus[at] - count
  }
  `Encoding<-`(texts, "bytes")
}

whole <- function(number) sprintf("%.0f", number)

# A stray quote on one line, and another on a later one, look like one field.
# That is refused if it would swallow rows: if more than `allowed` of a record's
# lines could each be a row. Tabs are rare in text, so any line with enough of
# those could.
check_quotes <- function(texts, lines, layout, task, allowed = 1) {
  if (length(texts) == 0 || layout$trusts_quotes) {
    return(invisible())
  }
  text <- `Encoding<-`(paste0(texts, "\n", collapse = ""), "bytes")
  fields <- fields_in(text, layout$dialect$lone_field)
  is_wide <- tabulate(fields$record, length(fields$ends)) >= layout$width
  numbers <- if (layout$dialect$delim != "\t") layout$numbers
  is_number <- fields$place %in% numbers & is_wide[fields$record]
  is_misfit <- fields$place > layout$width & nzchar(fields$value)
  is_misfit[is_number] <- !read_as_numbers(
    unquote(fields$value[is_number], layout$dialect)
  )
  rows <- setdiff(which(is_wide), fields$record[is_misfit])
  owners <- findInterval(fields$ends[rows] - 1, cumsum(byte_count(texts) + 1))
  counts <- tabulate(owners + 1, length(texts))
  for (i in utils::head(which(counts > allowed), 1)) {
    abort_task(
      task,
      kind = "format",
      x = paste(
        "A quote on line {whole(lines[[i]])} closes only on line",
        "{whole(lines[[i]] + line_breaks(texts[[i]]))},",
        "and would join lines that look like rows."
      ),
      i = quote_remedy,
      i = "If they are one row, set {.code csv = list(quote = '\"')}."
    )
  }
}

quote_remedy <- paste(
  "If quotes are ordinary text in this file,",
  "set {.code csv = list(quote = \"\")}."
)

check_rest <- function(bytes, is_last, line, dialect, task) {
  if (length(bytes) == 0) {
    return(invisible())
  }
  text <- byte_string(bytes)
  cause <- if (grepl(dialect$overrun, text, perl = TRUE, useBytes = TRUE)) {
    "On line {whole(line)}, text follows a closing quote."
  } else if (is_last) {
    "A quote on line {whole(line)} is never closed."
  } else if (length(bytes) > longest_record) {
    "Line {whole(line)} is longer than 64 MB, or has an unclosed quote."
  }
  if (!is.null(cause)) {
    abort_task(
      task,
      kind = "format",
      x = cause,
      i = "Within quotes, write a quote twice.",
      i = quote_remedy
    )
  }
}
