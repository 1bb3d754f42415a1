server <- local_hub_server()
weights <- as.raw(withr::with_seed(1, sample(0:255, 5000, TRUE)))
bert <- list(
  config.json = '{"model_type": "bert"}',
  model.safetensors = weights
)

bytes_in <- \(...) readBin(file.path(...), raw(), 1e6)
files_in <- \(folder) {
  sort(list.files(folder, recursive = TRUE), method = "radix")
}
download <- \(...) ferry_download("org/model", ...)

expect_whole <- function(folder) {
  expect_identical(bytes_in(folder, "model.safetensors"), weights)
}

expect_io_error <- function(code, pattern) {
  expect_error(code, pattern, class = "ferry_error_io")
}

test_that("only what ferry needs is fetched, into the shared layout", {
  needed <- c(
    bert,
    list(
      `1_Pooling/config.json` = "{}\n",
      `2_Dense/model.safetensors` = rev(weights),
      modules.json = '[{"path":""}, {"path":"1_Pooling"}, {"path":"2_Dense"}]',
      tokenizer.json = "hello\n"
    )
  )
  others <- c("vocab.txt", "README.md", "pytorch_model.bin", "onnx/model.onnx")
  repo <- local_repo(server, c(needed, as.list(rlang::set_names(others))))
  folder <- download()
  expect_identical(
    folder,
    file.path(absolute_path(repo$cache), "snapshots", hub_commit)
  )
  expect_setequal(files_in(folder), names(needed))
  expect_whole(folder)
  expect_identical(bytes_in(repo$cache, "refs", "main"), charToRaw(hub_commit))

  repo$log()
  expect_identical(download(), folder)
  asked <- repo$log()$path
  expect_match(asked, "^/api/")

  skip_on_os("windows")
  # The hash is what `git hash-object` gives for "hello\n".
  expect_identical(
    Sys.readlink(file.path(folder, "tokenizer.json")),
    "../../blobs/ce013625030ba8dba906f756967f9e9ca394464a"
  )
  unlink(file.path(repo$cache, "blobs", cli::hash_raw_sha256(weights)))
  expect_whole(download())
})

test_that("shards, ONNX files and their data are chosen as loading needs", {
  fetched <- function(listed, ...) {
    repo <- local_repo(server, listed)
    path <- download(...)
    c(basename(path), files_in(file.path(repo$cache, "snapshots", hub_commit)))
  }
  index <- '{"weight_map": {"a": "one.safetensors", "b": "one.safetensors"}}'
  sharded <- c(
    bert[1],
    model.safetensors.index.json = index,
    one.safetensors = "1"
  )
  expect_identical(
    fetched(c(sharded, two.safetensors = "2")),
    c(hub_commit, names(sharded))
  )

  onnx <- list(`onnx/model.onnx` = "1", `onnx/model.onnx_data` = weights)
  other <- c(
    config.json = '{"model_type": "electra"}',
    bert[2],
    onnx,
    `onnx/small.onnx` = "2"
  )
  expect_identical(fetched(other), c(hub_commit, "config.json", names(onnx)))
  expect_identical(
    fetched(other, file = "onnx/small.onnx"),
    c("small.onnx", "onnx/small.onnx")
  )
  expect_identical(fetched(onnx), c("model.onnx", names(onnx)))
  expect_identical(
    fetched(list(`a b#.ferry` = weights), revision = "refs/pr/1"),
    rep("a b#.ferry", 2)
  )
})

test_that("a model that ferry cannot read is refused before its weights come", {
  repo <- local_repo(
    server,
    c(config.json = '{"model_type": "{llama}"}', bert[2])
  )
  expect_error(
    download(),
    "{llama}",
    fixed = TRUE,
    class = "ferry_error_unsupported"
  )
  expect_false("store" %in% repo$log()$side)
  local_repo(server, c(bert[1], pytorch_model.bin = "1"))
  expect_error(download(), "pickle", class = "ferry_error_unsupported")
  local_repo(server, list(a.onnx = "1", b.onnx = "2"))
  expect_error(download(), "Choose one", class = "ferry_error_unsupported")
  expect_io_error(download(file = "c.onnx"), "no file \"c.onnx\"")
  expect_io_error(download(revision = "other"), "no such model")
})

test_that("a download goes on from where it was cut", {
  repo <- local_repo(server, bert)
  ranges <- \() with(repo$log(), range[side == "store"])
  repo$fail("^store cut", "^store cut", "^store 403")
  expect_io_error(download(), "refused")
  expect_identical(ranges(), c("", "bytes=1000-", "bytes=2000-"))
  expect_false(file.exists(file.path(repo$cache, "refs", "main")))
  expect_whole(download())
  expect_identical(ranges(), "bytes=2000-")
  expect_no_match(files_in(repo$cache), "incomplete")
})

test_that("a draft is a start, unless it is damaged or the range is ignored", {
  resumes <- function(start, ...) {
    repo <- local_repo(server, bert)
    repo$fail(character(), ...)
    dir.create(file.path(repo$cache, "blobs"), recursive = TRUE)
    name <- paste0(cli::hash_raw_sha256(weights), ".ferry-killed.incomplete")
    writeBin(start, file.path(repo$cache, "blobs", name))
    expect_whole(download())
    expect_no_match(files_in(repo$cache), "incomplete")
    with(repo$log(), range[side == "store"])
  }
  expect_identical(resumes(weights[1:10]), "bytes=10-")
  expect_identical(resumes(weights[1:10], "^store whole"), "bytes=10-")
  expect_identical(resumes(raw(10)), c("bytes=10-", ""))
  expect_identical(resumes(weights), character())
})

