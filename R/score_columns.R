# Which columns of a data set feed which of the model's inputs.

# The names that the model and the user state, before any file is seen.
stated_columns <- function(annotations, keep) {
  design <- annotations[["design"]]
  c(
    if (is.null(design)) annotations[["features"]] else design_columns(design),
    keep
  )
}

# Decided once, from one shard, so that others may order theirs as they like.
# Gives the `kind` of feed, the `inputs` to read, those of them that are
# `labels`, and for "numbers" the columns of each of the `ports`.
choose_feed <- function(shard, ports, annotations, keep, partitions, task) {
  design <- annotations[["design"]]
  if (!is.null(design)) {
    return(formula_feed(design, c(shard$names, partitions)))
  }
  having <- function(test) {
    Filter(\(name) test(shard$type_of(name)), setdiff(shard$names, shard$plain))
  }
  encoded <- if (!is.null(annotations[["image"]])) having(is_binary_type)
  if (length(encoded) > 0) {
    return(list(kind = "images", inputs = image_column(encoded, ports, task)))
  }
  features <- annotations[["features"]]
  present <- c(shard$names, partitions)
  are_named <- all(names(ports) %in% present)
  columns <- if (length(ports) > 1) {
    as.list(names(ports))
  } else if (!is.null(features) && (any(features %in% present) || !are_named)) {
    list(features)
  } else if (are_named && takes_one_number(ports[[1]], annotations)) {
    list(names(ports))
  } else {
    unused <- c(keep, partitions, shard$descriptive)
    others <- shard$names[!shard$names %in% unused]
    lists <- having(is_list_type)
    if (length(lists) > 1) {
      lists <- intersect(lists, if (are_named) names(ports) else others)
    }
    list(
      if (length(lists) == 1) {
        lists
      } else if (length(others) > 0) {
        others
      } else {
        shard$names
      }
    )
  }
  list(kind = "numbers", inputs = unique(unlist(columns)), ports = columns)
}

takes_one_number <- function(port, annotations) {
  shape <- expected_shape(port, annotations)
  length(shape) > 0 && isTRUE(prod(shape[-1]) == 1)
}

image_column <- function(encoded, ports, task) {
  usual <- intersect(c(names(ports), "image/encoded", "image"), encoded)
  if (length(usual) == 0 && length(encoded) > 1) {
    abort_task(
      task,
      x = "Several columns could hold the images: {format_names(encoded)}.",
      i = "Name the right one {.val image}."
    )
  }
  c(usual, encoded)[[1]]
}

check_columns <- function(present, feed, keep, task) {
  match_columns(present, feed$inputs, task)
  absent <- setdiff(keep, present)
  repeated <- intersect(keep, present[duplicated(present)])
  if (length(absent) > 0 || length(repeated) > 0) {
    abort_task(
      task,
      x = if (length(absent) > 0) {
        "Missing columns to keep: {format_names(absent)}."
      },
      x = if (length(repeated) > 0) {
        "Repeated columns: {format_names(repeated)}."
      },
      i = "It has {format_names(present, 12)}."
    )
  }
}

# Hands a table's columns to the bridge, without a copy if each is in one piece.
take_batch <- function(table) {
  rows <- table$num_rows
  take <- \(x) batch_take(arrow::as_record_batch_reader(x)$export_to_c, rows)
  take(table) %||% take(in_one_piece(table, rows))
}

# As examples_for(), for some rows of such a batch. `columns` has the numbers of
# each input's columns, from 1. With a `shape`, each row is that already, in R's
# order.
batch_arrays <- function(
  model,
  batch,
  columns,
  first,
  rows,
  position,
  task,
  shape = NULL
) {
  annotations <- model$annotations
  as_array <- function(port, numbers) {
    expected <- if (is.null(shape)) expected_shape(port, annotations)
    example <- if (is.null(expected)) NA else expected[-1]
    array <- unwrap(
      batch_examples(
        batch,
        numbers - 1,
        first,
        rows,
        position + 1,
        replace(as.double(example), is.na(example), -1),
        integer_ranges[[port$type]]
      ),
      task
    )
    array$shape <- c(rows, shape %||% array$shape[-1])
    # The bridge has checked the values.
    check_array(
      list(data = double(), shape = array$shape),
      port,
      annotations,
      task,
      TRUE
    )
    array
  }
  Map(as_array, description_of(model, task)$inputs, columns)
}
