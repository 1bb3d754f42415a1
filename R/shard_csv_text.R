# From a text file's bytes to text: its encoding, and the lines to skip. The
# text is handled as bytes, so any encoding that extends ASCII will do.

# take() gives the next `bytes` and `is_last`, and the last line has an end.
# What is given to put_back() comes again first, with or without `more`.
text_blocks <- function(blocks, encoding, task) {
  if (is.null(encoding) || toupper(encoding) %in% c("UTF-16", "UTF16")) {
    encoding <- utf16_kind(utils::head(blocks$peek(), 1024)) %||% encoding
  }
  if (is.null(encoding) && any(utils::head(blocks$peek(), 1024) < 9)) {
    abort_task(
      task,
      kind = "format",
      x = "It is not Parquet, Arrow, TFRecord or delimited text.",
      i = "Of the ways to compress a whole file, only gzip can be read.",
      i = "For text with zero bytes, give {.arg csv} its {.field encoding}."
    )
  }
  decoder <- if (!is.null(encoding)) decoder_for(encoding)
  is_first <- TRUE
  is_last <- FALSE
  next_bytes <- function() {
    block <- blocks$take()
    is_last <<- block$is_last
    bytes <- block$bytes
    if (!is.null(encoding)) {
      bytes <- text_decode(decoder, bytes, is_last) %||%
        abort_task(task, kind = "format", x = "It is not valid {encoding}.")
    }
    if (is_first && starts_with_bytes(bytes, c(0xef, 0xbb, 0xbf))) {
      bytes <- bytes[-(1:3)]
    }
    is_first <<- FALSE
    # R's strings cannot hold a zero, so it becomes ASCII's "substitute".
    bytes[grepRaw(as.raw(0), bytes, fixed = TRUE, all = TRUE)] <- as.raw(0x1a)
    bytes
  }
  held <- raw()
  list(
    take = function(more = TRUE) {
      bytes <- if (more && !is_last) bytes_joined(held, next_bytes()) else held
      held <<- raw()
      if (is_last && any(utils::tail(bytes, 1) != charToRaw("\n"))) {
        bytes <- bytes_joined(bytes, charToRaw("\n"))
      }
      list(bytes = bytes, is_last = is_last)
    },
    put_back = \(bytes) held <<- bytes
  )
}

# R's connections name the mark in the encoding. It is always dropped here.
decoder_for <- function(encoding) text_decoder(sub("-BOM$", "", encoding))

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

byte_string <- function(bytes) `Encoding<-`(rawToChar(bytes), "bytes")

# A last CR may be half of a CRLF.
line_end <- r"{(?:\r\n|\n|\r(?!\z))}"

# Where each match `start`s and `end`s, and the same of each group.
matches_in <- function(text, pattern) {
  found <- gregexpr(pattern, text, perl = TRUE, useBytes = TRUE)[[1]]
  real <- found > 0
  spans <- \(start, size) list(start = start, end = start + size - 1L)
  group <- function(i) {
    spans(
      attr(found, "capture.start")[real, i],
      attr(found, "capture.length")[real, i]
    )
  }
  c(
    list(spans(found[real], attr(found, "match.length")[real])),
    lapply(seq_along(attr(found, "capture.names")), group)
  )
}

# The block that follows the first `count` lines.
skip_lines <- function(text, count, task) {
  block <- text$take()
  left <- count
  while (left > 0) {
    ends <- matches_in(byte_string(block$bytes), line_end)[[1]]$end
    if (block$is_last && length(ends) <= left) {
      abort_task(task, x = "It has no header after {count} skipped line{?s}.")
    }
    ends <- utils::head(ends, left)
    left <- left - length(ends)
    text$put_back(bytes_after(block$bytes, max(ends, 0)))
    block <- text$take()
  }
  block
}

# What is not UTF-8 is taken for Windows' extension of Latin-1.
as_text <- function(texts) {
  Encoding(texts) <- "unknown"
  other <- !validUTF8(texts)
  texts[other] <- iconv(texts[other], "CP1252", "UTF-8", sub = "byte")
  Encoding(texts) <- "UTF-8"
  texts
}
