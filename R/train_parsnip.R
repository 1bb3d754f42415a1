# ferry_mlp() as an engine of parsnip's mlp().

# Whichever of the two packages is loaded second registers it.
.onLoad <- function(libname, pkgname) {
  if (isNamespaceLoaded("parsnip")) {
    register_engine()
  }
  setHook(packageEvent("parsnip", "onLoad"), \(...) register_engine())
}

register_engine <- function() {
  if ("ferry" %in% parsnip::get_from_env("mlp")$engine) {
    return()
  }
  register_mode("regression", c(numeric = "raw"))
  register_mode("classification", c(class = "class", prob = "prob"))
  # The usual ranges for tuning have values that are of no use here.
  tuning <- list(
    hidden_units = list(range = c(4L, 128L)),
    penalty = list(range = c(-3, 0)),
    dropout = list(range = c(0, 0.5)),
    epochs = list(range = c(10L, 300L)),
    activation = list(values = setdiff(names(mlp_activations), "linear")),
    learn_rate = list(range = c(-3.5, -1.5))
  )
  for (name in names(tuning)) {
    dial <- c(list(pkg = "dials", fun = name), tuning[[name]])
    parsnip::set_model_arg("mlp", "ferry", name, name, dial, FALSE)
  }
}

# `types` are predict()'s, named by parsnip's.
register_mode <- function(mode, types) {
  parsnip::set_model_engine("mlp", mode, "ferry")
  parsnip::set_dependency("mlp", "ferry", "ferry", mode)
  fit <- list(
    interface = "formula",
    protect = c("formula", "data"),
    func = c(pkg = "ferry", fun = "ferry_mlp"),
    defaults = list()
  )
  parsnip::set_fit("mlp", mode, "ferry", fit)
  encoding <- list(
    predictor_indicators = "traditional",
    compute_intercept = TRUE,
    remove_intercept = TRUE,
    allow_sparse_x = FALSE
  )
  parsnip::set_encoding("mlp", mode, "ferry", encoding)
  types <- c(types, raw = "raw")
  for (type in names(types)) {
    prediction <- list(
      pre = NULL,
      post = if (type == "raw") without_worker else as_parsnip_answer,
      func = c(fun = "predict"),
      args = list(
        object = quote(object$fit),
        newdata = quote(new_data),
        type = types[[type]]
      )
    )
    parsnip::set_pred("mlp", mode, "ferry", type, prediction)
  }
}

# Tuning keeps its fits, and nobody would close them.
without_worker <- function(answer, fit) {
  ferry_close(fit$fit)
  answer
}

as_parsnip_answer <- function(answer, fit) {
  without_worker(answer, fit)
  if (is.factor(answer) || ncol(answer) == 1) {
    return(unname(drop(answer)))
  }
  outcomes <- fit$preproc$y_var
  if (is.null(colnames(answer)) && length(outcomes) == ncol(answer)) {
    colnames(answer) <- outcomes
  }
  as.data.frame(`rownames<-`(answer, NULL))
}

# For as_ferry(). The model is `ready`, and its wrapper changes only its
# annotations, so the rest stands in for a source.
engine_source <- function(fit, caller, task) {
  check_model(fit, call = task$frame)
  model <- with_own_session(fit)
  on.exit(end_worker(session_of(model)))
  description <- description_of(model, task)
  list(
    model = list(
      origin = description$origin,
      annotations = annotations_to_store(model$annotations),
      graph = description[c("inputs", "outputs")]
    ),
    ready = model
  )
}

load_ready_source <- function(source, load) {
  description <- description_of(source$ready, load$task)
  facts <- source_annotations(source)
  annotations <- annotate(list(), facts, description, load$task)
  load <- with_own_precision(load, annotations)
  place_anew(source$ready$image, annotations, load)
}
