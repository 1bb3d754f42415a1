# A stand-in for the Hugging Face hub on 127.0.0.1, in another R. Large files
# are redirected to a second port, as the hub sends them to another host.

hub_commit <- strrep("ab", 20)

# Runs in that R. `faults` is a file of lines "PATTERN ACTION", each of which is
# used up by the first request whose path matches it.
serve_hub <- function(root, commit) {
  log <- function(request, side) {
    fields <- mget(
      c("HTTP_AUTHORIZATION", "HTTP_RANGE"),
      request,
      ifnotfound = ""
    )
    line <- paste(c(side, request$PATH_INFO, fields), collapse = "\t")
    cat(line, "\n", sep = "", file = file.path(root, "log"), append = TRUE)
  }
  fault_for <- function(path) {
    lines <- readLines(file.path(root, "faults"))
    first <- Position(\(line) grepl(sub(" .*", "", line), path), lines)
    if (is.na(first)) {
      return("")
    }
    writeLines(lines[-first], file.path(root, "faults"))
    sub("^[^ ]* ", "", lines[[first]])
  }
  answer <- function(status, body = "", ...) {
    list(
      status = status,
      headers = list(`Content-Type` = "text/plain", ...),
      body = body
    )
  }
  send_file <- function(request, name, fault) {
    path <- file.path(root, "files", utils::URLdecode(name))
    bytes <- readBin(path, raw(), file.size(path))
    range <- if (fault != "whole") request$HTTP_RANGE
    skipped <- as.double(gsub("[^0-9]", "", c(range, 0)[[1]]))
    bytes <- bytes[seq_along(bytes) > skipped]
    bytes <- switch(
      fault,
      cut = utils::head(bytes, 1000),
      long = c(bytes, bytes),
      spoilt = rev(bytes),
      bytes
    )
    answer(if (is.null(range)) 200L else 206L, bytes)
  }
  send_tree <- function(request) {
    entries <- readRDS(file.path(root, "entries"))
    json <- \(x) as.character(jsonlite::toJSON(x, auto_unbox = TRUE))
    if (grepl("cursor", request$QUERY_STRING)) {
      return(answer(200L, json(entries[-1])))
    }
    link <- sprintf("<%s?cursor=2>; rel=\"next\"", request$PATH_INFO)
    answer(200L, json(entries[1]), Link = link)
  }
  route <- function(request, side) {
    log(request, side)
    path <- request$PATH_INFO
    fault <- fault_for(paste0(side, path))
    name <- sub(paste0("^/org/model/resolve/", commit, "/"), "", path)
    if (grepl("^[0-9]", fault)) {
      words <- strsplit(fault, " ")[[1]]
      headers <- if (length(words) > 1) stats::setNames(words[3], words[2])
      do.call(answer, c(list(as.integer(words[[1]]), "<html>"), headers))
    } else if (side == "store") {
      send_file(request, substring(path, 2), fault)
    } else if (
      grepl(
        "^/api/models/org/model/revision/(main|refs%2Fpr%2F1|abab.*)$",
        path
      )
    ) {
      answer(200L, sprintf("{\"sha\": \"%s\"}", commit))
    } else if (
      path %in% paste0("/api/models/org/model/tree/", c(commit, "main"))
    ) {
      send_tree(request)
    } else if (name == path) {
      answer(404L)
    } else if (!grepl("json$", name)) {
      answer(
        302L,
        Location = sprintf(
          "http://127.0.0.1:%d/%s?signature=s3cr3t",
          store,
          name
        )
      )
    } else if (request$QUERY_STRING == "") {
      answer(307L, Location = paste0(path, "?cached"))
    } else {
      send_file(request, name, fault)
    }
  }
  start <- function(side) {
    port <- httpuv::randomPort(host = "127.0.0.1")
    httpuv::startServer("127.0.0.1", port, list(call = \(x) route(x, side)))
    port
  }
  store <- start("store")
  cat(start("hub"), "\n", sep = "")
  httpuv::service(0)
}

# Starts the hub once for a file of tests.
local_hub_server <- function(env = parent.frame()) {
  for (package in c("callr", "curl", "httpuv", "jsonlite")) {
    testthat::skip_if_not_installed(package)
  }
  root <- withr::local_tempdir(.local_envir = env)
  process <- callr::r_bg(serve_hub, list(root, hub_commit))
  withr::defer(process$kill(), env)
  list(root = root, endpoint = paste0("http://127.0.0.1:", next_line(process)))
}

# Makes `files` the repository "org/model", and gives ferry an empty cache. The
# result has the `cache`, and functions that set faults and read the log.
local_repo <- function(server, files, ..., env = parent.frame()) {
  root <- server$root
  entry_for <- function(name, content) {
    bytes <- if (is.raw(content)) content else charToRaw(content)
    if (!grepl("..", name, fixed = TRUE)) {
      path <- file.path(root, "files", name)
      dir.create(dirname(path), showWarnings = FALSE, recursive = TRUE)
      writeBin(bytes, path)
    }
    size <- length(bytes)
    git <- c(charToRaw(paste("blob", size)), as.raw(0), bytes)
    entry <- list(
      type = "file",
      path = name,
      oid = cli::hash_raw_sha1(git),
      size = size
    )
    if (is.raw(content)) {
      entry$lfs <- list(oid = cli::hash_raw_sha256(bytes), size = size)
    }
    entry
  }
  saveRDS(
    unname(Map(entry_for, names(files), files)),
    file.path(root, "entries")
  )
  file.create(file.path(root, c("faults", "log")))
  home <- withr::local_tempdir(.local_envir = env)
  unset <- c(
    c(
      "HF_HUB_CACHE",
      "HUGGINGFACE_HUB_CACHE",
      "HF_HUB_OFFLINE",
      "TRANSFORMERS_OFFLINE"
    ),
    c("HF_TOKEN", "HF_TOKEN_PATH", "HUGGING_FACE_HUB_TOKEN")
  )
  withr::local_envvar(
    c(
      rlang::set_names(rep(NA, length(unset)), unset),
      HF_HOME = home,
      HF_ENDPOINT = server$endpoint,
      no_proxy = "127.0.0.1",
      ...
    ),
    .local_envir = env
  )
  list(
    home = home,
    cache = file.path(home, "hub", "models--org--model"),
    fail = \(...) writeLines(c(...), file.path(root, "faults")),
    log = function() {
      on.exit(file.create(file.path(root, "log")))
      columns <- list(side = "", path = "", token = "", range = "")
      list2DF(scan(file.path(root, "log"), columns, sep = "\t", quiet = TRUE))
    }
  )
}
