# The arrays that go with a command, and those that come back.

# What the bridge must know, besides the arrays that are sent:
#   plan     the `batch` and the `outputs`, as the worker described them
#   by_rows  whether all arrays, in and out, have the same rows
#   names, keeps_row_names  for the outputs
#   has_gaps  whether NaN stands for NA, as past the end of a text
#   copies   how many times their size R will need, as it goes on to use them
new_layout <- function(plan = NULL, by_rows = FALSE, decoder = NULL) {
  outputs <- lapply(plan[["outputs"]], function(output) {
    list(stored = output$stored, shape = I(as.double(output$shape)))
  })
  list(
    plan = list(batch = plan[["batch"]], outputs = outputs),
    by_rows = by_rows,
    names = decoder$names,
    # Scores get their row names as they become classes.
    keeps_row_names = by_rows && is.null(decoder$scoring),
    has_gaps = !is.null(decoder$by_token),
    copies = decoder$copies %||% 1L
  )
}

vector_array <- function(x) {
  list(data = x, shape = length(x), input = list(stored = "float64"))
}

# Takes the outputs that `reply` described. An attribute has their `strings`.
fetch_outputs <- function(session, task, reply, decoder = NULL) {
  layout <- new_layout(reply, decoder = decoder)
  sent <- send(session, task, list(command = "fetch"), list(), layout)
  fetched <- result_of(receive(session, task), task)
  `attr<-`(sent$results, "strings", fetched[["strings"]])
}

# The first complete examples, up to `most`, in double precision.
example_arrays <- function(arrays, most, arg, task) {
  by_row <- lapply(arrays, function(array) {
    matrix(unlist(array$data, use.names = FALSE), array$shape[[1]])
  })
  complete <- which(Reduce(`&`, lapply(by_row, stats::complete.cases)))
  if (length(complete) == 0) {
    abort_task(task, x = "{.arg {arg}} must have a complete row.")
  }
  rows <- utils::head(complete, most)
  take <- function(values, array) {
    array$data <- values[rows, ]
    array$shape[[1]] <- length(rows)
    array$input$stored <- sub("float32", "float64", array$input$stored)
    array
  }
  Map(take, by_row, arrays)
}

# The part of a command that describes such arrays.
example_shapes <- function(arrays) {
  c(examples_of(arrays), stated = TRUE, rows = rows_in(arrays))
}
