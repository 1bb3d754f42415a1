# Turning the data that users hold into examples.

# One array for each input, all with the same rows.
examples_for <- function(model, newdata, task, arg = "newdata") {
  if (missing(newdata)) {
    abort_task(task, x = "{.arg newdata} is absent; a model keeps no data.")
  }
  ports <- description_of(model, task)$inputs
  annotations <- model$annotations
  if (is_image_files(newdata, annotations)) {
    newdata <- read_images(newdata, annotations$image, task)
    warn_of_unreadable(task)
  }
  arrays <- data_by_input(newdata, ports, annotations, arg, task)
  for (i in seq_along(ports)) {
    array <- as_example_array(arrays[[i]], ports[[i]], annotations, task)
    arrays[[i]] <- check_array(array, ports[[i]], annotations, task, TRUE)
  }
  if (length(ports) > 1) {
    arrays <- share_single_numbers(arrays, ports)
  }
  rows <- vapply(arrays, \(array) array$shape[[1]], 0)
  if (length(unique(rows)) != 1) {
    abort_task(
      task,
      x = "The inputs must have the same number of examples.",
      i = if (length(rows) > 0) "They have {toString(format_count(rows))}.",
      i = "Use {.fn ferry_run} for inputs that share no first axis."
    )
  }
  task$rows <- rows[[1]]
  arrays
}

# An input that takes just one number, such as a temperature, may be given once
# for all the examples. It is repeated so that all arrays have the same rows.
share_single_numbers <- function(arrays, ports) {
  rows <- vapply(arrays, \(array) array$shape[[1]], 0)
  takes_one <- vapply(ports, \(port) all((port$shape %||% NA) %in% 1), NA)
  lead <- order(takes_one, rows == 1)[[1]]
  for (i in setdiff(which(takes_one & rows == 1), lead)) {
    arrays[[i]] <- list(
      data = rep(unlist(arrays[[i]]$data, use.names = FALSE), rows[[lead]]),
      shape = replace(arrays[[i]]$shape, 1, rows[[lead]]),
      row_names = arrays[[lead]]$row_names,
      is_shared = rows[[lead]] != 1 || is_scalar_port(ports[[i]])
    )
  }
  arrays
}

# Each input's share of the data. What no input is named for is left out.
data_by_input <- function(newdata, ports, annotations, arg, task) {
  if (is.list(newdata) && !is.data.frame(newdata)) {
    if (all(names(ports) %in% names(newdata))) {
      newdata <- newdata[names(newdata) %in% names(ports)]
    }
  } else if (are_columns_inputs(newdata, ports, annotations)) {
    frame <- as_named_frame(newdata, task)
    columns <- as.list(frame)[match_columns(names(frame), names(ports), task)]
    row_names <- if (.row_names_info(frame) > 0) row.names(frame)
    newdata <- Map(column_as_rows, columns, ports, list(annotations))
    if (!is.null(row_names)) {
      newdata[[1]] <- with_row_names(newdata[[1]], row_names)
    }
  } else if (length(ports) == 1) {
    return(`names<-`(list(newdata), names(ports)))
  }
  match_inputs(newdata, ports, arg, task)
}

# A lone input takes all the columns, unless one has its name and just fills it.
are_columns_inputs <- function(data, ports, annotations) {
  is_table <- length(dim(data)) == 2
  names <- if (is_table) {
    colnames(data)
  } else if (is.null(dim(data))) {
    names(data)
  }
  if (length(ports) != 1) {
    return(is.data.frame(data) || (is.atomic(data) && !is.null(names)))
  }
  is_named <- is_table &&
    names(ports) %in% names &&
    is.null(annotations[["features"]] %||% annotations[["design"]])
  if (!is_named) {
    return(FALSE)
  }
  expected <- expected_shape(ports[[1]], annotations)
  sizes <- if (is.data.frame(data)) dim(data[[names(ports)]])
  length(expected) > 0 && isTRUE(prod(expected[-1]) == prod(sizes[-1]))
}

