# The forms in which users hold pictures: paths, encoded bytes, magick images,
# or a data frame's column of those.

is_magick <- function(x) inherits(x, "magick-image")

holds_paths <- function(x) (is.character(x) || is.factor(x)) && is.null(dim(x))

# A list with bytes, a magick image or NULL for each row.
holds_contents <- function(x) {
  is_one <- \(x) is.null(x) || is.raw(x) || is_magick(x)
  is.list(x) && !is.data.frame(x) && all(vapply(unclass(x), is_one, NA))
}

holds_pictures <- function(data, column) {
  if (!is.data.frame(data)) {
    return(
      inherits(data, "ferry_pictures") ||
        holds_paths(data) ||
        (is.raw(data) && is.null(dim(data))) ||
        is_magick(data) ||
        holds_contents(data)
    )
  }
  any_column <- \(test) any(vapply(data, test, NA))
  # A column may hold the examples themselves, as an array.
  if (any_column(\(x) length(dim(x)) > 2)) {
    return(isTRUE(column %in% names(data)))
  }
  !is.null(column) || any_column(holds_paths) || any_column(holds_contents)
}

# Gives a list of `ferry_pictures`. Each has its `source`, which is a path, a
# raw vector, a magick image or NULL, and its `row`, for messages.
as_pictures <- function(data, column, input, task) {
  if (inherits(data, "ferry_pictures")) {
    return(data)
  }
  row_names <- if (!is.data.frame(data) && !is.raw(data)) names(data)
  if (is.data.frame(data)) {
    row_names <- if (.row_names_info(data) > 0) row.names(data)
    data <- picture_column(data, column, input, task)
  }
  sources <- if (is.raw(data)) {
    list(data)
  } else if (is_magick(data)) {
    lapply(seq_len(count_frames(data, task)), \(i) data[i])
  } else if (is.list(data)) {
    unclass(data)
  } else {
    as.list(as.character(data))
  }
  rows <- seq_along(sources)
  pictures <- lapply(rows, \(i) list(source = sources[[i]], row = i))
  structure(pictures, names = row_names, class = "ferry_pictures")
}

#' @export
`[.ferry_pictures` <- function(x, i) {
  structure(unclass(x)[i], class = class(x))
}

picture_column <- function(frame, column, input, task) {
  column <- column %||%
    image_column(
      names(Filter(holds_contents, frame)),
      names(Filter(holds_paths, frame)),
      input$name,
      task
    )
  values <- frame[[match_columns(names(frame), column, task)]]
  # R reads a column of nothing but NA as logical.
  is_blank <- is.logical(values) && all(is.na(values))
  if (!holds_paths(values) && !holds_contents(values) && !is_blank) {
    abort_not_pictures(column, task)
  }
  values
}

abort_not_pictures <- function(column, task) {
  abort_task(
    task,
    x = "Column {quoted(column)} holds neither paths nor encoded images.",
    i = "Name another as the {.field column} of the model's {.arg image}."
  )
}

# Of the columns that are `encoded`, or else of those with `text`, the one with
# a usual name or the only one.
image_column <- function(encoded, text, input_name, task) {
  usual <- c(input_name, "image/encoded", "image")
  if (length(encoded) == 0) {
    usual <- c(usual, "path", "file")
  }
  candidates <- if (length(encoded) > 0) encoded else text
  usual <- intersect(usual, candidates)
  if (length(usual) == 0 && length(candidates) > 1) {
    abort_task(
      task,
      x = "Several columns could hold the images: {format_names(candidates)}.",
      i = paste(
        "Name the right one {.val image}, or give it as the {.field column}",
        "of {.arg image} in {.fn ferry_annotate}."
      )
    )
  }
  c(usual, candidates)[[1]]
}

count_frames <- function(image, task) {
  check_installed("magick", "Reading magick images", task)
  tryCatch(nrow(magick::image_info(image)), error = function(error) {
    abort_task(
      task,
      x = "A magick image has lost its pixels, as it does when it is saved.",
      i = "Read it again, or give its path."
    )
  })
}

# magick has decoded the image already, so this needs no reader.
magick_example <- function(image, settings, task) {
  frames <- count_frames(image, task)
  if (frames != 1) {
    abort_task(
      task,
      x = "An element of the list has {frames} images, and not one.",
      i = "Join magick images with {.fn magick::image_join}."
    )
  }
  if (isTRUE(settings[["orient"]])) {
    image <- magick::image_orient(image)
  }
  bytes <- magick::image_data(image, "rgba")
  size <- dim(bytes)[3:2]
  packed <- readBin(as.raw(bytes), "integer", prod(size), endian = "little")
  pixels <- structure(packed, dim = size, channels = 4L)
  image_values(frame_pixels(pixels, settings))
}
