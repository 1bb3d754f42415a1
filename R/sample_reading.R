# A sample's two passes over files. This runs in a reader. The `job` is that of
# source_frames(), and its folder holds what one call leaves for the next.

# What there is to know of the source, once: its `listing` and its `units`, the
# `names` of its columns, those of them that are `encoded`, `tensors` or `text`,
# and a text file's `decimal_mark`.
surveyed_source <- function(job, task) {
  if (file.exists(paste0(job$folder, "/source"))) {
    return(saved_in(job$folder, "source"))
  }
  source <- settle_location(job$source, task)
  listing <- list_source(source, NULL, FALSE, task)
  # Beside many images, a table is taken for their labels, and not the reverse.
  images <- sum(has_name(list(name = listing$ignored), "[.](png|jpe?g)$"))
  if (images > nrow(listing$files)) {
    listing <- list_source(source, NULL, TRUE, task)
  }
  check_sample_dest(job$dest, listing, task)
  if (listing$has_images) {
    warn_of_other_images(listing)
  }
  plan <- reading_job(listing, NULL, job$csv)
  found <- if (listing$has_images) {
    list(names = c("path", folder_class))
  } else {
    check_installed("arrow", "Reading these files", task)
    needed <- setdiff(job$sought, image_measures)
    describe <- \(shard) describe_columns(shard, task)
    probe_columns(plan, listing, needed, describe, task)$feed
  }
  # If no file can be read, reading them says why.
  own <- found[["names"]] %||% job$columns
  found$names <- union(own, names(plan$partitions))
  found <- c(
    found,
    list(listing = listing, units = plan_units(listing, default_layout()))
  )
  save_in(job$folder, "source", found)
  found
}

describe_columns <- function(shard, task) {
  check_not_permuted(shard, shard$names, task)
  shard$names <- shard$names[nzchar(shard$names)]
  list(
    names = shard$names,
    encoded = columns_of_type(shard, is_binary_type),
    tensors = columns_of_type(shard, is_list_type),
    text = columns_of_type(shard, is_text_type),
    decimal_mark = shard$decimal_mark
  )
}

check_sample_dest <- function(dest, listing, task) {
  paths <- paste0(as_folder(listing$root$path), listing$files$name)
  if (any(paths %in% dest$path)) {
    abort_task(task, x = "{.arg dest} is one of the files of {.arg source}.")
  }
}

# As piece_walker(), for pieces that have only these columns to keep.
column_walker <- function(source, columns, csv, task) {
  job <- reading_job(source$listing, columns, csv)
  job <- c(
    job,
    probe_columns(job, source$listing, columns, \(shard) list(), task)
  )
  piece_walker(job, passing_encoder(), NULL, task)
}

image_file_values <- function(listing, files, columns, partitions) {
  is_path <- columns == "path" & !columns %in% names(partitions)
  values <- image_file_columns(files, columns[!is_path], partitions)
  if (any(is_path)) {
    values$path <- if (is.null(listing$root$bucket)) {
      below(listing$root$path, files)
    } else {
      files
    }
  }
  values[columns]
}

# The first pass. Gives the names of the `frames` that it saved, their `rows`,
# the `causes` of images that could not be measured, and the `decimal_mark`.
# After a crash, it goes on from the unit that it was reading.
save_frames <- function(task, job, crashes) {
  source <- surveyed_source(job, task)
  measures <- wanted_measures(job$columns, source$names, task)
  frames_of <- if (source$listing$has_images) {
    image_file_frames
  } else {
    shard_frames
  }
  read <- frames_of(
    source,
    setdiff(job$columns, measures),
    length(measures) > 0,
    job$csv,
    task
  )
  save_unit <- function(unit) {
    receipt <- paste0("unit-", unit$number)
    if (file.exists(paste0(job$folder, "/", receipt))) {
      return(saved_in(job$folder, receipt))
    }
    unit$crashes <- crashes
    lane <- rlang::new_environment(list(rows = 0))
    mapper <- \(labels) row_mapper(lane, unit, lane$rows, labels)
    read(unit, mapper, function(columns, rows) {
      name <- paste0(receipt, "-", length(lane$frames) + 1)
      save_in(job$folder, name, new_frame(columns[job$columns], rows))
      lane$frames <- c(lane$frames, name)
      lane$rows <- lane$rows + rows
      reader_count(lane$rows)
    })
    found <- list(
      frames = lane$frames,
      rows = lane$rows,
      causes = lane$unreadable
    )
    save_in(job$folder, receipt, found)
    found
  }
  found <- lapply(source$units, save_unit)
  each <- \(name) unlist(lapply(found, \(unit) unit[[name]]))
  save_in(job$folder, "counts", each("rows"))
  list(
    frames = each("frames"),
    rows = sum(each("rows")),
    causes = each("causes"),
    decimal_mark = source[["decimal_mark"]]
  )
}

