# The cache that Hugging Face's clients share. A repository's folder has:
#   blobs/HASH             each file's content, once
#   snapshots/COMMIT/NAME  links to those
#   refs/REVISION          the commit that a branch or tag last named

# The first of these variables that is set, or NULL.
first_variable <- function(...) {
  values <- Sys.getenv(c(...), names = FALSE)
  if (any(nzchar(values))) values[nzchar(values)][[1]]
}

hub_home <- function() {
  # On Windows, R's `~` is the Documents folder, and other clients' is not.
  user <- if (is_windows()) first_variable("USERPROFILE")
  caches <- first_variable("XDG_CACHE_HOME") %||%
    file.path(user %||% "~", ".cache")
  first_variable("HF_HOME") %||% file.path(caches, "huggingface")
}

repo_cache <- function(repo) {
  root <- first_variable("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE") %||%
    file.path(hub_home(), "hub")
  name <- paste0("models--", sub("/", "--", repo, fixed = TRUE))
  file.path(absolute_path(root), name)
}

is_hub_offline <- function() {
  value <- first_variable("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE") %||% ""
  toupper(value) %in% c("1", "ON", "YES", "TRUE")
}

is_hash <- function(x, digits) {
  rlang::is_string(x) &&
    grepl(sprintf("^[0-9a-f]{%d}$", digits), x, useBytes = TRUE)
}

# Whether a name stays below the folder that it is joined to, on every system.
# Windows drops dots and spaces from the end of a name, so those count as `..`.
is_inner_path <- function(name) {
  rlang::is_string(name) &&
    !grepl("(^|/)[. ]*(/|$)|[\\\\:\001-\037]", name, useBytes = TRUE)
}

# The files of one commit. `fetch(name)` sees that one of its `names` is in the
# `folder`, and gives its path.
new_snapshot <- function(cache, commit, names, download) {
  folder <- file.path(cache, "snapshots", commit)
  fetch <- function(name) {
    path <- file.path(folder, name)
    if (!file.exists(path)) {
      download(name)
    }
    path
  }
  list(commit = commit, folder = folder, names = names, fetch = fetch)
}

cached_snapshot <- function(cache, revision, task) {
  reference <- file.path(cache, "refs", revision)
  commit <- if (is_hash(revision, 40)) {
    revision
  } else if (utils::file_test("-f", reference)) {
    readLines(reference, 1, warn = FALSE)
  }
  folder <- if (is_hash(commit, 40)) file.path(cache, "snapshots", commit)
  if (is.null(folder) || !dir.exists(folder)) {
    abort_task(
      task,
      kind = "io",
      x = "Revision {quoted(revision)} is not in the cache.",
      i = "The cache is {quoted(dirname(cache))}.",
      i = "Unset {.envvar HF_HUB_OFFLINE} to download it."
    )
  }
  names <- list.files(folder, recursive = TRUE)
  names <- names[file.exists(file.path(folder, names))]
  c(new_snapshot(cache, commit, names, NULL), is_cached = TRUE)
}

write_reference <- function(cache, revision, commit, task) {
  path <- file.path(cache, "refs", revision)
  is_known <- revision == commit ||
    (file.exists(path) && identical(readLines(path, 1, warn = FALSE), commit))
  if (!is_known) {
    writing_cache(path, task, {
      draft <- tempfile(".ferry-", dirname(path))
      writeBin(charToRaw(commit), draft)
      file.rename(draft, path)
    })
  }
}

# Where links cannot be made, as on Windows by default, the blob moves.
link_blob <- function(cache, commit, name, blob, task) {
  path <- file.path(cache, "snapshots", commit, name)
  depth <- lengths(strsplit(name, "/", fixed = TRUE)) + 1
  target <- paste0(strrep("../", depth), "blobs/", basename(blob))
  writing_cache(path, task, {
    if (!file.exists(path)) {
      # It may be a link whose blob was deleted.
      unlink(path, expand = FALSE)
      suppressWarnings(file.symlink(target, path))
    }
    if (!file.exists(path)) {
      unlink(path, expand = FALSE)
      file.rename(blob, path)
    }
  })
}

# Evaluates `code` once the folder of `path` exists. R's file functions say why
# they failed in a warning.
writing_cache <- function(path, task, code) {
  dir.create(dirname(path), showWarnings = FALSE, recursive = TRUE)
  tryCatch(code, warning = function(warning) {
    abort_task(
      task,
      kind = "io",
      x = "The cache cannot be written: {conditionMessage(warning)}",
      i = "Make room there, or set {.envvar HF_HUB_CACHE} to another folder."
    )
  })
}
