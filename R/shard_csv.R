# CSV and TSV. arrow's reader splits the rows into fields, and
# src/data/text_fields.cpp reads those as numbers.

csv_shard <- function(blocks, needed, csv, task) {
  text <- text_blocks(blocks, csv[["encoding"]], task)
  skipped <- csv[["skip"]] %||% 0
  block <- skip_lines(text, skipped, task)
  header <- find_header(block, needed, csv, task)
  if (is.null(header)) {
    return(list(names = NULL))
  }
  read <- c(header$before, header$itself)
  text$put_back(bytes_after(block$bytes, sum(byte_count(read))))
  block <- NULL
  lines <- skipped + 1 + cumsum(line_breaks(read))
  list(
    names = header$names,
    type_of = \(name) arrow::utf8(),
    is_text = TRUE,
    decimal_mark = usual_decimal_mark(header, csv),
    chunks = \(wanted, ...) csv_chunks(text, header, lines, wanted, csv, task)
  )
}

# `lines` are those on which the header and the rows start.
csv_chunks <- function(text, header, lines, wanted, csv, task) {
  names <- wanted_names(wanted)
  is_number <- seq_along(names) <= length(wanted$inputs) &
    !names %in% wanted$labels
  places <- match(names, header$names)
  layout <- list(
    dialect = header$dialect,
    width = length(header$names),
    places = sort(unique(places)),
    numbers = places[is_number],
    # A program that quotes the header quotes the other text too.
    trusts_quotes = !is.null(csv[["quote"]]) || is_quoted(header)
  )
  if (diff(lines) > 1) {
    allowed <- if (any(is_number)) 0 else 1
    check_quotes(header$itself, lines[[1]], layout, task, allowed)
  }
  fields <- text_fields(
    names,
    match(places, layout$places) - 1L,
    is_number,
    usual_decimal_mark(header, csv),
    !is.null(csv[["decimal_mark"]])
  )
  line <- lines[[2]]
  empty_rows <- 0
  is_begun <- FALSE
  sequential_chunks(function() {
    block <- text$take(more = is_begun)
    is_begun <<- TRUE
    rows <- tidy_block(block, line, layout, task)
    text$put_back(rows$rest)
    line <<- rows$next_line
    if (csv[["skip_empty_rows"]] %||% TRUE) {
      empty_rows <<- empty_rows + sum(rows$lines == 0)
      rows$lines <- rows$lines[rows$lines > 0]
    }
    strings <- if (any(rows$lines > 0)) split_fields(rows, layout)
    converted <- text_fields_convert(fields, strings, rows$lines)
    batch <- import_batch(converted, task)
    for (i in which(!is_number & !rows$is_utf8)) {
      column <- arrow::Array$create(as_text(as.vector(batch$column(i - 1))))
      batch <- with_column(batch, i, column)
    }
    for (name in intersect(names(wanted$blank_labels), wanted$labels)) {
      i <- match(name, names)
      labels <- as.vector(batch$column(i - 1))
      labels <- with_blanks(labels, wanted$blank_labels[[name]])
      batch <- with_column(batch, i, arrow::Array$create(labels))
    }
    # This is how a missing text is written.
    for (i in match(intersect(wanted$texts, wanted$inputs), names)) {
      texts <- as.vector(batch$column(i - 1))
      texts[texts %in% "NA"] <- NA
      batch <- with_column(batch, i, arrow::Array$create(texts))
    }
    list(
      table = batch,
      form = "text",
      is_last = block$is_last,
      empty_rows = empty_rows
    )
  })
}

usual_decimal_mark <- function(header, csv) {
  csv[["decimal_mark"]] %||% if (header$dialect$delim == ";") "," else "."
}

is_quoted <- function(header) {
  quote <- header$dialect$quote
  count_in(header$itself, quote) >= 2 * length(header$names)
}

# Fields lose their outer blanks, and empty ones are missing. The labels that a
# model has `known` so are put back.
with_blanks <- function(labels, known) {
  places <- match(replace(labels, is.na(labels), ""), trimws(known))
  replace(labels, !is.na(places), known[places[!is.na(places)]])
}

# A batch for the bridge, with the text of the fields at the layout's `places`.
split_fields <- function(rows, layout) {
  dialect <- layout$dialect
  names <- as.character(seq_len(layout$width))
  options <- remembered(
    toString(c(dialect$delim, dialect$quote, layout$width, layout$places)),
    list(
      read_options = arrow::csv_read_options(
        use_threads = FALSE,
        block_size = .Machine$integer.max,
        column_names = names
      ),
      parse_options = arrow::csv_parse_options(
        delimiter = dialect$delim,
        quoting = nzchar(dialect$quote),
        quote_char = if (nzchar(dialect$quote)) dialect$quote else "\"",
        newlines_in_values = TRUE
      ),
      convert_options = arrow::csv_convert_options(
        col_types = arrow::schema(rlang::rep_named(
          names[layout$places],
          list(arrow::binary())
        )),
        include_columns = names[layout$places]
      )
    )
  )
  # arrow would drop a byte-order mark that came first.
  bytes <- rows$bytes
  if (bytes[[1]] == 0xef) {
    bytes <- c(charToRaw("\n"), bytes)
  }
  input <- arrow::BufferReader$create(bytes)
  reader <- do.call(arrow::CsvTableReader$create, c(input, options))
  take_batch(withCallingHandlers(reader$Read(), error = \(error) rows$check()))
}