# These two give a function that reads a unit, and calls save(columns, rows) as
# it goes. mapper(labels) gives map_rows() for the rows that come next.
image_file_frames <- function(source, columns, is_measured, csv, task) {
  listing <- source$listing
  partitions <- partition_kinds(listing$files$name)
  store <- open_store(listing$root, task)
  function(unit, mapper, save) {
    files <- unit$names
    values <- image_file_values(listing, files, columns, partitions)
    if (is_measured) {
      read <- file_reader(files, listing$root, store, task)
      values <- c(values, measure_pictures(read, mapper(quoted(files)), task))
    }
    save(values, length(files))
  }
}

shard_frames <- function(source, columns, is_measured, csv, task) {
  image <- if (is_measured) {
    measured_column(source$encoded, source$tensors, source$text, task)
  }
  walk <- column_walker(source, as.character(union(columns, image)), csv, task)
  function(unit, mapper, save) {
    walk(unit, function(piece) {
      values <- lapply(piece$kept, as_r_column)
      if (is_measured && image %in% source$tensors) {
        values <- c(values, measure_tensors(values[[image]]))
      } else if (is_measured) {
        labels <- sprintf("%s, row %.0f", quoted(piece$file), piece$row)
        read <- row_reader(values[[image]])
        values <- c(values, measure_pictures(read, mapper(labels), task))
      }
      save(values, length(piece$row))
    })
  }
}

# The second pass, for the sorted "rows" in the folder.
gather_sample <- function(task, job) {
  source <- surveyed_source(job, task)
  rows <- saved_in(job$folder, "rows")
  mark <- source[["decimal_mark"]]
  if (source$listing$has_images) {
    columns <- gather_image_files(source, rows, task)
  } else {
    columns <- gather_columns(
      source,
      rows,
      saved_in(job$folder, "counts"),
      job$csv,
      task
    )
    # Arrow's types go to Parquet as they are.
    if (is.null(job$dest) || !is.null(mark)) {
      columns <- lapply(columns, as_r_column)
    }
  }
  if (!is.null(mark)) {
    columns <- lapply(columns, as_sampled_fields, mark)
  }
  if (is.null(job$dest)) {
    save_in(job$folder, "sample", new_frame(columns, length(rows)))
  } else {
    write_sample(columns, job$dest, task)
  }
}

as_sampled_fields <- function(column, mark) {
  column <- as_typed_fields(column, mark, holds_number_fields(column, mark))
  flags <- c("TRUE", "FALSE", "True", "False", "true", "false", NA)
  if (!is.character(column)) {
    return(column)
  }
  if (all(column %in% flags)) {
    return(as.logical(column))
  }
  dates <- text_dates(column)
  if (identical(is.na(dates), is.na(column))) dates else column
}

gather_image_files <- function(source, rows, task) {
  listing <- source$listing
  files <- listing$files$name[rows]
  partitions <- partition_kinds(listing$files$name)
  columns <- image_file_values(listing, files, source$names, partitions)
  if (!is.null(listing$root$bucket)) {
    read <- file_reader(
      files,
      listing$root,
      open_store(listing$root, task),
      task
    )
    columns$image <- lapply(seq_along(files), function(i) {
      reader_count(i)
      read(i)
    })
  }
  columns
}

# Units that hold none of the `rows` are not read. `counts` are the units' rows.
gather_columns <- function(source, rows, counts, csv, task) {
  walk <- column_walker(source, source$names, csv, task)
  starts <- cumsum(counts) - counts
  by_unit <- split(rows, findInterval(rows - 1, starts))
  tables <- list()
  for (number in as.integer(names(by_unit))) {
    wanted <- by_unit[[as.character(number)]]
    reached <- starts[[number]]
    walk(source$units[[number]], function(piece) {
      count <- length(piece$row)
      own <- wanted[wanted > reached & wanted <= reached + count] - reached
      if (length(own) > 0) {
        taken <- numbered_table(piece$kept)$Take(as.integer(own) - 1L)
        tables[[length(tables) + 1]] <<- taken
      }
      reached <<- reached + count
      reader_count(reached)
    })
    if (reached != starts[[number]] + counts[[number]]) {
      abort_task(task, x = "The data have changed since this call began.")
    }
  }
  rlang::set_names(join_tables(tables)$columns, source$names)
}

write_saved_sample <- function(task, job) {
  write_sample(saved_in(job$folder, "sample"), job$dest, task)
}

write_sample <- function(columns, dest, task) {
  arrays <- names(Filter(is.array, columns))
  if (length(arrays) > 0) {
    abort_task(
      task,
      x = "Parquet takes no arrays as columns: {format_names(arrays)}.",
      i = "Make each a list, with an element for each row."
    )
  }
  dest <- settle_location(dest, task)
  parts <- strsplit(dest$path, "/", fixed = TRUE, useBytes = TRUE)[[1]]
  if (any(open_store(dest, task)$info("")$is_folder)) {
    abort_task(task, x = "{.arg dest} is a folder. Give the name of a file.")
  }
  bytes <- with_arrow_errors(task, {
    parquet_bytes(numbered_table(columns)$RenameColumns(names(columns)))
  })
  store <- open_store(with_path(dest, parts[-length(parts)]), task)
  store$write(parts[[length(parts)]], bytes)
  NULL
}
