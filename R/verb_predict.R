#' Predict with a model
#'
#' Gives the model's answer for each example in `newdata`, in order. Depending
#' on the model, the examples are the rows of a data frame or an array, texts,
#' or image files. ferry runs them in batches that fit in memory.
#'
#' A row with `NA` gives `NA`, unless the model has a rule for missing values.
#' It never affects the other rows.
#'
#' @section Rows:
#' ferry splits your rows into batches, so a row's answer must not depend on the
#' other rows, or on how many there are. That is true of nearly every model.
#' ferry checks it by reading the layers, and finds one of three things:
#'
#' * The rows are independent, and it batches them as it likes.
#' * They affect each other, as when a layer divides by the number of rows.
#'   That is an error; use [ferry_run()] for such a model.
#' * It cannot tell, as when rows are sorted and sorted back. It then makes a
#'   *trial*: it also runs some rows alone, in another order and in other
#'   batches, and gives an error if their answers change. A trial can miss a
#'   fault, so all the rows run at once if memory allows. The `doubt` of
#'   [ferry_status()] says why there was a trial.
#'
#' One exception is allowed. A dynamically quantised ONNX model rounds each
#' batch as a whole, so a row's answer moves with the other rows, often by a few
#' percent. `batch_size = 1` prevents that.
#'
#' @section Random numbers:
#' A model that draws random numbers, for example by keeping dropout on, follows
#' [set.seed()] and not any seed in its file. That holds in [ferry_run()],
#' [ferry_submit()] and [ferry_score()] too, though not on Spark. Each call, and
#' each row, gets new numbers. Other models leave R's generator alone.
#'
#' @section Arrays:
#' Put the examples in the first dimension, and the other dimensions in the
#' order that the model was trained with. R's `x[n, c, h, w]` is Python's
#' `x[n-1, c-1, h-1, w-1]`. Results have the examples first too. Ids, such as
#' those of tokens, go to the model as they are, so count them from 0.
#'
#' A plain vector is one example, or many if the model takes one number. Among
#' several inputs, one that takes a single number, such as a temperature, may be
#' given once for all the examples. An output that the model flattens over its
#' examples comes back with a row for each.
#'
#' A number that is too large or too small for single precision, and so becomes
#' infinite or zero, gives a `ferry_warning_precision`.
#'
#' @section Columns:
#' If the model knows its columns' names, from a formula, a recipe or
#' [ferry_annotate()], they are matched by name, and other columns are ignored.
#' You may give a factor as a factor or as text. A level that the model has not
#' seen gives `NA` for its row, and one `ferry_warning_levels` for the call. See
#' [as_ferry()] for more on formulas.
#'
#' A model with an input for each column, as a scikit-learn pipeline has, takes
#' them by name. `Sepal.Length` is found for `Sepal_Length`, which is how
#' skl2onnx spells it. An input of strings takes characters in any encoding, or
#' a factor. Numbers are never taken for strings, nor factors for numbers.
#'
#' @section Missing values:
#' Some models have a rule for a missing value: an imputer, a tree that knows
#' which branch to take, or a test for `NaN`. If every layer that reads a column
#' has such a rule, the model gets that column's `NA`s. For strings and
#' integers, which have no `NaN`, it gets the value that its imputer replaces,
#' or scikit-learn's category for missing values. Any other `NA` gives `NA` for
#' its row.
#'
#' @section Text:
#' A model with a tokeniser (see [ferry_annotate()]) takes a character vector in
#' any encoding, or a data frame with a column of texts or a pair of them. Texts
#' that are too long are truncated, with one `ferry_warning_truncation`.
#'
#' Some models answer for each token, such as those that find names. Their
#' output is as long as the longest text, with `NA` past the end of the others.
#' For these, `type = "class"` gives a data frame with a row for each labelled
#' stretch of text: the `.row` that it is in, its `.start` and `.end`
#' characters, and its `.text`, `.class` and `.prob`. Neighbouring tokens of one
#' class are joined, unless a label that starts with `B-` begins a new stretch.
#' Tokens labelled `O`, for "none", are left out.
#'
#' @section Images:
#' A model with an `image` annotation takes paths of PNG and JPEG files, their
#' bytes as a raw vector or a list of them, magick images, or a data frame with
#' a column of any of these. Files and bytes are decoded in another process, by
#' the png and jpeg packages. An image that cannot be read gives `NA` for its
#' row, and one `ferry_warning_image`.
#'
#' @param object A model from [ferry_load()] or [as_ferry()].
#' @param newdata,new_data A numeric array, matrix, vector or data frame; texts;
#'   or paths of image files. For a model with several inputs, a named list of
#'   arrays. Give it by either name.
#' @param type What to return:
#'   * `"raw"`: the model's own output, or a named list if it has several. That
#'     is a regression's predictions, an embedding model's embeddings, or a
#'     classifier's scores, which need not be probabilities.
#'   * `"prob"`: a matrix of probabilities, with a column for each class. It is
#'     an error for a classifier that has only margins or votes.
#'   * `"class"`: a factor with the likeliest class, or the first of those that
#'     tie. If the model outputs a label of its own, you get that label.
#'   * `"response"`: `"prob"` if the model knows its classes and has their
#'     probabilities, and else `"raw"`.
#' @param ... Must be empty.
#' @param batch_size The most rows to run at once. Leave it `NULL`, which is
#'   usually fastest. It changes answers by rounding at most. It has no effect
#'   on a model whose file fixes the batch size, or on one that needs a trial
#'   (see "Rows") if all the rows fit in memory.
#' @param timeout The seconds to allow for the whole call.
#' @param top How many of the likeliest classes to list for each example.
#'   Whatever the `type`, the result is then a data frame with the columns
#'   `.row` (which example), `.rank`, `.class` and `.prob`.
#' @returns See `type`. Row names are kept.
#' @seealso [ferry_submit()] to predict in the background,
#'   [augment()][augment.ferry_model()] to add predictions to the data,
#'   [ferry_run()] for inputs or outputs that have no axis of examples,
#'   and [ferry-conditions].
#' @export
#' @examples
#' test <- readRDS(ferry_example("fashion-test"))
#' model <- ferry_load(ferry_example("fashion")) |>
#'   ferry_annotate(classes = levels(test$labels))
#'
#' classes <- predict(model, test$images, type = "class")
#' mean(classes == test$labels)
#'
#' first <- test$images[1:2, , , , drop = FALSE]
#' round(predict(model, first, type = "prob"), 3)
#' predict(model, first, top = 3)
predict.ferry_model <- function(
  object,
  newdata,
  type = "raw",
  ...,
  batch_size = NULL,
  timeout = Inf,
  top = NULL,
  new_data
) {
  check_no_dots(...)
  check_model(object)
  type <- answer_type(type, object)
  if (!missing(new_data)) {
    newdata <- renamed_data(new_data, missing(newdata))
  }
  check_count(batch_size)
  task <- new_task("Can't predict.", timeout)
  if (is.null(top)) {
    return(predict_data(object, newdata, type, batch_size, task)[[1]])
  }
  type <- top_type(top)
  as_ranking(predict_data(object, newdata, type, batch_size, task)[[1]])
}

