# The data that a model is trained on. Whatever they come from, one *pass*
# encodes their rows into temporary files (R/examples_spill.R), from which an
# epoch reads them in any order (R/examples_chunks.R).
#
# A *set* is one data set. It is an environment with what its first pass found,
# as spill_summary() has it, and:
#   pass(target)  goes through all the rows, writes those that `target` asks
#                 for, and gives such a summary
#   folder        of its files
#   window        NULL if they hold all its rows. Else those that they do hold
#   window_rows   how many fit
#   pictures      for rows that are still to be decoded, R/examples_pictures.R
#   classes       each of its labels' index among the outcome's classes
#   outcome_places  of the outcome's columns among its own
#   columns       the names of its inputs' columns, if they have any

# Gives an environment, for close_examples() to end:
#   rows         for "training" and "validation", with any unreadable images
#   outcome      as settle_outcome() gives it
#   fingerprint  of all that decides what an epoch holds, but for the seed
#   arrays       as encode() gives them, with no rows
open_examples <- function(
  model,
  x,
  y,
  task,
  outcome = NULL,
  validation = NULL,
  loss = NULL,
  augment = NULL,
  csv = list()
) {
  check_data_arguments(outcome, augment, task$frame)
  csv <- csv_settings(csv, task$frame)
  second <- validation_data(validation, task)
  data <- rlang::new_environment(list(
    model = model,
    task = task,
    inputs = inputs_of(model, task),
    folder = tempfile("ferry-examples-", tempdir(check = TRUE)),
    reader = new_reader(NULL, NULL)
  ))
  is_open <- FALSE
  on.exit(if (!is_open) close_examples(data))
  data$room <- spill_bytes(task)
  add_set(data, pass_for(data, x, y, outcome, csv), "x")
  first <- data$sets[[1]]
  if (!is.null(second)) {
    pass <- pass_for(data, second$x, second$y, outcome, csv, "validation")
    add_set(data, pass, "validation")
    check_alike(first, data$sets[[2]], task)
  }
  data$arrays <- empty_arrays(first$fields, data$inputs, model, task)
  data$outcome <- settle_outcome(first$tally, model, data$arrays, loss, task)
  data$moves <- plan_moves(augment, first$fields, data$outcome, model, task)
  for (set in data$sets) {
    set$classes <- class_indices(set$tally, data$outcome, task)
    set$outcome_places <- places_like(set$tally$names, data$outcome$names)
    set$pictures <- new_picture_store(data, set)
  }
  share <- if (is.numeric(validation)) validation else 0
  data$held <- held_rows(first$rows, share, task)
  data$rows <- c(
    training = first$rows - data$held,
    validation = if (is.null(second)) data$held else data$sets[[2]]$rows
  )
  data$fingerprint <- examples_fingerprint(data, augment)
  relay_warnings(task, task$frame)
  if (all(vapply(data$sets, \(set) is.null(set$pictures), NA))) {
    end_worker(data$reader)
  }
  is_open <- TRUE
  data
}

close_examples <- function(data) {
  end_worker(data$reader)
  lapply(unlist(data$chunks), release_held)
  data$chunks <- NULL
  unlink(data$folder, recursive = TRUE)
}

check_data_arguments <- function(outcome, augment, call) {
  if (!is.null(outcome)) {
    check_column_names(outcome, "outcome", call)
  }
  is_known <- is.character(augment) && all(augment %in% c("flip", "crop"))
  if (!is.null(augment) && !is_known) {
    abort_argument(augment, 'any of "flip" and "crop"', "augment", call)
  }
  check_reading_options(call)
}

spill_bytes <- function(task) {
  bytes <- getOption("ferry.spill_bytes") %||%
    (unwrap(disk_free(path_bytes(tempdir())), task)$value / 2 + 1)
  check_positive(bytes, "bytes", "options(ferry.spill_bytes)", task$frame)
  bytes
}

# The `x` and `y` of a second data set, or NULL if there is none.
validation_data <- function(validation, task) {
  is_share <- is.numeric(validation) &&
    length(validation) == 1 &&
    isTRUE(validation >= 0 && validation < 1)
  if (is.null(validation) || is_share) {
    return(NULL)
  }
  if (is.data.frame(validation) || rlang::is_string(validation)) {
    return(list(x = validation))
  }
  if (is.list(validation) && length(validation) == 2) {
    names <- rlang::names2(validation)
    if (setequal(names, c("x", "y"))) {
      return(validation)
    }
    if (all(names == "" | names == c("x", "y"))) {
      return(rlang::set_names(validation, c("x", "y")))
    }
  }
  expected <- "a share below 1, a data frame, a source or `list(x, y)`"
  abort_argument(validation, expected, "validation", task$frame)
}

held_rows <- function(rows, share, task) {
  if (share > 0 && rows < 2) {
    abort_task(task, x = "One row cannot be shared with {.arg validation}.")
  }
  min(max(round(rows * share), share > 0), rows - 1)
}

