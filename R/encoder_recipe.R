# Columns that go through the preprocessing of a workflow, a parsnip fit or a
# caret model. A recipe has:
#   columns   that it takes from the data
#   optional  columns that take the place of a formula's constants, if given
#   steps     as R/recipe_kinds.R describes them, each with a `label` to print
#   outputs   the columns that the graph receives, in order

recipe_encoder <- function(recipe) {
  new_encoder(
    encode = function(data, input, task) {
      encode_recipe(recipe, as_named_frame(data, task), input, task)
    },
    feed = function(shard, others, inputs, task) {
      recipe_feed(recipe, c(shard$names, others$partitions))
    },
    encode_span = function(span, feed, inputs, task) {
      table <- span$values$Slice(span$first, span$rows)
      frame <- formula_frame(table, recipe_readings(recipe), feed$labels)
      encode(inputs, frame, task)
    },
    columns = \() recipe$columns,
    check = \(example, task) check_feature_count(recipe$outputs, example, task),
    describe = function() {
      labels <- rle(vapply(recipe$steps, \(step) step$label, ""))$values
      c(
        Columns = format_names(recipe$columns, most = 4),
        Steps = toString(encodeString(labels))
      )
    },
    requires = \() c("recipe", design_requirements(recipe_readings(recipe))),
    is_exported = FALSE
  )
}

encode_recipe <- function(recipe, frame, input, task) {
  used <- c(recipe$columns, intersect(recipe$optional, names(frame)))
  columns <- as.list(frame)[match_columns(names(frame), used, task)]
  rows <- .row_names_info(frame, 2L)
  data <- formula_data(NULL, rows, isTRUE(attr(frame, "ferry_file")), task)
  data$is_missing <- logical(rows)
  for (step in recipe$steps) {
    columns[step$to] <- run_step(step, columns, data)
  }
  warn_of_levels(data)
  if (length(data$emptied) > 0) {
    lines <- c(
      "Levels that the model has not seen are taken to be missing.",
      bullets("!", data$emptied)
    )
    rlang::warn(lines, class = "ferry_warning_levels", call = task$frame)
  }
  blocks <- step_numbers(columns[recipe$outputs], data)
  array <- blocks_as_examples(blocks, frame, input$expected)
  array$is_missing <- if (any(data$is_missing)) data$is_missing
  array
}

run_step <- function(step, columns, data) {
  given <- intersect(design_columns(step[["design"]], "name"), names(columns))
  inputs <- columns[c(step$from, setdiff(given, step$from))]
  results <- step_kinds[[step$kind]]$run(inputs, step, data)
  if (length(results) != length(step$to)) {
    abort_task(
      data$task,
      x = paste(
        "From {format_names(step$from)}, the recipe makes {length(results)}",
        "column{?s}, but the model was fitted with {length(step$to)}."
      )
    )
  }
  results
}

# A design whose variables read every column as the recipe does. It is never
# worked out, but tells a file's reader which columns hold labels.
recipe_readings <- function(recipe) {
  of_step <- \(step) step_kinds[[step$kind]]$variables(step)
  variables <- unlist(lapply(recipe$steps, of_step), recursive = FALSE)
  written <- unlist(lapply(recipe$steps, \(step) step$to))
  list(
    variables = c(variables, plain_variables(setdiff(recipe$outputs, written)))
  )
}

recipe_feed <- function(recipe, present) {
  feed <- formula_feed(recipe_readings(recipe), present)
  feed$inputs <- c(recipe$columns, intersect(recipe$optional, present))
  feed$labels <- intersect(feed$labels, feed$inputs)
  feed$ranked <- intersect(feed$ranked, feed$inputs)
  feed
}

read_recipe <- function(x, description, annotations, task) {
  refuse <- \() abort_task(task, x = "Its recipe is not one that ferry wrote.")
  read_names <- function(names) {
    if (length(names) > 0 && !are_labels(names)) {
      refuse()
    }
    if (!all(nzchar(names))) {
      refuse()
    }
    as.character(names)
  }
  read_step <- function(step) {
    is_known <- is.list(step) &&
      rlang::is_string(step[["kind"]], names(step_kinds)) &&
      rlang::is_string(step[["label"]])
    if (!is_known) {
      refuse()
    }
    step[["design"]] <- if (step$kind == "design") {
      read_design(step[["design"]], description, annotations, task)
    }
    kind <- step_kinds[[step$kind]]
    step$from <- read_names(step[["from"]])
    step$to <- read_names(step[["to"]])
    given <- intersect(kind$numbers, names(step))
    step[given] <- lapply(step[given], \(x) stored_numbers(x) %||% refuse())
    is_valid <- length(step$to) > 0 && !anyDuplicated(step$to)
    if (is_valid && kind$is_valid(step)) step else refuse()
  }
  if (!is.list(x) || !is.list(x[["steps"]])) {
    refuse()
  }
  recipe <- list(
    columns = read_names(x[["columns"]]),
    optional = read_names(x[["optional"]]),
    steps = lapply(unname(x[["steps"]]), read_step),
    outputs = read_names(x[["outputs"]])
  )
  taken <- c(recipe$columns, recipe$optional)
  needed <- needed_columns(recipe$steps, recipe$outputs)
  if (anyDuplicated(taken) || !all(needed %in% recipe$columns)) {
    refuse()
  }
  recipe
}

# In a file, an infinity or NaN is text. NULL if these are not numbers.
stored_numbers <- function(x) {
  is_number <- function(value) {
    length(value) == 1 &&
      (is.numeric(value) || rlang::is_string(value, c("inf", "-inf", "nan")))
  }
  if (is.numeric(x)) {
    as.double(x)
  } else if (length(x) > 0 && all(vapply(x, is_number, NA))) {
    vapply(x, as.double, 0, USE.NAMES = FALSE)
  }
}

# The columns that must be there before some steps, for those `wanted` after.
needed_columns <- function(steps, wanted) {
  before <- \(step, wanted) union(step$from, setdiff(wanted, step$to))
  Reduce(before, steps, wanted, right = TRUE)
}