test_that("a file with the wrong hash or size is not kept", {
  for (fault in c("^store spoilt", "^store long")) {
    repo <- local_repo(server, bert)
    repo$fail(fault)
    expect_io_error(download(), "size and hash")
    expect_no_match(files_in(repo$cache), "safetensors|incomplete")
    expect_whole(download())
  }
  repo <- local_repo(server, bert)
  repo$fail("config.json redirect", "config.json spoilt")
  expect_io_error(download(), "\"config.json\" does not have")
})

test_that("a mirror that lists files only by branch will do", {
  repo <- local_repo(server, bert)
  repo$fail(paste0("tree/", hub_commit, " 404"))
  expect_whole(download())
})

test_that("a busy hub is waited for as it asks, within the limit", {
  repo <- local_repo(server, bert)
  waits <- NULL
  local_mocked_bindings(pause = \(seconds) waits <<- c(waits, seconds))
  repo$fail(
    "revision 429 Retry-After 3",
    "tree 429 RateLimit \"api\";r=0;t=4",
    rep("^store 503", 3)
  )
  expect_whole(download())
  expect_identical(waits, c(3, 4, 0.25, 0.25, 0.5))

  repo <- local_repo(server, bert)
  repo$fail("revision 429 Retry-After 3600")
  expect_io_error(download(), "3600 seconds")
  repo$fail(rep("^store 500", 50))
  expect_io_error(suppressMessages(download()), "status 500")
})

test_that("the cache serves when there is no network", {
  repo <- local_repo(server, bert)
  offline <- \(...) withr::with_envvar(c(HF_HUB_OFFLINE = "1"), download(...))
  expect_io_error(offline(), "not in the cache")
  download(file = "config.json")
  expect_io_error(offline(), "cached copy has no")
  folder <- download()
  repo$log()
  expect_identical(offline(), folder)
  expect_identical(offline(revision = hub_commit), folder)
  expect_identical(nrow(repo$log()), 0L)

  gone <- local(local_hub_server()$endpoint)
  withr::local_envvar(HF_ENDPOINT = gone)
  expect_message(expect_identical(download(), folder), "cached copy")
  withr::local_envvar(HF_HUB_CACHE = withr::local_tempdir())
  expect_io_error(download(), "cannot be reached")
})

test_that("the token goes to the hub alone, and is never shown", {
  repo <- local_repo(server, bert, HF_TOKEN = " hf_t0ken\n")
  repo$fail("^store 401")
  error <- expect_io_error(download(), "your token")
  expect_length(grepRaw("hf_t0ken|s3cr3t", serialize(format(error), NULL)), 0)
  log <- repo$log()
  expect_identical(log$token, ifelse(log$side == "hub", "Bearer hf_t0ken", ""))

  repo <- local_repo(server, bert)
  writeLines("hf_stored", file.path(repo$home, "token"))
  download()
  expect_identical(repo$log()$token[[1]], "Bearer hf_stored")
  withr::local_envvar(HF_TOKEN = "hf_one\nHost: two")
  error <- expect_error(download(), class = "ferry_error_input")
  expect_no_match(conditionMessage(error), "hf_one")
})

test_that("no name from the server leaves the cache", {
  index <- '{"weight_map": {"a": "../../../../out"}}'
  files <- c(
    bert[1],
    model.safetensors.index.json = index,
    `../../../../out` = "1"
  )
  repo <- local_repo(server, files)
  expect_io_error(download(), "has no file")
  expect_identical(list.files(repo$home), "hub")

  repo <- local_repo(server, bert)
  path <- file.path(server$root, "entries")
  entries <- readRDS(path)
  entries[[2]]$lfs$oid <- "../../../out"
  saveRDS(entries, path)
  expect_io_error(download(), "did not answer as")
  repo$fail("revision 200")
  expect_io_error(download(), "did not answer as")

  outer <- c(
    "..",
    "a/../b",
    "/a",
    "a//b",
    "a/",
    "a\\b",
    "c:a",
    "a/.. /b",
    "a\n",
    ""
  )
  expect_false(any(vapply(outer, is_inner_path, NA)))
  expect_true(all(vapply(c("a", ".a/b..c", "a b/\u00e9"), is_inner_path, NA)))
})

test_that("bad arguments and an unwritable cache are classed errors", {
  repo <- local_repo(server, bert)
  for (name in list("a/b/c", "https://a/b", "../a", "a--b", NA, 1)) {
    expect_error(ferry_download(name), "`repo`", class = "ferry_error_input")
  }
  expect_error(download(revision = "../a"), class = "ferry_error_input")
  expect_error(download(file = "/a"), class = "ferry_error_input")
  expect_error(download(token = "a"), class = "ferry_error_input")
  file.create(file.path(repo$home, "hub"))
  expect_io_error(download(), "cache cannot be written")
})

test_that("the families that are fetched as safetensors are those that load", {
  folder <- withr::local_tempdir()
  writeLines('{"model_type": "other"}', file.path(folder, "config.json"))
  file.copy(file.path(hub_folder("vit"), "model.safetensors"), folder)
  error <- expect_error(ferry_load(folder), class = "ferry_error_unsupported")
  text <- gsub("\\s+", " ", conditionMessage(error))
  expect_match(text, paste0(" ", toString(hub_families), "."), fixed = TRUE)
})
