# What tools/peers/pipelines.py wrote in a folder.

# With the names that read.csv() would give, and a factor.
read_people <- function(folder) {
  people <- jsonlite::fromJSON(file.path(folder, "people.json"))
  people$cabin <- factor(people$cabin)
  row.names(people) <- NULL
  people
}

read_pipeline <- function(stem) {
  answers <- jsonlite::fromJSON(paste0(stem, ".json"), simplifyVector = FALSE)
  as_array <- function(rows) {
    if (is.list(rows[[1]])) {
      do.call(rbind, lapply(rows, unlist))
    } else {
      unlist(rows)
    }
  }
  list(
    path = paste0(stem, ".onnx"),
    outputs = lapply(answers$outputs, as_array),
    classes = as.character(unlist(answers$classes)),
    has_probabilities = answers$has_probabilities
  )
}
