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
