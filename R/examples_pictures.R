# Decoding a set's pictures in the reader, a chunk ahead of the worker. The
# results go to a file of their own. If that has room for them all, each is
# decoded once, and otherwise it holds one chunk at a time.

# NULL if the set has nothing to decode. Else an environment with:
#   path        of the file
#   is_done     if it has room for all: for each row, whether it is there
#   ids         if not: the row in each of its slots
#   unreadable  the ids of the rows that failed, and their `causes`
new_picture_store <- function(data, set) {
  field <- set$fields[[1]]
  if (field$kind != "pictures") {
    return(NULL)
  }
  check_installed(c("png", "jpeg"), "Reading image files", data$task)
  input <- data$inputs[[1]]
  bytes <- set$rows *
    prod(field$shape) *
    if (input$stored == "float32") 4 else 8
  fits <- bytes <= data$room
  data$room <- data$room - fits * bytes
  rlang::new_environment(list(
    path = path_bytes(paste0(set$folder, "-decoded")),
    is_done = if (fits) logical(set$rows),
    job = list(
      folder = set$folder,
      form = field$form,
      root = set$root,
      model = model_facts(data$model, data$task)
    )
  ))
}

# NA for a row that is still to be decoded.
picture_slots <- function(pictures, ids) {
  if (is.null(pictures$is_done)) {
    match(ids, pictures$ids)
  } else {
    replace(ids, !pictures$is_done[ids], NA)
  }
}

# Gives `wanted()` once all its rows are decoded. Each that fails makes room in
# it for another.
decoded_rows <- function(data, set, wanted) {
  repeat {
    finish_decoding(data)
    rows <- wanted()
    if (!start_decoding(data, set, rows)) {
      return(rows)
    }
  }
}

# Whether any of the `rows` needed it.
start_decoding <- function(data, set, rows) {
  finish_decoding(data)
  pictures <- set$pictures
  held <- picture_slots(pictures, rows$ids)
  is_due <- is.na(held)
  if (!any(is_due)) {
    return(FALSE)
  }
  ids <- rows$ids[is_due]
  from <- spilled_slots(data, set, rows)[is_due]
  to <- ids
  if (is.null(pictures$is_done)) {
    to <- setdiff(seq_along(held), held)[seq_along(ids)]
    pictures$ids[to] <- NA
  }
  job <- c(pictures$job, list(path = pictures$path, from = from, to = to))
  finish <- begin_decoder_call(data$reader, data$task, "decode_spilled", job)
  data$decoding <- \() note_decoded(pictures, ids, to, finish())
  TRUE
}

finish_decoding <- function(data) {
  finish <- data$decoding
  data$decoding <- NULL
  if (!is.null(finish)) finish()
}

note_decoded <- function(pictures, ids, slots, decoded) {
  is_good <- !decoded$has_failed
  if (is.null(pictures$is_done)) {
    pictures$ids[slots[is_good]] <- ids[is_good]
  } else {
    pictures$is_done[ids[is_good]] <- TRUE
  }
  pictures$unreadable <- c(pictures$unreadable, ids[!is_good])
  pictures$causes <- c(pictures$causes, decoded$causes)
}

abort_unreadable <- function(causes, task) {
  lines <- c(
    task$heading(),
    x = "None of the images could be read.",
    bullets("!", utils::head(causes, 3))
  )
  signal_error("input", lines, call = task$frame)
}

# Calls the function `name`, which decodes images through row_mapper(), and
# takes the `crashes` for that as its last argument. Gives a function that waits
# for its value. An image that crashes two readers is given up.
begin_decoder_call <- function(reader, task, name, job) {
  history <- rlang::new_environment(list(crashes = character()))
  given_up <- character()
  send_call(reader, task, name, job, given_up)
  function() {
    repeat {
      outcome <- await_call(reader, task)
      task$warnings <- c(task$warnings, outcome$warnings)
      error <- outcome$error
      if (is.null(error)) {
        return(outcome$value)
      }
      note <- error[["note"]]
      is_image <- !is.null(note) && grepl(":", note, fixed = TRUE)
      if (is.null(note) || (!is_image && !may_retry(history, "reader"))) {
        resignal(error, task, task$heading())
      }
      if (is_image && !may_retry(history, note, times = 2)) {
        given_up <<- c(given_up, note)
      }
      send_call(reader, task, name, job, given_up)
    }
  }
}

# This runs in the reader. It decodes the rows at the slots `from` of the set's
# files, and writes them at the slots `to` of the `path`.
decode_spilled <- function(task, job, crashes) {
  input <- do.call(new_inputs, job$model)[[1]]
  labels <- read_blobs(job$folder, 1, 2, job$from, task)
  lane <- rlang::new_environment()
  unit <- list(number = 1, crashes = crashes)
  rows <- length(labels)
  map_rows <- row_mapper(lane, unit, 0, labels)
  span <- new_span(spilled_reader(job, task), NULL, rows, map_rows = map_rows)
  arrays <- decode_span(span, job$model$annotations$image, input, task)
  on.exit(release_array(arrays[[1]]))
  made <- unwrap(records_of(arrays, 0, rows), task)
  on.exit(handle_release(made$records), add = TRUE)
  write_rows(job$path, made$records, job$to, task)
  list(has_failed = seq_len(rows) %in% lane$failed, causes = lane$unreadable)
}

# Gives a function that gives each picture's bytes, in their order.
spilled_reader <- function(job, task) {
  read <- \(slots) read_blobs(job$folder, 1, 1, slots, task, as_text = FALSE)
  if (job$form == "bytes") {
    # Photos may be far larger than what is made of them, so few are held.
    held <- list()
    before <- 0
    return(function(i) {
      if (i > before + length(held)) {
        before <<- i - 1
        held <<- read(job$from[i:min(i + 31, length(job$from))])
      }
      held[[i - before]]
    })
  }
  names <- vapply(read(job$from), rawToChar, "")
  if (job$form == "paths") {
    return(row_reader(names))
  }
  store <- if (!is.null(job$root$bucket)) {
    remembered(toString(job$root), open_store(job$root, task))
  }
  file_reader(names, job$root, store, task)
}
