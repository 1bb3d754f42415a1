# From an image file to one example. This runs only in the reader.

# Each of `paths` is the numbers of its bytes, or empty for a file to leave out.
decode_images <- function(paths, settings) {
  shape <- image_shape(settings)
  rows <- matrix(NA_real_, prod(shape), length(paths))
  causes <- character(length(paths))
  for (i in which(lengths(paths) > 0)) {
    reader_note(as.character(i))
    tryCatch(
      rows[, i] <- as_example_image(
        decode_image(rawToChar(as.raw(paths[[i]]))),
        settings
      ),
      error = \(error) causes[[i]] <<- conditionMessage(error)
    )
  }
  reader_note("")
  list(values = array(t(rows), c(length(paths), shape)), causes = causes)
}

# Height x width x channels, from 0 to 1. The format is told by content.
decode_image <- function(path) {
  size <- file.size(path)
  if (is.na(size) || dir.exists(path) || file.access(path, 4) != 0) {
    stop("It does not exist, or is not a file that may be read.")
  }
  bytes <- if (size > 0) readBin(path, "raw", size) else raw()
  starts_with <- \(...) {
    identical(utils::head(bytes, ...length()), as.raw(c(...)))
  }
  if (starts_with(0x89, 0x50, 0x4e, 0x47)) {
    pixels <- suppressWarnings(png::readPNG(bytes))
  } else if (starts_with(0xff, 0xd8)) {
    pixels <- decode_jpeg(bytes)
  } else {
    stop("It is not a PNG or a JPEG.")
  }
  array(pixels, c(dim(pixels), 1)[1:3])
}

decode_jpeg <- function(bytes) {
  # libjpeg fills in what is missing, and only says so.
  pixels <- withCallingHandlers(
    jpeg::readJPEG(bytes),
    warning = function(warning) {
      if (
        grepl("premature end", conditionMessage(warning), ignore.case = TRUE)
      ) {
        stop("It is cut short.")
      }
      invokeRestart("muffleWarning")
    }
  )
  if (identical(attr(pixels, "color.space"), "CMYK")) {
    # Adobe's files, which nearly all such are, hold the inverse of each ink.
    pixels <- pixels[, , 1:3, drop = FALSE] * as.vector(pixels[, , 4])
  }
  pixels
}

as_example_image <- function(pixels, settings) {
  pixels <- with_channels(pixels, settings$channels)
  from <- dim(pixels)[1:2]
  size <- settings$size
  resized <- if (settings$resize == "stretch") {
    size
  } else if (is.null(settings$shorter_side)) {
    pmax(floor(from * max(size / from) + 1e-9), size)
  } else {
    (from * settings$shorter_side) %/% min(from)
  }
  offsets <- round((resized - size) / 2)
  # Each pass resizes the first axis, and swaps it with the second.
  for (axis in 1:2) {
    pixels <- aperm(
      resize_first_axis(
        pixels,
        resized[[axis]],
        offsets[[axis]] + seq_len(size[[axis]])
      ),
      c(2, 1, 3)
    )
  }
  pixels <- settings$range[[1]] + pixels * diff(settings$range)
  if (settings$layout == "channels_first") aperm(pixels, c(3, 1, 2)) else pixels
}

# Transparency is dropped unless it is asked for. Grey is ITU-R 601's luma.
with_channels <- function(pixels, channels) {
  depth <- dim(pixels)[[3]]
  colours <- if (depth < 3) c(1, 1, 1) else 1:3
  take <- \(which) pixels[, , which, drop = FALSE]
  switch(
    channels,
    rgb = take(colours),
    bgr = take(rev(colours)),
    rgba = array(
      c(take(colours), if (depth %% 2 == 0) take(depth) else take(1) * 0 + 1),
      c(dim(pixels)[1:2], 4)
    ),
    grey = if (depth < 3) {
      take(1)
    } else {
      0.299 * take(1) + 0.587 * take(2) + 0.114 * take(3)
    }
  )
}

# The `kept` rows of a bilinear resize to `length`. When shrinking, the triangle
# widens to cover every source row, as Pillow's and torchvision's do.
resize_first_axis <- function(pixels, length, kept) {
  sizes <- dim(pixels)
  step <- sizes[[1]] / length
  reach <- max(step, 1)
  centres <- (kept - 0.5) * step + 0.5
  sources <- outer(floor(centres - reach), seq_len(2 * ceiling(reach) + 1), "+")
  weights <- pmax(1 - abs(sources - centres) / reach, 0) *
    (sources >= 1 & sources <= sizes[[1]])
  weights <- weights / rowSums(weights)
  sources <- pmin(pmax(sources, 1), sizes[[1]])
  result <- 0
  for (tap in which(colSums(weights) > 0)) {
    result <- result + weights[, tap] * pixels[sources[, tap], , , drop = FALSE]
  }
  result
}
