# Paths, by each system's rules. Within ferry, the separator is always "/".
# `windows` is an argument so that any system can test both sets of rules.

is_windows <- function() .Platform$OS.type == "windows"

# The worker has its own working folder, and knows nothing of `~`.
absolute_path <- function(path, windows = is_windows(), folder = getwd()) {
  if (Encoding(path) == "bytes") {
    Encoding(path) <- "unknown"
  }
  path <- path.expand(path)
  if (windows) {
    absolute_windows_path(with_slashes(path), with_slashes(folder))
  } else if (startsWith(path, "/")) {
    path
  } else {
    paste0(folder, "/", path)
  }
}

absolute_windows_path <- function(path, folder) {
  if (grepl("^([A-Za-z]:|/)/", path)) {
    return(path)
  }
  if (startsWith(path, "/")) {
    drive_or_share <- sub("^(.:|//[^/]+/[^/]+).*", "\\1", folder)
    return(paste0(drive_or_share, path))
  }
  # "D:name" is below the working folder of that drive.
  if (has_drive(path)) {
    drive <- toupper(substr(path, 1, 2))
    path <- substring(path, 3)
    if (!startsWith(toupper(folder), drive)) {
      folder <- normal_path(paste0(drive, "."))
    }
  }
  paste0(as_folder(folder), path)
}

has_drive <- function(path) grepl("^[A-Za-z]:", path, useBytes = TRUE)

# For Windows only. The mark of a long path goes, since its "?" is no wildcard.
with_slashes <- function(path) {
  path <- gsub("\\", "/", enc2utf8(path), fixed = TRUE)
  sub("^//[?]/", "", sub("^//[?]/UNC/", "//", path))
}

# With links followed, if it exists. Only a root ends with a slash.
normal_path <- function(path, windows = is_windows()) {
  path <- normalizePath(path, "/", mustWork = FALSE)
  if (windows) {
    sub("(^.:/|[^/])/*$", "\\1", with_slashes(path))
  } else {
    sub("(.)/+$", "\\1", path, useBytes = TRUE)
  }
}

as_folder <- function(path) if (endsWith(path, "/")) path else paste0(path, "/")

# The engine takes UTF-8 on Windows, and elsewhere the bytes of the name.
path_bytes <- function(path, windows = is_windows()) {
  if (windows) {
    path <- enc2utf8(path)
  } else if (Encoding(path) != "unknown") {
    path <- enc2native(path)
  }
  charToRaw(path)
}

# So that a link stays, and its target is written even if it does not yet exist.
follow_links <- function(path) {
  # There, R can follow only a link whose target exists.
  if (is_windows()) {
    return(normal_path(path))
  }
  for (hop in 1:40) {
    target <- Sys.readlink(path)
    if (is.na(target) || target == "") {
      break
    }
    relative <- !startsWith(target, "/")
    path <- paste0(if (relative) paste0(dirname(path), "/"), target)
  }
  path
}

# `path` is as normal_path() gives it.
file_uri <- function(path) {
  names <- strsplit(path, "/", fixed = TRUE)[[1]]
  escaped <- utils::URLencode(names, reserved = TRUE, repeated = TRUE)
  if (has_drive(path)) {
    escaped <- c("", names[[1]], escaped[-1])
  }
  paste0("file://", paste(escaped, collapse = "/"))
}
