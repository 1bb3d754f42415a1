# The `text` annotation, which docs/format.md describes.

# From what users give to ferry_annotate(), to what read_text_settings() takes.
# Without a tokeniser of its own, `x` changes the settings that the model has.
with_tokenizer_read <- function(x, model, task) {
  if (is.character(x)) {
    x <- list(tokenizer = x)
  }
  known <- c("tokenizer", "max_length", "column")
  names <- rlang::names2(x)
  if (!is.list(x) || !all(names %in% known) || anyDuplicated(names)) {
    abort_task(
      task,
      x = "{.arg text} must be a path, or a list of {format_names(known)}.",
      i = if (is.list(x)) "It has the names {format_names(names)}."
    )
  }
  settings <- model$annotations[["text"]]
  if (!is.null(x[["tokenizer"]])) {
    check_string(x$tokenizer, "tokenizer", task$frame)
    files <- tokenizer_files(absolute_path(x$tokenizer), task)
    command <- list(command = "read_tokenizer", files = files)
    settings <- ask_worker(model, task, command)
  }
  if (is.null(settings)) {
    abort_task(
      task,
      x = "The model has no tokeniser yet.",
      i = "Give {.arg text} the path of one, as its {.arg tokenizer}."
    )
  }
  x$tokenizer <- NULL
  replace(settings, names(x), x)
}

# Paths by their usual names. A file comes with the settings that lie beside it.
tokenizer_files <- function(path, task) {
  own <- c("tokenizer.json", "vocab.txt")
  names <- c(
    own,
    "config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "sentence_bert_config.json"
  )
  folder <- if (dir.exists(path)) path else dirname(path)
  paths <- rlang::set_names(paste0(folder, "/", names), names)
  if (!dir.exists(path)) {
    is_list <- grepl("[.]txt$", path, ignore.case = TRUE, useBytes = TRUE)
    paths <- paths[!names %in% own]
    paths[[own[[1 + is_list]]]] <- path
  }
  paths <- paths[file.exists(paths)]
  if (!any(own %in% names(paths))) {
    abort_task(
      task,
      kind = "format",
      x = "There is no tokeniser at {quoted(path)}.",
      i = "Give a {.file tokenizer.json} or {.file vocab.txt}, or its folder."
    )
  }
  lapply(paths, path_bytes)
}

read_text_settings <- function(x, description, annotations, task) {
  if (!is.list(x)) {
    abort_argument(x, "a list", "text", task$frame)
  }
  check_string(x[["tokenizer"]], "tokenizer", task$frame)
  check_string(x[["checksum"]], "checksum", task$frame)
  max_length <- x[["max_length"]] %||% NA
  check_count(max_length, most = 2^20, call = task$frame)
  pad_id <- x[["pad_id"]] %||% 0
  check_count(pad_id, least = 0, call = task$frame)
  column <- if (!is.null(x[["column"]])) {
    read_labels(x[["column"]], "column", description, annotations, task)
  }
  if (length(column) > 2) {
    abort_task(task, x = "{.arg column} must be one name, or two for pairs.")
  }
  token_roles(new_inputs(description$inputs, annotations, "single"), task)
  settings <- list(
    tokenizer = x$tokenizer,
    checksum = x$checksum,
    max_length = as.integer(max_length),
    keeps_end = isTRUE(x[["keeps_end"]]),
    takes_pairs = isTRUE(x[["takes_pairs"]]),
    pad_id = as.integer(pad_id)
  )
  settings$column <- column
  if (!is.null(x[["prompt"]])) {
    check_string(x$prompt, "prompt", task$frame)
    settings$prompt <- x$prompt
  }
  settings
}

# What each of a model's inputs takes of a text's tokens.
token_roles <- function(inputs, task) {
  known <- c(
    input_ids = "ids",
    attention_mask = "mask",
    token_type_ids = "types"
  )
  roles <- if (length(inputs) == 1) "ids" else unname(known[names(inputs)])
  ranks <- vapply(inputs, \(input) length(input$expected %||% 1:2), 0)
  if (anyNA(roles) || !"ids" %in% roles || any(ranks != 2)) {
    abort_task(
      task,
      x = "These inputs do not take tokens: {format_names(names(inputs))}.",
      i = paste(
        "Each must be a matrix of examples by tokens. If there are several,",
        "their names must be among {format_names(names(known))}."
      )
    )
  }
  roles
}

# For known_shapes(): one text of that many `tokens`, if the model takes text.
text_examples <- function(description, annotations, tokens) {
  most <- annotations[["text"]]$max_length
  if (!is.null(most)) {
    rep(list(I(min(tokens, most))), length(description$inputs))
  }
}
