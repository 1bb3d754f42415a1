# CSV and TSV: the encoding, the delimiter and the header. The rows are parsed
# in src/data/csv.cpp.

csv_shard <- function(blocks, needed, task) {
  next_text <- text_blocks(blocks, task)
  text <- next_text()
  header <- find_header(text, needed, task)
  if (is.null(header)) {
    return(list(names = NULL))
  }
  text$bytes <- utils::tail(text$bytes, -header$end)
  chunks <- function(wanted, unit, skip) {
    names <- wanted_names(wanted)
    is_number <- seq_along(names) <= length(wanted$inputs) &
      !names %in% wanted$labels
    columns <- Map(
      list,
      name = names,
      field = match(names, header$names) - 1L,
      is_number = is_number
    )
    parser <- csv_parser(
      header$delimiter,
      length(header$names),
      unname(columns),
      header$next_line
    )
    sequential_chunks(function() {
      block <- text %||% next_text()
      text <<- NULL
      batch <- import_batch(csv_parse(parser, block$bytes, block$is_last), task)
      for (i in which(!is_number)) {
        text_column <- as_text_column(batch$column(i - 1))
        field <- arrow::field(names[[i]], arrow::utf8())
        batch <- batch$SetColumn(i - 1, field, text_column)
      }
      list(table = arrow::Table$create(batch), is_last = block$is_last)
    })
  }
  list(names = header$names, type_of = \(name) arrow::utf8(), chunks = chunks)
}

# Blocks without a byte-order mark, in UTF-8 or else in Latin-1.
text_blocks <- function(blocks, task) {
  head <- utils::head(blocks$peek(), 1024)
  encoding <- utf16_kind(head)
  if (is.null(encoding) && any(head < 9)) {
    abort_task(
      task,
      kind = "format",
      x = "It is not Parquet, Arrow, TFRecord or delimited text.",
      i = "Of the ways to compress a whole file, only gzip can be read."
    )
  }
  is_first <- TRUE
  carried <- raw()
  function() {
    block <- blocks$take()
    if (!is.null(encoding)) {
      bytes <- c(carried, block$bytes)
      # Half of a surrogate pair waits for the other.
      high <- bytes[length(bytes) - (encoding == "UTF-16BE")]
      waiting <- 2 * (!block$is_last && high %in% as.raw(0xd8:0xdb))
      carried <<- utils::tail(bytes, waiting)
      length(bytes) <- length(bytes) - waiting
      text <- iconv(list(bytes), encoding, "UTF-8")
      if (is.na(text)) {
        abort_task(task, kind = "format", x = "It is not valid {encoding}.")
      }
      block$bytes <- charToRaw(text)
    }
    if (is_first && starts_with_bytes(block$bytes, c(0xef, 0xbb, 0xbf))) {
      block$bytes <- block$bytes[-(1:3)]
    }
    is_first <<- FALSE
    block
  }
}

# Without a mark, UTF-16 shows in the zeros beside its ASCII characters.
utf16_kind <- function(head) {
  zeros <- \(side) mean(head[seq_along(head) %% 2 == side] == 0)
  zeros_beside <- \(side) isTRUE(zeros(side) > 0.5 && zeros(1 - side) < 0.05)
  if (starts_with_bytes(head, c(0xff, 0xfe)) || zeros_beside(0)) {
    "UTF-16LE"
  } else if (starts_with_bytes(head, c(0xfe, 0xff)) || zeros_beside(1)) {
    "UTF-16BE"
  }
}

# What is not UTF-8 is taken for Windows' extension of Latin-1.
as_text <- function(texts) {
  other <- !validUTF8(texts)
  texts[other] <- iconv(texts[other], "CP1252", "UTF-8", sub = "byte")
  Encoding(texts) <- "UTF-8"
  texts
}

as_text_column <- function(bytes) {
  read <- \(value) if (is.null(value)) NA_character_ else rawToChar(value)
  cast_or_null(bytes, arrow::utf8()) %||%
    arrow::Array$create(as_text(vapply(unclass(as.vector(bytes)), read, "")))
}

# Of the first lines, under each delimiter, the header is the one with the most
# of the `needed` names. Failing that, it is the first that is as wide as the
# rows. NULL if there is no text.
find_header <- function(text, needed, task) {
  candidates <- lapply(c(",", ";", "\t", "|"), function(delimiter) {
    records <- csv_records(text$bytes, delimiter, text$is_last, 100)
    records <- lapply(records, function(record) {
      fields <- as_text(record$fields)
      record$names <- utils::head(fields, max(which(nzchar(fields)), 0))
      record$found <- sum(loose_name(needed) %in% loose_name(record$names))
      c(record, delimiter = delimiter)
    })
    records <- Filter(\(record) length(record$names) > 0, records)
    widths <- vapply(records, \(record) length(record$names), 0)
    found <- vapply(records, \(record) record$found, 0)
    is_wide <- widths >= stats::median(widths)
    records[utils::head(order(-found, !is_wide), 1)]
  })
  candidates <- do.call(c, candidates)
  if (length(candidates) == 0) {
    if (!text$is_last || any(text$bytes == charToRaw("\""))) {
      abort_task(
        task,
        kind = "format",
        x = "Its first line is not well formed."
      )
    }
    return(NULL)
  }
  merit <- \(header) header$found + 1 - 1 / length(header$names)
  header <- candidates[[which.max(vapply(candidates, merit, 0))]]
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
  absent <- setdiff(needed, names)
  meant <- absent[match(loose_name(names), loose_name(absent))]
  ifelse(is.na(meant) | names %in% needed, names, meant)
}
