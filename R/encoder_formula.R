# Columns that go through a formula, whose `design` is in R/formula_design.R.

formula_encoder <- function(design) {
  new_encoder(
    encode = function(data, input, task) {
      frame <- as_named_frame(data, task)
      blocks <- design_blocks(design, frame, task)
      blocks_as_examples(blocks, frame, input$expected)
    },
    feed = function(shard, others, inputs, task) {
      formula_feed(design, c(shard$names, others$partitions))
    },
    encode_span = function(span, feed, inputs, task) {
      table <- span$values$Slice(span$first, span$rows)
      encode(inputs, formula_frame(table, design, feed$labels), task)
    },
    columns = \() design_columns(design),
    describe = \() c(Columns = format_names(design_columns(design), most = 4)),
    requires = \() design_requirements(design),
    is_exported = FALSE
  )
}

# A column that the formula ever uses as a number is read as numbers, and the
# others as `labels`. The `ranked` ones are compared by the order of their
# levels, which only the file knows.
formula_feed <- function(design, present) {
  readings <- unlist(lapply(design$variables, function(variable) {
    column_readings(variable$expression, variable_reading(variable))
  }))
  inputs <- union(
    design_columns(design),
    intersect(design_columns(design, "name"), present)
  )
  labels <- setdiff(inputs, names(readings)[readings != "labels"])
  ranked <- lapply(design$variables, \(x) ranked_columns(x$expression))
  list(
    inputs = inputs,
    labels = labels,
    blank_labels = Filter(
      length,
      lapply(known_labels(design, labels), blank_labels)
    ),
    ranked = unique(unlist(ranked))
  )
}

# Those of a column's `known` labels whose blanks matter, so that a text file's
# reader does not trim them: the empty label, and those unknown once trimmed.
blank_labels <- function(known) {
  known <- unique(known)
  known <- known[!is.na(known)]
  known[!nzchar(known) | !trimws(known) %in% known]
}

ranked_columns <- function(node) {
  if (any(node[["call"]] %in% orderings) && !has_basis(node)) {
    return(columns_in(node))
  }
  unlist(lapply(node[["arguments"]], ranked_columns))
}

# Puts back the ordered factors that making a table `readable` turned to text.
with_orders <- function(readable, table, ranked) {
  for (name in ranked) {
    type <- table[[name]]$type
    if (inherits(type, "DictionaryType") && type$ordered) {
      readable[[name]] <- table[[name]]
    }
  }
  readable
}

formula_frame <- function(table, design, labels) {
  read <- function(column, name, known) {
    is_wide <- inherits(column$type, c("Int64", "UInt64", "UInt32"))
    if (is_wide && !name %in% labels) {
      column <- column$cast(arrow::float64(), safe = FALSE)
    }
    # As a double, 0.1 would gain digits that its level lacks.
    if (inherits(column$type, "Float32") && name %in% labels) {
      column <- column$cast(arrow::utf8())
    }
    values <- as.vector(column)
    # In a text file, this is how a missing label is written.
    if (is.character(values) && !"NA" %in% known) {
      values[values %in% "NA"] <- NA
    }
    values
  }
  columns <- rlang::set_names(
    Map(read, table$columns, names(table), known_labels(design, names(table))),
    names(table)
  )
  structure(list2DF(columns, table$num_rows), ferry_file = TRUE)
}

# For each of the `columns`, the levels and the text of the variables that use
# it.
known_labels <- function(design, columns) {
  labels_in <- function(node) {
    inner <- lapply(node[["arguments"]], labels_in)
    c(node[["text"]], stored_levels(node), unlist(inner))
  }
  labels <- lapply(design$variables, function(variable) {
    c(stored_levels(variable), labels_in(variable$expression))
  })
  used <- lapply(design$variables, \(x) unique(columns_in(x$expression)))
  users <- split(
    rep(seq_along(used), lengths(used)),
    factor(match(unlist(used), columns), seq_along(columns))
  )
  known <- lapply(users, \(numbers) as.character(unlist(labels[numbers])))
  rlang::set_names(known[match(columns, columns)], columns)
}
