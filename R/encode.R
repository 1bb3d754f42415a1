# The first step of a call: from the data that users hold to an array for each
# input. An array has:
#   data       its numbers in R's order. A list holds vectors and matrices that
#              stand side by side, and a handle holds examples from arrow
#   shape      the shape to read them in
#   input      what it is for, as R/encode_inputs.R describes
#   strings    for an input of strings, the texts that its numbers are codes of
#   row_names  optionally
#   is_shared  optionally, whether one number stands for all the examples
#   is_missing optionally, the rows that give NA whatever their numbers

# The arrays all have the same rows.
encode <- function(inputs, newdata, task, arg = "newdata") {
  if (missing(newdata)) {
    abort_task(task, x = "{.arg newdata} is absent; a model keeps no data.")
  }
  if (inherits(newdata, c("ArrowObject", "arrow_dplyr_query"))) {
    abort_task(
      task,
      x = "The data must be in R's memory, and not in arrow's.",
      i = "Use {.fn as.data.frame}, or give {.fn ferry_score} the files' path."
    )
  }
  encode_all <- attr(inputs, "encode_all")
  arrays <- if (!is.null(encode_all)) encode_all(newdata, inputs, task)
  if (!is.null(arrays)) {
    return(arrays)
  }
  arrays <- data_by_input(newdata, inputs, arg, task)
  for (i in seq_along(inputs)) {
    input <- inputs[[i]]
    data <- arrays[[i]]
    array <- encoder_for(data, input)$encode(data, input, task)
    arrays[[i]] <- checked_array(array, input, task)
  }
  if (length(arrays) == 1) arrays else with_same_rows(arrays, task)
}

# An input holds numbers or strings. Each kind has these functions, of which the
# first three give an array:
#   from_array(data, input, task)  for a vector, a matrix or an array
#   from_columns(columns, frame, input, task)  for those columns of a data frame
#   from_batch(span, columns, input, task)  for those of a file, checked
#   given(data, input, task)  an array's `data` and `strings`, for ferry_run()
#   settle(array, allow_missing, task)  the array, with its elements checked and
#                  ready to cross to the worker
elements_of <- function(input) {
  if (input$type == "string") string_elements() else number_elements()
}

rows_in <- function(arrays) arrays[[1]]$shape[[1]]

with_same_rows <- function(arrays, task) {
  if (length(arrays) > 1) {
    arrays <- share_single_numbers(arrays)
  }
  rows <- vapply(arrays, \(array) array$shape[[1]], 0)
  if (length(rows) == 0 || any(rows != rows[[1]])) {
    abort_task(
      task,
      x = "The inputs must have the same number of examples.",
      i = if (length(rows) > 0) "They have {toString(format_count(rows))}.",
      i = "Use {.fn ferry_run} for inputs that share no first axis."
    )
  }
  arrays
}

# An input that takes just one number, such as a temperature, may be given once
# for all the examples. It is repeated so that all arrays have the same rows.
share_single_numbers <- function(arrays) {
  takes_one <- vapply(arrays, \(x) all((x$input$shape %||% NA) %in% 1), NA)
  if (!any(takes_one)) {
    return(arrays)
  }
  rows <- vapply(arrays, \(array) array$shape[[1]], 0)
  lead <- order(takes_one, rows == 1)[[1]]
  for (i in setdiff(which(takes_one & rows == 1), lead)) {
    array <- arrays[[i]]
    arrays[[i]] <- list(
      data = rep(unlist(array$data, use.names = FALSE), rows[[lead]]),
      shape = replace(array$shape, 1, rows[[lead]]),
      input = array$input,
      strings = array$strings,
      row_names = arrays[[lead]]$row_names,
      is_shared = rows[[lead]] != 1 || array$input$is_scalar
    )
  }
  arrays
}

# Each input's share of the data. Elements and columns that no input is named
# for are left out.
data_by_input <- function(newdata, inputs, arg, task) {
  if (is.list(newdata) && !is.data.frame(newdata)) {
    if (is_list_of_examples(newdata, inputs)) {
      return(list(newdata))
    }
    if (all(names(inputs) %in% names(newdata))) {
      newdata <- newdata[names(newdata) %in% names(inputs)]
    }
  } else if (are_columns_inputs(newdata, inputs)) {
    frame <- as_named_frame(newdata, task)
    wanted <- columns_for(names(inputs), names(frame))
    columns <- as.list(frame)[match_columns(names(frame), wanted, task)]
    row_names <- if (.row_names_info(frame) > 0) row.names(frame)
    newdata <- Map(column_as_rows, columns, inputs)
    names(newdata) <- names(inputs)
    if (!is.null(row_names)) {
      newdata[[1]] <- with_row_names(newdata[[1]], row_names)
    }
  } else if (length(inputs) == 1) {
    return(list(newdata))
  }
  if (!is.list(newdata) || !any(names(newdata) %in% names(inputs))) {
    explain_usual_data(newdata, inputs, task)
  }
  match_inputs(newdata, inputs, arg, task)
}

# The inputs' names mean little to someone whose model takes texts or columns.
explain_usual_data <- function(data, inputs, task) {
  input <- if (length(inputs) > 0) inputs[[1]]
  if (!is.null(input$encoders[["text"]])) {
    abort_task(
      task,
      x = "The model takes texts, not {.obj_type_friendly {data}}.",
      i = "Give a character vector, or a data frame with a column of texts.",
      i = "For token ids, give a list named {format_names(names(inputs))}."
    )
  }
  if (isTRUE(input$names_columns) && length(inputs) == 1) {
    abort_task(
      task,
      x = "The model takes a data frame, not {.obj_type_friendly {data}}.",
      i = "Convert it with {.fn as.data.frame}."
    )
  }
}

# A list usually has an element for each input, but an encoder may claim it.
is_list_of_examples <- function(data, inputs) {
  length(inputs) == 1 && !is.null(encoder_for(data, inputs[[1]])$takes)
}

# Whether each input takes the column that has its name. A model with one input
# usually takes all the columns. The exception is a column that has the input's
# name and holds exactly one example in each row.
are_columns_inputs <- function(data, inputs) {
  rank <- length(dim(data))
  # colnames() takes several times as long.
  names <- if (is.list(data) || rank == 0) {
    names(data)
  } else if (rank == 2) {
    dimnames(data)[[2]]
  }
  if (length(inputs) != 1) {
    return(is.data.frame(data) || (is.atomic(data) && !is.null(names)))
  }
  input <- inputs[[1]]
  if (rank != 2 || input$names_columns || is.null(names)) {
    return(FALSE)
  }
  # Only an input of one number or string is looked for under other spellings.
  is_narrow <- is.list(data) && isTRUE(prod(input$expected[-1]) == 1)
  name <- if (is_narrow) columns_for(input$name, names) else input$name
  if (!any(names == name, na.rm = TRUE)) {
    return(FALSE)
  }
  sizes <- if (is.data.frame(data)) dim(data[[name]])
  length(input$expected) > 0 &&
    isTRUE(prod(input$expected[-1]) == prod(sizes[-1]))
}

# A plain vector may be taken for one long example. A column never is, so it is
# made a matrix.
column_as_rows <- function(column, input) {
  example <- (input$expected %||% c(NA, NA))[-1]
  is_vector <- (is_numbers(column) || is_strings(column)) &&
    is.null(dim(column))
  if (is_vector && !all(example %in% 1)) {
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
