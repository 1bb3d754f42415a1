# Compares R's fits with their own predict(), on unscaled data with NA, unseen
# levels and values on thresholds. Then exports each to the folder that is
# given, for check_exports.py. Further arguments may name some of the engines.
source("tools/peers/round_trip.R")
source("tools/peers/linear_fits.R")
source("tools/peers/tree_fits.R")

arguments <- commandArgs(trailingOnly = TRUE)
exports <- arguments[[1]]
unlink(file.path(exports, c("*.onnx", "*.input", "*.expected")))
dir.create(exports, showWarnings = FALSE, recursive = TRUE)
set.seed(1)

# Newcomers come from one more region.
make_people <- function(rows, regions) {
  pick <- \(values) sample(values, rows, TRUE)
  sizes <- c("small", "medium", "large")
  data <- data.frame(
    age = round(runif(rows, 18, 80), 1),
    income = rlnorm(rows, 11, 0.5),
    year = pick(1990:2024),
    time = 1.7e9 + pick(1:300),
    member = pick(c(TRUE, FALSE)),
    region = factor(pick(regions), regions),
    size = ordered(pick(sizes), sizes),
    shop = pick(0:69)
  )
  effects <- cbind(
    scale(data[c("age", "income", "year", "time", "member")]),
    as.integer(data$region) %% 2 * 2,
    data$shop %% 3
  )
  signal <- rowSums(effects) - 2 + rnorm(rows)
  data$spend <- 500 + 100 * signal + (data$year - 2000)^2
  data$visits <- rnbinom(rows, mu = exp(1 + signal / 8), size = 5)
  data$bought <- factor(signal > rlogis(rows), labels = c("no", "yes"))
  data$tier <- cut(signal, c(-Inf, -1, 1, Inf), c("low", "mid", "high"))
  data
}

with_gaps <- function(data) {
  for (name in c("age", "income", "region")) {
    data[sample(nrow(data), nrow(data) / 10), name] <- NA
  }
  data
}

regions <- c("north", "east", "south", "west", "centre", "isles")
people <- list(
  train = make_people(600, regions),
  new = with_gaps(make_people(300, c(regions, "abroad")))
)

# lm() refuses a level that it has not seen.
unseen_as_na <- \(data) transform(data, region = factor(region, regions))

# An exported formula takes its design matrix.
export_input <- function(model, data) {
  design <- model$annotations[["design"]]
  if (!is.null(design)) {
    blocks <- asNamespace("ferry")$design_blocks
    data <- suppressWarnings(blocks(design, as.data.frame(data), NULL))
    data <- do.call(cbind, data)
  }
  unname(data.matrix(data))
}

# Both kinds of file make the round trip. ONNX Runtime's files hold float32.
add_fit <- function(name, model, data, expected) {
  name <- chartr(":", "-", name)
  add_case(name, model, data, expected)
  stem <- file.path(exports, name)
  exported <- ferry_load(local({
    ferry_close(ferry_save(model, paste0(stem, ".onnx")))
    paste0(stem, ".onnx")
  }))
  input <- export_input(model, data)
  write_case_arrays(input, paste0(stem, ".input"))
  answers <- predict(exported, read_case_arrays(paste0(stem, ".input")))
  write_case_arrays(answers, paste0(stem, ".expected"))
  add_case(paste0(name, "-onnx"), exported, input, expected)
}

engines <- c("lm", "glm", "glmnet", "xgboost", "ranger", "lightgbm")
for (engine in if (length(arguments) > 1) arguments[-1] else engines) {
  set.seed(2)
  train <- if (engine %in% engines[4:6]) {
    with_gaps(people$train)
  } else {
    people$train
  }
  match.fun(paste0(engine, "_cases"))(train)
}
quit(status = !check_round_trips(c("MASS", "Matrix", engines[3:6])))
