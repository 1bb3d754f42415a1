# The last step of a call: from the model's outputs to what the user asked for.

# All that follows from a plan's outputs and the `types` that are wanted.
new_decoder <- function(model, plan, types, task) {
  description <- description_of(model, task)
  integers <- integer_outputs(plan)
  scoring <- if (!identical(types, "raw")) {
    label_scoring(description, model$annotations, plan, types, task) %||%
      class_scoring(description, model$annotations, plan, task)
  }
  # For texts: which outputs have a place for each token. If any do, the tokens'
  # origins follow them.
  by_token <- plan[["by_token"]]
  list(
    names = c(
      names(description$outputs),
      rep("", sum(!are_plain_ports(description$outputs))), # their layouts
      if (any(by_token)) "origins"
    ),
    column_names = if (is.null(scoring)) {
      Filter(length, lapply(description$outputs, `[[`, "column_names"))
    },
    by_token = by_token,
    types = types,
    integers = integers,
    scoring = scoring,
    copies = result_copies(integers, scoring, types[[length(types)]])
  )
}

# Gives a list with a result for each type. Scores become classes a `block` of
# numbers at a time, since each step makes a copy of what it works on.
decode <- function(answer, task, block = 2^18) {
  outputs <- answer$outputs
  scoring <- answer$decoder$scoring
  if (is.null(scoring)) {
    return(list(if (length(outputs) == 1) outputs[[1]] else outputs))
  }
  scores <- if (!is.null(scoring$output)) outputs[[scoring$output]]
  if (scoring$by_token) {
    return(decode_tokens(answer, scores, block, task))
  }
  count <- attr(answer$decoder$types, "count")
  if (!is.null(count)) {
    return(list(rank_classes(scores, scoring, count, block, task)))
  }
  lapply(answer$decoder$types, function(type) {
    if (type == "class" && !is.null(scoring[["label"]])) {
      labels_as_classes(outputs[[scoring$label]], scoring, answer$row_names)
    } else {
      classify(scores, scoring, type, answer$row_names, block, task)
    }
  })
}

# The type of each output that is not a float, named by its number.
integer_outputs <- function(reply) {
  types <- vapply(reply[["outputs"]], \(output) output$type, "")
  rlang::set_names(types, seq_along(types))[!is_float_type(types)]
}

# Strings come as codes, which count from 0 through the reply's `strings`.
with_own_types <- function(results, integers, strings, task) {
  for (name in names(integers)) {
    i <- as.integer(name)
    results[[i]] <- if (integers[[name]] == "string") {
      texts <- as.character(strings)[c(results[[i]]) + 1]
      `attributes<-`(texts, attributes(results[[i]]))
    } else {
      as_integer_type(results[[i]], integers[[name]], task)
    }
  }
  results
}

# How many times the outputs' size R will need: for them, for the answer, and
# for the garbage that builds up on the way.
result_copies <- function(integers, scoring, type) {
  if (is.null(scoring)) {
    if (length(integers) > 0) 3L else 1L
  } else if (type == "class") {
    3L
  } else if (scoring$columns == 1) {
    6L
  } else {
    4L
  }
}
