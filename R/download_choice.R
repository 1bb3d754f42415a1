# Which of a repository's files ferry needs. A repository often has the same
# weights in several formats.

# The types of model that src/formats/huggingface builds from safetensors.
hub_families <- c(
  c("bert", "distilbert", "roberta", "xlm-roberta", "mpnet"),
  c("vit", "dinov2", "resnet")
)

hub_settings_files <- c(
  "config.json",
  "modules.json",
  "config_sentence_transformers.json",
  "sentence_bert_config.json",
  "preprocessor_config.json",
  "tokenizer_config.json",
  "special_tokens_map.json",
  "added_tokens.json"
)

# Gives the path to load. The main weights come last, so that a cached model
# which has them is whole.
fetch_wanted <- function(snapshot, file, task) {
  names <- snapshot$names
  if (!is.null(file)) {
    return(fetch_with_data(snapshot, file, task))
  }
  if (!"config.json" %in% names) {
    models <- grep("[.](onnx|ferry)$", names, value = TRUE)
    if (length(models) != 1) {
      abort_no_weights(snapshot, NULL, task)
    }
    return(fetch_with_data(snapshot, models, task))
  }
  type <- read_hub_json(snapshot, "config.json")[["model_type"]]
  weights <- if (rlang::is_string(type, hub_families)) {
    safetensors_in(snapshot, "")
  }
  weights <- weights %||% main_onnx_file(names)
  if (length(weights) == 0) {
    abort_no_weights(snapshot, type, task)
  }
  tokenizer <- utils::head(
    intersect(c("tokenizer.json", "vocab.txt"), names),
    1
  )
  wanted <- c(
    intersect(hub_settings_files, names),
    tokenizer,
    module_files(snapshot)
  )
  for (name in c(wanted, weights)) {
    fetch_with_data(snapshot, name, task)
  }
  snapshot$folder
}

fetch_with_data <- function(snapshot, name, task) {
  names <- snapshot$names
  if (!name %in% names) {
    abort_task(
      task,
      kind = "io",
      x = "{where_from(snapshot)} has no file {quoted(name)}.",
      i = "It has {format_names(names, 12)}."
    )
  }
  if (endsWith(name, ".onnx")) {
    is_data <- startsWith(names, paste0(name, "_data")) |
      startsWith(names, paste0(name, ".data"))
    lapply(names[is_data], snapshot$fetch)
  }
  snapshot$fetch(name)
}

where_from <- function(snapshot) {
  if (isTRUE(snapshot$is_cached)) "The cached copy" else "The repository"
}

# NULL if the file is absent or damaged. Loading the model reports the damage.
read_hub_json <- function(snapshot, name) {
  if (name %in% snapshot$names) {
    path <- snapshot$fetch(name)
    value <- json_parse(readBin(path, raw(), file.size(path)))[["value"]]
    if (is.list(value)) value
  }
}

# `prefix` is a folder with its slash, or nothing.
safetensors_in <- function(snapshot, prefix) {
  whole <- paste0(prefix, "model.safetensors")
  index <- paste0(whole, ".index.json")
  if (whole %in% snapshot$names) {
    whole
  } else if (index %in% snapshot$names) {
    shards <- unique(unlist(read_hub_json(snapshot, index)[["weight_map"]]))
    c(index, paste0(prefix, shards, recycle0 = TRUE))
  }
}

main_onnx_file <- function(names) {
  for (folder in c("", "onnx/")) {
    files <- grep(sprintf("^%s[^/]*[.]onnx$", folder), names, value = TRUE)
    main <- if (length(files) > 1) paste0(folder, "model.onnx") else files
    if (any(main %in% files)) {
      return(main)
    }
  }
}

# The steps that sentence-transformers adds each have a folder.
module_files <- function(snapshot) {
  files_of <- function(module) {
    folder <- if (is.list(module)) module[["path"]]
    if (is_inner_path(folder)) {
      config <- intersect(paste0(folder, "/config.json"), snapshot$names)
      c(config, safetensors_in(snapshot, paste0(folder, "/")))
    }
  }
  unlist(lapply(read_hub_json(snapshot, "modules.json"), files_of))
}

abort_no_weights <- function(snapshot, type, task) {
  names <- snapshot$names
  models <- grep("[.](onnx|ferry)$", names, value = TRUE)
  is_unknown <- rlang::is_string(type) && !type %in% hub_families
  has_pickle <- any(grepl("[.](bin|pt|pth|ckpt)$", names))
  abort_task(
    task,
    kind = if (isTRUE(snapshot$is_cached)) "io" else "unsupported",
    x = if (is_unknown) {
      "ferry does not build {quoted(type)} models from their weights."
    } else {
      "{where_from(snapshot)} has no one model that ferry reads."
    },
    i = if (is_unknown) "It builds {format_names(hub_families, 20)}.",
    i = if (has_pickle && !is_unknown) {
      "Its weights are a pickle, which can run code. Look for safetensors."
    },
    i = if (length(models) > 0) {
      "Choose one with {.arg file}: {format_names(models)}."
    } else {
      "Look for a repository with the same model as ONNX, or export it to that."
    }
  )
}