# Unlike a plain vector, a column is never one long example.
column_as_rows <- function(column, port, annotations) {
  example <- (expected_shape(port, annotations) %||% c(NA, NA))[-1]
  is_numbers <- is.numeric(column) || is.logical(column)
  if (is_numbers && is.null(dim(column)) && !all(example %in% 1)) {
    dim(column) <- c(length(column), 1)
  }
  column
}

with_row_names <- function(column, row_names) {
  if (is.null(dim(column))) {
    rlang::set_names(column, row_names)
  } else {
    `rownames<-`(column, row_names)
  }
}

as_example_array <- function(data, port, annotations, task) {
  expected <- expected_shape(port, annotations)
  features <- annotations[["features"]]
  if (!is.null(annotations[["design"]])) {
    frame <- as_named_frame(data, task)
    blocks <- design_blocks(annotations$design, frame, task)
    return(blocks_as_examples(blocks, frame, expected))
  }
  if (is.data.frame(data)) {
    blocks <- feature_columns(data, features, task)
    return(blocks_as_examples(blocks, data, expected))
  }
  if (is.character(data)) {
    abort_text(data, task)
  }
  check_numeric(data, port, task)
  if (length(dim(data)) < 2) {
    if (length(features) < 2 || is.null(names(data))) {
      return(vector_as_examples(data, expected))
    }
    data <- t(data)
  }
  if (is.matrix(data) && !is.null(features) && !is.null(colnames(data))) {
    if (!identical(colnames(data), features)) {
      data <- data[,
        match_columns(colnames(data), features, task),
        drop = FALSE
      ]
    }
  }
  shape <- table_shape(dim(data), expected)
  list(data = data, shape = shape, row_names = rownames(data))
}

# One column is also a vector.
table_shape <- function(sizes, expected) {
  shape <- as.double(sizes)
  if (length(expected) == 1 && identical(shape[-1], 1)) shape[[1]] else shape
}

# The bridge reads the columns where they are, so that none is copied.
blocks_as_examples <- function(blocks, frame, expected) {
  rows <- .row_names_info(frame, 2L)
  columns <- if (rows > 0) {
    sum(as.double(lengths(blocks))) / rows
  } else {
    sum(vapply(blocks, NCOL, 0))
  }
  list(
    data = blocks,
    shape = table_shape(c(rows, columns), expected),
    row_names = if (.row_names_info(frame) > 0) row.names(frame)
  )
}

# A vector is many examples if the model takes one number, and otherwise one.
# It is never folded into an image, whose layout would be a guess.
vector_as_examples <- function(data, expected) {
  example <- if (is.null(expected)) NA else expected[-1]
  long <- is.na(example) | example != 1
  if (!any(long)) {
    shape <- c(length(data), example)
    return(list(data = data, shape = as.double(shape), row_names = names(data)))
  }
  example <- if (sum(long) == 1) replace(example, long, length(data))
  list(data = data, shape = c(1, example %||% length(data)))
}

as_named_frame <- function(data, task) {
  if (is.atomic(data) && is.null(dim(data)) && !is.null(names(data))) {
    data <- t(data)
  }
  if (!is.data.frame(data) && !(is.matrix(data) && !is.null(colnames(data)))) {
    abort_task(
      task,
      x = paste(
        "A model from a formula takes named columns,",
        "not {.obj_type_friendly {data}}."
      ),
      i = "Give it a data frame."
    )
  }
  if (is.matrix(data)) as.data.frame(data) else data
}

# One column of text makes as.matrix() turn every column into text.
abort_text <- function(data, task) {
  names <- if (is.matrix(data)) colnames(data)
  texts <- Filter(\(j) length(first_text(data[, j])) > 0, seq_along(names))
  abort_task(
    task,
    x = "The model takes numbers, not {.obj_type_friendly {data}}.",
    i = if (length(texts) > 0) {
      "These columns hold text: {format_names(names[texts])}."
    },
    i = if (any(grepl("[.](png|jpe?g)$", data, TRUE, useBytes = TRUE))) {
      "For images, first call {.code ferry_annotate(model, image = list())}."
    } else {
      "Convert it to numbers, or give a data frame."
    }
  )
}
