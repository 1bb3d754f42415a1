test_that("texts of any lengths come back in order, as each would alone", {
  texts <- replace(some_texts(400), c(2, 77), NA)
  expected <- mean_embeddings(texts)
  for (threads in 1:2) {
    model <- text_model(masked_mean, threads = threads)
    expect_equal(predict(model, texts), expected, tolerance = 1e-5)
  }
  expect_identical(predict(model, texts)[2, ], rep(NA_real_, 3))
  expect_equal(
    predict(model, texts, batch_size = 3),
    expected,
    tolerance = 1e-5
  )
  expect_equal(ferry_status(model)$batch_size, 3)
  # Texts of one count share no plan.
  for (i in 3:5) {
    expect_equal(
      predict(model, texts[[i]])[1, ],
      expected[i, ],
      tolerance = 1e-5
    )
  }
  expect_identical(dim(predict(model, character())), c(0L, 3L))
  expect_identical(predict(model, NA), matrix(NA_real_, 1, 3))
  expect_identical(rownames(predict(model, c(a = "the", b = ""))), c("a", "b"))
  exact <- text_model(masked_mean, precision = "double")
  expect_equal(predict(exact, texts[1:9]), expected[1:9, ], tolerance = 1e-6)
})

test_that("a model that would notice padding gets none", {
  texts <- some_texts(60)
  plain_mean <- \(op, x, ...) op("ReduceMean", x, axes = I(1), keepdims = 0)
  model <- text_model(plain_mean)
  expect_equal(predict(model, texts), mean_embeddings(texts), tolerance = 1e-5)
  expect_match(ferry_status(model)$log, "Padding changes", all = FALSE)

  path <- build_onnx(
    \(op) plain_mean(op, op("Gather", text_table, "ids")),
    onnx_port("ids", c(NA, NA), "int64")
  )
  model <- ferry_annotate(ferry_load(path, "cpu"), text = vocabulary_file())
  expect_equal(predict(model, texts), mean_embeddings(texts), tolerance = 1e-5)
})

test_that("fixed sizes are filled, and rows that mix are refused", {
  texts <- c("the ferry", "anna", "", "to new york", "sails")
  model <- text_model(masked_mean, shape = c(2, 6))
  expect_equal(predict(model, texts), mean_embeddings(texts), tolerance = 1e-5)
  expect_warning(predict(model, strrep("the ", 5)), "to 6 tokens")
  expect_true(all(ferry_verify(model, texts)$ok))

  mixing <- text_model(\(op, ...) op("Softmax", masked_mean(op, ...), axis = 0))
  expect_error(predict(mixing, texts), "ferry_run", class = "ferry_error_input")
  squares <- function(op, values, mask) {
    op("MatMul", values, op("Transpose", values, perm = I(c(0, 2, 1))))
  }
  expect_error(
    predict(text_model(squares), texts),
    "one for each token",
    class = "ferry_error_input"
  )
})

test_that("an answer for each token is NA past the text's end", {
  model <- text_model(each_token)
  states <- predict(model, c("the ferry sails", NA, "anna"))
  expect_identical(dim(states), c(3L, 5L, 3L))
  expected <- text_table[ids_of("the ferry sails"), ]
  expect_equal(states[1, , ], expected, tolerance = 1e-6)
  expect_equal(states[3, 1:3, ], text_table[ids_of("anna"), ], tolerance = 1e-6)
  expect_identical(c(states[2, , ], states[3, 4:5, ]), rep(NA_real_, 21))
  expect_equal(augment(model, c("anna", "to to"))$.pred[[1]], states[3, 1:3, ])
})

test_that("large answers are sent a window at a time", {
  table <- matrix(sin(seq_len(4000 * length(text_words))), ncol = 4000)
  texts <- c(strrep("the ", 60), rep(c("anna", "to new york"), 10))
  states <- predict(text_model(each_token, table), texts)
  expect_equal(
    states[21, 1:5, ],
    table[ids_of(texts[[21]]), ],
    tolerance = 1e-6
  )
  expect_equal(rowSums(!is.na(states)) / 4000, c(62, rep(c(3, 5), 10)))
})

