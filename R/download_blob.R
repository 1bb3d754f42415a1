# Fetching one file into the cache's blobs, from where an earlier try stopped.
#
# Each process writes a draft of its own, so that two can fetch the same file at
# once. A draft only grows, so any of them is a true start of the file.

# `facts` has the file's `name`, `hash` and `size`. Gives the blob's path.
fetch_blob <- function(hub, url, facts, cache) {
  blob <- file.path(cache, "blobs", facts$hash)
  has_blob <- \() identical(file.size(blob), facts$size)
  if (has_blob()) {
    return(blob)
  }
  idle <- paste0(blob, ".ferry.incomplete")
  prefix <- paste0(facts$hash, ".ferry-")
  draft <- tempfile(prefix, dirname(blob), ".incomplete")
  others <- function() {
    names <- list.files(dirname(blob))
    file.path(dirname(blob), names[startsWith(names, prefix)])
  }
  on.exit(if (file.exists(draft)) file.rename(draft, idle))
  writing_cache(draft, hub$task, start_draft(draft, idle, others()))

  # What an earlier try left may be damaged, so that earns a try from the start.
  for (is_resumed in unique(c(file.size(draft) > 0, FALSE))) {
    fill_draft(hub, url, facts, draft)
    if (has_blob() || has_hash(draft, facts)) {
      if (!has_blob()) {
        writing_cache(blob, hub$task, file.rename(draft, blob))
      }
      unlink(c(idle, others()), expand = FALSE)
      return(blob)
    }
    file.create(draft)
  }
  unlink(draft, expand = FALSE)
  abort_task(
    hub$task,
    kind = "io",
    x = "{quoted(facts$name)} does not have its listed size and hash.",
    i = "It was not kept. Call again, and check any mirror or proxy on the way."
  )
}

# One of the `others` may be from a process that was killed, or may be in use.
start_draft <- function(draft, idle, others) {
  is_started <- suppressWarnings(
    file.rename(idle, draft) ||
      any(file.copy(others[which.max(file.size(others))], draft))
  )
  if (!is_started) {
    file.create(draft)
  }
}

has_hash <- function(path, facts) {
  if (!identical(file.size(path), facts$size)) {
    return(FALSE)
  }
  hash <- if (nchar(facts$hash) == 64) {
    cli::hash_file_sha256(path)
  } else {
    header <- c(charToRaw(sprintf("blob %.0f", facts$size)), as.raw(0))
    cli::hash_raw_sha1(c(header, readBin(path, raw(), facts$size)))
  }
  hash == facts$hash
}

# Goes on until the draft is at least as long as the file.
fill_draft <- function(hub, url, facts, draft) {
  bar <- open_bar(
    status = encodeString(facts$name),
    total = max(facts$size, 1),
    format = paste(
      "{cli::pb_status} {cli::pb_bar} {cli::pb_current_bytes} of",
      "{cli::pb_total_bytes} | {cli::pb_eta} left"
    )
  )
  have <- file.size(draft)
  furthest <- have
  take <- function(response, read) {
    # A server may ignore the range, and send the whole file.
    is_rest <- response$status == 206
    file <- writing_cache(
      draft,
      hub$task,
      file(draft, if (is_rest) "ab" else "wb")
    )
    on.exit(close(file))
    have <<- if (is_rest) have else 0
    while (have <= facts$size && length(block <- read()) > 0) {
      writing_cache(draft, hub$task, writeBin(block, file))
      have <<- have + length(block)
      update_bar(bar, set = min(have, facts$size))
    }
    TRUE
  }
  attempt <- function() {
    range <- if (have > 0) c(Range = sprintf("bytes=%.0f-", have))
    outcome <- try_request(hub, url, take, range)
    if (have >= facts$size) {
      return(list(value = TRUE))
    }
    if (!is.null(outcome$value)) {
      outcome <- list(cause = "The file was cut short.")
    }
    outcome$has_moved <- have > furthest
    furthest <<- max(have, furthest)
    outcome
  }
  if (have < facts$size) {
    with_back_off(hub, attempt, hub$patience, mends = TRUE)
  }
}
