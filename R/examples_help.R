#' Data to train on
#'
#' [ferry_train()] takes data in memory, and files of any size. Either way it
#' uses little memory of its own, and each epoch's order is a shuffle of all the
#' rows, so files that are sorted by class mix fully.
#'
#' @section Forms:
#' * `x` is whatever [predict()][predict.ferry_model()] takes, and `y` has a row
#'   for each example. Texts and images' paths always come with a `y`.
#' * `x` is a data frame, and `outcome` names one of its columns, or several
#'   columns of numbers. A column of lists holds a tensor in each row, as it
#'   does in a file.
#' * `x` is one string with no `y`: a file, folder, glob or `s3://` URI, which
#'   is read as [ferry_score()] reads it. `outcome` names a column or a
#'   partition. A damaged file is an error.
#' * `x` is a folder of images, with a folder for each class. The topmost folder
#'   counts, and no `outcome` is needed.
#'
#' A share for `validation` is drawn evenly from first row to last, so it has a
#' sorted file's classes in proportion. A second data set may be in another form
#' than the first, and have the same columns in another order.
#'
#' @section Classes or numbers:
#' Factors, text and logical values are classes. If all are among the model's
#' classes, they are matched by name. Otherwise they are new classes, in the
#' order of their levels, or else sorted. Arrays, and numbers with fractions,
#' are numbers. A text file's column is numbers if all of it can be. Text that
#' looks like quantities, as `1,250.5` and `12.5 kg` do, is an error unless the
#' `loss` is `"cross_entropy"`. Columns that are named for the model's classes
#' may be in any order.
#'
#' Whole numbers follow the first rule that fits, for a model with `k` classes
#' or outputs. They are never shifted.
#'
#' 1. With `loss = "mse"` or `"mae"`, they are numbers.
#' 2. With no `loss`, they are numbers for a model that has one output and no
#'    named classes, unless it gives a probability and they are 0 and 1.
#' 3. If all are names of the model's classes, they are matched by name.
#' 4. If they lie from 0 to `k - 1`, and reach the upper half, they count the
#'    model's classes from 0.
#' 5. If they run without a gap from 0 or 1, or the `loss` is
#'    `"cross_entropy"`, they are the names of new classes.
#' 6. Anything else is an error, which asks for the `loss`.
#'
#' @section Rows that are left out:
#' A row with no outcome is left out, and so is one with `NA` in an input,
#' unless the model says what to do with missing values. One
#' `ferry_warning_rows` counts them. A `ferry_warning_image` names the images
#' that could not be read. Batches stay full.
#'
#' @section Augmenting images:
#' `"flip"` mirrors half of the images from left to right. `"crop"` moves each
#' image's window by up to an eighth of its height and width, and repeats the
#' edge in the gap. Both are drawn anew for each epoch, and never for
#' validation. An outcome with the image's height and width, such as a mask,
#' moves with it. Other outcomes, such as the corners of a box, do not.
#'
#' An array's layout is that of the model's `image` annotation. Without one,
#' just one of an example's first and last axes must be as short as 4, and that
#' has the channels.
#'
#' @section Temporary files:
#' The rows are encoded once, into files in [tempdir()] that are deleted when
#' the call ends. Images are decoded while the model trains, and kept there too
#' if there is room. The files take at most `options(ferry.spill_bytes)`, which
#' is by default half of the free space, and one chunk of rows more.
#'
#' Data that do not fit give the same batches, but more slowly, since the source
#' is then read again for each part of an epoch that does fit. If that folder is
#' small, or lies in memory, start R with `TMPDIR` on a large disk.
#'
#' @name ferry-training-data
#' @seealso [ferry_sample()], to train on a part of a source.
#' @examples
#' model <- as_ferry(lm(mpg ~ wt + hp, mtcars))
#' tuned <- ferry_train(
#'   model,
#'   mtcars,
#'   outcome = "mpg",
#'   loss = "mae",
#'   validation = 0.25,
#'   epochs = 3
#' )
#' ferry_history(tuned)
NULL