test_that("every encoding gives the same tokens, and stray bytes are refused", {
  model <- text_model(masked_mean)
  utf8 <- "Caf\u00e9"
  marked <- \(x, how) `Encoding<-`(x, how)
  texts <- c(utf8, iconv(utf8, "UTF-8", "latin1"), marked(utf8, "bytes"))
  expected <- mean_embeddings(rep("cafe", 3))
  expect_equal(predict(model, texts), expected, tolerance = 1e-6)
  expect_equal(predict(model, factor(texts[1:2])), predict(model, texts[1:2]))
  withr::with_locale(c(LC_CTYPE = "C"), {
    texts[[3]] <- marked(utf8, "unknown")
    expect_equal(predict(model, texts), expected, tolerance = 1e-6)
  })
  expect_error(
    predict(model, c("the", marked("caf\xe9", "UTF-8"))),
    "Text 2 is not valid",
    class = "ferry_error_input"
  )
})

test_that("truncation is told once, and long texts cross whole", {
  model <- ferry_annotate(text_model(masked_mean), text = list(max_length = 4))
  texts <- c("to new york", paste0(strrep(" ", 3e6), "anna sails to"), "the")
  warnings <- list()
  found <- withCallingHandlers(predict(model, texts), warning = function(x) {
    warnings <<- c(warnings, list(x))
    invokeRestart("muffleWarning")
  })
  expected <- mean_embeddings(c("to new", "anna sails", "the"))
  expect_equal(found, expected, tolerance = 1e-6)
  expect_length(warnings, 1)
  expect_s3_class(warnings[[1]], "ferry_warning_truncation")
  expect_equal(warnings[[1]]$count, 2)
  request <- ferry_submit(model, texts)
  expect_warning(ferry_collect(request), class = "ferry_warning_truncation")
  expect_identical(ferry_collect(request), found)
  expect_error(
    predict(ferry_annotate(model, text = list(max_length = 2)), "the"),
    "no room",
    class = "ferry_error_input"
  )
})

test_that("texts that would pass the memory limit are refused", {
  model <- text_model(masked_mean, memory_limit = 6e7)
  expect_error(
    predict(model, strrep("the ", 1e6)),
    "memory_limit",
    class = "ferry_error_memory"
  )
  expect_equal(predict(model, "the"), mean_embeddings("the"), tolerance = 1e-6)
})

test_that("a data frame gives its column of text, or a pair", {
  model <- text_model(masked_mean)
  frame <- data.frame(n = 1:2, a = c("the", "anna"), b = c("ferry", NA))
  expected <- mean_embeddings(frame$a)
  expect_equal(predict(model, frame[1:2]), expected, tolerance = 1e-6)
  expect_equal(
    predict(model, cbind(frame, text = frame$a)),
    predict(model, frame$a)
  )
  expect_error(predict(model, frame), "Several", class = "ferry_error_input")
  expect_error(
    predict(model, frame[1]),
    "No column",
    class = "ferry_error_input"
  )

  pairs <- ferry_annotate(model, text = list(column = c("a", "b")))
  ids <- match(c("[CLS]", "the", "[SEP]", "ferry", "[SEP]"), text_words)
  expected <- rbind(colMeans(text_table[ids, ]) + 2 / 5, NA)
  expect_equal(predict(pairs, frame[3:1]), expected, tolerance = 1e-6)
  expect_equal(
    predict(model, as.matrix(frame[2:3])),
    expected,
    tolerance = 1e-6
  )
  expect_error(predict(pairs, frame$a), "1 text", class = "ferry_error_input")
  expect_error(predict(pairs, frame[2]), "Missing", class = "ferry_error_input")
  expect_error(
    predict(pairs, data.frame(a = "the", b = 1)),
    "must hold text",
    class = "ferry_error_input"
  )
  folder <- dirname(vocabulary_file())
  config <- '{"sbert_ce_default_activation_function": "torch.nn.Identity"}'
  writeLines(config, file.path(folder, "config.json"))
  ranker <- ferry_annotate(model, text = folder)
  named <- rlang::set_names(frame, c("n", "query", "text"))
  expect_equal(predict(ranker, named), expected, tolerance = 1e-6)
  expect_error(predict(ranker, named[-2]), "pairs", class = "ferry_error_input")

  tokens <- ferry_tokenize(pairs, frame[1, ])
  expect_identical(tokens$.part, c(NA, 1L, NA, 2L, NA))
  expect_identical(tokens$.type, c(0L, 0L, 0L, 1L, 1L))

  ids <- t(ids_of("anna") - 1)
  numbers <- list(
    input_ids = ids,
    attention_mask = 1 + 0 * ids,
    token_type_ids = 0 * ids
  )
  expect_equal(predict(model, numbers), predict(model, "anna"))
})