knows_classes <- function(model) !is.null(model$annotations[["classes"]])

# A classifier may have nothing but labels and margins.
gives_probabilities <- function(model, call) {
  if (!knows_classes(model) || is_link_stated(model$annotations)) {
    return(knows_classes(model))
  }
  task <- new_task("Can't predict.", frame = call)
  !lacks_probabilities(description_of(model, task), model$annotations)
}

# What a user's `type` asks of this model.
answer_type <- function(type, model, call = caller_env()) {
  check_choice(type, c("raw", "prob", "class", "response"), call = call)
  if (type != "response") {
    type
  } else if (gives_probabilities(model, call)) {
    "prob"
  } else {
    "raw"
  }
}

# The types of the columns that are added to a table.
column_types <- function(type, model, call = caller_env()) {
  if (!is.null(type)) {
    answer_type(type, model, call)
  } else if (knows_classes(model)) {
    c("class", if (gives_probabilities(model, call)) "prob")
  } else {
    "raw"
  }
}

# tidymodels' name for `newdata`.
renamed_data <- function(new_data, is_alone, call = caller_env()) {
  if (!is_alone) {
    message <- "Give {.arg newdata} or {.arg new_data}, and not both."
    abort_ferry("input", message, call = call)
  }
  new_data
}

# Gives a list with a result for each of `types`.
predict_data <- function(
  model,
  newdata,
  types,
  batch_size,
  task,
  inputs = inputs_of(model, task, session),
  may_divide = TRUE
) {
  # Each `$` on a classed list looks for a method first.
  model <- unclass(model)
  session <- session_of(model)
  size <- if (may_divide && !missing(newdata) && !is.numeric(newdata)) {
    rows_per_chunk(newdata, inputs, batch_size)
  }
  if (!is.null(size)) {
    one <- \(x) predict_data(model, x, types, batch_size, task, inputs, FALSE)
    rows <- encoder_for(newdata, inputs[[1]])$by_row(newdata, inputs[[1]], task)
    return(in_chunks(rows, size, one, task))
  }
  arrays <- encode(inputs, newdata, task)
  call <- submit(model, arrays, task, types, batch_size, session = session)
  answer <- collect(call, task)
  decode(answer, task)
}
