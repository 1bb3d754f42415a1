#' Data to train on
#'
#' [ferry_train()] takes data in memory, or files of any size. It shuffles all
#' the rows for each epoch, so it does no harm if files are sorted by class.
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
#' * `x` is a folder of images, with a subfolder for each class, as in
#'   `photos/cats/1.jpg`. Deeper folders do not change the class, and no
#'   `outcome` is needed.
#'
#' A share for `validation` is drawn evenly from first row to last, so even a
#' file that is sorted by class gives each class its share. Separate validation
#' data may be in another of these forms, with their columns in any order.
#'
#' @section Classes or numbers:
#' ferry must decide whether your outcome is classes or numbers. To leave no
#' doubt, give classes as a factor, or state the `loss`.
#'
#' * Factors, text and logical values are classes. If the model knows them all,
#'   they are matched by name. Otherwise they are new classes, in the order of
#'   their levels, or else sorted.
#' * Arrays, and numbers with fractions, are numbers. Columns that are named for
#'   the model's classes may be in any order.
#' * A CSV or TSV file's column is numbers if all of it can be read as numbers.
#' * Text that looks like quantities, as `1,250.5` and `12.5 kg` do, is an error
#'   unless the `loss` is `"cross_entropy"`.
#'
#' Whole numbers could be either. For a model with `k` classes or outputs, the
#' first of these rules that fits decides.
#'
#' 1. With `loss = "mse"` or `"mae"`, they are numbers.
#' 2. With no `loss`, they are numbers for a model that has one output and no
#'    named classes, unless it gives a probability and they are 0 and 1.
#' 3. If all are names of the model's classes, they are matched by name.
#' 4. If they lie from 0 to `k - 1`, and some are in the upper half of that
#'    range, they are the model's classes, counted from 0.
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
#' A row of totals is not left out. If a CSV or TSV file's last outcome is the
#' sum of its others, a `ferry_warning_totals` names the file.
#'
#' @section Augmenting images:
#' `"flip"` mirrors half of the images from left to right. `"crop"` moves each
#' image's window by up to an eighth of its height and width, and repeats the
#' edge in the gap. Both are drawn anew for each epoch, and never for
#' validation. An outcome with the image's height and width, such as a mask,
#' moves with it. Other outcomes, such as the corners of a box, do not.
#'
#' To augment an array, ferry must know which dimension has the colour channels.
#' It goes by the model's `image` annotation. Without one, it takes whichever of
#' an example's first and last dimensions has a length of 4 or less, and exactly
#' one of them must.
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
