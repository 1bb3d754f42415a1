# Predicting a few rows at a time, where their arrays are much larger than the
# data, as a picture is larger than its path.

# So that the arrays in memory at once take about 64 MB.
chunk_elements <- function() 2^23

# NULL if all the data can be encoded at once.
rows_per_chunk <- function(newdata, inputs, batch_size) {
  if (length(inputs) == 1) {
    shape <- encoder_for(newdata, inputs[[1]])$example_shape
    if (!is.null(shape)) max(chunk_elements() %/% prod(shape), batch_size, 1)
  }
}

# Joins what `predict_chunk()` gives for each run of `size` elements.
in_chunks <- function(newdata, size, predict_chunk, task) {
  all <- seq_along(newdata)
  chunks <- if (length(all) > 0) split(all, (all - 1) %/% size) else list(NULL)
  one_chunk <- function(rows) {
    counts <- format_count(c(max(rows, 0), length(all)))
    task$phase <- paste("Rows", counts[[1]], "of", counts[[2]])
    predict_chunk(newdata[rows])
  }
  bind_examples(with_one_warning_each(lapply(unname(chunks), one_chunk), task))
}

# A call warns once of each thing, however many of its chunks have it.
with_one_warning_each <- function(code, task) {
  unreadable <- NULL
  has_misfit <- FALSE
  value <- withCallingHandlers(
    code,
    ferry_warning_image = function(warning) {
      unreadable <<- c(unreadable, warning$causes)
      invokeRestart("muffleWarning")
    },
    ferry_warning_precision = function(warning) {
      if (has_misfit) {
        invokeRestart("muffleWarning")
      }
      has_misfit <<- TRUE
    }
  )
  warn_of_unreadable(unreadable, task$frame)
  value
}

# Joins like results along their first axis.
bind_examples <- function(parts) {
  first <- parts[[1]]
  if (is.list(first)) {
    return(rlang::set_names(
      lapply(seq_along(first), \(i) bind_examples(lapply(parts, `[[`, i))),
      names(first)
    ))
  }
  if (length(parts) == 1 || is.null(dim(first))) {
    return(if (length(parts) == 1) first else unlist(parts))
  }
  rows <- do.call(rbind, lapply(parts, \(part) matrix(part, nrow(part))))
  names <- dimnames(first)
  if (!is.null(names[[1]])) {
    names[[1]] <- unlist(lapply(parts, rownames))
  }
  array(rows, c(nrow(rows), dim(first)[-1]), names)
}
