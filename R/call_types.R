# Between the model's element types and R's.

is_float_type <- function(type) {
  grepl("float", type, fixed = TRUE)
}

# int64 and uint64 stop where doubles stop being exact.
integer_ranges <- list(
  bool = c(0, 1),
  int2 = c(-2, 1),
  int4 = c(-8, 7),
  int8 = c(-2^7, 2^7 - 1),
  int16 = c(-2^15, 2^15 - 1),
  int32 = c(-2^31, 2^31 - 1),
  int64 = c(-2^53, 2^53),
  uint2 = c(0, 3),
  uint4 = c(0, 15),
  uint8 = c(0, 2^8 - 1),
  uint16 = c(0, 2^16 - 1),
  uint32 = c(0, 2^32 - 1),
  uint64 = c(0, 2^53)
)

check_integers <- function(data, input, allow_missing, task) {
  range <- integer_ranges[[input$type]]
  wrong <- data < range[[1]] | data > range[[2]] | data != trunc(data)
  first <- match(TRUE, if (allow_missing) wrong else wrong | is.na(wrong))
  if (!is.na(first)) {
    abort_task(
      task,
      x = paste(
        "Input {quoted(input$name)} takes whole numbers from",
        "{format_count(range[[1]])} to {format_count(range[[2]])}."
      ),
      i = "Element {format_count(first)} is {as.character(data[[first]])}."
    )
  }
}

# The bridge writes every output as doubles, with Inf for an inexact integer.
as_integer_type <- function(values, type, task) {
  if (
    any(is.infinite(values) | (type == "uint64" & values < 0), na.rm = TRUE)
  ) {
    abort_task(
      task,
      kind = "unsupported",
      x = "An {type} output is past 2^53, which R cannot hold exactly.",
      i = "Cast it to a float within the model, if rounding is acceptable."
    )
  }
  if (type == "bool") {
    storage.mode(values) <- "logical"
  } else if (
    integer_ranges[[type]][[2]] < 2^31 && !any(values == -2^31, na.rm = TRUE)
  ) {
    storage.mode(values) <- "integer"
  }
  values
}
