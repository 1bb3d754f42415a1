# From the scores of each token to probabilities, or to spans of text.

# As decode(), for scores of examples by tokens by classes.
decode_tokens <- function(answer, scores, block, task) {
  scoring <- answer$decoder$scoring
  types <- answer$decoder$types
  if (!all(types %in% c("class", "prob"))) {
    abort_task(
      task,
      x = "The model classifies tokens, so {.arg top} does not apply.",
      i = "Use {.code type = \"class\"} for spans of text."
    )
  }
  sizes <- dim(answer$origins)[1:2]
  as_type <- function(type) {
    by_token <- classify(as.vector(scores), scoring, type, NULL, block, task)
    if (type == "class") by_token else unname(by_token)
  }
  probs <- as_type("prob")
  lapply(types, function(type) {
    if (type == "prob") {
      names <- list(answer$row_names, NULL, scoring$classes)
      return(array(probs, c(sizes, length(scoring$classes)), names))
    }
    classes <- as_type("class")
    best <- probs[cbind(seq_along(classes), as.integer(classes))]
    spans_of(classes, best, answer$origins, answer$texts)
  })
}

# Groups tokens as transformers' "simple" strategy does. Neighbours of one class
# make a span, unless a "B-" begins another, and spans of "O" are left out.
spans_of <- function(classes, probs, origins, texts) {
  rows <- dim(origins)[[1]]
  dim(origins) <- c(length(classes), 3)
  tokens <- which(origins[, 1] > 0 & !is.na(classes))
  tokens <- tokens[order((tokens - 1) %% rows)]
  row <- as.integer((tokens - 1) %% rows + 1)
  part <- origins[tokens, 1]
  codes <- as.integer(classes)[tokens]
  names <- sub("^[BI]-", "", levels(classes))
  tags <- match(names, names)[codes]
  differs <- \(x) x != c(0, x)[seq_along(x)]
  begins <- startsWith(levels(classes), "B-")[codes] |
    differs(tags) |
    differs(row) |
    differs(part)
  first <- which(begins)
  last <- c(first[-1] - 1L, length(tokens))[seq_along(first)]
  start <- as.integer(origins[tokens[first], 2]) + 1L
  end <- as.integer(origins[tokens[last], 3])
  owners <- row[first] + rows * (part[first] - 1)
  spans <- data.frame(
    .row = row[first],
    .start = start,
    .end = end,
    .text = span_texts(unlist(texts), owners, start, end),
    .class = factor(names[tags[first]], setdiff(names, "O")),
    .prob = c(rowsum(probs[tokens], cumsum(begins))) / (last - first + 1)
  )
  spans <- spans[!is.na(spans$.class), ]
  # A text that is NA keeps its row.
  absent <- which(Reduce(`|`, lapply(texts, is.na)))
  row <- c(spans$.row, absent)
  spans <- spans[c(seq_len(nrow(spans)), absent * NA)[order(row)], ]
  spans$.row <- sort(row)
  structure(spans, row.names = .set_row_names(length(row)), examples = rows)
}

# Pieces of `texts[owners]`. Unless a text is ASCII, substr() walks it from its
# beginning for each piece, which would be slow far into a long one.
span_texts <- function(texts, owners, start, end) {
  is_far <- start > 2000
  pieces <- substr(texts[replace(owners, is_far, NA)], start, end)
  for (spans in split(which(is_far), owners[is_far])) {
    codes <- utf8ToInt(texts[[owners[[spans[[1]]]]]])
    piece <- function(i) {
      intToUtf8(codes[if (end[[i]] >= start[[i]]) start[[i]]:end[[i]]])
    }
    pieces[spans] <- vapply(spans, piece, "")
  }
  pieces
}

# For augment(): a list with each example's spans, or its matrix of tokens.
by_example <- function(prediction) {
  if (is.data.frame(prediction)) {
    rows <- factor(prediction$.row, seq_len(attr(prediction, "examples")))
    own <- lapply(prediction[-1], split, rows)
    return(lapply(seq_len(nlevels(rows)), \(i) list2DF(lapply(own, `[[`, i))))
  }
  lapply(seq_len(nrow(prediction)), function(i) {
    values <- matrix(prediction[i, , ], ncol(prediction), dim(prediction)[[3]])
    colnames(values) <- dimnames(prediction)[[3]]
    values[rowSums(!is.na(values)) > 0, , drop = FALSE]
  })
}
