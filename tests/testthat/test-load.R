load_bytes <- function(bytes) {
  withr::local_dir(withr::local_tempdir())
  writeBin(bytes, "model")
  ferry_load("model")
}

test_that("a bad file's error names the file and the fault", {
  good <- readBin(fixture("format-1-windows.ferry"), "raw", 1e5)
  flipped <- \(at) replace(good, at, xor(good[at], as.raw(1)))
  onnx <- readBin(fixture("onnx-windows.onnx"), "raw", 1e5)

  expect_ferry_error(load_bytes(raw()), "format")
  expect_ferry_error(load_bytes(head(good, -10)), "format")
  expect_ferry_error(load_bytes(head(good, 100)), "format")
  expect_ferry_error(load_bytes(flipped(length(good))), "format")
  expect_ferry_error(load_bytes(flipped(grepRaw("Conv", good))), "format")
  expect_ferry_error(load_bytes(head(onnx, 500)), "format")
  expect_ferry_error(load_bytes(charToRaw("a,b\n1,2\n")), "format")
  expect_ferry_error(load_bytes(charToRaw("PK\003\004archive")), "format")
  expect_ferry_error(
    load_bytes(c(as.raw(c(2, rep(0, 7))), charToRaw("{}"))),
    "format"
  )
  expect_ferry_error(ferry_load("no {such} file"), "format")
  expect_ferry_error(ferry_load("."), "format")
})

test_that("TensorFlow's files are named, with the way to convert them", {
  node <- function(name) c(pb(1, name), pb(2, "Placeholder"))
  for (name in c("x", strrep("scope/", 30))) {
    graph <- pb(1, list(node(name), node("y")))
    expect_error(load_bytes(graph), "frozen TensorFlow graph.*--graphdef")
    meta_graph <- c(pb(1, list(pb(4, "serve"))), pb(2, list(graph)))
    saved <- c(pb(1, 1), pb(2, list(meta_graph)))
    expect_error(load_bytes(saved), "SavedModel.*--saved-model")
  }

  withr::local_dir(withr::local_tempdir())
  dir.create("export")
  writeBin(saved, "export/saved_model.pb")
  writeBin(pb(1, 1e6), "export/fingerprint.pb")
  expect_ferry_error(ferry_load("export"), "format")
  expect_error(ferry_load("export/fingerprint.pb"), "SavedModel")
})

test_that("an ONNX file that begins as a SavedModel does still loads", {
  onnx <- readBin(linear_onnx(diag(1)), "raw", 1e4)
  expect_identity_answer(load_bytes(c(pb(1, 1), pb(2, "\"learner\":"), onnx)))
})

test_that("pickles and a Keras model's bare layers are named", {
  starts <- list(c(2, 0x63), c(3, 0x63), c(4, 0x95), c(5, 0x95))
  for (start in starts) {
    bytes <- c(as.raw(c(0x80, start)), charToRaw("sklearn.pipeline"))
    expect_error(load_bytes(bytes), "Python pickle.*ONNX")
  }
  layers <- charToRaw('{"class_name": "Sequential", "config": {}}')
  expect_error(load_bytes(layers), "without their weights")
})

test_that("lightgbm's files are named", {
  for (text in c("tree\nversion=v4\n", "tree\r\nversion=v3\r\n")) {
    expect_error(
      load_bytes(charToRaw(text)),
      "as_ferry(lightgbm::lgb.load",
      fixed = TRUE,
      class = "ferry_error_format"
    )
  }
})

test_that("xgboost's files are named, however they are written", {
  json <- '{"learner":{"attributes":{}},"version":[3,0,0]}'
  expect_ferry_error(load_bytes(charToRaw(json)), "format")
  others <- list(
    charToRaw(paste0("\ufeff", jsonlite::prettify(json))),
    charToRaw(paste0('{"Config":', json, "}")),
    charToRaw('[\n  { "nodeid": 0, "leaf": 1 }\n]'),
    c(charToRaw("{L"), as.raw(c(rep(0, 7), 7)), charToRaw("learner{}}"))
  )
  for (bytes in others) {
    expect_error(load_bytes(bytes), "xgboost", class = "ferry_error_format")
  }
  expect_error(load_bytes(charToRaw('{"name": "learner"}')), "MXNet symbol")
})

