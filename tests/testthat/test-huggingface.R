skip_if_not_installed("jsonlite")

hub_names <- list.dirs(fixture("hub"), FALSE, FALSE)

for (name in hub_names) {
  test_that(paste(name, "gives its peer's answers, with no trial"), {
    model <- ferry_load(hub_folder(name), "cpu") |>
      ferry_annotate(center = NULL, scale = NULL)
    case <- hub_case(name)
    expect_lt(relative_error(predict(model, case$inputs), case$expected), 1e-4)
    expect_identical(ferry_status(model)$doubt, NA_character_)
    ferry_close(model)
  })
}

test_that("a GPU runs every layer", {
  local_gpus("1000:8.0")
  for (name in c("mpnet-score", "sentence-every-module", "dinov2-swiglu")) {
    model <- ferry_load(hub_folder(name), "gpu") |>
      ferry_annotate(center = NULL, scale = NULL)
    expect_no_warning(error <- hub_error(model, hub_case(name)))
    expect_lt(error, 1e-4)
    expect_identical(ferry_status(model)$device, "gpu:0")
  }
})

test_that("a saved or exported model needs its folder no more", {
  names <- c("bert-tokens-float16", "mpnet-score", "sentence-every-module")
  for (name in c(names, "dinov2-swiglu")) {
    folder <- hub_copy(name)
    model <- ferry_annotate(ferry_load(folder), center = NULL, scale = NULL)
    unlink(folder, recursive = TRUE)
    for (ending in c(".ferry", ".onnx")) {
      path <- withr::local_tempfile(fileext = ending)
      ferry_save(model, path)
      copy <- ferry_load(path, precision = "double")
      expect_lt(hub_error(copy, hub_case(name)), 1e-4)
      expect_identical(copy$annotations, model$annotations)
    }
  }
})

test_that("a folder may be made of links, as the hub's cache is", {
  skip_on_os("windows")
  files <- normalizePath(dir(hub_folder("bert-sharded"), full.names = TRUE))
  folder <- withr::local_tempdir()
  file.symlink(files, folder)
  model <- ferry_load(folder)
  expect_lt(hub_error(model, hub_case("bert-sharded")), 1e-4)
  expect_output(print(model), "from Hugging Face")
})

test_that("each activation is transformers'", {
  names <- readLines(hub_folder("activations.txt"))
  answers <- read_case_arrays(hub_folder("activations.arrays"))
  case <- hub_case("bert-sharded")
  for (i in seq_along(names)) {
    model <- ferry_load(hub_copy("bert-sharded", hidden_act = names[[i]]))
    case$expected <- answers[[i]]
    expect_lt(hub_error(model, case), 5e-6, label = names[[i]])
    ferry_close(model)
  }
})

test_that("labels and links come from the config", {
  answer <- function(name, type, folder = hub_folder(name)) {
    predict(ferry_load(folder), hub_case(name)$inputs, type)
  }
  logits <- \(name) hub_case(name)$expected
  labels <- list(NULL, c("low", "middle", "high"))
  odds <- structure(exp(logits("bert-sharded")), dimnames = labels)
  expected <- odds / rowSums(odds)
  expect_equal(answer("bert-sharded", "prob"), expected, tolerance = 1e-4)
  expect_equal(
    answer("distilbert-bfloat16", "prob"),
    structure(plogis(logits("distilbert-bfloat16")), dimnames = labels),
    tolerance = 1e-4
  )
  expect_equal(
    answer("mpnet-score", "prob")[, 2],
    plogis(logits("mpnet-score")[, 1]),
    tolerance = 1e-4
  )
  expect_error(
    answer("roberta-regression", "prob"),
    "predicts numbers",
    class = "ferry_error_input"
  )

  classes_with <- function(labels) {
    ferry_load(hub_copy("bert-sharded", id2label = labels))$annotations$classes
  }
  shuffled <- list("2" = "c", "0" = "a", "1" = 7)
  expect_identical(classes_with(shuffled), c("a", "7", "c"))
  expect_identical(classes_with(NULL), paste0("LABEL_", 0:2))
})

