# Writing encoded rows to temporary files, and reading them back. Rows with NA
# are left out, and the others get *ids* from 1. This runs where the rows are:
# in the user's R, or in a reader.
#
# Each array of an example is a *field*, with a `shape` and a `kind`:
#   numbers   one file of records, as the worker takes them
#   strings   for an input of strings, a file for each element
#   texts     a file for each text of a pair
#   pictures  one file of what is to be decoded, and one of names for messages.
#             The `form` says whether that is "bytes", "paths", or "files" below
#             the source's root

most_examples <- 2^31 - 1

check_example_count <- function(count, task) {
  if (count > most_examples) {
    abort_task(
      task,
      x = "Training takes at most {format_count(most_examples)} rows.",
      i = "Draw some with {.fn ferry_sample}."
    )
  }
}

# The `target` has a `folder`, and either the `most_bytes` after which nothing
# more is written, or a window: the `rows` places of an `order` that follow the
# `first`.
new_spill <- function(target, task) {
  unlink(target$folder, recursive = TRUE)
  dir.create(
    target$folder,
    recursive = TRUE,
    showWarnings = FALSE,
    mode = "0700"
  )
  rlang::new_environment(list(
    target = target,
    task = task,
    tally = new_outcome_tally(),
    rows = 0,
    bytes = 0,
    digest = 0,
    left_out = c(inputs = 0, outcomes = 0)
  ))
}

spill_summary <- function(spill) {
  summary <- mget(c("rows", "bytes", "digest", "left_out"), spill)
  c(summary, list(fields = spill$fields, tally = as.list(spill$tally)))
}

# `field` is its number, or "y" for the outcome.
spill_path <- function(folder, field, part = 1) {
  path_bytes(paste0(folder, "/", field, "-", part))
}

# An array that stands for pictures, whose `sources` are as the `form` says.
picture_array <- function(sources, labels, form, settings) {
  list(
    shape = c(length(sources), image_shape(settings)),
    form = form,
    blobs = list(sources, labels),
    is_missing = if (is.list(sources)) {
      vapply(sources, is.null, NA)
    } else {
      is.na(sources)
    }
  )
}

# Gives the array with its `field`, and unless it holds numbers, its `blobs`.
with_field <- function(array) {
  field <- list(kind = "numbers", shape = as.double(array$shape[-1]))
  if (!is.null(array[["form"]])) {
    field$kind <- "pictures"
    field$form <- array$form
  } else if (!is.null(array[["texts"]])) {
    field <- list(kind = "texts", shape = as.double(length(array$texts)))
    array$blobs <- array$texts
  } else if (!is.null(array[["strings"]])) {
    field$kind <- "strings"
    texts <- matrix(array$strings[array$data], array$shape[[1]])
    is_taken <- rep_len(array$input$takes_missing %||% FALSE, ncol(texts))
    array$is_missing <- rowSums(is.na(texts[, !is_taken, drop = FALSE])) > 0
    array$blobs <- lapply(seq_len(ncol(texts)), \(j) texts[, j])
  }
  field$is_shared <- if (isTRUE(array[["is_shared"]])) TRUE
  c(array, list(field = field))
}

# `outcomes` are as as_outcomes() gives them. `mark` is a text file's.
spill_rows <- function(spill, arrays, outcomes, mark = NULL) {
  rows <- rows_in(arrays)
  y <- list(
    data = code_outcomes(spill$tally, outcomes, mark, spill$task),
    input = list(name = "y", stored = "float64")
  )
  y$shape <- dim(y$data)
  arrays <- lapply(c(unname(arrays), list(y)), with_field)
  elements <- sum(vapply(arrays, \(array) prod(array$field$shape), 0))
  size <- max(chunk_bytes() %/% (32 * elements), 16)
  for (first in seq(0, by = size, length.out = ceiling(rows / size))) {
    spill_block(spill, arrays, first, min(size, rows - first))
  }
}

# The `values` for each of the array's files, and which rows are missing.
stored_form <- function(spill, array, first, rows) {
  if (array$field$kind != "numbers") {
    taken <- first + seq_len(rows)
    return(list(
      values = lapply(array$blobs, `[`, taken),
      is_missing = array$is_missing[taken]
    ))
  }
  made <- unwrap(records_of(list(array), first, rows), spill$task)
  is_first_pass <- is.null(spill$target[["order"]])
  if (made$misfit[[2]] > 0 && is_first_pass && is.null(spill$has_misfit)) {
    spill$has_misfit <- TRUE
    warn_of_misfit(made$misfit, list(array), spill$task)
  }
  list(values = list(made$records), is_missing = made$is_missing)
}

