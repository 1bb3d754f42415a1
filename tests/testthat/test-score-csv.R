skip_if_not_installed("arrow")

frame <- score_frame(400)
frame$id[[2]] <- "caf\u00e9 \u20ac"
frame$d[[3]] <- NA

csv_lines <- function(rows = frame, sep = ",", ...) {
  text <- textConnection(NULL, "w", encoding = "UTF-8")
  on.exit(close(text))
  utils::write.table(
    rows,
    text,
    sep = sep,
    row.names = FALSE,
    qmethod = "double",
    ...
  )
  textConnectionValue(text)
}

as_file_bytes <- function(lines, encoding = "UTF-8", eol = "\n") {
  iconv(paste0(lines, eol, collapse = ""), "UTF-8", encoding, toRaw = TRUE)[[1]]
}

test_that("a table gives one result however it was saved", {
  skip_if_not(l10n_info()[["UTF-8"]])
  # Lines, quotes and characters then straddle the blocks.
  withr::local_options(ferry.chunk_bytes = 2^13)
  plain <- csv_lines(quote = FALSE)
  german <- csv_lines(sep = ";", dec = ",", na = "")
  forms <- list(
    plain = as_file_bytes(plain),
    quoted = as_file_bytes(csv_lines(data.frame(lapply(frame, as.character)))),
    marked = as_file_bytes(
      c(paste0("\ufeff", plain[[1]]), plain[-1]),
      eol = "\r\n"
    ),
    old_mac = utils::head(as_file_bytes(plain, eol = "\r"), -1),
    windows = as_file_bytes(german, "CP1252", "\r\n"),
    excel_text = c(
      as.raw(c(0xff, 0xfe)),
      as_file_bytes(csv_lines(sep = "\t"), "UTF-16LE")
    ),
    unmarked = as_file_bytes(plain, "UTF-16BE"),
    titled = as_file_bytes(c(
      "sep=;",
      "Export, 2024;;;;",
      "",
      german[1:9],
      ";;;;",
      german[-(1:9)],
      ""
    )),
    respelt = as_file_bytes(c(
      " ID , A,B ,\"c \",D,",
      paste0(gsub(",", ", ", plain[-1]), ",")
    )),
    reordered = as_file_bytes(csv_lines(
      cbind(note = "a,\"b\"\nc", rev(frame)),
      "|"
    ))
  )
  source <- withr::local_tempdir()
  Map(writeBin, forms, file.path(source, names(forms)))
  zipped <- gzfile(file.path(source, "zipped.csv"), "wb")
  writeBin(forms$plain, zipped)
  close(zipped)
  file.create(file.path(source, "empty.csv"))
  writeLines(plain[[1]], file.path(source, "header.csv"))

  scores <- scores_of(score_model(), source, keep = "id")
  expect_setequal(scores$.file, c(names(forms), "zipped.csv"))
  for (rows in split(scores, scores$.file)) {
    expect_linear_scores(rows, frame)
  }
})

test_that("without features, columns go in the first file's order", {
  source <- local_shards(
    frame[-2, ],
    2,
    ending = "csv",
    write = function(rows, path) {
      lines <- csv_lines(if (rows$id[[1]] == "000001") rows else rev(rows))
      writeLines(c("A title", lines), path)
    }
  )
  scores <- scores_of(score_model(features = NULL), source, keep = "id")
  expect_linear_scores(scores, frame[-2, ])
})

