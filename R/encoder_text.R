# Texts, or pairs of them. They go to the worker as they are, and it tokenises
# them (R/call_text.R). So one array stands for all the model's inputs. It has
# no numbers, but these:
#   texts       a list of one vector in UTF-8, or of two for pairs
#   settings    the `text` annotation
#   inputs      all of the model's
#   is_missing  for each row

text_encoder <- function(settings) {
  column <- settings[["column"]]
  new_encoder(
    takes = \(data) FALSE,
    encode = NULL,
    encode_all = \(data, inputs, task) {
      encode_texts(data, settings, inputs, task)
    },
    example_shape = settings$max_length,
    feed = function(shard, others, inputs, task) {
      candidates <- columns_of_type(shard, is_text_type)
      chosen <- text_columns(shard$names, candidates, settings, inputs, task)
      if (!is.null(chosen)) {
        list(inputs = chosen, labels = chosen, texts = chosen)
      }
    },
    encode_span = function(span, feed, inputs, task) {
      read <- function(name) {
        values <- span$values$column(match(name, span$names) - 1)
        as.vector(values$Slice(span$first, span$rows))
      }
      parts <- sapply(feed$inputs, read, simplify = FALSE)
      text_arrays(parts, NULL, settings, inputs, task, span$position)
    },
    columns = if (!is.null(column)) \() column,
    describe = function() {
      limit <- paste("up to", format_count(settings$max_length), "tokens")
      c(Text = toString(c(limit, if (!is.null(column)) format_names(column))))
    },
    requires = \() "text"
  )
}

# NULL for data that are not texts, such as token ids.
encode_texts <- function(data, settings, inputs, task) {
  column <- settings[["column"]]
  if (is.data.frame(data)) {
    candidates <- names(data)[vapply(data, is_texts, NA)]
    chosen <- text_columns(names(data), candidates, settings, inputs, task)
    if (is.null(chosen)) {
      return(NULL)
    }
    parts <- as.list(data)[match_columns(names(data), chosen, task)]
    row_names <- if (.row_names_info(data) > 0) row.names(data)
  } else if (is.character(data) && is.matrix(data)) {
    parts <- lapply(seq_len(ncol(data)), \(j) data[, j])
    names(parts) <- colnames(data)
    if (!is.null(column) && !is.null(colnames(data))) {
      parts <- parts[match_columns(colnames(data), column, task)]
    }
    row_names <- rownames(data)
  } else if (is_texts(data) || is_all_missing(data)) {
    parts <- list(data)
    row_names <- names(data)
  } else {
    return(NULL)
  }
  if (!length(parts) %in% if (is.null(column)) 1:2 else length(column)) {
    abort_task(
      task,
      x = "Each example has {length(parts)} text{?s}.",
      i = if (is.null(column)) {
        "Give one column of texts, or two for pairs."
      } else {
        "Give a data frame with {format_names(column)}."
      }
    )
  }
  text_arrays(parts, row_names, settings, inputs, task)
}

is_texts <- function(x) {
  (is.character(x) || is.factor(x)) && length(dim(x)) < 2
}

# A bare NA is logical, and arrow has a type for a column without values.
is_all_missing <- function(x) {
  is.logical(x) && is.null(dim(x)) && all(is.na(x))
}

# Which of the columns that are `present` hold the texts, or NULL if they hold
# numbers for the inputs. Of several `candidates`, none is guessed.
text_columns <- function(present, candidates, settings, inputs, task) {
  column <- settings[["column"]]
  has_ids <- all(names(inputs) %in% setdiff(present, candidates))
  if (!is.null(column)) {
    return(if (!has_ids || all(column %in% present)) column)
  }
  if (has_ids || (length(candidates) == 0 && length(inputs) == 1)) {
    return(NULL)
  }
  usual <- intersect(c("text", "text_pair"), present)
  count <- if (settings$takes_pairs) 2 else 1
  if ("text" %in% usual && length(usual) >= count) {
    return(usual)
  }
  if (length(candidates) != count) {
    abort_task(
      task,
      x = if (length(candidates) == 0) {
        "No column holds text."
      } else if (count == 2) {
        "The model takes pairs, and has the text of {format_names(candidates)}."
      } else {
        "Several columns could hold the text: {format_names(candidates)}."
      },
      i = paste(
        "Name the column, or two for pairs, with",
        "{.code ferry_annotate(model, text = list(column = ))}."
      )
    )
  }
  candidates
}

# `before` is the count of rows that precede these, for messages.
text_arrays <- function(parts, row_names, settings, inputs, task, before = 0) {
  for (name in names(parts)) {
    if (!is_texts(parts[[name]]) && !is_all_missing(parts[[name]])) {
      abort_task(
        task,
        x = paste(
          "Column {quoted(name)} must hold text,",
          "not {.obj_type_friendly {parts[[name]]}}."
        )
      )
    }
  }
  texts <- lapply(unname(parts), checked_utf8, before, task)
  if (!is.null(settings[["prompt"]])) {
    known <- !is.na(texts[[1]])
    texts[[1]][known] <- paste0(settings$prompt, texts[[1]][known])
  }
  list(list(
    data = double(),
    shape = c(length(texts[[1]]), 0),
    input = inputs[[1]],
    row_names = row_names,
    texts = texts,
    settings = settings,
    inputs = inputs,
    is_missing = Reduce(`|`, lapply(texts, is.na))
  ))
}

# enc2utf8() alone would spell a stray byte as "<e9>", and so change the text.
# Bytes that the locale cannot read are taken for UTF-8, as in the C locale.
checked_utf8 <- function(x, before, task) {
  x <- as.character(x)
  encodings <- Encoding(x)
  is_latin1 <- encodings == "latin1"
  x[is_latin1] <- enc2utf8(x[is_latin1])
  if (!l10n_info()[["UTF-8"]]) {
    native <- which(encodings == "unknown")
    converted <- iconv(x[native], "", "UTF-8")
    x[native[!is.na(converted)]] <- converted[!is.na(converted)]
  }
  wrong <- match(FALSE, validUTF8(x))
  if (!is.na(wrong)) {
    abort_task(
      task,
      x = "Text {format_count(before + wrong)} is not valid in its encoding.",
      i = "Declare the right one with {.fn Encoding}, or use {.fn iconv}."
    )
  }
  `Encoding<-`(x, "UTF-8")
}
