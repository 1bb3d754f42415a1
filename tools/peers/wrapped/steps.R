# Each step of a recipe.

numbers <- recipe(y ~ a + b + share + count, train)
labels <- recipe(y ~ a + colour + size + shop + flag, train)
gaps <- recipe(y ~ a + b + count + colour + shop, holed_train)
everything <- update_role(
  recipe(y ~ ., train[setdiff(names(train), c("two", "three"))]),
  id,
  new_role = "id"
)
predictors <- all_numeric_predictors
nominal <- all_nominal_predictors

# A network is not indifferent to its inputs' scales, as a linear model is.
network <- mlp("regression", "nnet", hidden_units = 3, penalty = 1, epochs = 30)
add_steps <- function(name, recipe, data = test, training = train, ...) {
  flow <- add_recipe(workflow(spec = network), recipe, ...)
  add_fit(paste("steps:", name), fit(flow, training), data)
}

add_steps(
  "center, scale",
  numbers |> step_center(a, b) |> step_scale(b, count, factor = 2)
)
add_steps("normalize", numbers |> step_normalize(predictors()))
add_steps(
  "range",
  numbers |>
    step_range(a, b, min = -1, max = 2) |>
    step_range(count, clipping = FALSE)
)
add_steps(
  "log",
  numbers |>
    step_log(b) |>
    step_log(count, base = 2, offset = 1) |>
    step_log(a, signed = TRUE, base = 3)
)
add_steps(
  "sqrt, inverse",
  numbers |> step_sqrt(count) |> step_inverse(b, offset = 2)
)
add_steps(
  "logit, invlogit",
  numbers |>
    step_range(count) |>
    step_logit(share, count, offset = 0.01) |>
    step_invlogit(a)
)
add_steps(
  "BoxCox, YeoJohnson",
  numbers |> step_BoxCox(b, share) |> step_YeoJohnson(a, count)
)
add_steps("spatialsign", numbers |> step_spatialsign(a, b, count))
add_steps(
  "relu, ratio, intercept",
  numbers |>
    step_relu(a, shift = 3) |>
    step_relu(b, reverse = TRUE, smooth = TRUE) |>
    step_ratio(a, count, denom = denom_vars(b, share)) |>
    step_intercept(value = 2)
)
add_steps("pca", numbers |> step_pca(predictors(), num_comp = 2))
add_steps(
  "pca, scaled and kept",
  numbers |>
    step_pca(
      a,
      b,
      count,
      threshold = 0.5,
      keep_original_cols = TRUE,
      options = list(center = TRUE, scale. = TRUE)
    )
)
add_steps(
  "poly",
  numbers |>
    step_poly(a, b, degree = 3) |>
    step_poly(share, options = list(raw = TRUE))
)
add_steps(
  "ns, bs",
  numbers |>
    step_ns(a, deg_free = 11) |>
    step_ns(count, deg_free = 1) |>
    step_bs(b, deg_free = 5, degree = 2) |>
    step_bs(share)
)
if (rlang::is_installed("splines2")) {
  wide <- transform(test, a = 2 * a - 3)
  add_steps(
    "spline_b",
    numbers |>
      step_spline_b(a, deg_free = 6) |>
      step_spline_b(b, degree = 2, complete_set = TRUE),
    wide
  )
  add_steps(
    "spline_natural",
    numbers |> step_spline_natural(a, b, deg_free = 4),
    wide
  )
  add_steps("spline_nonnegative", numbers |> step_spline_nonnegative(a), wide)
  add_steps("spline_monotone", numbers |> step_spline_monotone(a), wide)
  add_steps("spline_convex", numbers |> step_spline_convex(a), wide)
  add_steps(
    "poly_bernstein",
    numbers |> step_poly_bernstein(a, role = "predictor", degree = 4),
    train
  )
}
add_steps("no step", labels)
add_steps("dummy", labels |> step_dummy(nominal()))
add_steps("dummy, one-hot", labels |> step_dummy(nominal(), one_hot = TRUE))
add_steps(
  "dummy, contrasts and names",
  labels |>
    step_dummy(colour, contrasts = "contr.sum", naming = \(var, lvl, ordinal) {
      paste0(var, seq_along(lvl))
    }) |>
    step_dummy(size, contrasts = "contr.helmert")
)
add_steps(
  "relevel, unorder",
  labels |>
    step_relevel(shop, ref_level = "south") |>
    step_unorder(size) |>
    step_dummy(shop, size)
)
add_steps(
  "string2factor",
  recipe(y ~ a + shop + colour, train, strings_as_factors = FALSE) |>
    step_string2factor(shop) |>
    step_factor2string(colour) |>
    step_string2factor(colour) |>
    step_dummy(shop, colour),
  blueprint = hardhat::default_recipe_blueprint(strings_as_factors = FALSE)
)
add_steps(
  "interact",
  labels |>
    step_dummy(shop) |>
    step_interact(~ a:starts_with("shop") + a:colour + a:flag:size)
)
add_steps(
  "filters",
  everything |>
    step_zv(all_predictors()) |>
    step_nzv(all_predictors()) |>
    step_lincomb(predictors()) |>
    step_corr(predictors()) |>
    step_rm(share) |>
    step_filter_missing(all_predictors())
)
add_steps(
  "skipped",
  numbers |>
    step_log(y, skip = TRUE) |>
    step_filter(a > 0) |>
    step_naomit(b) |>
    step_sqrt(count, skip = TRUE)
)
imputed <- gaps |>
  step_indicate_na(a, shop) |>
  step_impute_mean(a, count) |>
  step_impute_median(b)
add_steps("impute", imputed |> step_impute_mode(nominal()), holed, holed_train)
add_steps(
  "unknown, other",
  imputed |>
    step_other(nominal(), threshold = 0.1) |>
    step_unknown(nominal()) |>
    step_dummy(nominal()),
  novel,
  holed_train
)
with_novel <- imputed |>
  step_novel(nominal()) |>
  step_unknown(nominal()) |>
  step_dummy(nominal())
add_steps("novel", with_novel, novel, holed_train)
add_steps(
  "novel, allowed",
  with_novel,
  novel,
  holed_train,
  blueprint = hardhat::default_recipe_blueprint(
    allow_novel_levels = TRUE,
    intercept = TRUE
  )
)
