# The columns that are copied to the output, where all parts must agree on their
# types. This runs in a reader.

# What writers call a column that has no values: pandas and arrow null, R
# logical, and others a float, an integer or text.
placeholder_formats <- c("n", "b", "f", "g", "i", "l", "u", "U")

# For each column of `shard` in `keep`: its `type`, and whether that `is_sure`,
# or may only stand for no values. Later files may have larger dictionaries, so
# codes are widened unless all the values have been seen.
kept_types <- function(shard, keep, is_only_file) {
  types <- rlang::set_names(lapply(keep, shard$type_of), keep)
  schema <- arrow::schema(types)
  leaves <- fields_of(schema)$leaves
  wide <- retyped(schema, "with_wide_codes")
  having <- \(is_so) seq_along(keep) %in% leaves$field[is_so]
  is_doubtful <- having(leaves$format %in% placeholder_formats) &
    !isTRUE(shard$is_text)
  is_coded <- having(leaves$is_coded)
  to_read <- is_doubtful | (is_coded & is_only_file)
  whole_file <- list(slice = 1, slices = 1)
  chunk <- if (any(to_read)) {
    shard$chunks(list(keep = keep[to_read]), whole_file, -1)()
  }
  kinds <- lapply(seq_along(keep), function(i) {
    kind <- list(type = wide[[i]]$type, is_sure = TRUE)
    if (to_read[[i]]) {
      column <- chunk$table$GetColumnByName(keep[[i]])
      has_values <- column$null_count < column$length() &&
        !having(leaves$format == "n")[[i]]
      kind$is_sure <- has_values || !is_doubtful[[i]]
      is_whole <- is_only_file && chunk$is_last && chunk$table$num_rows > 0
      if (is_whole && is_coded[[i]] && column$num_chunks == 1) {
        kind$type <- (cast_or_null(column, types[[i]]) %||% kind)$type
      }
    }
    kind
  })
  rlang::set_names(kinds, keep)
}

# Takes from a `later` file's kinds what the `known` ones are not sure of.
better_types <- function(known, later) {
  for (name in names(later)) {
    is_null <- known[[name]]$type$id == arrow::Type$`NA`
    if (later[[name]]$is_sure || is_null) {
      known[[name]] <- later[[name]]
    }
  }
  known
}

# From a job's serialised schema.
read_kept <- function(bytes) {
  schema <- arrow::read_schema(bytes)
  leaves <- fields_of(schema)$leaves
  list(
    types = lapply(schema$fields, \(field) field$type),
    is_coded = seq_along(names(schema)) %in% leaves$field[leaves$is_coded]
  )
}

as_kept <- function(column, name, type, task) {
  if (!column$type$Equals(type)) {
    column <- cast_without_loss(column, type) %||%
      abort_task(
        task,
        x = paste(
          "Column {quoted(name)} is {column$type$ToString()} here,",
          "but {type$ToString()} in the first file."
        ),
        i = "Score the two kinds of file apart, or do not keep that column."
      )
  }
  column
}

# NULL if anything would be lost.
cast_without_loss <- function(column, type) {
  if (column$null_count == column$length()) {
    nulls <- arrow::Scalar$create(NULL)$as_array(column$length())
    return(cast_or_null(arrow::chunked_array(nulls), type))
  }
  is_coded <- vapply(c(column$type, type), inherits, NA, "DictionaryType")
  if (is_coded[[1]] && !is_coded[[2]]) {
    return(cast_without_loss(column$cast(column$type$value_type), type))
  }
  if (is_coded[[2]] && !is_coded[[1]]) {
    values <- cast_without_loss(column, type$value_type)
    coded <- if (!is.null(values)) {
      arrow::call_function("dictionary_encode", values)
    }
    return(if (!is.null(coded)) cast_or_null(coded, type))
  }
  cast <- cast_or_null(column, type)
  formats <- fields_of(arrow::schema(x = column$type))$leaves$format
  # Nothing can be cast back to null, and nothing is lost from it.
  if (is.null(cast) || all(is_coded) || all(formats == "n")) {
    return(cast)
  }
  back <- cast_or_null(cast, column$type)
  # To arrow, NaN equals nothing.
  is_same <- \() identical(as.vector(back), as.vector(column))
  is_float <- all(formats %in% c("f", "g"))
  if (!is.null(back) && (back$Equals(column) || (is_float && is_same()))) cast
}
