#' Find the bundled examples
#'
#' * `"blocks"` is a Torch7 file with CUDA tensors: a tiny residual network that
#'   was never trained. It takes arrays of shape `n x 2 x 9 x 10`.
#' * `"fashion"` is a checkpoint that MXNet 1.9.1 wrote: a small convolutional
#'   network that sorts pictures of clothes into ten classes. It takes arrays
#'   of shape `n x 1 x 28 x 28`, with pixels from 0 to 255.
#' * `"fashion-test"` is an RDS file with a list of 100 test `images`, their
#'   true `labels`, and the probabilities that `mxnet` itself gave for them.
#' * `"passengers"` is an ONNX file of a scikit-learn pipeline, fitted to
#'   made-up data. It takes a data frame; see `vignette("models")`.
#' * `"stripes"` is a Keras file: a tiny network that tells whether a stripe
#'   runs across an image or down it. It takes arrays of shape `n x 8 x 8 x 1`.
#'
#' @param name An example's name, or `NULL` to list them.
#' @returns A path, or the names of all examples.
#' @source The images and their labels are from Fashion-MNIST, by Han Xiao,
#'   Kashif Rasul and Roland Vollgraf; copyright 2017 Zalando SE, MIT licence.
#' @export
#' @examples
#' ferry_example()
#'
#' test <- readRDS(ferry_example("fashion-test"))
#' model <- ferry_load(ferry_example("fashion"))
#' max(abs(predict(model, test$images) - test$mxnet))
ferry_example <- function(name = NULL) {
  files <- c(
    blocks = "blocks.t7",
    fashion = "fashion",
    "fashion-test" = "fashion-test.rds",
    passengers = "passengers.onnx",
    stripes = "stripes.keras"
  )
  if (is.null(name)) {
    return(names(files))
  }
  check_choice(name, names(files))
  file.path(system.file("extdata", package = "ferry"), files[[name]])
}
