#' See the tokens that a model gets
#'
#' A text model reads *tokens*, which are words or pieces of words. This shows
#' how it splits your texts, for example to count their tokens or to see where a
#' long one is cut off. The result is just what
#' [predict()][predict.ferry_model()] gives the model, with any special tokens
#' that mark the start and the end.
#'
#' @param model A model with a tokeniser; see [ferry_annotate()].
#' @param text A character vector, or a data frame with a column of texts or a
#'   pair of them.
#' @returns A data frame with a row for each token:
#'   * `.row`: the number of its text.
#'   * `.token`, `.id`: its spelling and its number in the vocabulary. Ids count
#'     from 0, as the model takes them.
#'   * `.start`, `.end`: its first and last character in the text, as [substr()]
#'     takes them. They are `NA` for a special token that was added.
#'   * For pairs, `.part` is 1 or 2 for the text that it came from, and `.type`
#'     is its token type.
#'
#'   A text that is `NA` has one row, of `NA`.
#' @export
#' @examples
#' \dontrun{
#' model <- ferry_load(ferry_download("sentence-transformers/all-MiniLM-L6-v2"))
#' ferry_tokenize(model, "Ferries aren't unsinkable.")
#' }
ferry_tokenize <- function(model, text) {
  check_model(model)
  task <- new_task("Can't tokenise.")
  settings <- model$annotations[["text"]]
  if (is.null(settings)) {
    abort_task(
      task,
      x = "The model has no tokeniser.",
      i = "Give it one with {.code ferry_annotate(model, text = )}."
    )
  }
  arrays <- if (!missing(text)) {
    encode_texts(text, settings, inputs_of(model, task), task)
  }
  if (is.null(arrays)) {
    abort_argument(text, "texts", "text", current_env())
  }
  array <- arrays[[1]]
  found <- tokens_of(model, array, task)
  warn_of_truncation(found$truncated, array, task)

  rows <- c(found$table[, "row"], which(array$is_missing))
  places <- order(rows)
  column <- \(name) as.integer(found$table[, name])[places]
  part <- replace(column("source"), column("source") == 0, NA)
  # Offsets count from the text's own start, and a prompt's tokens have none.
  skipped <- (part %in% 1) * nchar(settings[["prompt"]] %||% "")
  has_place <- !is.na(part) & (skipped == 0 | column("end") > skipped)
  tokens <- data.frame(
    .row = as.integer(rows)[places],
    .token = as.character(found$tokens)[match(column("id"), found$ids)],
    .id = column("id"),
    .start = replace(pmax(column("start") - skipped, 0L) + 1L, !has_place, NA),
    .end = replace(column("end") - skipped, !has_place, NA)
  )
  if (length(array$texts) == 2) {
    tokens$.part <- part
    tokens$.type <- column("type")
  }
  tokens
}
