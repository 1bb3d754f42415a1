#' Attach facts to a model
#'
#' A model's file often leaves out what you need to use it: the names of its
#' columns and classes, or how to prepare a photo or a text. Add those facts
#' here, as *annotations*. [predict()][predict.ferry_model()] then uses them,
#' and [ferry_save()] keeps them.
#'
#' An argument that you leave out keeps its value, and `NULL` clears it.
#'
#' @inheritParams ferry_save
#' @param features The names of the input's columns, in the model's order.
#'   For several inputs, a list of such names that is named by them. An input
#'   that it leaves out takes the column of its own name.
#' @param classes The names of the classes, in the order of the output's
#'   columns. A model with one column has two classes, and scores the second.
#'   Without names, classes are `"1"` to `"k"`. Names that repeat go through
#'   [make.unique()], so that a second `"crane"` is `"crane.1"`.
#' @param center,scale How the data were standardised for training. The model is
#'   given `(x - center) / scale`, computed in double precision. Each is one
#'   number, one for each feature or colour channel, or an array that can be
#'   repeated to fill one example. Named values are matched to `features`.
#' @param input_shape The shape of one example, or a named list of them for
#'   several inputs.
#' @param output The name or number of the output that holds the class scores.
#' @param link How to turn the model's scores into probabilities: `"softmax"`,
#'   `"sigmoid"`, `"identity"` (they are probabilities already) or `"auto"`.
#'   `print()` shows which is used.
#'
#'   `"auto"` chooses `"identity"` if the last layers keep the output between 0
#'   and 1, as a softmax does. It also does so if they combine probabilities,
#'   say by adding them; a value outside 0 to 1 is then an error. Otherwise it
#'   chooses `"softmax"`, or `"sigmoid"` for one column.
#' @param image How to prepare image files, which must match how the model's
#'   training images were prepared; see `vignette("images")`. It is a list with
#'   any of the following, and `list()` takes every default. `center` and
#'   `scale` apply afterwards.
#'   * `size`: the height and width. By default the model's own.
#'   * `resize`: `"stretch"` to that size, or `"crop"` to keep the proportions
#'     and cut out the centre.
#'   * `filter`: how to resample: `"bilinear"`, or `"bicubic"` as Python's
#'     Pillow does it. Both smooth an image as they shrink it.
#'   * `shorter_side`: before a crop, resize until the shorter side has this
#'     many pixels. By default, until the image just covers `size`.
#'   * `stretch_to`: before a crop, stretch to this height and width instead.
#'   * `convention`: which Python library's rounding to copy. `"torchvision"`,
#'     the default, rounds a crop's margins and leaves bilinear pixels as they
#'     are. `"transformers"` rounds margins down, and gives Pillow's pixels.
#'   * `channels`: `"rgb"`, `"bgr"`, `"grey"` or `"rgba"`. By default, as many
#'     as the model takes. Transparency is dropped unless it is asked for.
#'   * `layout`: `"channels_first"` or `"channels_last"`.
#'   * `range`: the values for black and white, by default `c(0, 1)`.
#'   * `orient`: whether to turn each photo the right way up, as its camera
#'     recorded in the EXIF data. By default `FALSE`.
#'   * `column`: the column of a data frame or data set that holds the paths or
#'     the encoded images. By default the only one that could, or else the one
#'     called `image`, `path` or `file`.
#' @param text The model's *tokeniser*, which splits texts into the numbered
#'   pieces that it reads. A Hugging Face model has one already. Give the path
#'   of a `tokenizer.json`, a `vocab.txt` or their folder, or a list with any of
#'   the following. A list without `tokenizer` changes only those settings.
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
