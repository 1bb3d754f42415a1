# Classifiers that give their own labels, as scikit-learn's do. Such a label
# need not be the best score's: a support vector machine counts votes.
# src/ops/classifier.h says what is known of them.

# As class_scoring(), with the `label` output and the `labels` that it can hold.
# NULL if the model has no such output, or the user has chosen other scores.
label_scoring <- function(description, annotations, plan, types, task) {
  known <- description$classifier
  chosen <- annotations[["output"]]
  is_own <- is.null(known$scores) || is.null(chosen) || chosen == known$scores
  if (is.null(known[["label"]]) || !is_own) {
    return(NULL)
  }
  annotations$classes <- annotations[["classes"]] %||% make_unique(known$labels)
  scoring <- if (all(types == "class")) {
    list(by_token = FALSE, classes = annotations$classes)
  } else {
    if (lacks_probabilities(description, annotations)) {
      abort_no_probabilities(task)
    }
    annotations$output <- chosen %||% known$scores
    class_scoring(description, annotations, plan, task)
  }
  check_class_count(scoring$classes, length(known$labels), task)
  # The importer states the link, and has not seen the scores.
  scoring$is_presumed <- identical(scoring$link, "identity")
  label <- match(known$label, names(description$outputs))
  if (prod(plan$outputs[[label]]$shape[-1]) == 1) {
    c(scoring, list(label = label, labels = known$labels))
  }
}

lacks_probabilities <- function(description, annotations) {
  known <- description$classifier
  !is.null(known) && is.null(known$scores) && !is_link_stated(annotations)
}

abort_no_probabilities <- function(task) {
  abort_task(
    task,
    x = "The model gives classes, but no probabilities.",
    i = paste(
      "Use {.code type = \"class\"}, or {.code type = \"raw\"} for any margins",
      "or votes that it has."
    )
  )
}

labels_as_classes <- function(values, scoring, row_names) {
  labels <- scoring$labels
  if (!is.character(values)) {
    labels <- suppressWarnings(as.double(labels))
  }
  structure(
    match(c(values), labels, incomparables = NA),
    names = row_names,
    levels = scoring$classes,
    class = "factor"
  )
}
