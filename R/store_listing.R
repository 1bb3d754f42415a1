# From a file, a folder or a glob to the files that it means.

# Gives the `root` that the names are below, the `files` in order, and the names
# that are `ignored`. Nothing below `dest`, if there is one, counts.
list_source <- function(source, dest, takes_images, task) {
  itself <- open_store(source, task)$info("")
  parts <- strsplit(source$path, "/", fixed = TRUE, useBytes = TRUE)[[1]]
  is_wild <- grepl("[*?[]", parts, useBytes = TRUE)
  if (nrow(itself) == 0 && !any(is_wild)) {
    abort_task(task, kind = "format", x = "It does not exist.")
  }
  fixed <- if (nrow(itself) == 0) {
    first_absent_wildcard(source, parts, is_wild, task) - 1
  } else {
    length(parts) - !itself$is_folder
  }
  root <- with_path(source, parts[seq_len(fixed)])
  store <- open_store(root, task)
  is_named <- identical(itself$is_folder, FALSE)
  files <- if (is_named) {
    store$info(parts[[length(parts)]])
  } else {
    expand_glob(store, "", parts[-seq_len(fixed)])
  }
  paths <- paste0(as_folder(root$path), files$name, recycle0 = TRUE)
  is_output <- if (is.null(dest)) {
    FALSE
  } else {
    startsWith(paths, as_folder(dest$path))
  }
  if (any(is_output) && !startsWith(dest$path, as_folder(root$path))) {
    abort_task(task, x = "{.arg source} must not lie within {.arg dest}.")
  }
  files <- files[!files$is_folder & !is_output & !marks_folder(files), ]
  # Spark's and Hive's own files, and the system's, are hidden in these ways.
  hidden <- "(^|/)([.]|_[^/=]*(/|$))"
  files <- files[is_named | !has_name(files, hidden), ]
  files <- files[order(as_utf8(files$name), method = "radix"), ]

  is_image <- has_name(files, "[.](png|jpe?g)$")
  is_note <- has_name(
    files,
    "(^|/)(readme|licen[cs]e)[^/]*$|[.](md|json|ya?ml)$"
  )
  has_images <- any(is_image) && (takes_images || all(is_image | is_note))
  is_data <- if (has_images) is_image else is_named | !(is_note | is_image)
  if (!any(is_data)) {
    abort_task(task, kind = "format", x = "There are no data files there.")
  }
  if (!is.null(source$bucket)) {
    check_objects(files[is_data, ], is_named && source$has_slash, task)
  }
  list(
    root = root,
    files = files[is_data, ],
    ignored = files$name[!is_data],
    has_images = has_images
  )
}

has_ending <- function(files) has_name(files, "[.][a-z]+$")

# Some tools mark a folder on S3 with an empty object of its name. One such as
# "rows.parquet" would pass for a damaged file; the others give no rows.
marks_folder <- function(files) {
  is_twin <- files$name %in% files$name[files$is_folder]
  is_twin & files$size %in% 0 & has_ending(files)
}

# Refuses what would otherwise lose rows unseen.
check_objects <- function(files, is_prefix, task) {
  # MinIO lists nothing below a prefix that is also an object.
  if (all(files$size == 0 & (is_prefix | !has_ending(files)))) {
    abort_task(
      task,
      kind = "format",
      x = "There are only empty objects there: {format_names(files$name)}.",
      i = "If they mark folders, they may hide what those hold. Delete them."
    )
  }
  gapped <- files$name[has_name(files, "^/|//")]
  if (length(gapped) > 0) {
    abort_task(
      task,
      kind = "unsupported",
      x = "arrow cannot open keys with {.code //}: {format_names(gapped)}.",
      i = "Copy them to other keys, or leave them out with a glob."
    )
  }
}

has_name <- function(files, pattern) {
  grepl(pattern, files$name, ignore.case = TRUE, useBytes = TRUE)
}

with_path <- function(location, parts) {
  location$path <- paste(parts, collapse = "/")
  if (is.null(location$bucket)) {
    location$path <- normal_path(paste0(location$path, "/"))
  }
  location
}

# A folder such as "run [2]" is itself, and not a pattern.
first_absent_wildcard <- function(source, parts, is_wild, task) {
  is_absent <- function(i) {
    nrow(open_store(with_path(source, parts[seq_len(i)]), task)$info("")) == 0
  }
  Find(is_absent, which(is_wild)) %||%
    abort_task(
      task,
      kind = "format",
      x = "It does not exist."
    )
}

# A folder that matches stands for all that it holds.
expand_glob <- function(store, folder, parts) {
  if (length(parts) == 0) {
    return(store$list(folder, TRUE))
  }
  is_deep <- parts[[1]] == "**"
  found <- store$list(folder, is_deep)
  if (is_deep) {
    pattern <- paste0("/", glob_pattern(parts[-1]), collapse = "")
    pattern <- if (length(parts) > 1) paste0(pattern, "(/|$)") else ""
    return(found[grepl(pattern, paste0("/", as_utf8(found$name))), ])
  }
  pattern <- paste0("(^|/)", glob_pattern(parts[[1]]), "$")
  found <- found[grepl(pattern, as_utf8(found$name)), ]
  inner <- lapply(found$name[found$is_folder], \(name) {
    expand_glob(store, name, parts[-1])
  })
  do.call(rbind, c(list(found[rep(length(parts) == 1, nrow(found)), ]), inner))
}

glob_pattern <- function(globs) {
  globs <- gsub(
    "([.+^$(){}|\\\\]|\\[(?!.+\\]))",
    "\\\\\\1",
    as_utf8(globs),
    perl = TRUE
  )
  globs <- gsub("[!", "[^", globs, fixed = TRUE)
  gsub("?", "[^/]", gsub("[*]+", "[^/]*", globs), fixed = TRUE)
}

# The values that Hive's "column=value" folders give to one file's rows.
partition_values <- function(name) {
  folders <- utils::head(strsplit(as_utf8(name), "/", fixed = TRUE)[[1]], -1)
  folders <- folders[grepl("^[^=]+=", folders)]
  values <- percent_decoded(sub("^[^=]+=", "", folders))
  values[values == "__HIVE_DEFAULT_PARTITION__"] <- NA
  rlang::set_names(values, percent_decoded(sub("=.*", "", folders)))
}

# For each partition column, whether integers hold it without loss, as they
# would not hold "007".
partition_kinds <- function(names) {
  names <- names[grepl("=", names, fixed = TRUE, useBytes = TRUE)]
  names <- names[!duplicated(dirname(names))]
  values <- c(character(), unlist(lapply(names, partition_values)))
  is_integer <- is.na(values) | grepl("^(0|-?[1-9][0-9]{0,8})$", values)
  vapply(split(is_integer, rlang::names2(values)), all, NA)
}
