# Which arrays `augment` moves, and where their axes lie. The moves themselves
# are in src/data/image_moves.h.

# For each field that holds images, by its number, and for "y" if that is a mask
# of them: all that records_read() takes but the draw.
plan_moves <- function(augment, fields, outcome, model, task) {
  if (length(augment) == 0) {
    return(NULL)
  }
  layout <- model$annotations[["image"]]$layout
  axes <- lapply(fields, \(field) {
    if (holds_numbers(field)) image_axes(field$shape, layout)
  })
  axes <- Filter(length, rlang::set_names(axes, seq_along(axes)))
  sizes <- unique(lapply(axes, \(own) c(own$height, own$width)))
  if (length(sizes) != 1) {
    abort_task(
      task,
      x = "{.arg augment} needs examples that are images, of one size.",
      i = "If so, give their layout with {.code ferry_annotate(image = )}."
    )
  }
  if (length(outcome$shape) > 1) {
    axes$y <- mask_axes(outcome$shape, axes[[1]], task)
  }
  lapply(axes, c, flips = "flip" %in% augment, crops = "crop" %in% augment)
}

with_draw <- function(moves, draw, ids) c(moves, draw, list(ids = ids))

# Without a stated layout, only one end may be short enough to be the channels.
image_axes <- function(shape, layout) {
  if (length(shape) != 3) {
    return(NULL)
  }
  ends <- c(channels_first = shape[[1]], channels_last = shape[[3]])
  layout <- layout %||% names(ends)[ends <= 4 & shape[[2]] > 4]
  if (identical(layout, "channels_first")) {
    list(
      inner = shape[[1]],
      height = shape[[2]],
      width = shape[[3]],
      is_first = TRUE
    )
  } else if (identical(layout, "channels_last")) {
    list(inner = 1, height = shape[[1]], width = shape[[2]], is_first = FALSE)
  }
}

# An outcome for each pixel must move with its image.
mask_axes <- function(shape, image, task) {
  axes <- if (length(shape) == 2) {
    image_axes(c(1, shape), "channels_first")
  } else {
    image_axes(shape, if (image$is_first) "channels_first" else "channels_last")
  }
  size <- c(image$height, image$width)
  if (!identical(c(axes$height, axes$width), size)) {
    abort_task(
      task,
      x = "{.arg augment} cannot move an outcome of {format_shape(shape)}.",
      i = "A mask needs its image's layout and size, {format_shape(size)}."
    )
  }
  axes
}
