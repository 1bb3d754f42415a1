# A pass over examples that are in files.

source_pass <- function(source, outcome, csv, data) {
  model <- data$model
  task <- data$task
  if (!is.null(source$bucket)) {
    check_installed("arrow", "Reading from S3", task)
  }
  data$reader$secrets <- c(data$reader$secrets, source$secrets)
  asked <- list(
    source = source,
    outcome = outcome,
    csv = csv,
    like = data$sets[[1]]$columns,
    model = model_facts(model, task),
    output_shape = output_shape(model, task)
  )
  function(target) {
    phase <- task$phase
    on.exit(task$phase <- phase)
    task$phase <- paste("Reading", quoted(source$shown))
    call_reader(data$reader, task, "spill_source", asked, target)
  }
}

# What a reader needs to make the model's inputs, as new_inputs() takes it.
model_facts <- function(model, task) {
  list(
    ports = description_of(model, task)$inputs,
    annotations = model$annotations,
    precision = model$options$precision
  )
}

# The rest of this file runs in a reader.

spill_source <- function(task, asked, target) {
  annotations <- asked$model$annotations
  source <- settle_location(asked$source, task)
  listing <- list_for_model(source, NULL, annotations, task)
  job <- reading_job(listing, asked$outcome, asked$csv)
  spill <- new_spill(target, task)
  if (listing$has_images) {
    warn_of_other_images(listing)
    spill_image_files(spill, listing, job, annotations[["image"]])
  } else {
    spill_shards(spill, listing, job, asked)
  }
  c(spill_summary(spill), list(root = listing$root, columns = spill$columns))
}

spill_image_files <- function(spill, listing, job, settings) {
  outcome <- job$keep %||% folder_class
  present <- union(names(job$partitions), folder_class)
  named_places(present, outcome, "outcome", spill$task)
  files <- listing$files$name
  columns <- list2DF(image_file_columns(files, outcome, job$partitions))
  if (all(is.na(columns))) {
    abort_task(
      spill$task,
      x = "The images are not in folders that name their classes.",
      i = "Give a folder of such folders, or the images' paths with {.arg y}."
    )
  }
  sources <- lapply(files, charToRaw)
  array <- picture_array(sources, quoted(files), "files", settings)
  spill_rows(spill, list(array), as_outcomes(columns, NULL, NULL, spill$task))
}

spill_shards <- function(spill, listing, job, asked) {
  task <- spill$task
  model <- asked$model
  check_installed("arrow", "Reading these files", task)
  if (is.null(job$keep)) {
    abort_task(
      task,
      x = "These files need the name of their {.arg outcome} column."
    )
  }
  inputs <- do.call(new_inputs, model)
  needed <- stated_columns(model$annotations, job$keep)
  feed_of <- \(shard) training_feed(shard, inputs, job, asked$like, task)
  job <- c(job, probe_columns(job, listing, needed, feed_of, task))
  spill$columns <- job$feed$inputs
  has_pictures <- job$feed$encoder == "image"
  encoder <- if (has_pictures) {
    passing_encoder(\(span, ...) span_pictures(span, model$annotations$image))
  } else {
    encoder_of_feed(job$feed, inputs)
  }
  mark <- job$feed$decimal_mark
  visit <- function(piece) {
    columns <- new_frame(lapply(piece$kept, as_r_column), length(piece$row))
    outcomes <- as_outcomes(columns, asked$output_shape, mark, task)
    arrays <- piece$arrays
    if (has_pictures && arrays[[1]]$form == "bytes") {
      labels <- sprintf("%s, row %.0f", quoted(piece$file), piece$row)
      arrays[[1]]$blobs[[2]] <- labels
    }
    spill_rows(spill, arrays, outcomes, mark)
    reader_count(spill$rows)
  }
  walk <- piece_walker(job, encoder, inputs, task)
  totalled <- NULL
  for (unit in plan_units(listing, default_layout())) {
    walk(unit, visit)
    totalled <- c(totalled, if (ends_in_total(spill$tally$run)) unit$names)
    spill$tally$run <- NULL
  }
  if (length(totalled) > 0 && is.null(spill$target[["order"]])) {
    warn_of_totals(totalled)
  }
}

# The outcome is hidden, so that no encoder takes it for the text or the image.
# One that needs it by name still gets it. The rest are put in the order of
# `like`, the columns of an earlier set.
training_feed <- function(shard, inputs, job, like, task) {
  partitions <- names(job$partitions)
  present <- c(shard$names, setdiff(partitions, shard$names))
  named_places(present, job$keep, "outcome", task)
  check_not_permuted(shard, job$keep, task)
  shard$names <- shard$names[!shard$names %in% job$keep]
  shard$names <- shard$names[places_like(shard$names, like)]
  feed <- choose_feed(shard, inputs, NULL, setdiff(partitions, job$keep), task)
  if (length(feed$inputs) == 0) {
    abort_task(task, x = "It has no column but the outcome.")
  }
  feed$decimal_mark <- if (!all(job$keep %in% partitions)) shard$decimal_mark
  feed
}

span_pictures <- function(span, settings) {
  values <- as_r_column(span$values$column(0)$Slice(span$first, span$rows))
  if (is.list(values)) {
    return(list(picture_array(values, NULL, "bytes", settings)))
  }
  paths <- as.character(values)
  list(picture_array(paths, quoted(paths), "paths", settings))
}
