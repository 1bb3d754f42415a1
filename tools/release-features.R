# For release-fixtures.R: models that between them use every feature in
# docs/format.md, and every kind of step in a recipe.

features <- list()
# A list with names is for ferry_run(), whose first output is the one expected.
keep_feature <- function(name, model, input, expected, within = 1e-5, ...) {
  store_model(name, model)
  features[[name]] <<- list(
    input = input,
    expected = unname(expected),
    within = within,
    ...
  )
}

# Formulas and recipes --------------------------------------------------------

varied_rows <- function(n) {
  transform(
    new_rows(n),
    share = runif(n),
    size = rlnorm(n),
    day = as.Date("2024-01-01") + sample(400, n, TRUE),
    note = sample(c("x", "y", "y", NA), n, TRUE),
    y = rnorm(n)
  )
}
rows <- varied_rows(120)
input <- varied_rows(8)

cutoff <- 2
fit <- lm(
  y ~ splines::ns(a, 2) + splines::bs(share) + cut(b, c(-5, 0, 5)) + day +
    addNA(note) + I(grade > "lo") + cbind(size, size^2) + I(a > cutoff) +
    I(factor(site, c("north", "south, east", "caf\u00e9")) == "north") +
    offset(b),
  rows
)
keep_feature("design", as_ferry(fit), input, cbind(predict(fit, input)))

coded <- data.frame(code = factor(1:1001), y = rnorm(1001))
fit <- lm(y ~ code, coded)
given <- coded[c(1, 2, 1001), ]
keep_feature("levels", as_ferry(fit), given, cbind(predict(fit, given)))

recipe <- local({
  library(recipes, warn.conflicts = FALSE)
  recipe(y ~ a + b + share + size + site + note, rows) |>
    step_impute_mean(a) |>
    step_impute_mode(note) |>
    step_novel(site) |>
    step_ratio(a, denom = denom_vars(size)) |>
    step_BoxCox(size) |>
    step_YeoJohnson(b) |>
    step_range(a) |>
    step_sqrt(a) |>
    step_log(a, offset = 1) |>
    step_inverse(a, offset = 2) |>
    step_logit(share) |>
    step_log(share, signed = TRUE) |>
    step_invlogit(share) |>
    step_pca(a, b, share, size, num_comp = 3) |>
    step_spatialsign(starts_with("PC")) |>
    step_dummy(site, note) |>
    step_zv(all_predictors())
})
fit <- generics::fit(workflows::workflow(recipe, parsnip::linear_reg()), rows)
gaps <- within(input, a[[1]] <- NA)
keep_feature("recipe", as_ferry(fit), gaps, cbind(predict(fit, gaps)$.pred))

dummies <- recipe(y ~ code, coded) |> step_dummy(code)
fit <- generics::fit(workflows::workflow(dummies, parsnip::linear_reg()), coded)
keep_feature("dummies", as_ferry(fit), given, cbind(predict(fit, given)$.pred))

fit <- caret::train(
  rows[c("a", "b", "size")],
  rows$y,
  "lm",
  preProcess = list(expoTrans = "size", invHyperbolicSine = c("a", "b")),
  trControl = caret::trainControl("none")
)
keep_feature("caret", as_ferry(fit), input, cbind(predict(fit, input)))

# Trees -----------------------------------------------------------------------

trees <- parsnip::boost_tree("regression", "xgboost", trees = 3)
sparse <- recipe(y ~ a + site, rows) |> step_dummy(site, sparse = "yes")
fit <- generics::fit(workflows::workflow(sparse, trees), rows)
keep_feature("sparse", as_ferry(fit), input, cbind(predict(fit, input)$.pred))

columns <- \(rows) data.frame(rows[c("a", "b")], site = factor(rows$site))
fit <- xgboost::xgboost(columns(rows), rows$y, nrounds = 3, nthreads = 1)
given <- columns(rbind(gaps, rows[1:9, ]))
keep_feature("xgboost", as_ferry(fit), given, cbind(predict(fit, given)))

fit <- ranger::ranger(y ~ a + b, rows, num.trees = 3, num.threads = 1)
expected <- cbind(predict(fit, input)$predictions)
keep_feature("ranger", as_ferry(fit), input, expected)

# Graphs ----------------------------------------------------------------------

pipeline <- read_pipeline(fixture("pipelines", "table-and-text"))
keep_feature(
  "pipeline",
  ferry_load(pipeline$path),
  read_people(fixture("pipelines")),
  pipeline$outputs[[2]],
  type = "prob"
)

path <- build_onnx(
  \(op) op("Sub", op("MatMul", "left", weights), "right"),
  list(onnx_port("left", c(NA, 2)), onnx_port("right", c(NA, 3)))
)
by_input <- list(left = c("b", "a"), right = c("y", "size", "share"))
keep_feature(
  "inputs",
  ferry_annotate(ferry_load(path), features = by_input),
  input,
  as.matrix(input[by_input$left]) %*% weights - as.matrix(input[by_input$right])
)

