# A job is all that a reader needs to score any unit of a data set, and a unit
# is what one reader takes from the queue: a file, some of a large Parquet
# file's row groups, or some image files. This runs in a reader.

default_layout <- function() {
  list(slice_bytes = 8 * chunk_bytes(), images_per_unit = 512)
}

# `request` has the `source` and `dest` locations, the user's options, and what
# is known of the model.
prepare_job <- function(task, request) {
  takes_images <- !is.null(request$annotations[["image"]])
  listing <- list_source(request$source, request$dest, takes_images, task)
  if (listing$has_images && !takes_images) {
    abort_task(
      task,
      x = "These are images, and the model does not say how to read them.",
      i = "First call {.code ferry_annotate(model, image = list())}."
    )
  }
  job <- c(
    request[c("dest", "keep", "types", "batch_size", "on_error", "overwrite")],
    list(root = listing$root, partitions = partition_kinds(listing$files$name))
  )
  job <- c(job, probe_columns(job, listing, request, task))
  store <- open_store(request$dest, task)
  manifest <- claim_dest(
    store,
    new_manifest(request, listing),
    request$overwrite,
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
# has columns. Units report their own damage.
probe_columns <- function(job, listing, request, task) {
  describe <- function(shard, feed) {
    partitions <- setdiff(names(job$partitions), shard$names)
    check_columns(c(shard$names, partitions), feed, job$keep, task)
    types <- lapply(job$keep, function(name) {
      if (name %in% partitions) {
        partition_type(job, name)
      } else {
        shard$type_of(name)
      }
    })
    kept <- arrow::schema(rlang::set_names(types, as.character(job$keep)))
    list(feed = feed, kept = kept$serialize())
  }
  if (listing$has_images) {
    return(describe(list(), list(kind = "files")))
  }
  store <- open_store(job$root, task)
  needed <- stated_columns(request$annotations, job$keep)
  probe <- function(name, size) {
    shard <- open_shard(store, name, size, needed, task)
    on.exit(shard$close())
    if (!is.null(shard$names)) {
      partitions <- names(job$partitions)
      describe(
        shard,
        choose_feed(
          shard,
          request$ports,
          request$annotations,
          job$keep,
          partitions,
          task
        )
      )
    }
  }
  files <- listing$files
  for (i in seq_len(nrow(files))) {
    task$heading <- \() c(i = paste0("In ", quoted(files$name[[i]]), ":"))
    found <- tryCatch(
      with_retries(task, \() {
        with_arrow_errors(task, probe(files$name[[i]], files$size[[i]]))
      }),
      ferry_error_format = \(error) NULL
    )
    task$heading <- \() NULL
    if (!is.null(found)) {
      return(found)
    }
  }
  list(feed = list(kind = "numbers"), kept = arrow::schema()$serialize())
}

partition_type <- function(job, name) {
  if (job$partitions[[name]]) arrow::int32() else arrow::utf8()
}

# Takes out what was written for the units that are `dropped`, and marks the
# destination as finished. The workers of a job that was overwritten may each
# have been writing one more part.
finish_job <- function(task, job, dropped, summary) {
  store <- open_store(job$dest, task)
  own <- own_files(store)
  is_dropped <- own$id %in% job$id & own$unit %in% dropped
  is_replaced <- job$overwrite & !own$id %in% c(job$id, NA)
  store$delete(own$name[is_dropped | is_replaced])
  store$write(summary_name, json_bytes(summary))
}
