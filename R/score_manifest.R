# The destination's files, and what they say of an earlier call. docs/format.md
# describes them. This runs in a reader.

manifest_version <- 1L
manifest_name <- "_ferry/manifest.json"
summary_name <- "_ferry/summary.json"

part_name <- function(id, unit, part) {
  sprintf("ferry-%s-%06d-%04d.parquet", id, unit, part)
}

receipt_name <- function(id, unit) sprintf("_ferry/%s-%06d.json", id, unit)

new_receipt <- function() {
  list(
    rows = 0,
    na_rows = 0,
    empty_rows = 0,
    sizes = double(),
    finished = FALSE
  )
}

# The files that ferry wrote, with any `id`, `unit` and `part` that they have.
# Nothing else is ever deleted.
own_files <- function(store) {
  files <- rbind(store$list("", FALSE), store$list("_ferry", FALSE))
  numbered <- paste0(
    "^(?|ferry-([0-9a-f]{8})-([0-9]{6,9})-([0-9]{4,9})[.]parquet",
    "|_ferry/([0-9a-f]{8})-([0-9]{6,9})[.]json)$"
  )
  names <- as_utf8(files$name)
  is_numbered <- grepl(numbered, names, perl = TRUE)
  field <- \(which) {
    ifelse(is_numbered, sub(numbered, which, names, perl = TRUE), NA)
  }
  files$id <- field("\\1")
  files$unit <- as.integer(field("\\2"))
  files$part <- as.integer(field("\\3"))
  is_leftover <- grepl("(^|/)[.]ferry-[0-9a-f]+[.](part|lease)$", names)
  files[
    !files$is_folder & (is_numbered | is_leftover | names == summary_name),
  ]
}

# The header of a model's bytes holds a checksum of all of them.
model_identity <- function(model, image) {
  annotations <- annotations_to_store(model$annotations)
  annotations <- annotations[order(names(annotations), method = "radix")]
  list(
    checksum = rawToChar(image[49:56]),
    bytes = length(image),
    annotations = checksum(json_bytes(annotations)),
    precision = model$precision
  )
}

new_manifest <- function(asked, listing) {
  files <- listing$files
  manifest <- list(
    version = manifest_version,
    model = model_identity(asked, reader_model_bytes()),
    options = list(
      keep = I(as.character(asked$keep)),
      types = I(asked$types)
    ),
    source = as_utf8(paste0(
      if (!is.null(listing$root$bucket)) "s3://",
      listing$root$path
    )),
    files = list(
      name = I(as_utf8(files$name)),
      size = I(pmax(files$size, -1, na.rm = TRUE)),
      modified = I(pmax(files$modified, -1, na.rm = TRUE))
    ),
    layout = asked$layout
  )
  if (length(asked$csv) > 0) {
    manifest$options$csv <- asked$csv
  }
  # Calls that race each other then write the same parts, and not twice as many.
  c(manifest, id = checksum(json_bytes(manifest)))
}

# NULL if the file is absent or is not a JSON object.
read_json <- function(store, name, task) {
  if (identical(store$info(name)$is_folder, FALSE)) {
    bytes <- with_retries(task, \() {
      with_arrow_errors(task, read_whole(store, name))
    })
    value <- json_parse(bytes)[["value"]]
    if (is.list(value)) value
  }
}

# Whether each of the `fields` of a JSON object is one whole number.
has_counts <- function(x, fields, least) {
  is.list(x) && all(vapply(x[fields], is_one_whole, NA, least, 2^53))
}

is_manifest <- function(x) {
  identical(x[["version"]], as.double(manifest_version)) &&
    rlang::is_string(x[["id"]]) &&
    grepl("^[0-9a-f]{8}$", x$id) &&
    has_counts(x[["layout"]], names(default_layout()), 1) &&
    all(vapply(x[c("model", "options", "files")], is.list, NA))
}

# Gives the manifest to work under: the old one if this call goes on from it.
claim_dest <- function(store, manifest, overwrite, task) {
  if (identical(store$info("")$is_folder, FALSE)) {
    abort_task(task, x = "{.arg dest} is a file, and must be a folder.")
  }
  old <- read_json(store, manifest_name, task)
  own <- own_files(store)
  new <- json_parse(json_bytes(manifest))$value
  obstacle <- if (is_manifest(old)) difference(old, new)
  # A finished job is done again if the user asks, and an unfinished one is not.
  if (
    is_manifest(old) &&
      is.null(obstacle) &&
      !(overwrite && summary_name %in% own$name)
  ) {
    return(old)
  }
  if (!overwrite) {
    check_unused(store, old, own, obstacle, task)
  }
  # The old manifest goes last, so that parts are never left without theirs.
  store$delete(own$name)
  store$write(manifest_name, json_bytes(manifest))
  manifest
}

