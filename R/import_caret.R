# caret's models: a formula or a recipe, then preProcess(), then an engine.

# caret cannot fit a model with any version of xgboost that ferry reads.
caret_methods <- c(
  c("lm", "glm", "lmStepAIC", "glmStepAIC", "glmnet"),
  c("nnet", "multinom", "neuralnet", "ranger")
)

caret_source <- function(fit, caller, task) {
  method <- fit$method
  if (!method %in% caret_methods) {
    abort_task(
      task,
      kind = "unsupported",
      x = "caret's method {quoted(method)} is not supported.",
      i = "ferry takes {format_names(caret_methods, 20)}."
    )
  }
  engine <- fit$finalModel
  draft <- caret_draft(fit, task)
  penalty <- if (method == "glmnet") engine$lambdaOpt
  source <- fit_source(engine, caller, task, penalty = penalty)
  source <- with_draft(source, draft, engine$xNames)
  if (fit$modelType == "Classification") {
    return(as_classifier(source, fit$levels, task))
  }
  # caret leaves the answers from a recipe unbounded.
  if (!inherits(fit, "train.recipe")) {
    source <- with_bounds(source, fit$control$predictionBounds, fit$yLimits)
  }
  as_regression(source)
}

caret_draft <- function(fit, task) {
  if (inherits(fit, "train.recipe")) {
    draft <- recipe_draft(fit$recipe, task)
    add_recipe_steps(draft, fit$recipe)
    return(draft)
  }
  ptype <- fit[["ptype"]]
  draft <- new_draft(if (!is.null(ptype)) as.data.frame(ptype), task)
  if (inherits(fit, "train.formula")) {
    draft$label <- "formula"
    add_formula(draft, fit$terms, fit$xlevels, fit$contrasts)
  } else if (draft$is_open) {
    draft$columns[fit$finalModel$xNames] <- list(double())
  }
  if (!is.null(fit[["preProcess"]])) {
    add_preprocess(draft, fit$preProcess)
  }
  draft
}

# `bounds` are two numbers, or say whether to keep to each of the `limits`.
with_bounds <- function(source, bounds, limits) {
  if (is.logical(bounds)) {
    bounds <- if (any(bounds)) ifelse(bounds, limits, NA)
  }
  for (i in which(!is.na(bounds))) {
    source <- extend_source(source, function(network, y) {
      bound <- add_weight(network, bounds[[i]])
      add_node(network, c("Max", "Min")[[i]], y, bound)
    })
  }
  source
}

add_preprocess <- function(draft, trained) {
  translators <- preprocess_translators()
  # These only list columns: those that are dropped, or left alone.
  lists <- c("remove", "ignore", "keep", "zv", "nzv", "corr", "conditionalX")
  unknown <- setdiff(names(trained$method), c(names(translators), lists))
  if (length(unknown) > 0) {
    abort_task(
      draft$task,
      kind = "unsupported",
      x = "Its preProcess has methods that ferry lacks: {toString(unknown)}.",
      i = "See {.code ?`ferry-preprocessing`} for those that it takes."
    )
  }
  methods <- c(names(trained$method), trained$wildcards$PCA)
  for (method in intersect(names(translators), methods)) {
    draft$label <- method
    translators[[method]](trained, trained$method[[method]], draft)
  }
}

# In the order in which caret applies them.
preprocess_translators <- function() {
  lambdas <- \(fits) unlist(lapply(fits, \(x) unname(x$lambda)))
  list(
    invHyperbolicSine = function(trained, columns, draft) {
      add_step(draft, "asinh", trained$invHyperbolicSine)
    },
    BoxCox = function(trained, columns, draft) {
      for (column in names(trained$bc)) {
        fit <- trained$bc[[column]]
        # A power that is near 1 leaves its column alone.
        is_near_one <- fit$lambda > 1 - fit$fudge & fit$lambda < 1 + fit$fudge
        if (isFALSE(is_near_one)) {
          add_box_cox(draft, rlang::set_names(fit$lambda, column), fit$fudge)
        }
      }
    },
    YeoJohnson = \(trained, columns, draft) add_yeo_johnson(draft, trained$yj),
    expoTrans = function(trained, columns, draft) {
      used <- Filter(\(x) isTRUE(x != 0), lambdas(trained$et))
      add_step(draft, "exponential", names(used), lambda = used)
    },
    range = function(trained, columns, draft) {
      bounds <- trained$rangeBounds %||% c(0, 1)
      ranges <- trained$ranges
      add_step(
        draft,
        "rescale",
        columns,
        center = ranges[1, ],
        scale = (ranges[2, ] - ranges[1, ]) / diff(bounds),
        shift = bounds[[1]]
      )
    },
    center = function(trained, columns, draft) {
      add_step(draft, "rescale", columns, center = trained$mean)
    },
    scale = function(trained, columns, draft) {
      add_step(draft, "rescale", columns, scale = trained$std)
    },
    medianImpute = function(trained, columns, draft) {
      add_step(draft, "impute", names(trained$median), value = trained$median)
    },
    pca = function(trained, columns, draft) {
      add_projection(draft, columns, component_names(trained), trained$rotation)
    },
    spatialSign = function(trained, columns, draft) {
      if ("spatialSign" %in% trained$wildcards$PCA) {
        columns <- c(columns, component_names(trained))
      }
      least <- .Machine$double.eps
      add_step(
        draft,
        "spatial_sign",
        columns,
        skips_missing = TRUE,
        least = least
      )
    }
  )
}

component_names <- function(trained) {
  paste0("PC", seq_len(NCOL(trained$rotation)))
}
