# Columns, matched by name to the model's `features`. For a model with several
# inputs, those are a list that is named by some of them.

read_features <- function(x, description, annotations, task) {
  read <- \(x) read_labels(x, "features", description, annotations, task)
  ports <- description$inputs
  if (!is.list(x) && length(ports) == 1) {
    return(read(x))
  }
  names <- rlang::names2(x)
  is_by_input <- is.list(x) &&
    length(x) > 0 &&
    all(names %in% names(ports)) &&
    !anyDuplicated(names)
  if (!is_by_input) {
    abort_task(
      task,
      x = "{.arg features} must be a list named by the model's inputs.",
      i = "They are {format_names(names(ports))}."
    )
  }
  features <- lapply(as.list(x)[intersect(names(ports), names)], read)
  for (name in names(features)) {
    shape <- expected_shape(ports[[name]], annotations)
    if (!is.null(shape)) {
      check_feature_count(features[[name]], shape[-1], task)
    }
  }
  if (length(ports) == 1) features[[1]] else features
}

columns_encoder <- function(features) {
  if (is.list(features)) {
    return(columns_by_input_encoder(features))
  }
  new_encoder(
    encode = \(data, input, task) encode_features(data, features, input, task),
    feed = function(shard, others, inputs, task) {
      present <- c(shard$names, others$partitions)
      # A file may instead have one column of lists, named for the input.
      if (any(features %in% present) || !names(inputs) %in% present) {
        batch_feed(list(features), inputs)
      }
    },
    encode_span = encode_batch,
    is_in_place = TRUE,
    columns = \() features,
    check = \(example, task) check_feature_count(features, example, task),
    describe = \() c(Features = format_names(features, most = 4))
  )
}

# An input that has no features takes the column of its own name.
columns_by_input_encoder <- function(features) {
  columns_of <- function(input, present) {
    features[[input$name]] %||% columns_for(input$name, present)
  }
  share_of <- function(input, frame, task) {
    places <- match_columns(names(frame), columns_of(input, names(frame)), task)
    if (is.null(features[[input$name]])) {
      column_as_rows(frame[[places]], input)
    } else {
      frame[places]
    }
  }
  new_encoder(
    encode = function(data, input, task) {
      own <- features[[input$name]]
      if (is.null(own)) {
        encode_array(data, input, task)
      } else {
        encode_features(data, own, input, task)
      }
    },
    encode_all = function(data, inputs, task) {
      if (are_columns_inputs(data, inputs)) {
        frame <- as.data.frame(as_named_frame(data, task))
        arrays <- encode(inputs, lapply(inputs, share_of, frame, task), task)
        if (.row_names_info(frame) > 0) {
          arrays[[1]]$row_names <- row.names(frame)
        }
        arrays
      }
    },
    feed = \(shard, others, inputs, task) {
      present <- c(shard$names, others$partitions)
      batch_feed(lapply(inputs, columns_of, present), inputs)
    },
    encode_span = encode_batch,
    is_in_place = TRUE,
    columns = \() unique(unlist(features)),
    describe = \() c(Features = format_names(unique(unlist(features)), 4)),
    requires = \() "features.inputs"
  )
}

# Data without names for their columns are taken in the order given.
encode_features <- function(data, features, input, task) {
  if (is.list(data) && is.data.frame(data)) {
    columns <- as.list(data)[match_columns(names(data), features, task)]
    return(elements_of(input)$from_columns(columns, data, input, task))
  }
  if (is_numbers(data) || is.character(data)) {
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