test_that("a named pipe is refused, not waited for", {
  skip_on_os("windows")
  path <- withr::local_tempfile()
  system2("mkfifo", path)
  expect_error(
    ferry_load(path),
    "not a regular file",
    class = "ferry_error_format"
  )
})

test_that("a checkpoint's faults name the file that has them", {
  sources <- Sys.glob(paste0(ferry_example("fashion"), "-[0s]*"))
  withr::local_dir(withr::local_tempdir())
  file.copy(sources, ".", copy.mode = FALSE)
  writeBin(readBin("fashion-0005.params", "raw", 1000), "fashion-0010.params")

  expect_s3_class(ferry_load("fashion", iteration = 5), "ferry_model")
  expect_s3_class(ferry_load("fashion-0005.params"), "ferry_model")
  expect_ferry_error(ferry_load("fashion"), "format")
  expect_ferry_error(ferry_load("fashion", iteration = 7), "format")
  unlink("fashion-symbol.json")
  expect_ferry_error(ferry_load("fashion"), "format")
})

test_that("a symbol file may have been saved by an editor on Windows", {
  prefix <- file.path(withr::local_tempdir(), "net")
  file.copy(
    paste0(ferry_example("fashion"), "-0005.params"),
    paste0(prefix, "-0000.params")
  )
  lines <- readLines(
    paste0(ferry_example("fashion"), "-symbol.json"),
    warn = FALSE
  )
  text <- charToRaw(paste0(lines, "\r\n", collapse = ""))
  writeBin(c(as.raw(c(0xEF, 0xBB, 0xBF)), text), paste0(prefix, "-symbol.json"))
  test <- fashion_test()
  model <- ferry_load(paste0(prefix, "-symbol.json"))
  expect_lt(max(abs(predict(model, test$images) - test$mxnet)), 1e-5)
})

test_that("all unknown operators are listed at load", {
  withr::local_dir(withr::local_tempdir())
  nodes <- list(onnx_node("Zebra", "x", "h"), onnx_node("Ant{1}", "h", "y"))
  write_onnx(nodes, onnx_port("x"), path = "odd.onnx")
  expect_ferry_error(ferry_load("odd.onnx"), "unsupported")
})

test_that("a model that does not fit together is the file's fault", {
  withr::local_dir(withr::local_tempdir())
  write_onnx(
    list(onnx_node("MatMul", c("x", "w"), "y")),
    onnx_port("x", c(NA, 3)),
    weights = list(w = diag(2)),
    path = "broken.onnx"
  )
  expect_ferry_error(ferry_load("broken.onnx"), "format")
})

test_that("arguments are checked", {
  withr::local_dir(dirname(ferry_example("fashion")))
  expect_ferry_error(ferry_load(), "input")
  expect_ferry_error(ferry_load(c("a", "b")), "input")
  expect_ferry_error(ferry_load("fashion", thread = 2), "input")
  expect_ferry_error(ferry_load("fashion", "cpu", 2), "input")
  expect_ferry_error(ferry_load("fashion", threads = 0.5), "input")
  expect_ferry_error(ferry_load("fashion", memory_limit = "1GB"), "input")
  expect_ferry_error(ferry_load("fashion", precision = "quarter"), "input")
  expect_ferry_error(ferry_load("fashion", "tpu"), "input")
  expect_ferry_error(ferry_load("fashion", "cpu", precision = "tf32"), "input")
  expect_ferry_error(
    ferry_load("fashion", "gpu:0"),
    "device",
    c(" This ferry was also built without CUDA[.]" = "")
  )
  expect_ferry_error(ferry_load("fashion", input_shape = c(1, 9, 9)), "input")
})

test_that("loading and predicting leave R's random seed alone", {
  withr::local_seed(1)
  seed <- .Random.seed
  predict(ferry_load(linear_onnx(diag(2))), diag(2), "class")
  expect_identical(.Random.seed, seed)
})
