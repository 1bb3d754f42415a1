# From an image's bytes to one example. Decoders run only in a reader.

# JSON holds only text, so each byte becomes two letters from "A" to "P".
as_letters <- function(bytes) {
  codes <- as.integer(bytes)
  as.raw(rbind(codes %/% 16L, codes %% 16L) + 65L)
}

from_letters <- function(text) {
  codes <- as.integer(charToRaw(text)) - 65L
  dim(codes) <- c(2, length(codes) / 2)
  as.raw(16L * codes[1, ] + codes[2, ])
}

# Each of `images` has its `bytes` or its `path` as letters, or is NULL.
decode_images <- function(images, settings) {
  shape <- image_shape(settings)
  rows <- matrix(NA_real_, prod(shape), length(images))
  causes <- character(length(images))
  bytes_of <- function(image) {
    if (is.null(image$path)) {
      from_letters(image$bytes)
    } else {
      read_image_file(rawToChar(from_letters(image$path)))
    }
  }
  for (i in which(lengths(images) > 0)) {
    reader_note(as.character(i))
    tryCatch(
      rows[, i] <- image_values(image_tensor(bytes_of(images[[i]]), settings)),
      error = \(error) causes[[i]] <<- conditionMessage(error)
    )
  }
  reader_note("")
  list(values = array(t(rows), c(length(images), shape)), causes = causes)
}

read_image_file <- function(path) {
  if (dir.exists(path)) {
    stop("It is a folder. Give its files, from list.files(full.names = TRUE).")
  }
  size <- file.size(path)
  if (is.na(size) || file.access(path, 4) != 0) {
    stop("It does not exist, or is not a file that may be read.")
  }
  if (size > 0) readBin(path, "raw", size) else raw()
}

# A handle to the example's float32 values, in R's order.
image_tensor <- function(bytes, settings) {
  pixels <- decode_image(bytes)
  if (isTRUE(settings[["orient"]])) {
    pixels <- orient_image(pixels, exif_orientation(bytes))
  }
  frame_pixels(pixels, settings)
}

# `pixels` are as decode_image() gives them. A framing costs more than a small
# image, and the next is often of the same size, so the latest is kept.
frame_pixels <- function(pixels, settings) {
  sizes <- dim(pixels)
  key <- list(sizes, settings)
  if (!identical(key, the$framing$key)) {
    the$framing <- list(key = key, handle = framing_for(sizes[1:2], settings))
  }
  depth <- attr(pixels, "channels") %||% c(sizes, 1)[[3]]
  image_frame(pixels, depth, the$framing$handle)
}

framing_for <- function(from, settings) {
  size <- settings$size
  settings$resized <- if (settings$resize == "stretch") {
    size
  } else if (!is.null(settings$stretch_to)) {
    settings$stretch_to
  } else if (is.null(settings$shorter_side)) {
    pmax(floor(from * max(size / from) + 1e-9), size)
  } else {
    (from * settings$shorter_side) %/% min(from)
  }
  as_transformers <- identical(settings$convention, "transformers")
  to_whole <- if (as_transformers) floor else round
  settings$offset <- to_whole((settings$resized - size) / 2)
  settings$is_bicubic <- identical(settings$filter, "bicubic")
  settings$as_pillow <- settings$is_bicubic || as_transformers
  image_framing(settings)
}

# A nativeRaster, which is many times faster to make, or else an array from 0 to
# 1. The format is told by content.
decode_image <- function(bytes) {
  if (is_png(bytes)) {
    bits <- as.integer(bytes[25])
    suppressWarnings(png::readPNG(bytes, native = bits <= 8))
  } else if (starts_with_bytes(bytes, c(0xff, 0xd8))) {
    decode_jpeg(bytes)
  } else {
    stop("It is not a PNG or a JPEG.")
  }
}

is_png <- function(bytes) starts_with_bytes(bytes, c(0x89, 0x50, 0x4e, 0x47))

decode_jpeg <- function(bytes) {
  # libjpeg fills in what is missing, and only says so.
  read <- function(native) {
    withCallingHandlers(
      jpeg::readJPEG(bytes, native = native),
      warning = function(warning) {
        if (grepl("premature end", conditionMessage(warning), TRUE)) {
          stop("It is cut short.")
        }
        invokeRestart("muffleWarning")
      }
    )
  }
  pixels <- read(TRUE)
  if (isTRUE(attr(pixels, "channels") == 4)) {
    # Adobe's CMYK files, which nearly all are, hold the inverse of each ink.
    pixels <- read(FALSE)
    pixels <- pixels[, , 1:3, drop = FALSE] * as.vector(pixels[, , 4])
  }
  pixels
}