test_that("raw text gets sentence-transformers' embeddings, prompt and all", {
  texts <- c("a b c d e f", "k", NA, "j i z h")
  for (name in c("sentence-mean", "sentence-every-module")) {
    path <- withr::local_tempfile(fileext = ".ferry")
    ferry_save(ferry_load(hub_folder(name)), path)
    model <- ferry_load(path)
    expected <- hub_case(name)$expected[c(1, 2, NA, 3), ]
    expect_lt(relative_error(predict(model, texts), expected), 1e-4)
  }
  tokens <- ferry_tokenize(model, "k a")
  expect_identical(tokens$.token, c("[CLS]", "c", "d", "k", "a", "[SEP]"))
  expect_identical(tokens$.start, c(NA, NA, NA, 1L, 3L, NA))
  expect_identical(tokens$.end, tokens$.start)

  pooling <- "1_Pooling/config.json"
  folder <- hub_copy(name, include_prompt = FALSE, .file = pooling)
  expect_refusal(folder, "unsupported", "include_prompt")
  settings <- "config_sentence_transformers.json"
  folder <- hub_copy(name, default_prompt_name = "Query", .file = settings)
  expect_refusal(folder, "format", "default_prompt_name = \"Query\"")
})

test_that("a text model's files may have been saved on Windows", {
  resave <- function(path) {
    text <- paste0(readLines(path, warn = FALSE), "\r\n", collapse = "")
    writeBin(c(as.raw(c(0xef, 0xbb, 0xbf)), charToRaw(text)), path)
  }
  for (name in c("sentence-mean", "bert-sharded")) {
    folder <- hub_copy(name)
    files <- list.files(folder, "[.](json|txt)$", recursive = TRUE)
    lapply(file.path(folder, files), resave)
    model <- ferry_load(folder)
    expect_lt(hub_error(model, hub_case(name)), 1e-4)
    expect_equal(ferry_tokenize(model, "a [PAD]")$.id, c(2, 5, 0, 3))
  }
})

test_that("older pooling files, with a flag for each mode, are read", {
  folder <- hub_copy(
    "sentence-every-module",
    pooling_mode = NULL,
    pooling_mode_mean_tokens = TRUE,
    pooling_mode_cls_token = TRUE,
    pooling_mode_max_tokens = FALSE,
    .file = "1_Pooling/config.json"
  )
  steps <- file.path(folder, "modules.json")
  write_settings(jsonlite::read_json(steps)[1:2], steps)
  unlink(file.path(folder, "config_sentence_transformers.json"))
  inputs <- hub_case("sentence-every-module")$inputs
  pooled <- predict(ferry_load(folder), inputs)
  unlink(steps)
  states <- predict(ferry_load(folder), inputs)
  mask <- inputs$attention_mask
  means <- apply(states * c(mask), c(1, 3), sum) / rowSums(mask)
  expect_equal(pooled, cbind(states[, 1, ], means), tolerance = 1e-5)
})

test_that("a folder's ONNX file stands in for a family that ferry lacks", {
  export <- function(name, keeps_modules) {
    folder <- hub_copy(name, .env = parent.frame())
    steps <- file.path(folder, "modules.json")
    aside <- file.path(folder, "aside")
    if (keeps_modules) {
      file.rename(steps, aside)
    }
    bare <- ferry_load(folder)
    bare$annotations <- list()
    dir.create(file.path(folder, "onnx"))
    ferry_save(bare, file.path(folder, "onnx", "model.onnx"))
    if (keeps_modules) {
      file.rename(aside, steps)
    }
    config <- file.path(folder, "config.json")
    settings <- replace(jsonlite::read_json(config), "model_type", "novel")
    write_settings(settings, config)
    folder
  }
  for (name in c("sentence-every-module", "bert-sharded", "vit")) {
    model <- ferry_load(export(name, startsWith(name, "sentence")))
    expect_output(print(model), "from ONNX")
    unscaled <- ferry_annotate(model, center = NULL, scale = NULL)
    expect_lt(hub_error(unscaled, hub_case(name)), 1e-4)
    expect_identical(
      model$annotations,
      ferry_load(hub_folder(name))$annotations
    )
  }
})

