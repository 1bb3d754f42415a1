# Going through a source's rows in order, for training and sampling. This runs
# in a reader, and reads as scoring does.

# Gives a function that calls `visit(piece)` for each of a unit's pieces that
# has rows. Of the `encoder`, only what R/score_pieces.R uses is needed.
piece_walker <- function(job, encoder, inputs, task) {
  lane <- rlang::new_environment(list(
    job = job,
    task = task,
    source = open_store(job$root, task),
    kept = read_kept(job$kept),
    inputs = inputs,
    encoder = encoder,
    output_width = \(size) 1,
    arrow_floor = 0
  ))
  function(unit, visit) {
    task$heading <- \() c(i = paste0("In ", quoted(unit$names), ":"))
    next_piece <- unit_pieces(lane, unit, 0)
    # A collection costs more than reading a tiny file.
    collects <- !isTRUE(unit$sizes < 2^16) || unit$number %% 16 == 0
    repeat {
      piece <- next_piece()
      if (length(piece$row) > 0) {
        with_arrow_errors(task, visit(piece))
        lapply(piece$arrays, release_array)
      }
      is_last <- piece$is_last
      piece <- NULL
      if (collects) {
        collect_arrow_garbage(lane)
      }
      if (is_last) break
    }
    task$heading <- \() NULL
  }
}

# In place of a model's encoder, where rows are taken as they are.
passing_encoder <- function(encode_span = \(...) NULL) {
  list(encode_span = encode_span, example_shape = 64, is_in_place = FALSE)
}

# Unlike list2DF(), this takes columns that are matrices or data frames.
new_frame <- function(columns, rows) {
  structure(
    as.list(columns),
    names = rlang::names2(columns),
    class = "data.frame",
    row.names = .set_row_names(rows)
  )
}

# A kept column as plain R has it, so that the user's R needs no arrow.
as_r_column <- function(column) {
  plain <- function(x) {
    if (is.data.frame(x)) {
      new_frame(lapply(x, plain), nrow(x))
    } else if (is.list(x)) {
      x <- `attributes<-`(x, NULL)
      if (is.list(Find(Negate(is.null), x))) lapply(x, plain) else x
    } else if (inherits(x, "vctrs_unspecified")) {
      rep(NA, length(x))
    } else {
      x
    }
  }
  plain(as.vector(column))
}

# R's lists cannot say in which order a tensor's axes are stored.
check_not_permuted <- function(shard, columns, task) {
  permuted <- intersect(columns, shard$permuted)
  if (length(permuted) > 0) {
    abort_task(
      task,
      kind = "unsupported",
      x = "The tensors of {format_names(permuted)} have a permutation.",
      i = "Only a model's inputs may. Write these as ordinary lists."
    )
  }
}

# Scoring lists the files that it ignores. Here nothing else would show them.
warn_of_other_images <- function(listing) {
  formats <- "[.](avif|bmp|gif|hei[cf]|jfif|p[bgp]m|tiff?|webp)$"
  names <- listing$ignored[has_name(list(name = listing$ignored), formats)]
  if (length(names) > 0) {
    causes <- paste0(quoted(names), ": It is not named as a PNG or a JPEG.")
    warn_of_unreadable(causes, NULL, "{?was/were} left out")
  }
}

# The name that a folder of images gives to the column of its classes.
folder_class <- "class"

# The `columns` of some image files: their partitions, and their class, which is
# the name of their topmost folder.
image_file_columns <- function(files, columns, partitions) {
  files <- as_utf8(files)
  folders <- dirname(files)
  firsts <- files[!duplicated(folders)]
  column <- function(name) {
    values <- if (name %in% names(partitions)) {
      values <- vapply(firsts, \(file) unname(partition_values(file)[name]), "")
      if (partitions[[name]]) as.integer(values) else values
    } else {
      top <- ifelse(grepl("/", firsts), sub("/.*", "", firsts), NA_character_)
      stated <- lapply(paste0(top, "/-"), partition_values)
      ifelse(lengths(stated) > 0, vapply(stated, `[`, "", 1), top)
    }
    unname(values)[match(folders, unique(folders))]
  }
  sapply(columns, column, simplify = FALSE)
}
