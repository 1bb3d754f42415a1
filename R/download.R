#' Download a model from Hugging Face
#'
#' Downloads a model from Hugging Face, a public library of trained models, and
#' returns a path for [ferry_load()]. It needs the curl package. No other
#' function of ferry downloads a model. `vignette("text")` and
#' `vignette("images")` have examples.
#'
#' Files go in the cache that Hugging Face's Python libraries use too, so
#' nothing is fetched twice. Each is checked for damage, and a download that was
#' cut off carries on from where it stopped. If the site is busy, ferry waits,
#' for up to `options(ferry.retry_timeout)` seconds at a time.
#'
#' With no network, the cached copy is used. Call this once while you are online
#' even if Python has used the model, since it may have fetched only some of the
#' files.
#'
#' @section Environment variables:
#' * `HF_HUB_CACHE`: the cache. By default it is `hub` in `HF_HOME`, and that is
#'   `~/.cache/huggingface`.
#' * `HF_TOKEN`: a token, for private and gated models. Without it, the one that
#'   `hf auth login` stored is used. It goes only to the hub, and is not shown.
#' * `HF_ENDPOINT`: the address of a mirror.
#' * `HF_HUB_OFFLINE=1`: use only the cache.
#'
#' @param repo The repository's name, such as `"microsoft/resnet-50"`.
#' @param ... Must be empty.
#' @param revision A branch, a tag or a whole commit hash. Give a hash to get
#'   the same model every time.
#' @param file One file to fetch, by its path in the repository. An ONNX file's
#'   external weights come with it.
#' @returns The path of the model's folder. With `file`, or for a repository
#'   that has only an ONNX or `.ferry` file, the path of that file.
#' @seealso [ferry_save()] to keep the model as one file that needs no cache.
#' @export
#' @examples
#' \dontrun{
#' path <- ferry_download("sentence-transformers/all-MiniLM-L6-v2")
#' predict(ferry_load(path), c("A short text.", "And another."))
#' }
ferry_download <- function(repo, ..., revision = "main", file = NULL) {
  check_no_dots(...)
  check_repo(repo)
  check_inner_path(revision, "a branch, a tag or a commit hash")
  if (!is.null(file)) {
    check_inner_path(file, "a path within the repository")
  }
  task <- new_task("Can't download {quoted(repo)}.")
  cache <- repo_cache(repo)
  from_cache <- \() {
    fetch_wanted(cached_snapshot(cache, revision, task), file, task)
  }
  if (is_hub_offline()) {
    return(from_cache())
  }
  check_installed("curl", "Downloading", task)
  cached <- tryCatch(from_cache(), ferry_error = \(error) NULL)
  hub <- new_hub(task)
  snapshot <- tryCatch(
    remote_snapshot(hub, repo, revision, cache, is_patient = is.null(cached)),
    ferry_error_io = \(error) if (is.null(cached)) stop(error)
  )
  if (is.null(snapshot)) {
    rlang::inform(interpolate(
      "The hub did not answer for {quoted(repo)}, so the cached copy is used."
    ))
    return(cached)
  }
  path <- fetch_wanted(snapshot, file, task)
  # This comes last, so that a branch never names a download that is unfinished.
  write_reference(cache, revision, snapshot$commit, task)
  path
}

check_repo <- function(repo, call = caller_env()) {
  check_string(repo, call = call)
  part <- "[A-Za-z0-9_]([A-Za-z0-9_.-]*[A-Za-z0-9_])?"
  is_name <- grepl(sprintf("^(%s/)?%s$", part, part), repo, useBytes = TRUE) &&
    !grepl("--|[.][.]", repo)
  if (!is_name) {
    expected <- "a name such as \"microsoft/resnet-50\""
    abort_argument(repo, expected, "repo", call)
  }
}

check_inner_path <- function(
  x,
  expected,
  arg = rlang::caller_arg(x),
  call = caller_env()
) {
  if (!is_inner_path(x)) {
    abort_argument(x, expected, arg, call)
  }
}

list_tree <- function(hub, api, revision, is_patient) {
  entries <- list()
  url <- paste0(api, "/tree/", revision, "?recursive=true")
  seen <- NULL
  while (!is.null(url) && !url %in% seen) {
    seen <- c(seen, url)
    page <- get_json(hub, url, is_patient)
    entries <- c(entries, unname(page$value))
    url <- page$next_url
  }
  entries
}

# One commit of a repository, as its files are listed by the hub.
remote_snapshot <- function(hub, repo, revision, cache, is_patient) {
  api <- paste0(hub$endpoint, "/api/models/", repo)
  url <- paste0(api, "/revision/", curl::curl_escape(revision))
  commit <- get_json(hub, url, is_patient)$value[["sha"]]
  if (!is_hash(commit, 40)) {
    abort_odd_answer(hub)
  }
  # Some mirrors list files only by branch. If that has moved on from the
  # commit, the files' hashes show it.
  entries <- tryCatch(
    list_tree(hub, api, commit, is_patient),
    ferry_error_io = function(error) {
      if (!isTRUE(error$status == 404)) {
        stop(error)
      }
      list_tree(hub, api, curl::curl_escape(revision), is_patient)
    }
  )
  is_file <- function(entry) {
    is.list(entry) &&
      identical(entry[["type"]], "file") &&
      is_inner_path(entry[["path"]])
  }
  entries <- Filter(is_file, entries)
  names(entries) <- vapply(entries, \(entry) entry$path, "")
  new_snapshot(cache, commit, names(entries), function(name) {
    parts <- curl::curl_escape(strsplit(name, "/", fixed = TRUE)[[1]])
    url <- paste(
      c(hub$endpoint, repo, "resolve", commit, parts),
      collapse = "/"
    )
    blob <- fetch_blob(hub, url, blob_facts(entries[[name]], hub), cache)
    link_blob(cache, commit, name, blob, hub$task)
  })
}

# A large file is known by its SHA-256, and a small one by git's hash.
blob_facts <- function(entry, hub) {
  is_large <- is.list(entry[["lfs"]])
  facts <- if (is_large) entry$lfs else entry
  is_valid <- is_hash(facts[["oid"]], if (is_large) 64 else 40) &&
    length(facts[["size"]]) == 1 &&
    are_whole(facts$size, 0, if (is_large) 2^53 else 2^30)
  if (!is_valid) {
    abort_odd_answer(hub)
  }
  list(name = entry$path, hash = facts$oid, size = facts$size)
}
