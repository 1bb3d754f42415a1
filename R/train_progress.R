# What the progress bar says of training. A meter counts rows over all epochs:
#   rows, epochs    in one epoch, and how many of those there may be
#   first, started  the count and the time when this call began to work
#   done            before the worker's present command

new_meter <- function(rows, epochs = 1, record = NULL) {
  meter <- rlang::new_environment(list(rows = rows, epochs = epochs, done = 0))
  if (!is.null(record)) {
    note_progress(meter, record, is_stepping = FALSE)
  }
  meter$first <- meter$done
  meter$started <- steady_seconds()
  meter
}

note_progress <- function(meter, record, is_stepping) {
  meter$record <- record
  meter$done <- epochs_done(record) * meter$rows + record$sums$rows
  meter$is_stepping <- is_stepping
}

# `state` is the worker's, or NULL between commands.
training_status <- function(meter, state) {
  record <- meter$record
  is_live <- meter$is_stepping && identical(state$phase, "Training")
  rows <- if (is_live) state$rows else 0
  seen <- record$sums$rows + rows
  loss <- if (seen > 0) {
    (record$sums$loss + if (rows > 0) rows * state$loss else 0) / seen
  } else {
    utils::tail(record$columns[["loss"]], 1)
  }
  validation <- utils::tail(record$columns[["validation_loss"]], 1)
  meter_text(
    meter,
    rows,
    sprintf("epoch %.0f/%.0f", epochs_done(record) + 1, meter$epochs),
    sprintf("loss %.3g", loss),
    sprintf("validation %.3g", validation)
  )
}

# `rows` are those of the present command, and `...` further texts.
meter_text <- function(meter, rows, ...) {
  total <- meter$rows * meter$epochs
  done <- min(meter$done + rows, total)
  left <- if (done > meter$first) {
    pace <- (steady_seconds() - meter$started) / (done - meter$first)
    paste(format_duration(pace * (total - done)), "left")
  }
  paste(bar_text(done / total), paste(c(..., left), collapse = " | "))
}

format_duration <- function(seconds) {
  if (seconds < 100) {
    sprintf("%.0f s", ceiling(seconds))
  } else if (seconds < 6000) {
    sprintf("%.0f min", seconds / 60)
  } else {
    sprintf("%.1f h", seconds / 3600)
  }
}
