# Cases that the scripts in tools/peers wrote: a model, its inputs, and the
# answers of the framework that made it. Several arrays come as a list.

read_case_arrays <- function(path) {
  file <- file(path, "rb")
  on.exit(close(file))
  arrays <- list()
  while (length(rank <- readBin(file, "integer")) > 0) {
    shape <- readBin(file, "integer", rank)
    values <- readBin(file, "double", prod(shape), size = 4)
    arrays <- c(arrays, list(if (rank > 1) array(values, shape) else values))
  }
  if (length(arrays) == 1) arrays[[1]] else arrays
}

write_case_arrays <- function(arrays, path) {
  file <- file(path, "wb")
  on.exit(close(file))
  for (array in as_list(arrays)) {
    shape <- dim(array) %||% length(array)
    writeBin(as.integer(c(length(shape), shape)), file)
    writeBin(as.double(array), file, size = 4)
  }
}

as_list <- function(x) if (is.list(x)) x else list(x)

`%||%` <- rlang::`%||%`

list_cases <- function(folder) {
  inputs <- list.files(folder, "[.]input$", full.names = TRUE)
  sub("[.]input$", "", inputs)
}

read_case <- function(stem) {
  list(
    path = Find(file.exists, paste0(stem, c(".onnx", ".t7"))) %||% stem,
    input = read_case_arrays(paste0(stem, ".input")),
    expected = read_case_arrays(paste0(stem, ".expected"))
  )
}

# Through predict(), unless the case is a family of outputs of any shape. The
# staged case mixes its rows, and was answered for each alone.
case_answers <- function(model, case) {
  ports <- names(asNamespace("ferry")$session_of(model)$description$inputs)
  inputs <- rlang::set_names(as_list(case$input), ports)
  if (length(as_list(case$expected)) > 2) {
    ferry_run(model, inputs)
  } else if (startsWith(basename(case$path), "onnx-staged")) {
    answers <- NA * case$expected
    for (i in seq_len(nrow(answers))) {
      row <- list(x = case$input[i, , , , drop = FALSE])
      answers[i, , , ] <- ferry_run(model, row)[[1]]
    }
    list(answers)
  } else {
    as_list(predict(model, inputs))
  }
}

# The worst output's, under its name.
case_error <- function(answers, case) {
  expected <- as_list(case$expected)
  stopifnot(length(answers) == length(expected))
  errors <- mapply(relative_error, answers, expected)
  errors[which.max(errors)]
}

# Infinite if the shapes differ, or NaN stands in different places.
relative_error <- function(actual, expected) {
  same <- identical(dim(actual), dim(expected)) &&
    identical(as.vector(is.na(actual)), as.vector(is.na(expected)))
  if (!same) {
    return(Inf)
  }
  error <- max(0, abs(actual - expected), na.rm = TRUE)
  if (error == 0) 0 else error / max(abs(expected), na.rm = TRUE)
}
