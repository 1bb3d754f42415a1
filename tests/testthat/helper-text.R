# Small text models, whose right answers plain R can compute.

text_words <- c(
  "[PAD]",
  "[UNK]",
  "[CLS]",
  "[SEP]",
  "the",
  "ferry",
  "##s",
  "sails",
  "to",
  "new",
  "york",
  "anna",
  "cafe",
  "."
)
text_table <- matrix(sin(seq_len(3 * length(text_words))), ncol = 3)

vocabulary_file <- function(words = text_words) {
  folder <- tempfile()
  dir.create(folder)
  writeLines(words, file.path(folder, "vocab.txt"))
  file.path(folder, "vocab.txt")
}

token_ports <- function(shape = c(NA, NA)) {
  names <- c("input_ids", "attention_mask", "token_type_ids")
  lapply(names, onnx_port, shape, "int64")
}

# Each token's row of `table`, plus its type. `finish(op, values, mask)` gives
# the outputs.
text_model <- function(finish, table = text_table, shape = c(NA, NA), ...) {
  build <- function(op) {
    as_float <- \(x) op("Unsqueeze", op("Cast", x, to = 1), 2L)
    values <- op("Gather", table, "input_ids")
    values <- op("Add", values, as_float("token_type_ids"))
    finish(op, values, as_float("attention_mask"))
  }
  model <- ferry_load(build_onnx(build, token_ports(shape)), "cpu", ...)
  ferry_annotate(model, text = vocabulary_file())
}

masked_mean <- function(op, values, mask) {
  total <- \(x) op("ReduceSum", x, 1L, keepdims = 0)
  op("Div", total(op("Mul", values, mask)), total(mask))
}

each_token <- function(op, values, mask) op("Identity", values)

# For texts of whole words with spaces between.
ids_of <- function(text) {
  match(c("[CLS]", strsplit(text, " ")[[1]], "[SEP]"), text_words)
}

mean_embeddings <- function(texts) {
  one <- \(x) if (is.na(x)) rep(NA, 3) else colMeans(text_table[ids_of(x), ])
  t(vapply(texts, one, double(3), USE.NAMES = FALSE))
}

some_texts <- function(count) {
  words <- c("the", "ferry", "sails", "to", "new", "york", "anna")
  one <- \(i) paste(words[(i * seq_len(i^2 %% 97)) %% 7 + 1], collapse = " ")
  vapply(seq_len(count), one, "")
}

# Anna is a person, and New York a place.
tagging_model <- function() {
  classes <- c("O", "B-PER", "B-LOC", "I-LOC")
  best <- rep(1, length(text_words))
  best[match(c("anna", "new", "york", "[SEP]"), text_words)] <- c(2, 3, 4, 2)
  model <- text_model(each_token, diag(1:4 + 0)[best, ])
  ferry_annotate(model, classes = classes)
}
