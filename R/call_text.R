# What a call on texts adds to the steps of any other. The texts follow the
# command that asks for a plan, and the worker tokenises them as it plans. The
# `array` is as R/encoder_text.R describes it.

# The `text` member of a command, and the `attachment` that goes with it. NULL
# for an array of numbers.
text_parcel <- function(model, array, task) {
  if (is.null(array[["texts"]])) {
    return(NULL)
  }
  settings <- array$settings
  share_tokenizer(model, settings, task)
  texts <- do.call(rbind, array$texts)
  texts[, array$is_missing] <- ""
  if (sum(nchar(texts, "bytes") + 1) >= 2^31) {
    abort_task(
      task,
      kind = "memory",
      x = "One call takes less than 2 GB of text.",
      i = "Give fewer texts at a time, or use {.fn ferry_score}."
    )
  }
  attachment <- writeBin(as.character(texts), raw(), useBytes = TRUE)
  text <- list(
    checksum = settings$checksum,
    max_length = most_tokens(array),
    fixed_length = fixed_length(array$inputs),
    keeps_end = settings$keeps_end,
    pad_id = settings$pad_id,
    roles = I(token_roles(array$inputs, task)),
    is_pair = length(array$texts) == 2,
    bytes = length(attachment)
  )
  list(text = text, attachment = attachment)
}

# NULL unless the model takes only one number of tokens.
fixed_length <- function(inputs) {
  lengths <- unlist(lapply(inputs, \(input) input$required[2]))
  if (!all(is.na(lengths))) min(lengths, na.rm = TRUE)
}

most_tokens <- function(array) {
  min(array$settings$max_length, fixed_length(array$inputs))
}

# A worker finds one tokeniser in its model's file. It is sent any other once,
# and the session keeps that for the workers that follow.
share_tokenizer <- function(model, settings, task) {
  session <- session_of(model)
  own <- description_of(model, task)$annotations[["text"]]$checksum
  if (!settings$checksum %in% c(own, names(session$tokenizers))) {
    tokenizer <- settings[c("tokenizer", "checksum")]
    ask_worker(model, task, c(command = "add_tokenizer", tokenizer))
    session$tokenizers[[settings$checksum]] <- tokenizer
  }
}

# Tells of the texts that were cut short, and sets apart the tokens' `origins`,
# which follow the model's own outputs.
text_answer <- function(answer, array, task) {
  warn_of_truncation(answer$reply$truncated, array, task)
  count <- length(answer$decoder$names)
  if (any(answer$decoder$by_token)) {
    answer$origins <- answer$outputs[[count]]
    answer$outputs <- answer$outputs[-count]
    answer$texts <- array$texts
  }
  answer
}

warn_of_truncation <- function(count, array, task) {
  if (count > 0) {
    max_length <- most_tokens(array)
    rlang::warn(
      interpolate(c(
        "Texts were truncated to {format_count(max_length)} tokens.",
        i = "That was needed in {format_count(count)} of the rows.",
        i = "Divide long texts, or change the model's {.arg max_length}."
      )),
      class = "ferry_warning_truncation",
      count = count,
      max_length = max_length,
      call = task$frame
    )
  }
}

# Gives the worker's reply, with a `table` of the tokens of the rows that are
# not missing, as src/worker/tokenizing.h describes it.
tokens_of <- function(model, array, task) {
  parcel <- text_parcel(model, array, task)
  command <- list(command = "tokenize", text = parcel$text)
  reply <- ask_worker(model, task, command, parcel$attachment)
  table <- fetch_outputs(session_of(model), task, reply)[[1]]
  colnames(table) <- c("row", "id", "type", "source", "start", "end")
  reply$table <- table[!array$is_missing[table[, "row"]], , drop = FALSE]
  reply
}

# For verbs that need the model's own inputs, and only a few examples. Texts
# become those for the first that has tokens, since others would need padding.
as_numeric_arrays <- function(model, arrays, arg, task) {
  array <- arrays[[1]]
  if (is.null(array[["texts"]])) {
    return(arrays)
  }
  rows <- utils::head(which(!array$is_missing), 16)
  array$texts <- lapply(array$texts, `[`, rows)
  array$is_missing <- array$is_missing[rows]
  found <- tokens_of(model, array, task)
  if (nrow(found$table) == 0) {
    abort_task(task, x = "{.arg {arg}} must have a complete row.")
  }
  first <- found$table[, "row"] == found$table[1, "row"]
  padding <- max(fixed_length(array$inputs) - sum(first), 0)
  values <- list(
    ids = c(found$table[first, "id"], rep(array$settings$pad_id, padding)),
    mask = rep(1:0, c(sum(first), padding)),
    types = c(found$table[first, "type"], rep(0, padding))
  )
  values <- lapply(values[token_roles(array$inputs, task)], matrix, nrow = 1)
  encode(array$inputs, rlang::set_names(values, names(array$inputs)), task)
}
