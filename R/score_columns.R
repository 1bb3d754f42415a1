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
    others <- shard$names[!shard$names %in% c(keep, partitions)]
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

# Casts the columns whose numbers the bridge cannot read as they are.
as_readable <- function(table) {
  for (i in which(!are_plain(table$schema))) {
    column <- table$column(i - 1)
    type <- readable_type(column$type)
    if (!type$Equals(column$type)) {
      table <- with_column(table, i, column$cast(type))
    }
  }
  table
}

with_column <- function(table, i, column) {
  table$SetColumn(i - 1, arrow::field(names(table)[[i]], column$type), column)
}

readable_type <- function(type) {
  if (inherits(type, "ExtensionType")) {
    readable_type(type$storage_type())
  } else if (inherits(type, "DictionaryType")) {
    readable_type(type$value_type)
  } else if (is_list_type(type)) {
    inner <- type$value_type
    readable <- readable_type(inner)
    if (identical(readable, inner)) type else arrow::large_list_of(readable)
  } else if (inherits(type, c("DecimalType", "Float16", "Null"))) {
    arrow::float64()
  } else {
    type
  }
}

# Hands a table's columns to the bridge, without a copy if each is in one piece.
take_batch <- function(table) {
  pieces <- arrow::as_record_batch_reader(table)$read_next_batch()
  if (pieces$num_rows < table$num_rows) {
    table <- arrow::as_record_batch(table)
  }
  batch_take(\(address) {
    arrow::as_record_batch_reader(table)$export_to_c(address)
  })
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

# Every part must have the types of the first shard, and lose nothing by it.
as_kept <- function(column, field, task) {
  if (!column$type$Equals(field$type)) {
    cast <- cast_or_null(column, field$type)
    back <- if (!is.null(cast)) cast_or_null(cast, column$type)
    is_dictionary <- inherits(column$type, "DictionaryType") &&
      inherits(field$type, "DictionaryType")
    if (is.null(back) || !(is_dictionary || back$Equals(column))) {
      abort_task(
        task,
        x = paste(
          "Column {quoted(field$name)} is {column$type$ToString()} here,",
          "but {field$type$ToString()} in the first file."
        ),
        i = "Score the two kinds of file apart, or do not keep that column."
      )
    }
    column <- cast
  }
  # The copy lets go of a buffer that the inputs may share.
  arrow::concat_arrays(!!!column$chunks, type = field$type)
}
