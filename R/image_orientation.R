# Turning an image upright, as its EXIF data say. This runs only in a reader.

# `pixels` are from decode_image(). Orientations 1 to 4 keep the axes, and 5 to
# 8 swap them.
orient_image <- function(pixels, orientation) {
  if (orientation == 1) {
    return(pixels)
  }
  size <- dim(pixels)
  in_order <- \(n, reverse) if (orientation %in% reverse) n:1 else seq_len(n)
  rows <- in_order(size[[1]], c(3, 4, 6, 7))
  columns <- in_order(size[[2]], c(2, 3, 7, 8))
  swap <- \(x) if (orientation > 4) aperm(x, c(2, 1, 3)) else x
  if (!is.integer(pixels)) {
    planes <- array(pixels, c(size, 1)[1:3])
    return(swap(planes[rows, columns, , drop = FALSE]))
  }
  # A nativeRaster lies row by row, whatever its dimensions say.
  turned <- swap(array(pixels, c(rev(size), 1))[columns, rows, , drop = FALSE])
  structure(turned, dim = dim(turned)[2:1], channels = attr(pixels, "channels"))
}

# From 1 to 8, and 1 if the file does not say or its EXIF data are damaged.
# They are laid out as TIFF is: a byte order, the offset of a directory, and
# there a count of entries, each a tag, a type, a count and a value.
exif_orientation <- function(bytes) {
  exif <- if (is_png(bytes)) png_exif(bytes) else jpeg_exif(bytes)
  if (starts_with_bytes(exif, exif_mark)) {
    exif <- exif[-seq_along(exif_mark)]
  }
  is_little <- starts_with_bytes(exif, c(0x49, 0x49, 42, 0))
  if (!is_little && !starts_with_bytes(exif, c(0x4d, 0x4d, 0, 42))) {
    return(1)
  }
  number <- \(offset, size) number_at(exif, offset, size, is_little)
  directory <- number(4, 4)
  count <- min(number(directory, 2), (length(exif) - directory - 2) %/% 12)
  for (entry in directory + 12 * seq_len(max(count, 0)) - 10) {
    if (number(entry, 2) == 0x0112) {
      value <- number(entry + 8, if (number(entry + 2, 2) == 4) 4 else 2)
      return(if (value %in% 1:8) value else 1)
    }
  }
  1
}

exif_mark <- c(0x45, 0x78, 0x69, 0x66, 0, 0)

# Bytes past the end are read as zeros.
number_at <- function(bytes, offset, size, is_little = FALSE) {
  powers <- 256^(if (is_little) seq_len(size) - 1 else size - seq_len(size))
  sum(as.integer(bytes[offset + seq_len(size)]) * powers)
}

bytes_at <- function(bytes, offset, size) {
  bytes[offset + seq_len(max(min(size, length(bytes) - offset), 0))]
}

# A segment is 0xff, a marker, and a length that counts itself. The pixels start
# at marker 0xda.
jpeg_exif <- function(bytes) {
  at <- 2
  while (bytes[at + 1] == 0xff && bytes[at + 2] != 0xda) {
    size <- number_at(bytes, at + 2, 2)
    if (bytes[at + 2] == 0xe1 && all(bytes[at + 5:10] == exif_mark)) {
      return(bytes_at(bytes, at + 4, size - 2))
    }
    at <- at + if (bytes[at + 2] == 0xff) 1 else 2 + size
  }
  raw()
}

# A chunk is a length, a type, the data and a checksum.
png_exif <- function(bytes) {
  at <- 8
  while (at < length(bytes)) {
    size <- number_at(bytes, at, 4)
    if (identical(bytes[at + 5:8], charToRaw("eXIf"))) {
      return(bytes_at(bytes, at + 8, size))
    }
    at <- at + size + 12
  }
  raw()
}
