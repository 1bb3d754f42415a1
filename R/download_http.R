# Requests to the hub: its token, its redirects, and trying again.

new_hub <- function(task) {
  endpoint <- first_variable("HF_ENDPOINT") %||% "https://huggingface.co"
  if (is.na(origin_of_url(endpoint))) {
    abort_task(
      task,
      x = "{.envvar HF_ENDPOINT} must be an https or http address."
    )
  }
  patience <- retry_timeout(task$frame)
  list(
    endpoint = sub("/+$", "", endpoint),
    token = hub_token(task),
    patience = patience,
    task = task
  )
}

hub_token <- function(task) {
  path <- first_variable("HF_TOKEN_PATH") %||% file.path(hub_home(), "token")
  token <- first_variable("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN") %||%
    if (utils::file_test("-f", path)) readLines(path, 1, warn = FALSE)
  token <- trimws(token)
  if (any(grepl("[^!-~]", token, useBytes = TRUE))) {
    abort_task(
      task,
      x = "The Hugging Face token has a space or an unusual character in it.",
      i = "Copy it again into {.envvar HF_TOKEN}."
    )
  }
  if (any(nzchar(token))) token
}

# The scheme, host and port, or NA for what is not a web address.
origin_of_url <- function(url) {
  pattern <- "^(https?://[^/?#]+).*"
  if (grepl(pattern, url)) tolower(sub(pattern, "\\1", url)) else NA
}

# Calls `take(response, read)` for a successful response, where `read()` gives
# its next bytes, or none at its end. Gives what that does, or else a failure.
#
# Redirects are followed here, so that only the hub's own origin gets the token.
try_request <- function(hub, url, take, headers = NULL) {
  for (hop in 1:10) {
    is_own <- identical(origin_of_url(url), origin_of_url(hub$endpoint))
    bearer <- if (is_own && !is.null(hub$token)) paste("Bearer", hub$token)
    outcome <- one_request(url, c(headers, Authorization = bearer), take)
    location <- if (isTRUE(outcome$status %/% 100 == 3)) {
      outcome$headers[["location"]]
    }
    if (is.null(location)) {
      break
    }
    url <- resolve_url(location, url)
  }
  outcome
}

resolve_url <- function(location, base) {
  if (!is.na(origin_of_url(location))) {
    location
  } else if (startsWith(location, "//")) {
    paste0(sub("//.*", "", base), location)
  } else if (startsWith(location, "/")) {
    paste0(origin_of_url(base), location)
  } else {
    paste0(sub("[^/?#]*([?#].*)?$", "", base), location)
  }
}

# The outcome has the `value` that was taken, or else the `status` and `headers`
# of a refusal, or else the `cause` of a broken connection.
one_request <- function(url, headers, take) {
  handle <- curl::new_handle(
    followlocation = FALSE,
    accept_encoding = "identity",
    connecttimeout = 10,
    # A connection that has gone silent counts as broken.
    low_speed_limit = 1,
    low_speed_time = 60,
    useragent = paste0("ferry/", utils::packageVersion("ferry"))
  )
  curl::handle_setheaders(handle, .list = as.list(headers))
  connection <- curl::curl(url, handle = handle)
  on.exit(close(connection))
  cause <- NULL
  tryCatch(
    withCallingHandlers(
      {
        open(connection, "rbf")
        received <- curl::handle_data(handle)
        response <- list(
          status = received$status_code,
          headers = curl::parse_headers_list(received$headers)
        )
        read <- \() readBin(connection, raw(), 2^18)
        is_success <- response$status %in% c(200, 206)
        if (is_success) list(value = take(response, read)) else response
      },
      # R gives the cause in a warning, and then an error that says little.
      warning = function(warning) {
        cause <<- conditionMessage(warning)
        invokeRestart("muffleWarning")
      }
    ),
    error = function(error) {
      if (inherits(error, "ferry_error")) {
        stop(error)
      }
      # The address of a file is signed, so it is as good as a token.
      list(
        cause = gsub(
          url,
          origin_of_url(url),
          cause %||% conditionMessage(error),
          fixed = TRUE
        )
      )
    }
  )
}

