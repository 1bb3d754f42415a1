#' See how training went
#'
#' Gives the loss, which measures how wrong the model was, for each epoch of the
#' latest [ferry_train()] or [ferry_mlp()]. The history is saved with the model.
#' `vignette("training")` says how to read it.
#'
#' @param model A trained model.
#' @param x What `ferry_history()` gave.
#' @param ... For [graphics::matplot()].
#' @returns `ferry_history()` returns a data frame with a row for each `epoch`.
#'   It has the `loss`, and a metric: `accuracy` for classes, and for numbers
#'   whichever of `mae` and `mse` is not the loss. These are means over the
#'   epoch's rows as they were trained on, with any dropout and augmentation.
#'   With `validation`, each also has a column such as `validation_loss`,
#'   measured at the epoch's end. The attribute `"kept"` is the epoch whose
#'   weights the model has.
#'
#'   `plot()` draws a panel for each figure, and returns `x`, invisibly.
#' @export
#' @examples
#' set.seed(1)
#' model <- ferry_mlp(Species ~ ., iris, 8, epochs = 30, validation = 0.2)
#' history <- ferry_history(model)
#' tail(history, 3)
#' plot(history)
ferry_history <- function(model) {
  check_model(model)
  history <- model$annotations[["history"]]
  if (is.null(history)) {
    abort_ferry(
      "input",
      c(
        "This model has no history, since ferry has not trained it.",
        i = "Use the model that {.fn ferry_train} returns."
      )
    )
  }
  columns <- history$columns
  structure(
    list2DF(c(list(epoch = seq_along(columns$loss)), columns)),
    kept = as.integer(history$kept),
    class = c("ferry_history", "data.frame")
  )
}

#' @rdname ferry_history
#' @export
plot.ferry_history <- function(x, ...) {
  figures <- unique(sub("^validation_", "", setdiff(names(x), "epoch")))
  if (length(figures) > 1) {
    old <- graphics::par(mfrow = c(1, length(figures)))
    on.exit(graphics::par(old))
  }
  for (figure in figures) {
    plot_figure(x, figure, list(...))
  }
  invisible(x)
}

plot_figure <- function(history, figure, settings) {
  columns <- c(training = figure, validation = paste0("validation_", figure))
  columns <- columns[columns %in% names(history)]
  defaults <- list(
    x = history[["epoch"]] %||% seq_len(nrow(history)),
    y = as.matrix(history[columns]),
    type = if (nrow(history) > 30) "l" else "o",
    lty = 1:2,
    pch = 20,
    col = c("#0072B2", "#D55E00"),
    xlab = "epoch",
    ylab = figure
  )
  settings <- utils::modifyList(defaults, settings)
  do.call(graphics::matplot, settings)
  if (length(columns) > 1) {
    graphics::abline(v = attr(history, "kept"), col = "grey", lty = 3)
    graphics::legend(
      if (figure == "accuracy") "bottomright" else "topright",
      names(columns),
      col = settings$col,
      lty = settings$lty,
      bty = "n"
    )
  }
}

read_history <- function(x, description, annotations, task) {
  columns <- if (is.list(x) && is.list(x[["columns"]])) {
    lapply(x$columns, stored_numbers)
  }
  epochs <- length(columns[["loss"]])
  is_valid <- epochs > 0 &&
    all(lengths(columns) == epochs) &&
    length(x[["kept"]]) == 1 &&
    are_whole(x$kept, 1, epochs)
  if (!is_valid) {
    abort_task(task, x = "Its history is not one that ferry wrote.")
  }
  list(columns = columns, kept = as.double(x$kept))
}

# For print(). NULL without a history.
describe_history <- function(history) {
  if (!is.null(history)) {
    columns <- history$columns
    epochs <- length(columns$loss)
    losses <- columns[names(columns) %in% c("loss", "validation_loss")]
    losses <- vapply(losses, `[[`, 0, history$kept)
    toString(c(
      paste0(format_count(epochs), " epoch", if (epochs != 1) "s"),
      if (history$kept < epochs) paste("best", format_count(history$kept)),
      sprintf("%s %.3g", sub("_", " ", names(losses)), losses)
    ))
  }
}
