# The tiny Hugging Face folders that tools/peers/hub_fixtures.py wrote.

hub_folder <- function(name) fixture(file.path("hub", name))

# The graph's `inputs`, and the answer that is `expected` of them.
hub_case <- function(name) {
  arrays <- read_case_arrays(file.path(hub_folder(name), "case.arrays"))
  count <- length(arrays) - 1
  names <- if (length(dim(arrays[[1]])) == 4) {
    "pixel_values"
  } else {
    c("input_ids", "attention_mask", "token_type_ids")[seq_len(count)]
  }
  list(
    inputs = rlang::set_names(arrays[seq_len(count)], names),
    expected = arrays[[count + 1]]
  )
}

hub_error <- function(model, case) {
  relative_error(ferry_run(model, case$inputs)[[1]], case$expected)
}

# A copy of a folder, with other settings in one of its files. NULL drops one.
hub_copy <- function(name, ..., .file = "config.json", .env = parent.frame()) {
  parent <- withr::local_tempdir(.local_envir = .env)
  file.copy(hub_folder(name), parent, recursive = TRUE)
  folder <- file.path(parent, name)
  if (...length() > 0) {
    path <- file.path(folder, .file)
    settings <- jsonlite::read_json(path)
    settings[names(list(...))] <- list(...)
    write_settings(settings, path)
  }
  folder
}

write_settings <- function(x, path) {
  jsonlite::write_json(x, path, auto_unbox = TRUE, null = "null", digits = NA)
}

expect_refusal <- function(folder, kind, pattern) {
  class <- paste0("ferry_error_", kind)
  error <- testthat::expect_error(ferry_load(folder), class = class)
  testthat::expect_match(gsub("\\s+", " ", conditionMessage(error)), pattern)
}
