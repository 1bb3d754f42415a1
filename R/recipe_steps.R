# From the recipes package's trained steps to those of R/recipe_kinds.R. Each
# translator adds to a draft what its step's bake() does.

step_translators <- function() {
  filters <- c("corr", "filter_missing", "lincomb", "nzv", "rm", "zv")
  by_splines2 <- c("b", "convex", "monotone", "natural", "nonnegative")
  c(
    rlang::rep_named(filters, list(\(step, draft) NULL)),
    rlang::rep_named(paste0("spline_", by_splines2), list(translate_splines2)),
    numeric_translators(),
    label_translators(),
    list(
      bs = translate_splines,
      indicate_na = translate_indicate_na,
      interact = translate_interact,
      ns = translate_splines,
      pca = translate_pca,
      poly = translate_poly,
      poly_bernstein = translate_splines2,
      ratio = translate_ratio,
      relu = translate_relu,
      select = translate_select
    )
  )
}

numeric_translators <- function() {
  rescale <- function(step, draft) {
    means <- step[["means"]]
    sds <- step[["sds"]]
    columns <- names(means %||% sds)
    add_step(draft, "rescale", columns, center = means, scale = sds[columns])
  }
  plain <- function(kind) {
    \(step, draft) {
      add_step(draft, kind, step$columns, offset = step[["offset"]])
    }
  }
  impute <- \(x, draft) add_step(draft, "impute", names(x), value = x)
  list(
    BoxCox = \(step, draft) add_box_cox(draft, step$lambdas, 0.001),
    center = rescale,
    impute_mean = \(step, draft) impute(step$means, draft),
    impute_median = \(step, draft) impute(step$medians, draft),
    intercept = function(step, draft) {
      add_intercept(draft, step$name)
      add_step(draft, "rescale", step$name, times = step$value)
    },
    inverse = plain("inverse"),
    invlogit = plain("logistic"),
    log = translate_log,
    logit = plain("logit"),
    normalize = rescale,
    range = translate_range,
    scale = rescale,
    spatialsign = translate_spatial_sign,
    sqrt = plain("sqrt"),
    YeoJohnson = \(step, draft) add_yeo_johnson(draft, step$lambdas)
  )
}

# A draft whose columns are those that the recipe was trained on.
recipe_draft <- function(recipe, task) {
  info <- recipe$var_info
  draft <- new_draft(list(), task)
  for (i in seq_along(info$variable)) {
    name <- info$variable[[i]]
    known <- recipe$orig_lvls[[name]]
    draft$columns[[name]] <- if (!is.null(known$factor)) {
      column <- trained_factor(known)
      if (known$factor) column else as_text_column(column)
    } else {
      vector(if ("logical" %in% info$type[[i]]) "logical" else "double")
    }
  }
  draft
}

trained_factor <- function(known) {
  factor(character(), known$values, exclude = NULL, ordered = known$ordered)
}

add_recipe_steps <- function(draft, recipe) {
  translators <- step_translators()
  steps <- Filter(\(step) !isTRUE(step[["skip"]]), recipe$steps)
  classes <- vapply(steps, \(step) class(step)[[1]], "")
  unknown <- setdiff(classes, paste0("step_", names(translators)))
  if (length(unknown) > 0) {
    abort_task(
      draft$task,
      kind = "unsupported",
      x = "Its recipe has steps that ferry lacks: {toString(unknown)}.",
      i = "Do them before the recipe, or see {.code ?`ferry-preprocessing`}."
    )
  }
  for (i in seq_along(steps)) {
    draft$label <- sub("^step_", "", classes[[i]])
    translators[[draft$label]](steps[[i]], draft)
  }
  # Last of all, bake() gives text and factors the levels of its training data.
  draft$label <- "levels"
  for (name in names(recipe[["levels"]])) {
    known <- recipe$levels[[name]]
    column <- draft$columns[[name]]
    if (!is.null(known$factor) && are_labels(known$values)) {
      if (is_text_column(column) || !all(levels(column) %in% known$values)) {
        add_levels(draft, name, known$values)
      }
      draft$columns[[name]] <- trained_factor(known)
    }
  }
}

# "PC01" to "PC12", as recipes numbers its columns.
numbered <- function(prefix, count) {
  paste0(prefix, formatC(seq_len(count), width = nchar(count), flag = "0"))
}

translate_log <- function(step, draft) {
  if (isTRUE(step$signed)) {
    add_step(draft, "signed_log", step$columns, base = step$base)
  } else {
    add_step(draft, "log", step$columns, offset = step$offset, base = step$base)
  }
}

translate_range <- function(step, draft) {
  columns <- colnames(step$ranges)
  add_step(
    draft,
    "rescale",
    columns,
    center = step$ranges[1, ],
    times = step$max - step$min,
    scale = step$ranges[2, ] - step$ranges[1, ],
    shift = step$min
  )
  if (!isFALSE(step$clipping)) {
    add_step(draft, "clip", columns, low = step$min, high = step$max)
  }
}

translate_spatial_sign <- function(step, draft) {
  if (isTRUE(step$case_weights)) {
    refuse_step(draft, "uses case weights")
  }
  columns <- step$columns
  add_step(
    draft,
    "spatial_sign",
    columns,
    skips_missing = step$na_rm,
    least = 0
  )
}

translate_pca <- function(step, draft) {
  rotation <- step[["res"]]$rotation
  if (all(is.na(rotation))) {
    return()
  }
  # The columns themselves may be kept.
  scaled <- fresh_names(draft, rownames(rotation))
  add_step(
    draft,
    "rescale",
    rownames(rotation),
    scaled,
    center = if (is.numeric(step$res$center)) step$res$center,
    scale = if (is.numeric(step$res$scale)) step$res$scale
  )
  names <- numbered(step$prefix, step$num_comp)
  add_projection(draft, scaled, names, rotation[, seq_along(names)])
}

translate_interact <- function(step, draft) {
  for (terms in Filter(is.language, step$objects)) {
    add_formula(
      draft,
      terms,
      kept = which(attr(terms, "order") > 1),
      rename = \(names) gsub(":", step$sep, names, fixed = TRUE)
    )
  }
}

translate_indicate_na <- function(step, draft) {
  calls <- lapply(step$columns, \(column) call("is.na", as.name(column)))
  add_calls(draft, calls, sprintf("%s_%s", step$prefix, step$columns))
}

translate_ratio <- function(step, draft) {
  tops <- as.character(step$columns$top)
  bottoms <- as.character(step$columns$bottom)
  calls <- Map(\(x, y) call("/", as.name(x), as.name(y)), tops, bottoms)
  add_calls(draft, calls, unlist(Map(step$naming, tops, bottoms)))
}

translate_relu <- function(step, draft) {
  rectified <- function(column) {
    sides <- list(as.name(column), step$shift)
    x <- as.call(c(quote(`-`), if (step$reverse) rev(sides) else sides))
    if (step$smooth) call("log1p", call("exp", x)) else call("pmax", x, 0)
  }
  names <- sprintf("%s%s", step$prefix, step$columns)
  add_calls(draft, lapply(step$columns, rectified), names)
}

translate_select <- function(step, draft) {
  if (any(names(step$terms) != step$terms)) {
    refuse_step(draft, "renames columns")
  }
}