test_that("ferry_tokenize() gives tokens, ids and places", {
  model <- text_model(masked_mean)
  expect_identical(
    ferry_tokenize(model, c(NA, "Caf\u00e9  ferrys?")),
    data.frame(
      .row = c(1L, rep(2L, 6)),
      .token = c(NA, "[CLS]", "cafe", "ferry", "##s", "[UNK]", "[SEP]"),
      .id = c(NA, 2L, 12L, 5L, 6L, 1L, 3L),
      .start = c(NA, NA, 1L, 7L, 12L, 13L, NA),
      .end = c(NA, NA, 4L, 11L, 12L, 13L, NA)
    )
  )
  expect_identical(dim(ferry_tokenize(model, character())), c(0L, 5L))
  expect_error(ferry_tokenize(model, 1:3), class = "ferry_error_input")
  expect_error(
    ferry_tokenize(ferry_annotate(model, text = NULL), "the"),
    "no tokeniser",
    class = "ferry_error_input"
  )
})

test_that("a model keeps its tokeniser wherever it goes", {
  model <- text_model(masked_mean)
  file <- vocabulary_file(text_words[c(1:4, 14:5)])
  other <- ferry_annotate(model, text = dirname(file))
  unlink(file)
  expect_equal(ferry_tokenize(other, "the")$.id, c(2, 13, 3))
  expect_equal(ferry_tokenize(model, "the")$.id, c(2, 4, 3))
  texts <- some_texts(5)
  expected <- predict(other, texts)
  expect_output(print(other), "Text +up to 512 tokens")

  ferry_close(other)
  expect_equal(ferry_collect(ferry_submit(other, texts)), expected)
  kept <- unserialize(serialize(other, NULL))
  kept$options$id <- "in another process"
  expect_equal(predict(kept, texts), expected)
  for (ending in c(".onnx", ".ferry")) {
    path <- withr::local_tempfile(fileext = ending)
    ferry_save(other, path, example = c(NA, texts))
    loaded <- ferry_load(path, "cpu")
    expect_identical(loaded$annotations, other$annotations)
    expect_equal(predict(loaded, texts), expected)
  }
  expect_true("saved example" %in% ferry_verify(loaded)$against)
  header <- readBin(path, "raw", 200)[-(1:8)]
  expect_match(
    rawToChar(header),
    r"("ferry.requires":"[\"text\"]")",
    fixed = TRUE
  )
})

test_that("a fork has the tokeniser too", {
  skip_on_os("windows")
  answers <- in_new_r({
    model <- text_model(masked_mean)
    predict(model, "anna")
    parallel::mclapply(
      c("the", "to york"),
      predict,
      object = model,
      mc.cores = 2
    )
  })
  expected <- mean_embeddings(c("the", "to york"))
  expect_equal(do.call(rbind, answers), expected, tolerance = 1e-6)
})

test_that("texts work in the other verbs", {
  model <- ferry_annotate(text_model(masked_mean), classes = c("a", "b", "c"))
  texts <- c(NA, some_texts(30))
  classes <- factor(letters[max.col(mean_embeddings(texts))], letters[1:3])
  requests <- lapply(texts[1:4], \(x) ferry_submit(model, x, "class"))
  expect_identical(unlist(lapply(requests, ferry_collect)), classes[1:4])
  augmented <- augment(model, texts)
  expect_identical(augmented$text, texts)
  expect_identical(augmented$.pred_class, classes)
  expect_identical(predict(model, texts, top = 1)$.class, classes)
  expect_true(all(ferry_verify(model, texts)$ok))
  expect_true(all(ferry_verify(model)$ok))
  expect_gt(sum(ferry_profile(model, texts)$seconds), 0)
  expect_true(ferry_plan(model)$fits[[1]])
})

