# Image files as data. They are decoded in the reader (R/reader.R).

image_channels <- c(grey = 1, rgb = 3, bgr = 3, rgba = 4)

read_image_settings <- function(x, description, annotations, task) {
  fields <- c(
    c("size", "resize", "shorter_side"),
    c("channels", "layout", "range", "orient")
  )
  if (!is.list(x) || !all(rlang::names2(x) %in% fields)) {
    abort_task(
      task,
      x = "{.arg image} must be a list, with any of {format_names(fields, 7)}."
    )
  }
  choose <- function(field, choices, default = choices[[1]]) {
    value <- x[[field]] %||% default
    check_choice(value, choices, paste0("image$", field), task$frame)
    value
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
      if (is.null(x[["shorter_side"]])) "stretch" else "crop"
    ),
    shorter_side = x[["shorter_side"]],
    channels = choose("channels", names(image_channels), usual),
    layout = layout,
    range = x[["range"]] %||% c(0, 1),
    # Left out unless it is asked for, since 0.1.0 refuses the field.
    orient = if (orient) TRUE
  )
  check_image_numbers(settings, task)
  settings$size <- as.double(rep_len(settings$size, 2))
  check_image_shape(image_shape(settings), description, annotations, task)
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

check_image_shape <- function(shape, description, annotations, task) {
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
      i = "Set their {.field size}, {.field channels} or {.field layout}."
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

is_image_files <- function(newdata, annotations) {
  is.character(newdata) &&
    is.null(dim(newdata)) &&
    !is.null(annotations[["image"]])
}

# An array with a row for each file, which is NA if the file cannot be read.
# The causes are added to `task$unreadable`.
read_images <- function(files, settings, task) {
  check_installed(c("png", "jpeg"), "Reading image files", task)
  causes <- ifelse(is.na(files), "Its path is NA.", "")
  images <- if (length(files) == 0) array(0, c(0, image_shape(settings)))
  while (is.null(images)) {
    paths <- lapply(seq_along(files), \(i) {
      if (causes[[i]] == "") path_bytes(absolute_path(files[[i]]))
    })
    images <- tryCatch(
      ask_reader(
        task,
        list(
          command = "images",
          paths = lapply(paths, \(x) I(as.integer(x))),
          settings = settings
        )
      ),
      ferry_error_crash = function(error) {
        culprit <- match(error$layer %||% "", seq_along(files))
        if (is.na(culprit) || causes[[culprit]] != "") {
          stop(error)
        }
        causes[[culprit]] <<- "Its decoder crashed."
        NULL
      }
    )
    if (!is.null(images)) {
      causes <- ifelse(causes == "", task$prepared$causes, causes)
    }
  }
  failed <- causes != ""
  task$unreadable <- c(
    task$unreadable,
    sprintf("%s: %s", quoted(files[failed]), causes[failed])
  )
  if (!is.null(names(files))) {
    dimnames(images) <- list(names(files), NULL, NULL, NULL)
  }
  images
}

warn_of_unreadable <- function(task) {
  lines <- task$unreadable
  task$unreadable <- NULL
  if (length(lines) > 0) {
    rlang::warn(
      c(
        cli::format_inline(
          "{length(lines)} image{?s} could not be read, and {?gives/give} NA."
        ),
        bullets("!", utils::head(lines, 5))
      ),
      class = "ferry_warning_image",
      call = task$frame
    )
  }
}

# So that the images in memory at once take about 64 MB.
image_part_elements <- function() 2^23

predict_images <- function(model, files, types, batch_size, task) {
  settings <- model$annotations$image
  per_part <- max(
    image_part_elements() %/% prod(image_shape(settings)),
    batch_size,
    1
  )
  parts <- split(seq_along(files), (seq_along(files) - 1) %/% per_part)
  results <- lapply(
    if (length(parts) > 0) unname(parts) else list(NULL),
    function(rows) {
      task$phase <- paste(
        "Images",
        format_count(max(rows, 0)),
        "of",
        format_count(length(files))
      )
      predict_types(
        model,
        read_images(files[rows], settings, task),
        types,
        batch_size,
        task
      )
    }
  )
  warn_of_unreadable(task)
  bind_examples(results)
}

# Joins like results along their first axis.
bind_examples <- function(parts) {
  first <- parts[[1]]
  if (is.list(first)) {
    return(rlang::set_names(
      lapply(seq_along(first), \(i) bind_examples(lapply(parts, `[[`, i))),
      names(first)
    ))
  }
  if (length(parts) == 1 || is.null(dim(first))) {
    return(if (length(parts) == 1) first else unlist(parts))
  }
  rows <- do.call(rbind, lapply(parts, \(part) matrix(part, nrow(part))))
  names <- dimnames(first)
  if (!is.null(names[[1]])) {
    names[[1]] <- unlist(lapply(parts, rownames))
  }
  array(rows, c(nrow(rows), dim(first)[-1]), names)
}
