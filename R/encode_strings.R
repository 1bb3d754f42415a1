# Characters and factors, for an input of strings. The array's numbers are
# codes, which count from 1 through its distinct `strings`.

is_strings <- function(data) is.character(data) || is.factor(data)

string_elements <- function() {
  list(
    from_array = encode_strings,
    from_columns = encode_string_columns,
    from_batch = batch_string_array,
    given = given_strings,
    settle = \(array, allow_missing, task) with_coded_stand_ins(array, task)
  )
}

encode_strings <- function(data, input, task) {
  check_strings(data, paste("Input", quoted(input$name)), task)
  sizes <- dim(data)
  # A vector is many examples, unless the model takes several strings in each.
  example <- input$expected[-1]
  laid_out <- if (length(sizes) > 1) {
    list(
      shape = table_shape(sizes, input$expected),
      row_names = dimnames(data)[[1]]
    )
  } else {
    vector_as_examples(data, c(NA, replace(example, is.na(example), 1)))[-1]
  }
  c(string_codes(data, task), laid_out)
}

encode_string_columns <- function(columns, frame, input, task) {
  for (i in seq_along(columns)) {
    subject <- paste("Column", quoted(names(columns)[[i]]))
    check_strings(columns[[i]], subject, task)
  }
  texts <- unlist(lapply(columns, as.character), use.names = FALSE)
  laid_out <- blocks_as_examples(columns, frame, input$expected)[-1]
  c(string_codes(texts, task), laid_out)
}

# In ferry_run(), nothing stands for a missing string.
given_strings <- function(data, input, task) {
  check_strings(data, paste("Input", quoted(input$name)), task)
  if (anyNA(data)) {
    abort_task(task, x = "Input {quoted(input$name)} takes strings, not NA.")
  }
  string_codes(data, task)
}

# A number could have been spelled in several ways, so none is guessed. A column
# of nothing but NA is logical unless someone has said otherwise.
check_strings <- function(data, subject, task) {
  if (!is_strings(data) && !(is.atomic(data) && is_all_missing(data))) {
    abort_task(
      task,
      x = "{subject} must hold text, not {.obj_type_friendly {data}}.",
      i = paste(
        "Give characters or a factor, spelled as the model learnt them:",
        "{.val 007} is not {.val 7}."
      )
    )
  }
}

string_codes <- function(data, task) {
  texts <- checked_utf8(data, 0, task)
  strings <- unique(texts)
  strings <- strings[!is.na(strings)]
  list(data = match(texts, strings), strings = strings)
}

# What is sent in place of NA must have a code too.
with_coded_stand_ins <- function(array, task) {
  if (is.null(array[["strings"]])) {
    abort_task(
      task,
      x = "Input {quoted(array$input$name)} takes strings, not numbers."
    )
  }
  stand_ins <- as.character(array$input$stand_ins %||% NA)
  array$input$stand_ins <- length(array$strings) + seq_along(stand_ins)
  array$strings <- c(array$strings, replace(stand_ins, is.na(stand_ins), ""))
  array
}

# The part of a feed that has a text file's columns read as strings, so that
# "007" stays as it is.
string_feed <- function(by_input, inputs) {
  takes_strings <- vapply(inputs, \(input) input$type == "string", NA)
  if (any(takes_strings)) {
    columns <- unique(unlist(by_input[takes_strings], use.names = FALSE))
    fragile <- inputs[takes_strings][[1]]$fragile_labels
    list(
      strings = columns,
      labels = columns,
      texts = if (!"NA" %in% fragile) columns,
      blank_labels = if (length(fragile) > 0) {
        rlang::rep_named(columns, list(fragile))
      }
    )
  }
}

# As batch_array(), for an input of strings.
batch_string_array <- function(span, columns, input, task) {
  read <- function(column) {
    found <- batch_texts(span$values, column - 1, span$first, span$rows)
    checked_utf8(unwrap(found, task)$texts, span$position, task)
  }
  texts <- matrix(unlist(lapply(columns, read)), span$rows, length(columns))
  checked_array(encode_strings(texts, input, task), input, task)
}
