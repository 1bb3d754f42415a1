#' Time each layer of a model
#'
#' Finds out where a prediction's time goes. It predicts `newdata`, and says
#' where each layer ran and how long it took. Layers that ferry has merged into
#' one step count as one. A GPU is made to wait after each layer, so its total
#' is longer than a plain prediction's.
#'
#' @inheritParams ferry_save
#' @param newdata Data as for [predict()][predict.ferry_model()].
#' @param x The result of `ferry_profile()`.
#' @param ... Passed to [graphics::barplot()], or to [print()].
#' @returns A data frame with the columns `layer`, `operator`, `device`,
#'   `seconds` and `share`. Its last row is the time spent moving data, between
#'   R, the worker and the GPU. The plot shows the 20 slowest rows.
#' @seealso [ferry_verify()]
#' @export
#' @examples
#' model <- ferry_load(ferry_example("fashion"))
#' images <- readRDS(ferry_example("fashion-test"))$images
#' profile <- ferry_profile(model, images)
#' profile
#' plot(profile)
ferry_profile <- function(model, newdata) {
  check_model(model)
  task <- new_task("Can't profile the model.")
  arrays <- encode(inputs_of(model, task), newdata, task)
  if (rows_in(arrays) == 0) {
    abort_task(task, x = "{.arg newdata} has no rows to time.")
  }
  timed_run <- function() {
    collect(submit(model, arrays, task, profile = TRUE), task)$reply$layers
  }
  started <- steady_seconds()
  layers <- timed_run()
  # A first run pays for fresh memory, which would swamp a short one.
  if (steady_seconds() - started < 2) {
    layers <- suppressWarnings(
      timed_run(),
      c("ferry_warning_precision", "ferry_warning_truncation")
    )
  }
  profile <- layer_table(layers, "seconds")
  profile$share <- profile$seconds / sum(profile$seconds)
  structure(profile, class = c("ferry_profile", "data.frame"))
}

#' @rdname ferry_profile
#' @export
print.ferry_profile <- function(x, ...) {
  shown <- as.data.frame(x)
  if (is.numeric(x[["seconds"]])) {
    shown$seconds <- sprintf("%.6f", x$seconds)
  }
  if (is.numeric(x[["share"]])) {
    shown$share <- sprintf("%5.1f%%", 100 * x$share)
  }
  print(shown, right = FALSE, ...)
  invisible(x)
}

#' @rdname ferry_profile
#' @export
plot.ferry_profile <- function(x, ...) {
  slowest <- x[rev(utils::head(order(-x$seconds), 20)), ]
  labels <- paste(cli::ansi_strtrim(slowest$layer, 30), slowest$operator)
  devices <- factor(slowest$device, union("cpu", x$device))
  colours <- c("#E69F00", "#0072B2", "#999999")
  room <- max(graphics::strwidth(labels, "inches", cex = 0.8)) + 0.4
  margins <- replace(
    graphics::par("mai"),
    2,
    min(room, graphics::par("din")[[1]] * 0.6)
  )
  previous <- graphics::par(mai = margins)
  on.exit(graphics::par(previous))
  defaults <- list(
    height = 1000 * slowest$seconds,
    names.arg = labels,
    horiz = TRUE,
    las = 1,
    cex.names = 0.8,
    col = colours[devices],
    border = NA,
    xlab = "Milliseconds",
    main = "Time by layer"
  )
  do.call(graphics::barplot, utils::modifyList(defaults, list(...)))
  shown <- levels(devices) %in% devices
  graphics::legend(
    "bottomright",
    levels(devices)[shown],
    fill = colours[which(shown)],
    border = NA,
    bty = "n"
  )
  invisible(x)
}
