# One epoch's examples, a chunk at a time. A row's *place* is its number in the
# epoch's order, which src/data/row_order.h works out.

# Gives a function that gives the next chunk, and then NULL. The batches depend
# only on the `seed`, the `epoch` and the `batch_size`. A chunk has:
#   arrays    as encode() gives them. They last until the next chunk but one
#   y         numbers, or classes from 0
#   rows      a whole number of batches, unless the epoch ends with it
#   ids       which tell the rows of both parts apart, over all epochs
#   position  to give here, to go on after this chunk
# Unless `with_inputs`, it lacks the first two, and nothing is read.
example_chunks <- function(
  data,
  part,
  seed,
  epoch = 1,
  batch_size,
  shuffle = TRUE,
  position = 0,
  most_batches = Inf,
  with_inputs = TRUE
) {
  if (data$rows[[part]] == 0) {
    return(\() NULL)
  }
  is_training <- part == "training"
  is_second <- !is_training && length(data$sets) > 1
  set <- data$sets[[1 + is_second]]
  order <- list(
    rows = set$rows,
    held = data$held,
    seed = seed,
    is_held = !is_training && !is_second,
    epoch = if (is_training && shuffle) epoch
  )
  batches <- chunk_bytes() %/% (8 * row_elements(set, data$model) * batch_size)
  size <- batch_size * max(min(batches, most_batches), 1)
  rows_after <- \(position) {
    next_rows(set, order, data$rows[[part]], position, size)
  }
  decodes <- with_inputs && !is.null(set$pictures)
  draw <- list(seed = seed, epoch = epoch)
  function() {
    rows <- if (decodes) {
      decoded_rows(data, set, \() rows_after(position))
    } else {
      rows_after(position)
    }
    if (length(rows$ids) == 0) {
      return(
        if (position == 0) abort_unreadable(set$pictures$causes, data$task)
      )
    }
    chunk <- list(
      rows = length(rows$ids),
      ids = rows$ids + is_second * data$sets[[1]]$rows,
      position = max(rows$places)
    )
    if (with_inputs) {
      moves <- if (is_training) lapply(data$moves, with_draw, draw, rows$ids)
      chunk <- c(chunk, read_examples(data, set, rows, moves))
      hold_chunk(data, part, chunk)
    }
    position <<- chunk$position
    if (decodes) {
      start_decoding(data, set, rows_after(position))
    }
    chunk
  }
}

# With some to spare for a row's id, place and slot.
row_elements <- function(set, model) {
  of_field <- function(field) {
    if (field$kind == "texts") {
      model$annotations$text$max_length
    } else {
      prod(field$shape)
    }
  }
  sum(vapply(set$fields, of_field, 0), prod(set$tally$shape), 16)
}

# The `places` and `ids` of up to `size` rows of the `order`, less the images
# that are known to be unreadable.
next_rows <- function(set, order, total, position, size) {
  unreadable <- set$pictures$unreadable
  count <- max(min(size + length(unreadable), total - position), 0)
  places <- position + seq_len(count)
  rows <- list(order = order, places = places, ids = order_ids(order, places))
  if (length(unreadable) == 0) {
    return(rows)
  }
  some_of(rows, utils::head(which(!rows$ids %in% unreadable), size))
}

some_of <- function(rows, which) {
  list(order = rows$order, places = rows$places[which], ids = rows$ids[which])
}

read_examples <- function(data, set, rows, moves) {
  task <- data$task
  slots <- spilled_slots(data, set, rows)
  read <- function(input, field, i) {
    own <- moves[[as.character(i)]]
    if (field$kind == "numbers") {
      read_numbers(spill_path(set$folder, i), slots, field, input, own, task)
    } else if (field$kind == "pictures") {
      pictures <- set$pictures
      decoded <- picture_slots(pictures, rows$ids)
      read_numbers(pictures$path, decoded, field, input, own, task)
    } else {
      part <- \(j) read_blobs(set$folder, i, j, slots, task)
      parts <- lapply(seq_len(prod(field$shape)), part)
      with_blobs(parts, field, input, data$inputs, data$model, task)
    }
  }
  all <- seq_along(set$fields)
  list(
    arrays = Map(read, data$inputs[all], set$fields, all),
    y = read_outcomes(set, slots, moves[["y"]], task)
  )
}

# R's collector cannot see the memory behind a chunk.
hold_chunk <- function(data, part, chunk) {
  held <- data$chunks[[part]]
  lapply(held$older, release_held)
  handles <- lapply(chunk$arrays, \(array) array$data)
  newer <- Filter(\(x) typeof(x) == "externalptr", handles)
  data$chunks[[part]] <- list(older = held$newer, newer = newer)
}

# Where the set's files hold these rows. If they have no room for all of the
# set, it is read again, and they get as much of what comes next as fits.
spilled_slots <- function(data, set, rows) {
  if (is.null(set$window)) {
    return(rows$ids)
  }
  window <- set$window
  span <- range(rows$places)
  is_held <- identical(window$order, rows$order) &&
    span[[1]] > window$first &&
    span[[2]] <= window$first + window$rows
  if (!is_held) {
    finish_decoding(data)
    set$window <- list()
    window <- list(
      folder = set$folder,
      order = rows$order,
      first = span[[1]] - 1,
      rows = max(set$window_rows, diff(span) + 1)
    )
    found <- set$pass(window)
    if (found$rows != set$rows || found$digest != set$digest) {
      abort_task(data$task, x = "The data have changed since this call began.")
    }
    set$window <- window
  }
  rows$places - window$first
}
