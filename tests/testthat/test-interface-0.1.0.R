# A program written against 0.1.0: each export, method, argument, option and
# condition class. It passes on that release, and must go on passing unchanged.
# It leaves room for what may be added, and does not pin the words of messages.

for (package in c("arrow", "jsonlite", "neuralnet", "nnet", "png")) {
  skip_if_not_installed(package)
}

weights <- matrix(sin(1:6), 2)
linear <- linear_onnx(weights)
x <- cbind(a = c(1, -2, 3), b = c(0.5, 4, -1))
scores <- x %*% weights
softmax <- \(scores) exp(scores) / rowSums(exp(scores))
fashion <- readRDS(ferry_example("fashion-test"))

expect_near <- function(actual, expected, tolerance = 1e-5) {
  expect_equal(unname(actual), unname(expected), tolerance = tolerance)
}
expect_kind <- function(code, kind) {
  error <- expect_error(code, class = paste0("ferry_error_", kind))
  expect_s3_class(error, "ferry_error")
  invisible(error)
}
expect_fields <- \(object, ...) expect_contains(names(object), c(...))
classifier <- function() {
  ferry_load(linear) |>
    ferry_annotate(features = c("a", "b"), classes = c("p", "q", "r"))
}

test_that("functions keep their arguments, and those before ... their places", {
  exports <- c(
    as_ferry = "x device ...",
    augment = "x ...",
    ferry_annotate = paste(
      "model ... features classes center scale input_shape output link image"
    ),
    ferry_close = "model",
    ferry_devices = "",
    ferry_example = "name",
    ferry_load = paste(
      "path device ... iteration input_shape threads memory_limit precision",
      "timeout"
    ),
    ferry_plan = "model ... batch_size input_shape instance",
    ferry_profile = "model newdata",
    ferry_run = "model inputs ... timeout",
    ferry_save = "model path ... example",
    ferry_score = paste(
      "model source dest ... keep type overwrite on_error batch_size"
    ),
    ferry_sitrep = "",
    ferry_status = "model",
    ferry_verify = "model newdata",
    mx.cpu = "dev.id",
    mx.gpu = "dev.id",
    mx.model.load = "prefix iteration",
    mx.unserialize = "model"
  )
  methods <- c(
    as_ferry.MXFeedForwardModel = "x device ...",
    as_ferry.default = "x device ...",
    as_ferry.ferry_model = "x device ...",
    as_ferry.nn = "x device ... rep",
    as_ferry.nnet = "x device ...",
    augment.ferry_model = "x newdata ... type",
    plot.ferry_profile = "x ...",
    plot.ferry_verification = "x ...",
    predict.MXFeedForwardModel = "object ...",
    predict.ferry_model = "object newdata type ... batch_size timeout",
    predict.ferry_mxnet = paste(
      "object X ctx array.batch.size array.layout allow.extra.params ... model"
    ),
    print.ferry_model = "x ...",
    print.ferry_profile = "x ...",
    print.ferry_scores = "x ...",
    print.ferry_summary = "x ...",
    print.ferry_verification = "x ...",
    summary.ferry_model = "object ..."
  )
  expect_contains(getNamespaceExports("ferry"), names(exports))
  expect_contains(getNamespaceInfo("ferry", "S3methods")[, 3], names(methods))
  signatures <- strsplit(c(exports, methods), " ")
  for (name in names(signatures)) {
    old <- signatures[[name]]
    now <- as.character(names(formals(asNamespace("ferry")[[name]] %||% name)))
    placed <- seq_len(match("...", old, length(old)))
    expect_identical(now[placed], old[placed], label = name)
    expect_contains(now, old)
  }
})

