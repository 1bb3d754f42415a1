# What hardhat's forge() does to a workflow's new data, as a draft of a recipe.

# `molded` are the names of the columns that it made in training.
blueprint_draft <- function(blueprint, molded, task) {
  class <- class(blueprint)[[1]]
  switch(
    class,
    default_recipe_blueprint = recipe_blueprint_draft(blueprint, task),
    default_formula_blueprint = formula_blueprint_draft(
      blueprint,
      molded,
      task
    ),
    default_xy_blueprint = {
      draft <- new_draft(blueprint$ptypes$predictors, task)
      add_known_levels(draft, blueprint)
      add_blueprint_intercept(draft, blueprint)
    },
    abort_task(
      task,
      kind = "unsupported",
      x = "Its blueprint is a {.cls {class}}, and not one of hardhat's own."
    )
  )
}

# Before anything else, a factor's new levels become missing, unless they are
# allowed. In an ordered factor they are always an error.
add_known_levels <- function(draft, blueprint) {
  for (name in names(draft$columns)) {
    column <- draft$columns[[name]]
    is_open <- is_text_column(column) ||
      (isTRUE(blueprint$allow_novel_levels) && !is.ordered(column))
    if (!is_open && are_labels(levels(column))) {
      is_strict <- if (is.ordered(column)) TRUE
      add_levels(draft, name, levels(column), is_strict = is_strict)
      # It may have contrasts.
      draft$columns[[name]] <- column
    }
  }
}

add_blueprint_intercept <- function(draft, blueprint) {
  if (blueprint$intercept) {
    draft$label <- "intercept"
    add_intercept(draft)
  }
  draft
}

recipe_blueprint_draft <- function(blueprint, task) {
  draft <- recipe_draft(blueprint$recipe, task)
  add_known_levels(draft, blueprint)
  before <- length(draft$steps)
  add_recipe_steps(draft, blueprint$recipe)
  outcomes <- setdiff(
    names(blueprint$ptypes$outcomes),
    names(blueprint$ptypes$predictors)
  )
  for (step in draft$steps[seq_along(draft$steps) > before]) {
    if (step$label != "levels" && any(step$from %in% outcomes)) {
      abort_task(
        task,
        kind = "unsupported",
        x = paste(
          "Its step_{step$label} uses the outcome, which a workflow never has",
          "when it predicts."
        ),
        i = "Leave the outcome out of that step, or use {.code skip = TRUE}."
      )
    }
  }
  add_blueprint_intercept(draft, blueprint)
}

formula_blueprint_draft <- function(blueprint, molded, task) {
  draft <- new_draft(blueprint$ptypes$predictors, task)
  texts <- blueprint[["levels"]]
  draft$columns[names(texts)] <- lapply(texts, \(x) factor(character(), x))
  add_known_levels(draft, blueprint)
  draft$label <- "formula"
  # With no indicators, hardhat has taken the factors out of the terms.
  is_one_hot <- \(x) blueprint$indicators == "one_hot" && is_unordered(x)
  terms <- blueprint$terms$predictors
  names_levels <- blueprint$indicators == "one_hot" ||
    getOption("contrasts")[[1]] == "contr.treatment"
  if (names_levels) {
    terms <- with_cast_factors(draft, terms, molded)
  }
  add_formula(draft, terms, is_one_hot = is_one_hot)
  draft
}

# hardhat keeps no levels for `factor(x)`, but columns are named for them, and
# any other level is zero in them all. Gives terms that use a factor so made.
with_cast_factors <- function(draft, terms, molded) {
  variables <- terms_variables(terms)
  is_plain <- attr(terms, "dataClasses")[names(variables)] %in% "factor"
  for (i in which(is_plain & vapply(variables, is_factor_cast, NA))) {
    name <- names(variables)[[i]]
    own <- molded[startsWith(molded, name) & !grepl(":", molded, fixed = TRUE)]
    if (length(own) > 0) {
      labels <- substring(own, nchar(name) + 1)
      first <- utils::tail(make_unique(c(labels, "(first)")), 1)
      column <- all.vars(variables[[i]])
      levels <- c(first, labels)
      add_levels(draft, column, levels, first, to = name, is_ordered = FALSE)
      attr(terms, "predvars")[[i + 1]] <- as.name(name)
    }
  }
  terms
}

# Whether an engine is given a sparse matrix. Some steps make sparse columns and
# others fill them in, so hardhat is asked to process two made-up rows.
forges_sparse <- function(blueprint, task) {
  steps <- blueprint[["recipe"]]$steps
  if (!any(vapply(steps, is_sparse_step, NA))) {
    return(blueprint$composition == "dgCMatrix")
  }
  packages <- c("hardhat", "recipes", "sparsevctrs")
  check_installed(packages, "Reading a sparse recipe", task)
  columns <- recipe_draft(blueprint$recipe, task)$columns
  made_up <- function(ptype, name) {
    values <- sample_rows(columns[[name]])
    if (is.character(ptype)) {
      as.character(values)
    } else if (is.object(ptype) && !is.factor(ptype)) {
      ptype[c(NA_integer_, NA)]
    } else {
      values
    }
  }
  ptypes <- c(list(blueprint$ptypes$predictors), blueprint$extra_role_ptypes)
  ptypes <- unlist(unname(lapply(ptypes, as.list)), recursive = FALSE)
  ptypes <- ptypes[!duplicated(names(ptypes))]
  rows <- list2DF(Map(made_up, ptypes, names(ptypes)))
  forged <- suppressWarnings(hardhat::forge(rows, blueprint))$predictors
  inherits(forged, "dgCMatrix") || sparsevctrs::has_sparse_elements(forged)
}