test_that("a token classifier gives spans", {
  model <- tagging_model()
  texts <- c("the ferry", "Caf\u00e9 Anna Anna to New  York.", NA, "York new")
  # The chance of the class whose score is `x`, when the others' are 0.
  chance <- \(x) exp(x) / (exp(x) + 3)
  spans <- predict(model, texts, type = "class")
  expect_equal(
    spans,
    data.frame(
      .row = c(2L, 2L, 2L, 3L, 4L, 4L),
      .start = c(6L, 11L, 19L, NA, 1L, 6L),
      .end = c(9L, 14L, 27L, NA, 4L, 8L),
      .text = c("Anna", "Anna", "New  York", NA, "York", "new"),
      .class = factor(
        c("PER", "PER", "LOC", NA, "LOC", "LOC"),
        c("PER", "LOC")
      ),
      .prob = c(chance(c(2, 2)), mean(chance(3:4)), NA, chance(4:3))
    ),
    ignore_attr = "examples"
  )
  expect_identical(ferry_collect(ferry_submit(model, texts, "class")), spans)
  expect_identical(dim(predict(model, "the", type = "class")), c(0L, 6L))
  expect_identical(dim(predict(model, character(), type = "class")), c(0L, 6L))
  expect_equal(
    predict(model, texts, type = "prob")[4, 2, ][["I-LOC"]],
    chance(4)
  )
  by_row <- augment(model, texts)$.pred_class
  expect_identical(vapply(by_row, nrow, 0L), c(0L, 3L, 1L, 2L))
  expect_error(predict(model, texts, top = 2), class = "ferry_error_input")
})

test_that("spans far into a long text have their own text", {
  text <- list(tokenizer = vocabulary_file(), max_length = 2000)
  model <- ferry_annotate(tagging_model(), text = text)
  texts <- strrep(c("Caf\u00e9 Anna to New York. ", "\u00c1nna sails. "), 200)
  expect_identical(
    predict(model, texts, type = "class")$.text,
    c(rep(c("Anna", "New York"), 200), rep("\u00c1nna", 200))
  )
})

test_that("bad text settings are refused", {
  model <- text_model(masked_mean)
  refuses <- function(text, pattern, kind = "input", to = model) {
    class <- paste0("ferry_error_", kind)
    expect_error(ferry_annotate(to, text = text), pattern, class = class)
  }
  refuses(3, "must be a path")
  refuses(list(length = 3), "length")
  refuses(list(max_length = 0), "max_length")
  refuses(list(column = letters), "one name")
  refuses(tempfile(), "no tokeniser", "format")
  refuses(vocabulary_file("the"), "lacks", "format")
  refuses(list(), "no tokeniser", to = ferry_annotate(model, text = NULL))
  expect_error(predict(ferry_annotate(model, text = NULL), "the"), "For text")
  images <- ferry_load(ferry_example("fashion"), input_shape = c(1, 28, 28))
  refuses(vocabulary_file(), "do not take tokens", to = images)
  path <- withr::local_tempfile(lines = '{"model": {"type": "WordLevel"')
  refuses(path, "JSON", "format")
  writeLines('{"model": {"type": "WordLevel", "vocab": {}}}', path)
  refuses(path, "WordLevel", "unsupported")

  larger <- fixture("tokenizers/byte-level/tokenizer.json")
  expect_error(
    predict(ferry_annotate(model, text = larger), "the ferry"),
    "suit the model",
    class = "ferry_error_input"
  )
})

test_that("texts give the same answers on a GPU", {
  local_gpus("1000:8.6")
  path <- fixture("hub/sentence-mean")
  words <- c("a", "b", "c", "d")
  texts <- vapply(1:9, \(n) paste(rep_len(words, n), collapse = " "), "")
  expected <- predict(ferry_load(path, "cpu"), texts)
  model <- ferry_load(path, "gpu")
  expect_equal(predict(model, texts), expected, tolerance = 1e-4)
  expect_identical(ferry_status(model)$device, "gpu:0")
  request <- ferry_submit(model, rev(texts), batch_size = 2)
  expect_equal(ferry_collect(request), expected[9:1, ], tolerance = 1e-4)
})