test_that("models load, report, close and are placed anew", {
  expect_contains(ferry_example(), c("fashion", "fashion-test"))
  model <- ferry_load(
    path = ferry_example(name = "fashion"),
    device = "cpu",
    iteration = 5,
    input_shape = c(1, 28, 28),
    threads = 1,
    memory_limit = 2e8,
    precision = "single",
    timeout = 120
  )
  expect_s3_class(model, "ferry_model")
  answer <- predict(model, fashion$images, batch_size = 7, timeout = 120)
  expect_near(answer, fashion$mxnet)
  status <- ferry_status(model)
  expect_mapequal(
    status[c("device", "threads", "batch_size")],
    list(device = "cpu", threads = 1L, batch_size = 7L)
  )
  expect_fields(status, "reason", "pid", "log")
  expect_equal(status$restarts, 0)
  expect_lt(status$memory, 2e8)

  expect_output(expect_identical(print(model), model), "28")
  layers <- summary(model)
  expect_fields(layers, "layer", "operator", "output", "parameters")
  expect_contains(layers$operator, "Conv")
  expect_output(print(layers), "Conv")
  expect_identical(expect_invisible(ferry_close(model)), model)
  expect_true(is.na(ferry_status(model)$pid))

  exact <- as_ferry(model, "auto", precision = "double", timeout = 120)
  expect_identical(ferry_status(exact)$threads, 1L)
  first <- fashion$images[1:2, , , , drop = FALSE]
  expect_near(predict(exact, first), fashion$mxnet[1:2, ])
  expect_near(predict(ferry_load(linear, precision = "tf32"), x), scores)
})

test_that("predict(), augment() and ferry_run() give each type of answer", {
  model <- classifier()
  frame <- data.frame(id = 1:3, b = x[, "b"], a = x[, "a"])
  classes <- factor(c("p", "q", "r")[max.col(scores)], c("p", "q", "r"))
  expect_near(predict(object = model, newdata = frame, type = "raw"), scores)
  expect_near(predict(model, x, "prob"), softmax(scores))
  expect_identical(colnames(predict(model, x, "prob")), c("p", "q", "r"))
  expect_identical(predict(model, x, "class"), classes)
  expect_near(predict(model, x[1, ]), scores[1, , drop = FALSE])
  expect_near(predict(model, rbind(NA, x)), rbind(NA, scores))
  expect_identical(dim(predict(model, x[0, ])), c(0L, 3L))

  added <- augment(x = model, newdata = frame)
  new_names <- c(".pred_class", ".pred_p", ".pred_q", ".pred_r")
  expect_named(added, c(names(frame), new_names))
  expect_identical(added$.pred_class, classes)
  expect_near(augment(model, frame, type = "raw")$.pred_2, scores[, 2])
  expect_near(ferry_run(model, inputs = list(x = x), timeout = 120)$y, scores)
})

test_that("each annotation has its effect, and NULL clears it", {
  model <- ferry_annotate(classifier(), center = c(b = 1, a = 2), scale = 4)
  scaled <- sweep(x, 2, 2:1) %*% weights / 4
  expect_near(predict(model, x), scaled)
  model <- ferry_annotate(model, center = NULL, scale = NULL, input_shape = 2)
  links <- c(auto = softmax, softmax = softmax, sigmoid = plogis, identity = c)
  for (link in names(links)) {
    answer <- predict(ferry_annotate(model, link = link), x, "prob")
    expect_near(c(answer), c(links[[link]](scores)))
  }

  nodes <- list(onnx_node("Neg", "x", "minus"), onnx_node("Abs", "x", "size"))
  path <- write_onnx(nodes, onnx_port("x", c(NA, 2)), c("minus", "size"))
  pair <- ferry_annotate(ferry_load(path), output = "size")
  expect_near(predict(pair, x)$minus, -x)
  expect_near(predict(pair, x, "prob"), softmax(abs(x)))
})

test_that("images are read as each setting says", {
  pixels <- array(seq(0, 230, 10), c(2, 4, 3))
  file <- withr::local_tempfile(fileext = ".png")
  png::writePNG(pixels / 255, file)
  model <- echo_model(c(3, 2, 4), resize = "stretch")
  expect_near(predict(model, file)[1, , , ], aperm(pixels, c(3, 1, 2)) / 255)
  model <- echo_model(
    c(2, 2, 3),
    size = c(2, 2),
    resize = "crop",
    shorter_side = 2,
    channels = "bgr",
    layout = "channels_last",
    range = c(0, 255)
  )
  expect_near(predict(model, file)[1, , , ], pixels[, 2:3, 3:1])
  expect_warning(
    answer <- predict(model, c(file, linear)),
    class = "ferry_warning_image"
  )
  expect_identical(is.na(answer[, 1, 1, 1]), c(FALSE, TRUE), ignore_attr = TRUE)
})

