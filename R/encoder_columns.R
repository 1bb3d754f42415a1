# Numeric columns, matched by name to the model's `features`.

read_features <- function(x, ...) read_labels(x, "features", ...)

columns_encoder <- function(features) {
  new_encoder(
    encode = \(data, input, task) encode_features(data, features, input, task),
    feed = function(shard, others, inputs, task) {
      present <- c(shard$names, others$partitions)
      # A file may instead have one column of lists, named for the input.
      if (any(features %in% present) || !names(inputs) %in% present) {
        batch_feed(list(features))
      }
    },
    encode_span = encode_batch,
    is_in_place = TRUE,
    columns = \() features,
    check = \(example, task) check_feature_count(features, example, task),
    describe = \() c(Features = format_names(features, most = 4))
  )
}

# Data without names for their columns are taken in the order given.
encode_features <- function(data, features, input, task) {
  if (is.list(data) && is.data.frame(data)) {
    columns <- as.list(data)[match_columns(names(data), features, task)]
    return(encode_frame(columns, data, input, task))
  }
  if (is_numbers(data)) {
    is_one_row <- length(dim(data)) < 2 &&
      length(features) > 1 &&
      !is.null(names(data))
    if (is_one_row) {
      data <- t(data)
    }
    present <- if (is.matrix(data)) dimnames(data)[[2]]
    if (!is.null(present) && !identical(present, features)) {
      data <- data[, match_columns(present, features, task), drop = FALSE]
    }
  }
  encode_array(data, input, task)
}

check_feature_count <- function(features, example, task) {
  if (
    !shapes_agree(length(features), if (length(example) > 0) example else 1)
  ) {
    abort_task(
      task,
      x = paste(
        "{.arg features} has {length(features)} name{?s},",
        "but one example has shape {format_shape(example)}."
      )
    )
  }
}
