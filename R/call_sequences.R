# Inputs and outputs that are sequences, or optional. Each crosses to the worker
# as two arrays, which src/passes/plain_ports.h describes.

is_plain_port <- function(port) !any(port$sequence, port$optional)

are_plain_ports <- function(ports) vapply(ports, is_plain_port, NA)

# As in "optional sequence of float32".
port_type <- function(port) {
  words <- c(
    if (isTRUE(port$optional)) "optional",
    if (isTRUE(port$sequence)) "sequence of",
    port$type
  )
  paste(words, collapse = " ")
}

# `list$name <- NULL` drops the name, so an optional input may be left out.
with_absent_inputs <- function(given, ports) {
  optional <- names(Filter(\(port) isTRUE(port$optional), ports))
  if (length(optional) > 0 && (is.null(given) || is.list(given))) {
    given <- as.list(given)
    given[setdiff(optional, names(given))] <- list(NULL)
  }
  given
}

plain_arrays <- function(given, inputs, ports, task) {
  layouts <- list()
  for (i in seq_along(inputs)) {
    if (is_plain_port(ports[[i]])) {
      given[[i]] <- array_as_given(given[[i]], inputs[[i]], task)
    } else {
      packed <- pack_items(given[[i]], inputs[[i]], ports[[i]], task)
      given[[i]] <- packed$values
      layouts <- c(layouts, list(packed$layout))
    }
  }
  c(given, layouts)
}

pack_items <- function(data, input, port, task) {
  is_absent <- is.null(data) && isTRUE(port$optional)
  items <- if (!is_absent) items_given(data, port, task)
  shapes <- lapply(items, \(item) array_as_given(item, input, task)$shape)
  values <- unlist(lapply(items, in_row_major), use.names = FALSE)
  layout <- c(!is_absent, unlist(lapply(shapes, \(x) c(length(x), x))))
  as_vector <- function(data, input) {
    input[c("required", "is_scalar")] <- list(NULL, FALSE)
    array_as_given(data, input, task)
  }
  list(
    values = as_vector(values %||% logical(), input),
    layout = as_vector(
      as.double(layout),
      list(name = input$name, type = "int64", stored = "int64")
    )
  )
}

items_given <- function(data, port, task) {
  if (!isTRUE(port$sequence)) {
    return(list(data))
  }
  if (!is.list(data) || is.data.frame(data)) {
    abort_task(
      task,
      x = paste(
        "Input {quoted(port$name)} takes a sequence,",
        "not {.obj_type_friendly {data}}."
      ),
      i = "Give a list with an array for each item."
    )
  }
  if (length(data) > 1e5) {
    abort_task(
      task,
      x = "Input {quoted(port$name)} is past the limit of 100,000 items."
    )
  }
  data
}

# A factor gives its labels.
in_row_major <- function(item) {
  as.vector(if (length(dim(item)) > 1) aperm(item) else item)
}

with_sequences <- function(outputs, ports) {
  packed <- which(!are_plain_ports(ports))
  for (k in seq_along(packed)) {
    i <- packed[[k]]
    items <- unpack_items(outputs[[i]], outputs[[length(ports) + k]])
    outputs[i] <- list(if (isTRUE(ports[[i]]$sequence)) items else items[[1]])
  }
  if (length(packed) > 0) outputs[seq_along(ports)] else outputs
}

# NULL for a value that is absent.
unpack_items <- function(values, layout) {
  if (layout[[1]] == 0) {
    return(NULL)
  }
  items <- list()
  place <- 2
  taken <- 0
  while (place <= length(layout)) {
    shape <- layout[place + seq_len(layout[[place]])]
    item <- values[taken + seq_len(prod(shape))]
    if (length(shape) > 1) {
      item <- aperm(array(item, rev(shape)))
    }
    items[[length(items) + 1]] <- item
    place <- place + 1 + length(shape)
    taken <- taken + prod(shape)
  }
  items
}

# Nothing tells which items of a sequence belong to which example.
check_plain_ports <- function(ports, task) {
  port <- Find(Negate(is_plain_port), ports)
  if (!is.null(port)) {
    abort_task(
      task,
      x = "The model's {quoted(port$name)} ({port_type(port)}) has no rows.",
      i = "Use {.fn ferry_run}, which takes and gives lists and {.code NULL}."
    )
  }
}