# A text or an image's path comes with its `y`. So a string without one is a
# source.
pass_for <- function(data, x, y, outcome, csv, arg = "x") {
  task <- data$task
  if (!is.null(y) && !is.null(outcome) && arg == "x") {
    abort_task(task, x = "Give {.arg y} or {.arg outcome}, and not both.")
  }
  names_column <- is.data.frame(x) && nrow(x) > 1 && rlang::is_string(y)
  if (names_column || rlang::is_formula(x) || rlang::is_formula(y)) {
    abort_task(
      task,
      x = "{.arg x} and {.arg y} take data, and no name or formula.",
      i = "Name a column as {.arg outcome}, or see {.fn ferry_mlp}."
    )
  }
  if (!is.null(y)) {
    return(memory_pass(x, y, data, arg))
  }
  if (rlang::is_string(x) && nzchar(x)) {
    return(source_pass(as_location(x, arg, task), outcome, csv, data))
  }
  if (!is.data.frame(x) || is.null(outcome)) {
    abort_task(
      task,
      x = "There is no outcome to go with {.arg {arg}}.",
      i = if (arg == "x") {
        "Give it as {.arg y}."
      } else {
        "Give {.code list(x, y)}."
      },
      i = "Or name a column of a data frame or of files as {.arg outcome}.",
      i = if (is.character(x)) "Files are one string: a path, folder or glob."
    )
  }
  places <- named_places(names(x), outcome, "outcome", task)
  is_input <- outcome %in% stated_columns(data$model$annotations, NULL)
  x <- as.data.frame(x)
  rest <- x[setdiff(seq_along(x), places[!is_input])]
  memory_pass(rest, x[places], data, arg)
}

# The places that put `names` in the order of `like`, if both have the same.
# Otherwise each stays where it is.
places_like <- function(names, like) {
  places <- match(like, names)
  is_same <- identical(sort(places, na.last = TRUE), seq_along(names))
  if (is_same) places else seq_along(names)
}

add_set <- function(data, pass, arg) {
  folder <- file.path(data$folder, length(data$sets) + 1)
  summary <- pass(list(folder = folder, most_bytes = data$room))
  if (summary$rows == 0) {
    abort_task(
      data$task,
      x = "{.arg {arg}} has no row to use.",
      bullets("i", left_out_lines(summary$left_out))
    )
  }
  set <- rlang::new_environment(c(summary, pass = pass, folder = folder))
  if (set$bytes > data$room) {
    set$window <- list()
    set$window_rows <- floor(set$rows * data$room / 2 / set$bytes)
  }
  data$room <- data$room - if (is.null(set$window)) set$bytes else data$room / 2
  data$sets <- c(data$sets, list(set))
}

# Images may be arrays in one set and files in the other.
check_alike <- function(training, validation, task) {
  shapes <- lapply(c(training, validation), function(set) {
    toString(vapply(set$fields, \(field) format_shape(field$shape), ""))
  })
  are_texts <- \(set) set$fields[[1]]$kind == "texts"
  if (
    shapes[[1]] != shapes[[2]] || are_texts(training) != are_texts(validation)
  ) {
    abort_task(
      task,
      x = "The examples of {.arg validation} are not like those of {.arg x}.",
      i = "Their shapes are {shapes[[2]]}, and not {shapes[[1]]}."
    )
  }
}

# Of text alone, so that it is the same in any release of R.
examples_fingerprint <- function(data, augment) {
  of_set <- function(set) {
    shapes <- lapply(set$fields, \(field) field$shape)
    moved <- if (is.unsorted(set$outcome_places)) set$outcome_places
    sprintf("%.0f", c(set$rows, set$digest, unlist(shapes), set$classes, moved))
  }
  facts <- list(
    sets = lapply(data$sets, of_set),
    held = sprintf("%.0f", data$held),
    classes = I(as.character(data$outcome$classes)),
    augment = I(c("flip", "crop") %in% augment)
  )
  paste0(sprintf("%.0f-", data$sets[[1]]$digest), checksum(json_bytes(facts)))
}

# The counts of rows that have missing `inputs`, missing `outcomes`, or `images`
# that could not be read so far.
left_out <- function(data) {
  of_set <- \(set) c(set$left_out, images = length(set$pictures$unreadable))
  Reduce(`+`, lapply(data$sets, of_set))
}

left_out_lines <- function(counts) {
  counts <- counts[c("outcomes", "inputs")]
  lines <- paste0(
    c("Rows with no outcome: ", "Rows with a missing input: "),
    format_count(counts),
    "."
  )
  lines[counts > 0]
}

warn_of_left_out <- function(data) {
  counts <- left_out(data)
  call <- data$task$frame
  if (length(left_out_lines(counts)) > 0) {
    total <- counts[["inputs"]] + counts[["outcomes"]]
    rlang::warn(
      c(
        paste(
          format_count(total),
          if (total == 1) "row has NA, and was" else "rows have NA, and were",
          "left out."
        ),
        bullets("i", left_out_lines(counts))
      ),
      class = "ferry_warning_rows",
      inputs = counts[["inputs"]],
      outcomes = counts[["outcomes"]],
      call = call
    )
  }
  causes <- unlist(lapply(data$sets, \(set) set$pictures$causes))
  warn_of_unreadable(causes, call, "{?was/were} left out")
}