# The last of the `arrays` is the outcome.
spill_block <- function(spill, arrays, first, rows) {
  forms <- lapply(arrays, \(array) stored_form(spill, array, first, rows))
  on.exit(
    for (form in forms) {
      lapply(form$values, release_held)
    }
  )
  last <- length(forms)
  is_missing <- Reduce(`|`, lapply(forms, \(form) form$is_missing))
  no_outcome <- sum(forms[[last]]$is_missing)
  spill$left_out <- spill$left_out + c(sum(is_missing) - no_outcome, no_outcome)
  if (all(is_missing)) {
    return()
  }
  note_fields(spill, lapply(arrays[-last], \(array) array$field))
  ids <- replace(spill$rows + cumsum(!is_missing), is_missing, NA)
  spill$rows <- spill$rows + sum(!is_missing)
  check_example_count(spill$rows, spill$task)
  slots <- slots_for(spill, ids)
  names <- c(seq_len(last - 1), "y")
  for (i in seq_len(last)) {
    for (part in seq_along(forms[[i]]$values)) {
      path <- spill_path(spill$target$folder, names[[i]], part)
      spill_values(spill, path, forms[[i]]$values[[part]], ids, slots)
    }
  }
}

spill_values <- function(spill, path, values, ids, slots) {
  found <- rows_measure(values, ids)
  spill$bytes <- spill$bytes + found$bytes
  spill$digest <- (spill$digest + found$digest) %% 2^48
  if (spill$bytes <= (spill$target[["most_bytes"]] %||% Inf)) {
    write_rows(path, values, slots, spill$task)
  }
}

write_rows <- function(path, values, slots, task) {
  written <- rows_write(path, values, slots)
  if (!is.null(written$error)) {
    written$error$remedy <- paste(
      "Examples are kept in R's temporary folder.",
      "Make room there, or lower `options(ferry.spill_bytes)`."
    )
    unwrap(written, task)
  }
}

slots_for <- function(spill, ids) {
  target <- spill$target
  if (is.null(target[["order"]])) {
    return(ids)
  }
  slots <- order_places(target$order, ids) - target$first
  replace(slots, which(slots < 1 | slots > target$rows), NA)
}

describe_fields <- function(fields) {
  toString(vapply(fields, \(x) x$form %||% format_shape(x$shape), ""))
}

note_fields <- function(spill, fields) {
  spill$fields <- spill$fields %||% fields
  if (!identical(fields, spill$fields)) {
    abort_task(
      spill$task,
      x = paste(
        "These examples are {describe_fields(fields)},",
        "after some that are {describe_fields(spill$fields)}."
      ),
      i = "All examples need one shape and form. Pad lists to one length."
    )
  }
}

# A handle to a batch of the records at those slots.
read_records <- function(path, slots, stored, shape, moves, task) {
  unwrap(records_read(path, slots, stored, prod(shape), moves), task)$value
}

read_blobs <- function(folder, field, part, slots, task, as_text = TRUE) {
  path <- spill_path(folder, field, part)
  unwrap(blobs_read(path, slots, as_text), task)$value
}

# The records have been centred and scaled already.
read_numbers <- function(path, slots, field, input, moves, task) {
  batch <- read_records(path, slots, input$stored, field$shape, moves, task)
  on.exit(handle_release(batch))
  examples <- batch_examples(batch, 0, 0, length(slots), 1, -1, NULL)
  with_numbers(unwrap(examples, task)$data, length(slots), field, input)
}

with_numbers <- function(data, rows, field, input) {
  input[c("center", "scale")] <- NULL
  list(
    data = data,
    shape = c(rows, field$shape),
    input = input,
    is_shared = field$is_shared
  )
}

# `parts` are the texts of each of the field's files.
with_blobs <- function(parts, field, input, inputs, model, task) {
  if (field$kind == "strings") {
    shape <- c(length(parts[[1]]), field$shape)
    array <- c(string_codes(unlist(parts), task), list(shape = shape))
    return(checked_array(array, input, task))
  }
  # They have their prompt already.
  settings <- model$annotations[["text"]]
  bare <- settings[names(settings) != "prompt"]
  array <- text_arrays(parts, NULL, bare, inputs, task)[[1]]
  replace(array, "settings", list(settings))
}

holds_numbers <- function(field) field$kind %in% c("numbers", "pictures")

empty_arrays <- function(fields, inputs, model, task) {
  empty <- function(input, field) {
    if (holds_numbers(field)) {
      return(with_numbers(double(), 0, field, input))
    }
    parts <- rep(list(character()), prod(field$shape))
    with_blobs(parts, field, input, inputs, model, task)
  }
  Map(empty, inputs[seq_along(fields)], fields)
}
