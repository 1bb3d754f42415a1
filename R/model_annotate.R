#' Attach facts to a model
#'
#' Annotations say what a model's inputs and outputs mean. They are used by
#' [predict()][predict.ferry_model()], and saved by [ferry_save()]. An argument
#' that is left out keeps its value, and `NULL` clears it.
#'
#' @inheritParams ferry_save
#' @param features The names of the input's columns, in the model's order.
#'   For several inputs, a list of such names that is named by them. An input
#'   that it leaves out takes the column of its own name.
#' @param classes The names of the classes, in the order of the output's
#'   columns. A model with one column has two classes, and scores the second.
#'   Without names, classes are `"1"` to `"k"`. Names that repeat go through
#'   [make.unique()], so that a second `"crane"` is `"crane.1"`.
#' @param center,scale The model is given `(x - center) / scale`, computed in
#'   double precision. Each is one number, one for each feature or channel, or
#'   an array that stretches to the shape of one example. Named values are
#'   matched to `features`.
#' @param input_shape The shape of one example, or a named list of them for
#'   several inputs.
#' @param output The name or number of the output that holds the class scores.
#' @param link What turns scores into probabilities: `"softmax"`, `"sigmoid"`,
#'   `"identity"` or `"auto"`. That is identity if the layers keep the output
#'   between 0 and 1, as a softmax or a mean of sigmoids does, and otherwise
#'   softmax, or sigmoid for one column. `print()` shows which. An output that
#'   is only built as probabilities are, such as a sum of some, is taken as it
#'   is too, and a value outside 0 to 1 is then an error.
#' @param image How to turn images into examples: a list with any of the
#'   following, so that `list()` takes every default. `center` and `scale` apply
#'   afterwards.
#'   * `size`: the height and width. By default the model's own.
#'   * `resize`: `"stretch"` to that size, or `"crop"` the centre after resizing
#'     in proportion. Both smooth as they shrink.
#'   * `filter`: `"bilinear"`, or `"bicubic"`, which gives Pillow's pixels.
#'   * `shorter_side`: to crop, what the shorter side is first resized to. By
#'     default the image just covers `size`.
#'   * `stretch_to`: to crop, a height and width to stretch to first instead.
#'   * `convention`: whose rounding to follow. With `"torchvision"`, the
#'     default, a crop's margins are rounded and bilinear pixels are not. With
#'     `"transformers"`, margins are rounded down, and pixels are Pillow's.
#'   * `channels`: `"rgb"`, `"bgr"`, `"grey"` or `"rgba"`. By default, as many
#'     as the model takes. Transparency is dropped unless it is asked for.
#'   * `layout`: `"channels_first"` or `"channels_last"`.
#'   * `range`: the values for black and white, by default `c(0, 1)`.
#'   * `orient`: whether first to turn and flip each image as its EXIF data say,
#'     as cameras expect. By default `FALSE`.
#'   * `column`: the column of a data frame or data set that holds the paths or
#'     the encoded images. By default the only one that could, or else the one
#'     called `image`, `path` or `file`.
#' @param text How to turn texts into token ids: the path of a Hugging Face
#'   `tokenizer.json` or `vocab.txt`, or of their folder, or else a list with
#'   any of the following. Without a `tokenizer`, the list changes the settings
#'   that the model has.
#'   * `tokenizer`: such a path. The tokeniser is copied into the model. It may
#'     be WordPiece, BPE or Unigram, and any part that ferry lacks is refused by
#'     name.
#'   * `max_length`: the most tokens for one example, special ones included. By
#'     default, what the tokeniser's folder states, or else 512.
#'   * `column`: the column of a data frame or file that holds the texts, or two
#'     for pairs. By default `text`, with `text_pair` if there is one, or else
#'     the only column of text. A cross-encoder takes the only two, in order.
#'
#'   The model must have one input, for the ids, or inputs named `input_ids`,
#'   `attention_mask` and perhaps `token_type_ids`.
#' @returns The annotated model, which shares its worker with `model`.
#' @export
#' @examples
#' test <- readRDS(ferry_example("fashion-test"))
#' model <- ferry_load(ferry_example("fashion")) |>
#'   ferry_annotate(classes = levels(test$labels), input_shape = c(1, 28, 28))
#' head(predict(model, test$images, type = "class"))
ferry_annotate <- function(
  model,
  ...,
  features,
  classes,
  center,
  scale,
  input_shape,
  output,
  link,
  image,
  text
) {
  check_no_dots(...)
  check_model(model)
  task <- new_task("Can't annotate the model.")
  frame <- current_env()
  given <- Filter(
    \(name) !eval(call("missing", as.name(name)), frame),
    intersect(names(annotation_readers()), ls(frame))
  )
  facts <- mget(given, frame)
  if (!is.null(facts[["text"]])) {
    facts$text <- with_tokenizer_read(facts$text, model, task)
  }
  description <- description_of(model, task)
  model$annotations <- annotate(model$annotations, facts, description, task)
  if (!is.null(facts[["input_shape"]])) {
    place(model, task)
  }
  with_version(model)
}
