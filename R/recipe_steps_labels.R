# Translators, as in R/recipe_steps.R, for the steps that work on factors.

label_translators <- function() {
  # For a step that has a trained setting for each column, under `field`.
  each <- function(field, translate) {
    function(step, draft) {
      for (column in names(step[[field]])) {
        translate(step[[field]][[column]], column, step, draft)
      }
    }
  }
  list(
    dummy = each("levels", translate_dummy),
    factor2string = each("columns", function(x, column, step, draft) {
      draft$columns[[column]] <- as_text_column(draft$columns[[column]])
    }),
    impute_mode = each("modes", function(mode, column, step, draft) {
      add_imputed_label(draft, column, mode)
    }),
    novel = each("objects", function(levels, column, step, draft) {
      add_levels(draft, column, setdiff(levels, NA), other = step$new_level)
    }),
    other = each("objects", function(x, column, step, draft) {
      if (x$collapse) {
        add_levels(draft, column, x$keep, x$other, is_ordered = FALSE)
      }
    }),
    relevel = each("objects", function(x, column, step, draft) {
      known <- levels(draft$columns[[column]])
      attr(draft$columns[[column]], "levels") <- union(step$ref_level, known)
    }),
    string2factor = each("ordered", translate_string2factor),
    unknown = each("objects", function(levels, column, step, draft) {
      add_imputed_label(draft, column, step$new_level)
      add_levels(draft, column, c(setdiff(levels, NA), step$new_level))
    }),
    unorder = each("columns", function(x, column, step, draft) {
      class(draft$columns[[column]]) <- "factor"
    })
  )
}

add_imputed_label <- function(draft, column, label) {
  label <- checked_levels(draft, column, label)
  gives <- draft$columns[[column]]
  add_step(draft, "impute_label", column, levels = label, .gives = gives)
}

translate_dummy <- function(terms, column, step, draft) {
  levels <- attr(terms, "values")
  is_ordered <- attr(terms, "dataClasses")[[1]] == "ordered"
  contrasts <- step[["contrasts"]] %||%
    list(unordered = "contr.treatment", ordered = "contr.poly")
  contrast <- contrasts[[if (is_ordered) "ordered" else "unordered"]]
  if (step$one_hot) {
    contrast <- "contr_one_hot"
  } else if (is_sparse_step(step) && identical(contrast, "contr_one_hot")) {
    contrast <- "contr.treatment"
  }
  coding <- store_coding(contrast, levels)
  # Whatever the contrast, columns are named for the levels after the first.
  named <- levels[seq_len(coding_width(coding, length(levels))) + !step$one_hot]
  names <- step$naming(column, named, is_ordered)
  add_coding(draft, column, names, levels, coding)
  # In case the column itself is kept.
  add_levels(draft, column, levels, is_ordered = is_ordered)
}

is_sparse_step <- function(step) identical(step[["sparse"]], "yes")

translate_string2factor <- function(is_ordered, column, step, draft) {
  if (is_text_column(draft$columns[[column]])) {
    levels <- if (is.list(step$levels)) step$levels[[column]] else step$levels
    add_levels(draft, column, levels, is_ordered = is_ordered)
  }
}
