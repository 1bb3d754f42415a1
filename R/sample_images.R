# The mean and the spread of each image's grey levels, for a sample's strata.

image_measures <- c("intensity", "contrast")

# Those of the `columns` that are to be measured. The others must be `present`.
wanted_measures <- function(columns, present, task) {
  measures <- setdiff(intersect(columns, image_measures), present)
  named_places(present, setdiff(columns, measures), "by", task)
  measures
}

# The column with the images: of those that are `encoded`, or else of those with
# `tensors`, or else of those with `text`.
measured_column <- function(encoded, tensors, text, task) {
  candidates <- if (length(encoded) > 0) encoded else tensors
  if (length(c(candidates, text)) == 0) {
    abort_task(
      task,
      x = "There are no images, so there is no intensity or contrast.",
      i = "Give {.arg by} the names of columns."
    )
  }
  image_column(candidates, text, "image", task)
}

level_measures <- function(levels) {
  mean <- mean(levels)
  c(mean, sqrt(mean((levels - mean)^2)))
}

# From level_measures() for each row, or NULL.
measure_columns <- function(measured) {
  measured[lengths(measured) == 0] <- list(c(NA_real_, NA_real_))
  values <- matrix(as.double(unlist(measured)), 2)
  rlang::set_names(list(values[1, ], values[2, ]), image_measures)
}

measure_tensors <- function(column) {
  measure_columns(lapply(column, \(x) {
    if (!is.null(x)) level_measures(unlist(x))
  }))
}

measure_frame <- function(frame, folder, reader, task) {
  having <- \(test) names(Filter(test, as.list(frame)))
  tensors <- having(holds_tensors)
  name <- measured_column(
    having(holds_contents),
    tensors,
    having(holds_paths),
    task
  )
  if (name %in% tensors) {
    return(measure_tensors(frame[[name]]))
  }
  save_in(folder, "images", frame[[name]])
  found <- begin_decoder_call(reader, task, "measure_saved", folder)()
  report_unmeasured(found$causes, nrow(frame), task)
  saved_in(folder, "measures")
}

report_unmeasured <- function(causes, rows, task) {
  if (length(causes) == rows && rows > 0) {
    abort_unreadable(causes, task)
  }
  warn_of_unreadable(
    causes,
    quote(ferry_sample()),
    "{?has/have} NA as measures"
  )
}

# The rest of this file runs in a reader.

# `read` and `map_rows` are as for a span. Large images are first shrunk.
measure_pictures <- function(read, map_rows, task) {
  check_installed(c("png", "jpeg"), "Reading image files", task)
  measure_columns(map_rows(read, function(bytes) {
    pixels <- decode_image(bytes)
    settings <- list(
      size = pmin(dim(pixels)[1:2], 512),
      resize = "stretch",
      channels = "grey",
      layout = "channels_first",
      range = c(0, 1)
    )
    level_measures(image_values(frame_pixels(pixels, settings)))
  }))
}

measure_saved <- function(task, folder, crashes) {
  images <- saved_in(folder, "images")
  lane <- rlang::new_environment()
  labels <- if (is.list(images)) {
    paste("Row", seq_along(images))
  } else {
    quoted(as.character(images))
  }
  map_rows <- row_mapper(lane, list(number = 1, crashes = crashes), 0, labels)
  save_in(
    folder,
    "measures",
    measure_pictures(row_reader(images), map_rows, task)
  )
  list(causes = lane$unreadable)
}