test_that("what cannot be read for sure is refused, with its cause", {
  faults <- list(
    "Line 3 has \"12 kg\" in column \"b\"" = c(
      "a,b,c,d",
      "1,2,3,4",
      "1,12 kg,3,4"
    ),
    "Line 2 has 3 fields" = c("a,b,c,d", "1,2,3"),
    "Line 2 has 5 fields" = c("a,b,c,d", "1,2,3,4,5"),
    "line 2 is never closed" = c("a,b,c,d", "1,2,3,\"4", "1,2,3,4"),
    "text follows a closing quote" = c("a,b,c,d", "1,2,3,\"4\"5"),
    "\"1.234\".*may group thousands" = c("a;b;c;d", "1.234;2;3;4"),
    "\"1,234\".*may group thousands" = c("a,b,c,d", "\"1,234\",2,3,4"),
    "both points and commas" = c("a;b;c;d", "1.234;2,5;3;4"),
    "\"1.234,5\".*not a number" = c("a;b;c;d", "1.234,5;2;3;4"),
    "not Parquet, Arrow, TFRecord or delimited" = "PK\003\004\001"
  )
  source <- withr::local_tempdir()
  Map(
    writeLines,
    faults,
    file.path(source, sprintf("%02d.csv", seq_along(faults)))
  )
  expect_warning(
    result <- ferry_score(
      score_model(),
      source,
      local_dest(),
      on_error = "skip"
    ),
    "10 damaged files",
    class = "ferry_warning_skipped"
  )
  Map(expect_match, result$skipped$reason, names(faults))
  expect_identical(result$rows, 0)

  file <- withr::local_tempfile(lines = c("1,2,3,4", "5,6,7,8"))
  expect_score_error(score_model(features = NULL), file, "input", "no header")
  writeLines(c("A,a.,b,c,d", "1,2,3,4,5"), file)
  expect_score_error(score_model(), file, "input", "Repeated columns: \"a\"")
})

local_text <- function(..., encoding = "UTF-8", env = parent.frame()) {
  path <- withr::local_tempfile(.local_envir = env)
  writeBin(as_file_bytes(c(...), encoding), path)
  path
}

test_that("fields are read as they were meant, around blanks and quotes", {
  rows <- c(
    "  plain  " = "plain",
    " \" in, quotes \" " = " in, quotes ",
    "5\" pipe" = "5\" pipe",
    "\"say \"\"hi\"\"\"" = "say \"hi\"",
    "\"\"\"\"" = "\"",
    "\"two\r\n\r\nlines, \"\"\"\"\"" = "two\r\n\r\nlines, \"\"",
    "\"\"" = NA,
    "NA" = "NA"
  )
  ends <- c("", ",", " , \"\",")
  # Its first two bytes are also a header of zlib's.
  file <- local_text(
    "x^2,a,b,c,d",
    paste0(names(rows), ",1,\"2\", 3,4", rep_len(ends, length(rows)))
  )
  scores <- scores_of(score_model(), file, keep = "x^2")
  expect_identical(scores[["x^2"]], unname(rows))
  expect_equal(
    predictions_in(scores),
    (1:4 %*% score_weights)[rep(1, 8), ],
    tolerance = 1e-5
  )
})

test_that("a fault's line counts every line before it, in any block", {
  withr::local_options(ferry.chunk_bytes = 2^12)
  lines <- c("Title", "id,a,b,c,d", rep(c("\"x\ny\",1,2,3,4", "", ",,"), 200))
  faults <- c(
    "Line 803 has \"w\" in" = "z,1,2,3,w",
    "Line 803 has 4 fields" = "z,1,2,3",
    "Line 803 has 6 fields" = "z,1,2,3,,4",
    "Line 803 has 6 fields, but" = "z,1,2,3,4,\"x\""
  )
  for (cause in names(faults)) {
    file <- local_text(lines, faults[[cause]])
    expect_score_error(score_model(), file, "format", cause)
  }
})

test_that("stray quotes never merge rows", {
  ids <- c("\"Big", "mid", "TV 55\"")
  for (delim in c("\t", ",")) {
    frame <- replace(score_frame(3), "id", ids)
    for (columns in list(1:5, 5:1, c(2, 3, 1, 4, 5))) {
      file <- local_text(csv_lines(frame[columns], delim, quote = FALSE))
      expect_score_error(score_model(), file, "format", "line 2 closes.*line 4")
    }
    score <- \(...) scores_of(score_model(), file, keep = "id", csv = list(...))
    expect_linear_scores(score(quote = ""), frame)
    expect_identical(nrow(score(quote = "\"")), 1L)
  }
  file <- local_text("a,b,c,d,\"note", "1,2,3,4,5\"", "1,2,3,4,x")
  expect_score_error(score_model(), file, "format", "line 1 closes")

  file <- local_text("a\tb\tc\td\tid", "1\t2\t3\t4\t\"x", "1\t?\t3\t4\t5\"")
  expect_score_error(score_model(), file, "format", "line 2 closes")

  # These lines are as wide as rows, but lack their numbers.
  frame <- replace(score_frame(1), "id", "a, b, c, d, e\nf")
  file <- local_text("id,a,b,c,d", csv_lines(frame)[-1])
  expect_linear_scores(scores_of(score_model(), file, keep = "id"), frame)

  # These could be rows, but the header shows that quotes are meant.
  frame <- replace(score_frame(1), "id", "Flat 2\n1, 2, 3, 4, Main St")[5:1]
  file <- local_text(csv_lines(frame))
  expect_linear_scores(scores_of(score_model(), file, keep = "id"), frame)
})

