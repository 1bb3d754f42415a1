# A job is all that a reader needs to score any unit of a data set, and a unit
# is what one reader takes from the queue: a file, some of a large Parquet
# file's row groups, or some image files. This runs in a reader.

default_layout <- function() {
  list(slice_bytes = 8 * chunk_bytes(), images_per_unit = 512)
}

# `asked` has the `source` and `dest` locations, the user's options, and what
# is known of the model.
prepare_job <- function(task, asked) {
  asked$source <- settle_location(asked$source, task)
  asked$dest <- settle_location(asked$dest, task)
  listing <- list_for_model(asked$source, asked$dest, asked$annotations, task)
  job <- c(
    asked[c("dest", "types", "batch_size", "on_error", "overwrite")],
    reading_job(listing, asked$keep, asked$csv)
  )
  inputs <- new_inputs(asked$ports, asked$annotations, asked$precision)
  feed_of <- function(shard) {
    choose_feed(shard, inputs, job$keep, names(job$partitions), task)
  }
  needed <- stated_columns(asked$annotations, job$keep)
  job <- c(job, probe_columns(job, listing, needed, feed_of, task))
  store <- open_store(asked$dest, task)
  manifest <- claim_dest(
    store,
    new_manifest(asked, listing),
    asked$overwrite,
    task
  )
  job$id <- manifest$id
  units <- plan_units(listing, manifest$layout)
  list(
    job = job,
    units = units,
    receipts = recover_receipts(store, job$id, length(units), task),
    ignored = listing$ignored
  )
}

list_for_model <- function(source, dest, annotations, task) {
  takes_images <- !is.null(annotations[["image"]])
  listing <- list_source(source, dest, takes_images, task)
  if (listing$has_images && !takes_images) {
    abort_task(
      task,
      x = "These are images, and the model does not say how to read them.",
      i = "First call {.code ferry_annotate(model, image = list())}."
    )
  }
  listing
}

# With what probe_columns() adds, the part of a job that reading needs.
reading_job <- function(listing, keep, csv) {
  list(
    keep = keep,
    csv = csv,
    root = listing$root,
    partitions = partition_kinds(listing$files$name),
    has_image_files = listing$has_images
  )
}

plan_units <- function(listing, layout) {
  files <- listing$files
  unit <- function(rows, slice = 1, slices = 1) {
    list(
      names = files$name[rows],
      sizes = files$size[rows],
      slice = slice,
      slices = slices
    )
  }
  all <- seq_len(nrow(files))
  units <- if (listing$has_images) {
    lapply(split(all, (all - 1) %/% layout$images_per_unit), unit)
  } else {
    can_split <- has_name(files, "[.]parquet$") & !is.na(files$size)
    slices <- ifelse(
      can_split,
      pmax(ceiling(files$size / layout$slice_bytes), 1),
      1
    )
    Map(unit, rep(all, slices), sequence(slices), rep(slices, slices))
  }
  unname(Map(c, units, number = seq_along(units)))
}

# The `feed`, and the schema of the `kept` columns, from the first shard that
# has columns. Later ones give the types of kept columns that it has no values
# in. Units report their own damage. `needed` is as for open_shard().
probe_columns <- function(job, listing, needed, feed_of, task) {
  partitions <- names(job$partitions)
  if (listing$has_images) {
    feed <- list(encoder = "image")
    check_columns(partitions, feed, job$keep, task)
    return(list(feed = feed, kept = kept_schema(job, list())))
  }
  store <- open_store(job$root, task)
  files <- listing$files
  found <- NULL
  unsure <- \() names(Filter(\(kind) !kind$is_sure, found$kinds))
  probe <- function(name, size) {
    shard <- open_shard(store, name, size, needed, job$csv, task)
    on.exit(shard$close())
    if (is.null(shard$names)) {
      return(found)
    }
    if (!is.null(found)) {
      later <- kept_types(shard, intersect(unsure(), shard$names), FALSE)
      return(list(feed = found$feed, kinds = better_types(found$kinds, later)))
    }
    feed <- feed_of(shard)
    present <- c(shard$names, setdiff(partitions, shard$names))
    check_columns(present, feed, job$keep, task)
    keep <- intersect(job$keep, shard$names)
    list(feed = feed, kinds = kept_types(shard, keep, nrow(files) == 1))
  }
  for (i in seq_len(nrow(files))) {
    task$heading <- \() c(i = paste0("In ", quoted(files$name[[i]]), ":"))
    found <- tryCatch(
      with_retries(task, \() {
        with_arrow_errors(task, probe(files$name[[i]], files$size[[i]]))
      }),
      ferry_error_format = \(error) found
    )
    task$heading <- \() NULL
    reader_note("")
    if (!is.null(found) && length(unsure()) == 0) {
      break
    }
  }
  if (is.null(found)) {
    list(feed = list(encoder = "array"), kept = arrow::schema()$serialize())
  } else {
    list(feed = found$feed, kept = kept_schema(job, found$kinds))
  }
}

kept_schema <- function(job, kinds) {
  types <- lapply(job$keep, \(name) {
    kinds[[name]]$type %||% partition_type(job, name)
  })
  arrow::schema(rlang::set_names(types, as.character(job$keep)))$serialize()
}

partition_type <- function(job, name) {
  if (job$partitions[[name]]) arrow::int32() else arrow::utf8()
}

# Takes out what was written for the units that are `dropped`, and any parts
# past each unit's count of `parts`, which a bundle that failed has left. Then
# marks the destination as finished. The workers of a job that was overwritten
# may each have been writing one more part.
finish_job <- function(task, job, dropped, parts, summary) {
  store <- open_store(job$dest, task)
  own <- own_files(store)
  is_surplus <- (own$part > parts[own$unit]) %in% TRUE
  is_dropped <- own$id %in% job$id & (own$unit %in% dropped | is_surplus)
  is_replaced <- job$overwrite & !own$id %in% c(job$id, NA)
  store$delete(own$name[is_dropped | is_replaced])
  store$write(summary_name, json_bytes(summary))
}
