# Scoring a data set with a model that came from a formula.

# The columns that a formula reads as text, found by trying it on one row.
label_columns <- function(design) {
  labels <- character()
  note <- function(name, as_labels) {
    labels <<- union(labels, name[as_labels])
    if (as_labels) "" else 1
  }
  for (variable in design$variables) {
    try(
      suppressWarnings(evaluate_expression(
        variable$expression,
        note,
        !is.null(variable$levels)
      )),
      silent = TRUE
    )
  }
  labels
}

# A formula is worked out in R, as it is for predict().
formula_arrays <- function(model, table, labels, task) {
  read <- function(column, name) {
    is_wide <- inherits(column$type, c("Int64", "UInt64", "UInt32"))
    if (is_wide && !name %in% labels) {
      column <- column$cast(arrow::float64(), safe = FALSE)
    }
    values <- as.vector(column)
    # In a text file, this is how a missing label is written.
    if (is.character(values) && !"NA" %in% design_levels(model)) {
      values[values %in% "NA"] <- NA
    }
    values
  }
  columns <- rlang::set_names(
    Map(read, table$columns, names(table)),
    names(table)
  )
  examples_for(model, list2DF(columns, table$num_rows), task)
}

design_levels <- function(model) {
  unlist(lapply(model$annotations$design$variables, \(x) x$levels))
}
