# Cases that the scripts in tools/peers wrote: a model, an input, and the answer
# of the framework that made it.

read_case_array <- function(path) {
  file <- file(path, "rb")
  on.exit(close(file))
  shape <- readBin(file, "integer", readBin(file, "integer"))
  array(readBin(file, "double", prod(shape), size = 4), shape)
}

list_cases <- function(folder) {
  inputs <- list.files(folder, "[.]input$", full.names = TRUE)
  sub("[.]input$", "", inputs)
}

read_case <- function(stem) {
  onnx <- paste0(stem, ".onnx")
  list(
    path = if (file.exists(onnx)) onnx else stem,
    input = read_case_array(paste0(stem, ".input")),
    expected = read_case_array(paste0(stem, ".expected"))
  )
}

relative_error <- function(actual, expected) {
  stopifnot(identical(dim(actual), dim(expected)))
  max(abs(actual - expected)) / max(abs(expected))
}
