# A pass over examples that are in R's memory.

memory_pass <- function(x, y, data, arg) {
  model <- data$model
  inputs <- data$inputs
  task <- data$task
  check_example_count(NROW(y), task)
  # A model with no features takes columns by place, so sets must agree on that.
  columns <- if (length(dim(x)) == 2) colnames(x)
  places <- places_like(columns, data$sets[[1]]$columns)
  if (is.unsorted(places)) {
    x <- x[, places, drop = FALSE]
  }
  outcomes <- as_outcomes(y, output_shape(model, task), NULL, task)
  x <- with_tensor_columns(x, inputs, model$annotations, task)
  size <- if (!is.numeric(x)) rows_per_chunk(x, inputs, NULL)
  rows <- if (!is.null(size)) {
    encoder_for(x, inputs[[1]])$by_row(x, inputs[[1]], task)
  }
  arrays <- if (is.null(size)) {
    encode(inputs, x, task, arg)
  } else if (are_undecoded(rows)) {
    list(undecoded_array(rows, model$annotations[["image"]]))
  }
  count <- if (is.null(arrays)) length(rows) else rows_in(arrays)
  if (count != NROW(outcomes)) {
    abort_task(
      task,
      x = paste(
        "{.arg {arg}} has {format_count(count)} row{cli::qty(count)}{?s},",
        "but its outcome has {format_count(NROW(outcomes))}."
      ),
      i = if (rlang::is_string(x)) {
        "For files, leave out {.arg y}, and name the {.arg outcome}."
      }
    )
  }
  function(target) {
    spill <- new_spill(target, task)
    if (!is.null(arrays)) {
      spill_rows(spill, arrays, outcomes)
    } else {
      for (taken in split(seq_len(count), (seq_len(count) - 1) %/% size)) {
        some <- encode(inputs, rows[taken], task, arg)
        spill_rows(spill, some, some_rows_of(outcomes, taken))
      }
    }
    c(spill_summary(spill), list(columns = columns))
  }
}

some_rows_of <- function(x, rows) {
  if (is.null(dim(x))) {
    return(x[rows])
  }
  others <- rep(list(TRUE), length(dim(x)) - 1)
  do.call(`[`, c(list(x, rows), others, drop = FALSE))
}

# Such pictures are decoded as they are needed, while the model trains.
are_undecoded <- function(rows) {
  inherits(rows, "ferry_pictures") &&
    !any(vapply(unclass(rows), \(picture) is_magick(picture$source), NA))
}

undecoded_array <- function(pictures, settings) {
  sources <- lapply(unname(unclass(pictures)), \(picture) picture$source)
  if (length(sources) == 0 || !is.character(sources[[1]])) {
    labels <- sprintf("Row %d", seq_along(sources))
    return(picture_array(sources, labels, "bytes", settings))
  }
  paths <- unlist(sources)
  sources <- lapply(paths, \(path) if (!is.na(path)) path_bytes(path))
  picture_array(sources, quoted(paths), "paths", settings)
}

holds_tensors <- function(column) {
  first <- if (is.list(column) && !is.data.frame(column)) {
    unlist(Find(Negate(is.null), unclass(column)))
  }
  is_numbers(first)
}

# A file's column of tensors is a list in a data frame, as ferry_sample() gives
# it. Inputs take such columns as they do in the file.
with_tensor_columns <- function(x, inputs, annotations, task) {
  if (!is.data.frame(x) || length(stated_columns(annotations, NULL)) > 0) {
    return(x)
  }
  lists <- names(Filter(holds_tensors, x))
  as_array <- function(name, input) {
    lists_as_array(x[[name]], input$expected[-1], name, task)
  }
  if (length(inputs) == 1 && length(lists) == 1) {
    return(as_array(lists, inputs[[1]]))
  }
  for (name in intersect(lists, names(inputs))) {
    x[[name]] <- as_array(name, inputs[[name]])
  }
  x
}

# The shape of a vector, an array or nested lists.
tensor_shape <- function(x) {
  inner <- if (is.list(x) && length(x) > 0) tensor_shape(x[[1]])
  dim(x) %||% c(length(x), inner)
}

# An array with a row for each element, which is NA for NULL. A flat element is
# row-major, and takes the `expected` shape if it has as many numbers.
lists_as_array <- function(column, expected, name, task) {
  column <- unclass(column)
  is_given <- !vapply(column, is.null, NA)
  if (!any(is_given)) {
    return(rep(NA, length(column)))
  }
  shapes <- unique(lapply(column[is_given], tensor_shape))
  shape <- shapes[[1]]
  flat <- lapply(column[is_given], \(x) {
    unlist(in_row_major(x), use.names = FALSE)
  })
  is_even <- length(shapes) == 1 && all(lengths(flat) == prod(shape))
  if (!is_even || !all(vapply(flat, is_numbers, NA))) {
    abort_task(
      task,
      x = "The lists of {quoted(name)} must hold numbers, all in one shape.",
      i = "Pad them to one length."
    )
  }
  folded <- replace(expected, is.na(expected), 1)
  if (length(shape) == 1 && length(folded) > 0 && prod(folded) == shape) {
    shape <- folded
  }
  values <- matrix(NA_real_, prod(shape), length(column))
  values[, is_given] <- unlist(flat, use.names = FALSE)
  dim(values) <- c(rev(shape), length(column))
  aperm(values)
}