# Gives the value of the first `attempt()` that has one. It waits for a hub that
# is busy, and with `mends`, for a connection that broke. The wait starts anew
# after an attempt that `has_moved` the download on.
with_back_off <- function(hub, attempt, patience, mends) {
  waited <- 0
  repeat {
    outcome <- attempt()
    if (!is.null(outcome$value)) {
      return(outcome$value)
    }
    if (isTRUE(outcome$has_moved)) {
      waited <- 0
    }
    status <- outcome$status
    may_pass <- if (is.null(status)) mends else status %in% c(408, 429, 500:504)
    wait <- max(asked_wait(outcome$headers) %||% min(waited, 8), 0.25)
    if (!may_pass || waited + wait > patience) {
      abort_request(hub, outcome, wait)
    }
    if (wait >= 5) {
      rlang::inform(sprintf("Trying the hub again in %.0f seconds.", wait))
    }
    pause(wait)
    waited <- waited + wait
  }
}

pause <- function(seconds) Sys.sleep(seconds)

# The seconds that a response asks for, in `Retry-After` or in `RateLimit`.
asked_wait <- function(headers) {
  after <- headers[["retry-after"]] %||% ""
  limit <- headers[["ratelimit"]] %||% ""
  seconds <- if (grepl("^[0-9]+$", after)) {
    as.double(after)
  } else if (nzchar(after)) {
    as.double(curl::parse_date(after)) - as.double(Sys.time())
  } else if (grepl("; *r *= *0 *; *t *= *[0-9]", limit)) {
    as.double(sub(".*; *t *= *([0-9]+).*", "\\1", limit))
  }
  if (isTRUE(is.finite(seconds))) seconds
}

abort_request <- function(hub, outcome, wait) {
  status <- outcome$status
  lines <- if (is.null(status)) {
    c(
      x = "{hub$endpoint} cannot be reached.",
      x = "{without_secrets(outcome$cause, hub$token)}",
      i = "Check the network, and call again. What has arrived is kept."
    )
  } else if (status %in% c(401, 403)) {
    c(
      x = "The hub refused, with status {status}.",
      i = "The name may be misspelt, or the model private or gated.",
      i = if (is.null(hub$token)) {
        "For such a model, put a token in {.envvar HF_TOKEN}."
      } else {
        "Check that your token is valid, and has been given access."
      }
    )
  } else if (status == 404) {
    c(
      x = "The hub has no such model, revision or file.",
      i = "Check the names."
    )
  } else if (status == 429) {
    c(
      x = "The hub has had too many requests from here.",
      i = "Call again in {ceiling(wait)} second{?s}.",
      i = "Or raise {.code options(ferry.retry_timeout)}, to wait longer."
    )
  } else {
    c(x = "The hub failed, with status {status}.", i = "Call again later.")
  }
  lines <- c(hub$task$heading(), interpolate(lines))
  signal_error("io", lines, status = status, call = hub$task$frame)
}

abort_odd_answer <- function(hub) {
  abort_task(
    hub$task,
    kind = "io",
    x = "{hub$endpoint} did not answer as the Hugging Face hub does.",
    i = "Check {.envvar HF_ENDPOINT}, and any proxy or sign-in page on the way."
  )
}

# Gives the `value`, and the `next_url` if the answer has further pages.
get_json <- function(hub, url, is_patient) {
  take <- function(response, read) {
    blocks <- list()
    while (length(block <- read()) > 0 && length(blocks) < 256) {
      blocks <- c(blocks, list(block))
    }
    value <- json_parse(as.raw(unlist(blocks)))[["value"]]
    if (!is.list(value)) {
      abort_odd_answer(hub)
    }
    link <- response$headers[["link"]] %||% ""
    following <- ".*<([^>]+)>; *rel=\"?next.*"
    list(
      value = value,
      next_url = if (grepl(following, link)) {
        resolve_url(sub(following, "\\1", link), url)
      }
    )
  }
  patience <- if (is_patient) hub$patience else 0
  with_back_off(hub, \() try_request(hub, url, take), patience, mends = FALSE)
}