model <- load_graph(
  list(onnx_node("SplitToSequence", "x", "y", axis = 0, keepdims = 0)),
  list(onnx_port("x", c(NA, 4))),
  list(contained_port("y", "sequence"))
)
x <- matrix(1:8 / 4, 2)
keep_feature("sequence", model, list(x = x), list(x[1, ], x[2, ]))

# The helpers write neither floats as attributes, nor another domain.
slopes <- rep_len(c(0.5, -1, 0.3), 1100)
floats <- pb(7, writeBin(slopes, raw(), size = 4))
node <- c(
  onnx_node("LinearRegressor", "x", "y"),
  pb(5, c(pb(1, "coefficients"), floats, pb(20, 6))),
  pb(7, "ai.onnx.ml")
)
path <- write_onnx(list(node), onnx_port("x", c(NA, 1100)))
domain <- pb(8, c(pb(1, "ai.onnx.ml"), pb(2, 1)))
writeBin(c(readBin(path, raw(), 1e4), domain), path)
x <- matrix(rep_len(1:7, 2200), 2)
keep_feature("wide", ferry_load(path), x, x %*% slopes)

case <- read_case(fixture("quantized", "dense-int4"))
keep_feature("int4", ferry_load(case$path), case$input, case$expected)

# The answer is the unquantised one. The saved example holds the model closer.
# Smaller weights are not quantised. They repeat, to keep the archive small.
repeating <- \(period) matrix(rep_len(runif(period, -0.5, 1), 64 * 64), 64)
table <- repeating(37)
kernel <- repeating(41)
filters <- array(repeating(43), c(64, 64, 1))
build <- function(op) {
  y <- op("MatMul", op("Gather", table, "ids"), kernel)
  y <- op("Conv", op("Transpose", y, perm = I(c(0, 2, 1))), filters)
  op("Gemm", op("Flatten", y), t(kernel))
}
path <- build_onnx(build, onnx_port("ids", c(NA, 1), "int64"))
ids <- cbind(c(0, 7, 63))
expected <- table[ids + 1, ] %*% kernel %*% t(filters[, , 1]) %*% t(kernel)
keep_feature("int8", ferry_quantize(ferry_load(path)), ids, expected, 0.03)

# Text and images -------------------------------------------------------------

hub_answer <- function(name) {
  arrays <- read_case_arrays(fixture("hub", name, "case.arrays"))
  arrays[[length(arrays)]]
}
model <- ferry_load(fixture("hub", "sentence-mean"))
texts <- c("a b c d e f", "k", "j i z h")
keep_feature("sentences", model, texts, hub_answer("sentence-mean"), 1e-4)
ferry_save(model, "sentences.onnx")

ids <- match(c("[CLS]", "the", "[SEP]", "ferry", "[SEP]"), text_words)
keep_feature(
  "pairs",
  ferry_annotate(text_model(masked_mean), text = list(column = c("a", "b"))),
  data.frame(b = "ferry", a = "the"),
  rbind(colMeans(text_table[ids, ]) + 2 / 5)
)

file.copy(fixture("hub", "photo.png"), ".")
model <- ferry_load(fixture("hub", "vit-bare"))
keep_feature("photo", model, "photo.png", hub_answer("vit-bare"), 1e-4)

file.copy(dir(fixture("turned"), "b[.]png$", full.names = TRUE)[[6]], "6.png")
keep_feature(
  "turned",
  echo_model(c(3, 4, 6), orient = TRUE, column = "after"),
  data.frame(before = "photo.png", after = "6.png"),
  read_case_arrays(fixture("turned.arrays"))[17, , , , drop = FALSE]
)

# What they cover -------------------------------------------------------------

required <- unlist(lapply(list.files(pattern = "[.]ferry$"), features_in))
table <- readLines(file.path(root, "docs/format.md"))
table <- table[-seq_len(grep("^[|] Feature [|]", table) + 1)]
table <- sub("^[|]([^|]*)[|].*", "\\1", table[seq_len(match("", table) - 1)])
listed <- gsub("[` ]", "", unlist(strsplit(table, ",")))
required <- sub("^(operator|type)[.].*", "\\1.NAME", required)
kinds_in <- function(name) {
  steps <- readRDS(paste0(name, ".rds"))$annotations$recipe$steps
  vapply(steps, \(step) step$kind, "")
}
kinds <- unlist(lapply(names(features), kinds_in))
absent <- c(
  setdiff(listed, required),
  setdiff(names(asNamespace("ferry")$step_kinds), kinds)
)
if (length(absent) > 0) {
  stop("No model here has ", toString(absent), ".")
}
