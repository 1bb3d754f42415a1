# The data that a formula's expressions are worked out from, and what is noticed
# on the way.

# Given fewer than two rows, poly() takes its second variable for the degree and
# splines fail, so the columns are padded.
formula_data <- function(columns, rows, is_file, task) {
  rlang::new_environment(list(
    columns = columns,
    rows = rows,
    padded_rows = max(rows, 2),
    is_file = is_file,
    task = task
  ))
}

# NULL if there is no such column. See argument_readings().
read_column <- function(data, name, reading) {
  column <- data$columns[[name]]
  if (is.null(column)) {
    return(NULL)
  }
  if (reading == "numbers" || (reading == "compared" && !is.factor(column))) {
    check_number_columns(data$columns[name], data$task, allow_matrix = TRUE)
    column <- column + 0
  } else if (!is.atomic(column) || inherits(column, "integer64")) {
    column <- as.character(column)
  }
  if (data$rows == data$padded_rows) {
    return(column)
  }
  padding <- seq_len(data$rows)[c(1, 1)]
  if (is.matrix(column)) column[padding, , drop = FALSE] else column[padding]
}

# `list` is "unseen", or "tolerated" for those that still get an answer.
note_unseen <- function(data, node, values, codes, list = "unseen") {
  novel <- setdiff(as.character(values[is.na(codes) & !is.na(values)]), NA)
  if (length(novel) > 0 && data$rows > 0) {
    where <- format_names(unique(columns_in(node)))
    line <- paste0("In ", where, ": ", format_names(novel), ".")
    data[[list]] <- union(data[[list]], line)
  }
}

order_remedy <- paste(
  "Call {.fn as_ferry} where the training data are at hand, or write",
  "{.code ordered(x, levels = )} in the formula."
)

abort_unknown_order <- function(data, node) {
  abort_task(
    data$task,
    x = paste(
      "The formula compares the levels of {format_names(columns_in(node))},",
      "and neither the model nor these data have their order."
    ),
    i = order_remedy
  )
}

warn_of_levels <- function(data) {
  lines <- c(
    if (length(data$unseen) > 0) {
      c(
        "Rows with a level that the model has not seen give NA.",
        bullets("!", data$unseen)
      )
    },
    if (length(data$tolerated) > 0) {
      c(
        "The trees have not seen some levels, and send them the default way.",
        bullets("!", data$tolerated)
      )
    },
    if (length(data$presumed) > 0) {
      interpolate(c(
        paste(
          "The model lacks the order of {format_names(data$presumed)},",
          "whose levels are compared as numbers."
        ),
        i = order_remedy
      ))
    }
  )
  if (length(lines) > 0) {
    rlang::warn(lines, class = "ferry_warning_levels", call = data$task$frame)
  }
}
