#' Predict with a model
#'
#' Runs the examples in `newdata` through the model, in batches that fit in
#' memory. As many rows come out as went in, in order. A row with `NA` gives
#' `NA`, and disturbs no other. A model that combines its examples, as a
#' softmax along the first axis does, is refused; use [ferry_run()].
#'
#' @section Arrays:
#' Examples are on the first axis, in and out. `x[n, c, h, w]` is the element
#' that Python calls `x[n-1, c-1, h-1, w-1]`; layout is never guessed. Index
#' values, such as token ids, are never shifted.
#'
#' A plain vector is one example, or many if the model takes one number. If the
#' model knows its features (see [ferry_annotate()]), named columns are matched
#' to them, and others are ignored.
#'
#' @param object A model from [ferry_load()].
#' @param newdata A numeric array, matrix, vector or data frame. For a model
#'   with several inputs, a named list of them.
#' @param type What to return:
#'   * `"raw"`: the model's output, or a named list if it has several.
#'   * `"prob"`: a matrix with a column for each class.
#'   * `"class"`: a factor with every class as a level. Ties take the first.
#' @param ... Must be empty.
#' @param batch_size The most rows to run at once. It changes answers by
#'   rounding at most. A model with a fixed batch always runs at its own size.
#' @param timeout The seconds to allow for the whole call.
#' @returns See `type`. Row names are kept.
#' @seealso [ferry_run()] for inputs or outputs that have no axis of examples,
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
predict.ferry_model <- function(
  object,
  newdata,
  type = "raw",
  ...,
  batch_size = NULL,
  timeout = Inf
) {
  check_no_dots(...)
  check_model(object)
  check_choice(type, c("raw", "prob", "class"))
  check_count(batch_size)
  task <- new_task("Can't predict.", timeout)
  arrays <- examples_for(object, newdata, task)
  row_names <- arrays[[1]]$row_names
  with_recovery(object, task, function() {
    plan <- plan_rows(object, task, arrays, batch_size)
    run <- \(...) run_planned(object, task, plan, arrays, by_rows = TRUE, ...)
    if (type == "raw") {
      results <- run(row_names = row_names)
      return(if (length(results) == 1) results[[1]] else results)
    }
    # Checked before the run, which may be long.
    description <- description_of(object, task)
    scoring <- class_scoring(description, object$annotations, plan, task)
    scores <- run(copies = scoring_copies(scoring, type))[[scoring$output]]
    classify(scores, scoring, type, row_names)
  })
}
