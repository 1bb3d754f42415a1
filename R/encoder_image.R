# Pictures, in any of the forms that R/image_pictures.R knows. PNG and JPEG data
# are decoded in a reader (R/reader.R).

image_encoder <- function(settings) {
  column <- settings[["column"]]
  new_encoder(
    takes = \(data) holds_pictures(data, column),
    encode = function(data, input, task) {
      pictures <- as_pictures(data, column, input, task)
      encode_array(read_pictures(pictures, settings, task), input, task)
    },
    example_shape = image_shape(settings),
    by_row = \(data, input, task) as_pictures(data, column, input, task),
    feed = function(shard, others, inputs, task) {
      image_feed(shard, settings, names(inputs), task)
    },
    encode_span = function(span, feed, inputs, task) {
      decode_span(span, settings, inputs[[1]], task)
    },
    columns = if (!is.null(column)) \() column,
    describe = function() {
      c(
        Images = toString(c(
          format_shape(settings$size),
          unlist(settings[c("channels", "resize", "filter")]),
          if (isTRUE(settings[["orient"]])) "oriented",
          if (!is.null(column)) paste("column", quoted(column))
        ))
      )
    },
    requires = function() {
      sprintf("image.%s", intersect(newer_image_fields, names(settings)))
    },
    packages = c("png", "jpeg")
  )
}

# Encoded images cross to the reader as text, in messages of at most 100 MB.
most_image_bytes <- function() 32e6

# An array with a row for each picture, which is NA if it cannot be read.
read_pictures <- function(pictures, settings, task) {
  sources <- lapply(unclass(pictures), \(picture) picture$source)
  causes <- vapply(sources, cause_before_reading, "")
  is_decoded <- vapply(sources, is_magick, NA)
  shape <- image_shape(settings)
  values <- matrix(NA_real_, length(sources), prod(shape))
  for (i in which(is_decoded)) {
    values[i, ] <- magick_example(sources[[i]], settings, task)
  }
  waiting <- which(!is_decoded & causes == "")
  bytes <- cumsum(as.double(lengths(sources[waiting])))
  for (rows in split(waiting, bytes %/% (most_image_bytes() / 2))) {
    decoded <- decode_in_reader(sources[rows], settings, task)
    values[rows, ] <- decoded$array
    causes[rows] <- decoded$causes
  }
  label <- function(picture) {
    is_path <- is.character(picture$source)
    if (is_path) quoted(picture$source) else paste("Row", picture$row)
  }
  failed <- causes != ""
  labels <- vapply(unclass(pictures)[failed], label, "")
  warn_of_unreadable(sprintf("%s: %s", labels, causes[failed]), task$frame)
  dim(values) <- c(length(sources), shape)
  if (!is.null(names(pictures))) {
    dimnames(values) <- list(names(pictures), NULL, NULL, NULL)
  }
  values
}

cause_before_reading <- function(source) {
  if (is.null(source)) {
    "It is NULL."
  } else if (is.character(source) && is.na(source)) {
    "Its path is NA."
  } else if (is.raw(source) && length(source) > most_image_bytes()) {
    paste0("It is over ", format_bytes(most_image_bytes()), ". Give its path.")
  } else {
    ""
  }
}

# Gives the `array`, and the `causes` of its NA rows. After a crash, it tries
# again without the image that was being decoded.
decode_in_reader <- function(sources, settings, task) {
  check_installed(c("png", "jpeg"), "Reading image files", task)
  images <- lapply(unname(sources), function(source) {
    if (is.raw(source)) {
      list(bytes = as_letters(source))
    } else {
      list(path = as_letters(path_bytes(absolute_path(source))))
    }
  })
  decoded <- NULL
  while (is.null(decoded)) {
    command <- list(command = "images", images = images, settings = settings)
    decoded <- tryCatch(
      ask_reader(task, command),
      ferry_error_crash = function(error) {
        culprit <- match(error$layer %||% "", seq_along(images))
        if (is.na(culprit) || is.null(images[[culprit]])) {
          stop(error)
        }
        images[culprit] <<- list(NULL)
        NULL
      }
    )
  }
  decoded$causes[lengths(images) == 0] <- "Its decoder crashed."
  decoded
}

# `fate` is a template for cli, which has their count.
warn_of_unreadable <- function(causes, call, fate = "{?gives/give} NA") {
  if (length(causes) > 0) {
    rlang::warn(
      c(
        fill_in(
          paste0(
            "{length(causes)} image{?s} could not be read, and ",
            fate,
            "."
          )
        ),
        bullets("!", utils::head(causes, 5))
      ),
      class = "ferry_warning_image",
      causes = causes,
      call = call
    )
  }
}

# Unless a `column` is stated, text is taken for paths only if the shard has no
# numbers that could be the examples.
image_feed <- function(shard, settings, input_name, task) {
  column <- settings[["column"]]
  encoded <- columns_of_type(shard, is_binary_type)
  text <- columns_of_type(shard, is_text_type)
  may_be_numbers <- function() {
    length(shard$names) >= prod(image_shape(settings)) ||
      length(columns_of_type(shard, is_list_type)) > 0
  }
  if (is.null(column)) {
    if (length(encoded) == 0 && (length(text) == 0 || may_be_numbers())) {
      return(NULL)
    }
    column <- image_column(encoded, text, input_name, task)
  }
  if (column %in% encoded) {
    return(list(inputs = column))
  }
  if (column %in% setdiff(shard$names, text)) {
    abort_not_pictures(column, task)
  }
  list(inputs = column, labels = column)
}

# The span's values are a table of one column, or a function that reads a row.
decode_span <- function(span, settings, input, task) {
  read <- span$values
  if (!is.function(read)) {
    column <- span$values$column(0)$Slice(span$first, span$rows)
    read <- row_reader(as.vector(column))
  }
  tensors <- span$map_rows(read, \(bytes) image_tensor(bytes, settings))
  batch <- image_batch(tensors)
  on.exit(handle_release(batch))
  decoded <- new_span(batch, "image", span$rows)
  list(batch_array(decoded, 1, input, task, image_shape(settings)))
}

# Gives a function that gives one row's bytes, or NULL for a missing value.
row_reader <- function(values) {
  if (is.list(values)) {
    encoded <- unclass(values)
    return(\(i) encoded[[i]])
  }
  paths <- as.character(values)
  \(i) if (!is.na(paths[[i]])) read_image_file(paths[[i]])
}
