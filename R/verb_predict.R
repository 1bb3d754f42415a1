#' Predict with a model
#'
#' Runs the examples in `newdata` through the model, in batches that fit in
#' memory. As many rows come out as went in, in order. A row with `NA` gives
#' `NA`, and disturbs no other, unless the model says what to do with it.
#'
#' @section Rows:
#' An answer must not depend on the other rows, or on how many there are. ferry
#' follows the examples through the layers, with one of three outcomes:
#'
#' * They are independent, as in nearly every network, and are batched freely.
#' * They mix, as in a softmax along the first axis or a division by the number
#'   of rows. The model is refused; use [ferry_run()].
#' * The layers cannot tell, as when rows are sorted and sorted back. The model
#'   then goes on trial: some of the rows are also run alone, reordered and in
#'   other batches, and it is refused if their answers move. A trial can miss,
#'   so all the rows run at once if memory allows. [ferry_status()] says why.
#'
#' A dynamically quantised model takes its scales over a whole batch, so its
#' answers move with the other rows by quantisation noise, often a few percent.
#' That is accepted. `batch_size = 1` gives each row scales of its own.
#'
#' @section Random numbers:
#' A model that draws random numbers, or drops out as in training, follows
#' [set.seed()], whatever seed its file has. That holds in [ferry_run()],
#' [ferry_submit()] and [ferry_score()] too, though not on Spark. Each call, and
#' each row, gets new numbers. Other models leave R's generator alone.
#'
#' @section Arrays:
#' Examples are on the first axis, in and out. `x[n, c, h, w]` is the element
#' that Python calls `x[n-1, c-1, h-1, w-1]`; layout is never guessed. Index
#' values, such as token ids, are never shifted.
#'
#' A plain vector is one example, or many if the model takes one number. Among
#' several inputs, one that takes a single number, such as a temperature, may be
#' given once for all the examples. An output that the model flattens over its
#' examples comes back with a row for each.
#'
#' A finite number that single precision turns into infinity or zero gives a
#' `ferry_warning_precision`.
#'
#' @section Columns:
#' If the model knows its features (see [ferry_annotate()]) or came from a
#' formula, named columns are matched by name, and others are ignored. A
#' formula's factors match factor and character columns by label. A level that
#' the model has not seen gives `NA` for its row, and one
#' `ferry_warning_levels`. See [as_ferry()] for more on formulas.
#'
#' A model with an input for each column, as a scikit-learn pipeline has, takes
#' them by name. `Sepal.Length` is found for `Sepal_Length`, which is how
#' skl2onnx spells it. An input of strings takes characters in any encoding, or
#' a factor. Numbers are never taken for strings, nor factors for numbers.
#'
#' @section Missing values:
#' A column's `NA` reaches the model if all that reads the column says what
#' becomes of it: an imputer, a tree with a direction for missing values, or a
#' test for `NaN`. For strings and integers, it becomes the value that their
#' imputer replaces, or scikit-learn's category for missing values. Any other
#' `NA` gives `NA` for its row.
#'
#' @section Text:
#' A model with a tokeniser (see [ferry_annotate()]) takes a character vector in
#' any encoding, or a data frame with a column of texts or a pair of them. Texts
#' that are too long are truncated, with one `ferry_warning_truncation`.
#'
#' An output with a place for each token is as long as the longest text, with
#' `NA` past the end of the others. For such scores, `"class"` gives a data
#' frame of spans: the `.row`, the `.start` and `.end` characters, and their
#' `.text`, `.class` and `.prob`. Neighbouring tokens of a class make one span,
#' unless a label that starts with `B-` begins another, and `O` is left out.
#'
#' @section Images:
#' A model with an `image` annotation takes paths of PNG and JPEG files, their
#' bytes as a raw vector or a list of them, magick images, or a data frame with
#' a column of any of these. Files and bytes are decoded in another process, by
#' the png and jpeg packages. An image that cannot be read gives `NA` for its
#' row, and one `ferry_warning_image`.
#'
#' @param object A model from [ferry_load()].
#' @param newdata,new_data A numeric array, matrix, vector or data frame; texts;
#'   or paths of image files. For a model with several inputs, a named list of
#'   arrays. Give it by either name.
#' @param type What to return:
#'   * `"raw"`: the model's output, or a named list if it has several.
#'   * `"prob"`: a matrix with a column for each class.
#'   * `"class"`: a factor with every class as a level. Ties take the first.
#'     A classifier that gives its own labels is followed, even where that is
#'     not the most probable class. If it has only margins or votes, `"prob"`
#'     is refused.
#'   * `"response"`: `"prob"` if the model knows its classes and has their
#'     probabilities, and else `"raw"`.
#' @param ... Must be empty.
#' @param batch_size The most rows to run at once. It changes answers by
#'   rounding at most. `NULL` is usually fastest on a CPU, where each thread
#'   can then take rows of its own. A model with a fixed batch always runs at
#'   its own size, and one on trial runs all the rows at once if they fit.
#' @param timeout The seconds to allow for the whole call.
#' @param top A number of classes. Whatever the `type`, the result is then a
#'   data frame with that many rows for each example, or one for each class if
#'   there are fewer: its `.row`, and the `.rank`, `.class` and `.prob`.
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