test_that("R's fits are converted", {
  withr::local_seed(1)
  fit <- nnet::multinom(cyl ~ log(mpg) + factor(am), mtcars, trace = FALSE)
  model <- as_ferry(x = fit, device = "cpu", precision = "double")
  expect_near(predict(model, mtcars, "prob"), predict(fit, mtcars, "probs"))
  expect_warning(
    answer <- predict(model, data.frame(mpg = 20, am = 1:2), "class"),
    class = "ferry_warning_levels"
  )
  expect_identical(is.na(answer), c(FALSE, TRUE))

  fit <- nnet::nnet(x, scores, size = 2, linout = TRUE, trace = FALSE)
  model <- as_ferry(fit, input_shape = 2, threads = 1, memory_limit = 1e9)
  expect_near(predict(model, x), predict(fit, x))
  frame <- data.frame(x, y = 1:3)
  fit <- neuralnet::neuralnet(y ~ a + b, frame, rep = 2, threshold = 1)
  expect_near(predict(as_ferry(fit, rep = 2), frame), predict(fit, frame, 2))
})

test_that("MXNet's scripts run", {
  model <- mx.model.load(prefix = ferry_example("fashion"), iteration = 5)
  answer <- predict(
    model,
    X = aperm(fashion$images),
    ctx = mx.cpu(dev.id = 0),
    array.batch.size = 32,
    array.layout = "colmajor",
    allow.extra.params = TRUE
  )
  expect_near(answer, t(fashion$mxnet))

  serialized <- structure(
    list(symbol_json = dense_symbol(), arg.params = dense_arrays),
    class = "MXFeedForwardModel"
  )
  columns <- matrix(1:8, 4)
  expected <- dense_scores(columns)
  expect_near(predict(as_ferry(serialized), t(columns)), t(expected))
  answer <- predict(serialized, t(columns), array.layout = "rowmajor")
  expect_near(answer, expected)
  model <- mx.unserialize(model = serialized)
  expect_warning(
    answer <- predict(model = model, X = columns),
    class = "ferry_warning_layout"
  )
  expect_near(answer, expected)
  warning <- expect_warning(
    predict(model, columns, mx.gpu(dev.id = 99), array.layout = "colmajor"),
    class = "ferry_warning_fallback"
  )
  expect_identical(warning$device, "cpu")
  expect_fields(warning, "reason", "status")
})

test_that("models are saved, verified and profiled", {
  withr::local_dir(withr::local_tempdir())
  withr::local_pdf("plots.pdf")
  model <- classifier()
  saved <- expect_invisible(ferry_save(model, path = "m.ferry", example = x))
  expect_identical(saved, model)
  ferry_save(model, "m.onnx")
  saveRDS(model, "m.rds")
  copies <- list(ferry_load("m.ferry"), ferry_load("m.onnx"), readRDS("m.rds"))
  for (copy in copies) {
    expect_near(predict(copy, x[, 2:1], "prob"), softmax(scores))
  }

  checks <- ferry_verify(model = copies[[1]], newdata = x)
  expect_fields(checks, "layer", "operator", "device", "error")
  expect_setequal(checks$against, c("reference", "saved example"))
  expect_true(all(checks$ok))
  profile <- ferry_profile(model = model, newdata = x)
  expect_fields(profile, "layer", "operator", "device", "seconds")
  expect_equal(sum(profile$share), 1)
  for (table in list(checks, profile)) {
    expect_output(print(table), "MatMul")
    expect_no_error(plot(table))
  }
})

test_that("devices are listed, and planned for", {
  devices <- ferry_devices()
  expect_fields(devices, "name", "capability", "total", "free")
  expect_fields(devices, "status", "reason", "remedy")
  expect_identical(devices$device[devices$usable], "cpu")
  expect_output(expect_identical(ferry_sitrep()$device, devices$device), "CPU")

  path <- ferry_example("fashion")
  plan <- ferry_plan(model = path, batch_size = 4, input_shape = c(1, 28, 28))
  expect_mapequal(
    as.list(plan[1, c("device", "fits", "batch_size")]),
    list(device = "cpu", fits = TRUE, batch_size = 4L)
  )
  expect_lt(plan$needed[[1]], plan$free[[1]])
  plan <- ferry_plan(classifier(), instance = "g4dn.xlarge")
  expect_identical(plan$name[plan$fits], "T4")
  expect_fields(plan, "instance", "reason")
})

