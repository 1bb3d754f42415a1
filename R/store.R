# A store is a folder, on a disk or on S3. Its functions take names below it:
#   info(name)             entries for that one name; none if it is absent
#   list(name, recursive)  entries: `name`, `size`, `modified` and `is_folder`
#   open(name)             an arrow file
#   scan(name, schema, columns)  if reads are slow: a Parquet file's batches
#   write(name, bytes)     atomically
#   delete(names)          of files
# Stores are used only in a reader. The user's R holds locations.

# `path` is absolute, or else a bucket and a key. Only `shown` may be shown.
as_location <- function(text, arg, task) {
  scheme <- "^[A-Za-z][A-Za-z0-9+]*://"
  if (grepl("^s3[an]?://", text, useBytes = TRUE)) {
    return(s3_location(sub(scheme, "", text), arg, task))
  }
  # A mistyped URI must not become folders that are named after its secret.
  mistyped <- "^\\s*[sS]3[an]?:/[^/]*/?[^/]*:.*@"
  is_uri <- grepl(paste0(scheme, "|", mistyped), text, useBytes = TRUE)
  if (is_uri && !(is_windows() && has_drive(text))) {
    abort_task(
      task,
      x = "{.arg {arg}} must be a path or an {.code s3://} URI.",
      i = "It starts with {quoted(sub('(:/+).*', '\\\\1', text))}."
    )
  }
  list(path = normal_path(absolute_path(text)), shown = text)
}

open_store <- function(location, task) {
  if (is.null(location$bucket)) {
    disk_store(location$path, task)
  } else {
    s3_store(location, task)
  }
}

# Unlike file.path(), this takes names in any encoding, and empty ones.
below <- function(folder, names) {
  paste0(
    folder,
    ifelse(nzchar(folder) & nzchar(names), "/", ""),
    names,
    recycle0 = TRUE
  )
}

# The name as text, whatever its bytes.
as_utf8 <- function(names) {
  unknown <- Encoding(names) == "unknown"
  from <- if (l10n_info()[["Latin-1"]]) "latin1" else "UTF-8"
  names[unknown] <- iconv(names[unknown], from, "UTF-8", sub = "byte")
  enc2utf8(names)
}

# Text that is not wholly in valid escapes is taken as it is.
percent_decoded <- function(texts) {
  is_escaped <- grepl("%", texts) &
    !grepl("%(00|(?![[:xdigit:]]{2}))", texts, perl = TRUE)
  texts[is_escaped] <- vapply(texts[is_escaped], utils::URLdecode, "")
  as_utf8(texts)
}

# `modified` is in whole milliseconds.
new_entries <- function(name, size, modified, is_folder) {
  list2DF(list(
    name = as.character(name),
    size = as.double(size),
    modified = round(1000 * as.double(modified)),
    is_folder = as.logical(is_folder)
  ))
}

read_whole <- function(store, name) {
  file <- store$open(name)
  on.exit(file$close())
  as.raw(file$Read())
}

disk_store <- function(root, task) {
  entries <- function(names) {
    facts <- file.info(below(root, names), extra_cols = FALSE)
    new_entries(names, facts$size, facts$mtime, facts$isdir %in% TRUE)
  }
  list_folder <- function(name, recursive) {
    folder <- below(root, name)
    if (dir.exists(folder) && file.access(folder, 5) != 0) {
      abort_task(task, kind = "io", x = "{quoted(folder)} may not be read.")
    }
    found <- entries(below(
      name,
      list.files(folder, all.files = TRUE, no.. = TRUE)
    ))
    inner <- if (recursive) found$name[found$is_folder]
    if (length(inner) == 0) {
      return(found)
    }
    list2DF(do.call(Map, c(list(c, found), lapply(inner, list_folder, TRUE))))
  }
  list(
    info = \(name) entries(name[file.exists(below(root, name))]),
    list = list_folder,
    open = \(name) arrow::ReadableFile$create(below(root, name)),
    write = function(name, bytes) {
      path <- below(root, name)
      dir.create(dirname(path), showWarnings = FALSE, recursive = TRUE)
      temporary <- tempfile(".ferry-", dirname(path), ".part")
      unwrap(file_replace(path_bytes(path), path_bytes(temporary), bytes), task)
    },
    delete = function(names) {
      if (unlink(below(root, names), expand = FALSE) != 0) {
        abort_task(task, kind = "io", x = "Old parts cannot be deleted.")
      }
    }
  )
}