test_that("what ferry does not implement is refused by name", {
  refused <- list(
    model_type = "gpt2",
    hidden_act = "laplace",
    position_embedding_type = "relative_key",
    is_decoder = TRUE,
    pruned_heads = list("0" = list(1)),
    quantization_config = list(bits = 4),
    auto_map = list(AutoModel = "code.Model"),
    architectures = list("BertForQuestionAnswering"),
    problem_type = "ranking"
  )
  for (key in names(refused)) {
    folder <- do.call(hub_copy, c("bert-sharded", refused[key]))
    pattern <- if (key == "model_type") "gpt2.*bert, distilbert" else key
    expect_refusal(folder, "unsupported", paste0(pattern, ".*ONNX"))
  }

  processor <- "preprocessor_config.json"
  refused <- list(resample = 1, do_resize = FALSE, image_processor_type = "X")
  for (key in names(refused)) {
    folder <- do.call(hub_copy, c("vit", refused[key], .file = processor))
    expect_refusal(folder, "unsupported", paste0(key, ".*ferry_annotate"))
  }

  folder <- hub_copy("sentence-mean")
  steps <- jsonlite::read_json(file.path(folder, "modules.json"))
  steps[[3]]$type <- "sentence_transformers.models.LSTM"
  write_settings(steps, file.path(folder, "modules.json"))
  expect_refusal(folder, "unsupported", "LSTM")

  folder <- hub_copy("xlm-roberta")
  weights <- file.path(folder, c("model.safetensors", "pytorch_model.bin"))
  expect_refusal(weights[[1]], "format", "load their folder")
  expect_refusal(file.path(folder, "config.json"), "format", "Load the folder")
  file.rename(weights[[1]], weights[[2]])
  expect_refusal(folder, "unsupported", "pickle.*save_pretrained")
})

test_that("a folder whose parts disagree or are damaged is an error", {
  changed <- \(...) hub_copy("bert-sharded", ..., .env = parent.frame())
  expect_refusal(changed(num_hidden_layers = 3), "format", "lacks the weight")
  expect_refusal(changed(intermediate_size = 13), "format", "call for 13 x 8")
  expect_refusal(changed(hidden_size = -8), "format", "hidden_size = -8")
  expect_refusal(changed(num_attention_heads = 3), "format", "heads = 3")
  expect_refusal(changed(id2label = list("0" = "a")), "format", "gives 3")
  expect_refusal(changed(architectures = NULL), "format", "architectures")
  head <- list("XLMRobertaForSequenceClassification")
  folder <- hub_copy("xlm-roberta", architectures = head)
  expect_refusal(folder, "format", "lacks the weight \"classifier.dense")

  index <- "model.safetensors.index.json"
  outside <- list(a = "../bert-sharded/model.safetensors")
  folder <- changed(weight_map = outside, .file = index)
  expect_refusal(folder, "format", "outside its folder")

  folder <- changed()
  shard <- dir(folder, "^model-00002", full.names = TRUE)
  writeBin(readBin(shard, "raw", file.size(shard) - 1), shard)
  expect_refusal(folder, "format", "model-00002.*truncated")
  writeLines("version https://git-lfs.github.com/spec/v1", shard)
  expect_refusal(folder, "format", "git lfs pull")
  unlink(shard)
  expect_refusal(folder, "format", "lacks \"model-00002")
  writeLines("{", file.path(folder, "config.json"))
  expect_refusal(folder, "format", "config.json.*cut short")
})

test_that("more tokens than a model has positions is an error", {
  ones <- matrix(3, 2, 13)
  inputs <- list(input_ids = ones, attention_mask = ones > 0)
  for (name in c("distilbert-bfloat16", "xlm-roberta")) {
    model <- ferry_load(hub_folder(name))
    expect_error(predict(model, inputs), class = "ferry_error_input")
  }
})

test_that("a photo becomes what transformers' processor makes of it", {
  skip_if_not_installed("png")
  skip_if_not_installed("jpeg")
  for (name in grep("^(vit|dinov2|resnet)", hub_names, value = TRUE)) {
    model <- ferry_load(hub_folder(name))
    case <- hub_case(name)
    pixels <- case$inputs$pixel_values
    facts <- model$annotations[c("image", "center", "scale")]
    echo <- do.call(echo_model, c(list(dim(pixels)[-1]), facts$image)) |>
      ferry_annotate(center = facts$center, scale = facts$scale)
    photo <- hub_folder("photo.png")
    expect_lt(relative_error(predict(echo, photo), pixels), 1e-6, label = name)
    expect_lt(relative_error(predict(model, photo), case$expected), 1e-4)
  }
})