test_that("data sets are scored", {
  withr::local_dir(withr::local_tempdir())
  dir.create("data")
  frame <- data.frame(id = c("01", "02", "03"), x)
  arrow::write_parquet(frame, "data/1.parquet")
  write.csv(rbind(frame, list("04", NA, 1)), "data/2.csv", row.names = FALSE)
  model <- classifier()
  result <- ferry_score(model, "data", "out", keep = "id", batch_size = 2)
  expect_equal(
    unlist(result[c("rows", "new_rows", "na_rows")]),
    c(rows = 7, new_rows = 7, na_rows = 1)
  )
  expect_fields(result, "dest", "seconds", "rate", "devices", "ignored")
  expect_output(print(result), "7")
  written <- read_scores("out")
  expect_identical(written$id, c(frame$id, frame$id, "04"))
  expect_equal(written$.row, c(1:3, 1:4))
  expect_near(written$.pred_q, c(rep(softmax(scores)[, 2], 2), NA))
  expect_equal(ferry_score(model, "data", "out", keep = "id")$new_rows, 0)
  expect_kind(ferry_score(model, "data", "out", type = "raw"), "input")

  cut_file("data/1.parquet", 100)
  expect_kind(ferry_score(model, "data", "other", on_error = "stop"), "format")
  expect_warning(
    result <- ferry_score(
      model = model,
      source = "data",
      dest = "out",
      type = "raw",
      overwrite = TRUE,
      on_error = "skip"
    ),
    class = "ferry_warning_skipped"
  )
  expect_identical(result$skipped$file, "1.parquet")
  expect_near(predictions_in(read_scores("out")), rbind(scores, NA))

  withr::local_options(ferry.chunk_bytes = 2^12, ferry.retry_timeout = 5)
  arrow::write_parquet(frame[rep(1:3, 200), ], "long.parquet")
  expect_equal(ferry_score(model, "long.parquet", "parts")$rows, 600)
  expect_gt(length(parts_in("parts")), 1)
  withr::local_options(ferry.retry_timeout = -1)
  expect_kind(ferry_score(model, "long.parquet", "parts"), "input")
})

test_that("errors have their classes and fields", {
  model <- classifier()
  expect_kind(predict(model, x, nonsense = 1), "input")
  expect_kind(as_ferry("text"), "input")
  expect_kind(ferry_load(tempfile()), "format")
  odd <- write_onnx(list(onnx_node("Zebra", "x", "y")), onnx_port("x"))
  expect_kind(ferry_load(odd), "unsupported")
  expect_kind(ferry_load(linear, "gpu"), "device")
  expect_kind(ferry_save(model, file.path(tempfile(), "m.ferry")), "io")
  error <- expect_kind(ferry_load(linear, memory_limit = 1e6), "memory")
  expect_gt(error$needed, error$free)
  lookup <- ferry_load(embedding_onnx(weights))
  expect_match(expect_kind(predict(lookup, matrix(9)), "input")$layer, "Gather")
  withr::local_options(ferry.probe_timeout = -1)
  expect_kind(ferry_devices(), "input")
})

test_that("a worker that is slow, stalls or dies gives an error", {
  skip_unless_posix()
  model <- slow_model()
  expect_kind(predict(model, endless_rows(), timeout = 0.2), "timeout")
  expect_identity_answer(model)

  send_signal(ferry_status(model)$pid, "STOP")
  withr::with_options(
    list(ferry.stall_timeout = 0.2, cli.progress_show_after = Inf),
    expect_kind(predict(model, 1), "timeout")
  )
  expect_identity_answer(model)

  sent <- signal_when_busy(ferry_status(model)$pid, "TERM")
  error <- expect_kind(predict(model, endless_rows()), "crash")
  sent()
  expect_identical(c(error$signal, error$device), c("SIGTERM", "cpu"))
  expect_fields(error, "layer", "log")
  expect_identity_answer(model)
  expect_gte(ferry_status(model)$restarts, 2)
})

test_that("the environment caps the threads", {
  for (name in c("OMP_NUM_THREADS", "OMP_THREAD_LIMIT")) {
    model <- withr::with_envvar(setNames("1", name), ferry_load(linear))
    expect_identical(ferry_status(model)$threads, 1L)
  }
})
