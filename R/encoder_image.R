# Pictures: paths of PNG and JPEG files, or a column of their bytes. They are
# decoded in a reader (R/reader.R).

image_encoder <- function(settings) {
  is_oriented <- isTRUE(settings[["orient"]])
  new_encoder(
    takes = \(data) is.character(data) && is.null(dim(data)),
    encode = function(data, input, task) {
      encode_array(read_images(data, settings, task), input, task)
    },
    example_shape = image_shape(settings),
    feed = function(shard, others, inputs, task) {
      encoded <- columns_of_type(shard, is_binary_type)
      if (length(encoded) > 0) {
        list(inputs = image_column(encoded, inputs, task))
      }
    },
    encode_span = function(span, feed, inputs, task) {
      decode_span(span, settings, inputs[[1]], task)
    },
    describe = function() {
      facts <- c(
        format_shape(settings$size),
        settings$channels,
        settings$resize
      )
      c(Images = toString(c(facts, if (is_oriented) "oriented")))
    },
    requires = \() if (is_oriented) "image.orient",
    packages = c("png", "jpeg")
  )
}

# An array with a row for each file, which is NA if the file cannot be read.
read_images <- function(files, settings, task) {
  check_installed(c("png", "jpeg"), "Reading image files", task)
  causes <- ifelse(is.na(files), "Its path is NA.", "")
  decoded <- if (length(files) == 0) {
    list(array = array(0, c(0, image_shape(settings))))
  }
  while (is.null(decoded)) {
    paths <- lapply(seq_along(files), \(i) {
      if (causes[[i]] == "") path_bytes(absolute_path(files[[i]]))
    })
    decoded <- tryCatch(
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
  }
  causes <- ifelse(causes == "", decoded$causes, causes)
  failed <- causes != ""
  lines <- sprintf("%s: %s", quoted(files[failed]), causes[failed])
  warn_of_unreadable(lines, task$frame)
  if (!is.null(names(files))) {
    dimnames(decoded$array) <- list(names(files), NULL, NULL, NULL)
  }
  decoded$array
}

warn_of_unreadable <- function(causes, call) {
  if (length(causes) > 0) {
    rlang::warn(
      c(
        cli::format_inline(
          "{length(causes)} image{?s} could not be read, and {?gives/give} NA."
        ),
        bullets("!", utils::head(causes, 5))
      ),
      class = "ferry_warning_image",
      causes = causes,
      call = call
    )
  }
}

image_column <- function(encoded, inputs, task) {
  usual <- intersect(c(names(inputs), "image/encoded", "image"), encoded)
  if (length(usual) == 0 && length(encoded) > 1) {
    abort_task(
      task,
      x = "Several columns could hold the images: {format_names(encoded)}.",
      i = "Name the right one {.val image}."
    )
  }
  c(usual, encoded)[[1]]
}

# The span's values are a table of one column, or a function that reads a row.
decode_span <- function(span, settings, input, task) {
  read <- span$values
  if (!is.function(read)) {
    column <- span$values$column(0)$Slice(span$first, span$rows)
    encoded <- unclass(as.vector(column))
    read <- \(i) encoded[[i]]
  }
  tensors <- span$map_rows(read, \(bytes) image_tensor(bytes, settings))
  batch <- image_batch(tensors)
  on.exit(handle_release(batch))
  decoded <- new_span(batch, "image", span$rows)
  list(batch_array(decoded, 1, input, task, image_shape(settings)))
}