test_that("lines of empty fields are counted, or else kept", {
  withr::local_options(ferry.chunk_bytes = 2^12)
  frame <- score_frame(300)
  frame[c(1, 150, 300), ] <- NA
  file <- local_text(csv_lines(frame, na = ""), "")
  dest <- local_dest()
  for (call in 1:2) {
    result <- ferry_score(score_model(), file, dest)
    expect_identical(c(result$rows, result$empty_rows), c(297, 3))
  }
  expect_output(print(result), "3 lines of empty fields")
  keeping <- list(skip_empty_rows = FALSE)
  scores <- scores_of(score_model(), file, keep = "id", csv = keeping)
  expect_linear_scores(scores, frame)

  # With one column, arrow writes a blank line and pandas two quotes.
  model <- ferry_load(linear_onnx(matrix(2)))
  file <- local_text("x", "1", "", "\"\"", "3")
  expect_identical(scores_of(model, file, csv = keeping)$.pred, c(2, NA, NA, 6))
})

test_that("`csv` states what cannot be worked out", {
  skip_if_not(l10n_info()[["UTF-8"]])
  withr::local_options(ferry.chunk_bytes = 2^12)
  frame <- score_frame(200)
  frame$id <- paste0("\u65e5:\u672c", frame$id)
  frame$a <- 1.125
  lines <- chartr("\"", "'", csv_lines(frame, ":", dec = ","))
  csv <- list(delim = ":", decimal_mark = ",", quote = "'", skip = 150)
  for (encoding in c("SHIFT_JIS", "UTF-32", "UTF-16", "UTF-8")) {
    file <- local_text(rep("id:a:b:c:d:'", 150), lines, encoding = encoding)
    csv$encoding <- encoding
    scores <- scores_of(score_model(), file, keep = "id", csv = csv)
    expect_linear_scores(scores, frame)
  }
  refuse <- function(kind, cause, ...) {
    other <- utils::modifyList(csv, list(...))
    expect_score_error(score_model(), file, kind, cause, csv = other)
  }
  refuse("format", "not valid ASCII", encoding = "ASCII")
  refuse("format", "Line 152 has \"1,125\"", decimal_mark = ".")
  refuse("input", "no header after 351", skip = 351)
})

test_that("wrong settings are named, and other settings do not resume", {
  file <- local_text(csv_lines(score_frame(2)))
  wrong <- list(
    "Unknown setting.*sep" = list(sep = ","),
    "list with distinct names" = list(","),
    "list with distinct names" = c(delim = ","),
    "delim` must be one ASCII" = list(delim = "ab"),
    "delim` must be one ASCII" = list(delim = "\n"),
    "than the quote" = list(delim = "'", quote = "'"),
    "decimal_mark` must" = list(decimal_mark = ";"),
    "encoding` must" = list(encoding = "runes"),
    "quote` must" = list(quote = NA),
    "skip` must" = list(skip = -1),
    "skip_empty_rows` must" = list(skip_empty_rows = "no")
  )
  for (i in seq_along(wrong)) {
    cause <- names(wrong)[[i]]
    expect_score_error(score_model(), file, "input", cause, csv = wrong[[i]])
  }
  dest <- local_dest()
  score <- \(...) ferry_score(score_model(), file, dest, csv = list(...))
  score(skip = 0L, delim = ",")
  same <- score(delim = ",", skip = 0, skip_empty_rows = TRUE)
  expect_identical(same$new_rows, 0)
  expect_error(score(), "other `csv`", class = "ferry_error_input")
  expect_error(score(skip = 0), "other `csv`", class = "ferry_error_input")
})
