# A unit costs tens of milliseconds however few its rows, and a partitioned data
# set has thousands of tiny files. So runs of them go through a lane as one
# bundle: a unit with `members`, and the number of the first. If anything goes
# wrong, its members are scored one by one, as if it had never been.

files_per_bundle <- 128

# Bundles end at fixed places, so that calls that race make the same ones. A job
# of few files has none, which leaves work for every GPU and every future.
bundle_units <- function(units, all_units, job) {
  # Joining files would merge the levels by which ranked columns are compared.
  can_join <- !job$has_image_files && length(job$feed$ranked) == 0
  if (!can_join || length(all_units) <= 32) {
    return(units)
  }
  most_bytes <- chunk_bytes() / 16
  sizes <- vapply(all_units, \(unit) unit$sizes, 0)
  shares <- pmax(sizes / most_bytes, 1 / files_per_bundle)
  is_small <- (shares <= 0.5) %in% TRUE
  groups <- ceiling(cumsum(ifelse(is_small, shares, 0)))
  numbers <- vapply(units, \(unit) unit$number, 0)
  may_join <- is_small[numbers] & !vapply(units, \(unit) unit$is_begun, NA)
  follows <- c(FALSE, diff(numbers) == 1 & diff(groups[numbers]) == 0)
  joins <- may_join & c(FALSE, utils::head(may_join, -1)) & follows
  unname(lapply(split(units, cumsum(!joins)), as_bundle))
}

is_bundle <- function(unit) !is.null(unit$members)

as_bundle <- function(members) {
  first <- members[[1]]
  if (length(members) == 1) first else c(first, list(members = members))
}

# The receipt of each unit that `unit` stands for, by its number. A bundle's
# rows all count as its first member's.
receipts_for <- function(unit, receipt) {
  count <- receipt[["units"]] %||% 1
  covered <- replace(new_receipt(), "finished", TRUE)
  rlang::set_names(
    c(list(receipt), rep(list(covered), count - 1)),
    sprintf("%d", unit + seq_len(count) - 1)
  )
}

# As file_chunks(), for the members in turn. Their small chunks are joined, and
# have each row's `file` and `row`. This runs in a reader.
bundle_chunks <- function(lane, members) {
  read <- NULL
  empty_rows <- 0
  next_with_rows <- function() {
    while (length(members) > 0) {
      read <<- read %||% file_chunks(lane, members[[1]], 0)
      chunk <- read()
      if (chunk$is_last) {
        members <<- members[-1]
        read <<- NULL
        empty_rows <<- sum(empty_rows, chunk$empty_rows)
      }
      if (chunk$rows > 0) {
        return(chunk)
      }
    }
  }
  ahead <- next_with_rows()
  start <- 0
  function() {
    chunks <- list()
    bytes <- 0
    alike <- ahead[c("form", "wanted")]
    while (
      !is.null(ahead) &&
        bytes < chunk_bytes() / 4 &&
        identical(ahead[c("form", "wanted")], alike)
    ) {
      chunks <- c(chunks, list(ahead))
      bytes <- bytes + ahead$table$nbytes()
      ahead <<- next_with_rows()
    }
    chunk <- c(join_chunks(chunks), start = start, empty_rows = empty_rows)
    start <<- start + chunk$rows
    c(chunk, is_last = is.null(ahead))
  }
}

join_chunks <- function(chunks) {
  if (length(chunks) == 0) {
    return(list(rows = 0))
  }
  each <- \(name) lapply(chunks, \(chunk) chunk[[name]])
  counts <- unlist(each("rows"))
  list(
    table = join_tables(each("table")),
    wanted = chunks[[1]]$wanted,
    is_apart = all(vapply(each("is_apart"), isTRUE, NA)),
    rows = sum(counts),
    position = 0,
    file = rep(unlist(each("file")), counts),
    row = rep(unlist(each("position")), counts) + sequence(counts)
  )
}
