# The predictions of a text model, as Parquet holds them. This runs in a reader.

# Takes augment()'s `columns`, and gives them with the count of `na_rows`.
stored_text_columns <- function(columns, lane) {
  first <- columns[[1]]
  if (is.list(first) && is.data.frame(first[[1]])) {
    is_missing <- vapply(first, \(spans) anyNA(spans$.start), NA)
    spans <- list(.pred_class = spans_array(first, is_missing))
    return(list(columns = spans, na_rows = sum(is_missing)))
  }
  if (any(vapply(columns, is.list, NA))) {
    abort_task(
      lane$task,
      x = "The model gives numbers for each token, which files do not take.",
      i = paste(
        "Use {.code type = \"class\"} for spans, or choose an output with",
        "{.code ferry_annotate(output = )}."
      )
    )
  }
  is_embedding <- identical(
    names(columns),
    paste0(".pred_", seq_along(columns))
  ) &&
    identical(lane$job$types, "raw") &&
    is.null(lane$model$annotations[["classes"]])
  if (is_embedding) {
    columns <- list(.pred = embedding_array(columns, lane$model))
  }
  list(columns = columns, na_rows = sum(is.na(first)))
}

# A missing text has a list of nulls, since arrow cannot always read back a
# fixed-size list that is null itself.
embedding_array <- function(columns, model) {
  is_double <- model$options$precision == "double"
  element <- if (is_double) arrow::float64() else arrow::float32()
  values <- do.call(rbind, unname(columns))
  rows <- lapply(seq_len(ncol(values)), \(i) values[, i])
  arrow::Array$create(rows, arrow::fixed_size_list_of(element, nrow(values)))
}

spans_array <- function(spans, is_missing) {
  spans <- lapply(spans, \(x) `$<-`(x, ".class", as.character(x$.class)))
  spans[is_missing] <- list(NULL)
  span <- arrow::struct(
    .start = arrow::int32(),
    .end = arrow::int32(),
    .text = arrow::utf8(),
    .class = arrow::utf8(),
    .prob = arrow::float64()
  )
  arrow::Array$create(spans, arrow::list_of(span))
}
