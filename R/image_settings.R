# Checking the `image` annotation, which says how a picture becomes an example.

image_channels <- c(grey = 1, rgb = 3, bgr = 3, rgba = 4)

# Settings that 0.1.0 refuses. Each is stored only if it is not the default, and
# is then a feature that the file requires.
newer_image_fields <- c(
  "column",
  "convention",
  "filter",
  "orient",
  "stretch_to"
)

read_image_settings <- function(x, description, annotations, task) {
  fields <- c(
    c("size", "resize", "shorter_side", "channels", "layout", "range"),
    newer_image_fields
  )
  if (!is.list(x) || !all(rlang::names2(x) %in% fields)) {
    abort_task(
      task,
      x = "{.arg image} must be a list, with any of {format_names(fields, 11)}."
    )
  }
  choose <- function(field, choices, default = choices[[1]]) {
    value <- x[[field]] %||% default
    check_choice(value, choices, paste0("image$", field), task$frame)
    value
  }
  unless_default <- function(field, choices) {
    value <- choose(field, choices)
    if (value != choices[[1]]) value
  }
  if (!is.null(x[["column"]])) {
    check_string(x[["column"]], arg = "image$column", call = task$frame)
  }
  orient <- x[["orient"]] %||% FALSE
  if (!rlang::is_bool(orient)) {
    abort_argument(orient, "`TRUE` or `FALSE`", "image$orient", task$frame)
  }
  layout <- choose("layout", c("channels_first", "channels_last"))
  example <- first_example_shape(description, annotations)
  known <- if (length(example) != 3) {
    rep(NA, 3)
  } else if (layout == "channels_first") {
    example
  } else {
    example[c(3, 1, 2)]
  }
  usual <- names(image_channels)[match(known[[1]], image_channels, nomatch = 2)]
  settings <- list(
    size = x[["size"]] %||% known[2:3],
    resize = choose(
      "resize",
      c("stretch", "crop"),
      if (is.null(x[["shorter_side"]] %||% x[["stretch_to"]])) {
        "stretch"
      } else {
        "crop"
      }
    ),
    shorter_side = x[["shorter_side"]],
    channels = choose("channels", names(image_channels), usual),
    layout = layout,
    range = x[["range"]] %||% c(0, 1),
    column = x[["column"]],
    convention = unless_default("convention", c("torchvision", "transformers")),
    filter = unless_default("filter", c("bilinear", "bicubic")),
    orient = if (orient) TRUE,
    stretch_to = x[["stretch_to"]]
  )
  check_image_numbers(settings, task)
  settings$size <- as.double(rep_len(settings$size, 2))
  settings$stretch_to <- read_stretch(settings, task)
  check_image_shape(settings, description, annotations, task)
  Filter(length, settings)
}

check_image_numbers <- function(settings, task) {
  if (!length(settings$size) %in% 1:2 || !are_whole(settings$size, 1, 2^15)) {
    abort_task(
      task,
      x = "{.arg image} needs a {.field size}: the model's height and width."
    )
  }
  check_count(
    settings$shorter_side,
    max(settings$size),
    2^15,
    "image$shorter_side",
    task$frame
  )
  if (!is.null(settings$shorter_side) && settings$resize != "crop") {
    abort_task(
      task,
      x = "{.field shorter_side} applies only to {.code resize = \"crop\"}."
    )
  }
  range <- settings$range
  if (!is.numeric(range) || length(range) != 2 || !all(is.finite(range))) {
    abort_argument(
      range,
      "the two values for black and white",
      "image$range",
      task$frame
    )
  }
}

read_stretch <- function(settings, task) {
  sides <- settings$stretch_to
  if (is.null(sides)) {
    return(NULL)
  }
  is_valid <- length(sides) %in% 1:2 && are_whole(sides, 1, 2^15)
  if (!is_valid || any(sides < settings$size)) {
    wanted <- "a height and a width that cover `size`"
    abort_argument(sides, wanted, "image$stretch_to", task$frame)
  }
  if (settings$resize != "crop" || !is.null(settings$shorter_side)) {
    abort_task(
      task,
      x = paste(
        "{.field stretch_to} applies only to {.code resize = \"crop\"},",
        "with no {.field shorter_side}."
      )
    )
  }
  as.double(rep_len(sides, 2))
}

check_image_shape <- function(settings, description, annotations, task) {
  shape <- image_shape(settings)
  is_keras <- description$origin == "keras"
  required <- if (length(description$inputs) > 0) {
    required_shape(description$inputs[[1]], annotations)
  }
  if (!is.null(required) && !shapes_agree(c(NA, shape), required)) {
    abort_task(
      task,
      x = paste(
        "Images would have shape {format_shape(shape)},",
        "but one example has {format_shape(required[-1])}."
      ),
      i = "Set their {.field size}, {.field channels} or {.field layout}.",
      i = if (is_keras && settings$layout != "channels_last") {
        "Keras's models usually need {.code layout = \"channels_last\"}."
      }
    )
  }
}

image_shape <- function(settings) {
  depth <- image_channels[[settings$channels]]
  if (settings$layout == "channels_first") {
    c(depth, settings$size)
  } else {
    c(settings$size, depth)
  }
}