check_unused <- function(store, old, own, obstacle, task) {
  remedy <- "Choose another {.arg dest}, or set {.code overwrite = TRUE}."
  if (is.numeric(old[["version"]]) && isTRUE(old$version > manifest_version)) {
    abort_task(
      task,
      kind = "format",
      x = "{.arg dest} was written by a newer ferry, in version {old$version}.",
      i = remedy
    )
  }
  if (any(!is.na(own$id))) {
    obstacle <- obstacle %||% "a call whose manifest is lost"
    abort_task(
      task,
      x = "{.arg dest} holds scores from {obstacle}.",
      i = remedy
    )
  }
  others <- setdiff(store$list("", FALSE)$name, "_ferry")
  others <- others[!startsWith(others, ".")]
  if (is.null(old) && length(others) > 0) {
    abort_task(
      task,
      x = paste(
        "{.arg dest} holds files that ferry did not write:",
        "{format_names(others)}."
      ),
      i = paste(remedy, "They would stay as they are.")
    )
  }
}

# NULL if the two describe one job.
difference <- function(old, new) {
  differs <- function(part) {
    !identical(old[[part]][names(new[[part]])], new[[part]])
  }
  describe <- \(files) paste(files$name, files$size, files$modified)
  if (differs("model")) {
    "another model, or other annotations"
  } else if (!identical(old$options[["csv"]], new$options[["csv"]])) {
    "a call with other `csv` settings"
  } else if (differs("options")) {
    "a call with another `keep` or `type`"
  } else if (!identical(old[["source"]], new$source)) {
    paste("another source,", format_names(unlist(old[["source"]])))
  } else if (differs("files")) {
    changed <- union(
      new$files$name[!describe(new$files) %in% describe(old$files)],
      setdiff(unlist(old$files$name), new$files$name)
    )
    paste("input that has changed since:", format_names(changed))
  }
}

# A bundle's receipt has its count of `units` in place of `finished`. So a ferry
# that knows no bundles takes it for no receipt, and does their files again.
read_receipt <- function(store, id, unit, task) {
  receipt <- read_json(store, receipt_name(id, unit), task)
  receipt$sizes <- unlist(receipt[["sizes"]]) %||% double()
  receipt$empty_rows <- receipt[["empty_rows"]] %||% 0
  units <- receipt[["units"]]
  if (!is.null(units)) {
    receipt$finished <- if (is_one_whole(units, 2)) TRUE
  }
  is_valid <- has_counts(receipt, c("rows", "na_rows", "empty_rows"), 0) &&
    are_whole(receipt$sizes, 0, Inf) &&
    rlang::is_bool(receipt[["finished"]])
  if (!is_valid) {
    return(new_receipt())
  }
  c(receipt[names(new_receipt())], units = units)
}

write_receipt <- function(store, id, unit, receipt) {
  receipt$sizes <- I(receipt$sizes)
  if (!is.null(receipt[["units"]])) {
    receipt$finished <- NULL
  }
  store$write(receipt_name(id, unit), json_bytes(receipt))
}

# A receipt for each unit. One counts only if its parts are all there, and what
# no receipt vouches for is deleted.
recover_receipts <- function(store, id, units, task) {
  own <- own_files(store)
  own <- own[own$id %in% c(id, NA), ]
  receipts <- rep(list(new_receipt()), units)
  vouched <- vector("list", units)
  sizes <- list2env(as.list(rlang::set_names(own$size, own$name)))
  for (unit in which(receipt_name(id, seq_len(units)) %in% own$name)) {
    # A bundle may stand for it already.
    if (receipts[[unit]]$finished) {
      next
    }
    receipt <- read_receipt(store, id, unit, task)
    last <- unit + (receipt[["units"]] %||% 1) - 1
    parts <- part_name(id, unit, seq_along(receipt$sizes))
    found <- as.double(unlist(mget(parts, sizes, ifnotfound = NA)))
    if (identical(found, receipt$sizes) && last <= units) {
      receipts[unit:last] <- receipts_for(unit, receipt)
      vouched[[unit]] <- c(parts, receipt_name(id, unit))
    }
    reader_note("")
  }
  store$delete(setdiff(own$name, unlist(vouched)))
  receipts
}
