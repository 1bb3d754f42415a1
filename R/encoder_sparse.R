# The Matrix package's sparse matrices. The setting says what a cell that is not
# stored means: "zero", or "missing" as it does to xgboost.

read_sparse <- function(x, description, annotations, task) {
  check_choice(x, c("zero", "missing"), "sparse", task$frame)
  x
}

sparse_encoder <- function(absent) {
  new_encoder(
    takes = \(data) isS4(data) && inherits(data, "sparseMatrix"),
    encode = function(data, input, task) {
      dense <- as.matrix(data)
      if (absent == "missing") {
        dense[!stored_cells(data)] <- NA
      }
      encoder_for(dense, input)$encode(dense, input, task)
    },
    feed = \(shard, others, inputs, task) NULL,
    encode_span = NULL
  )
}

# A zero may be stored too.
stored_cells <- function(sparse) {
  if (!is.null(attr(sparse, "x", exact = TRUE))) {
    attr(sparse, "x")[] <- TRUE
  }
  as.matrix(sparse) != 0
}
