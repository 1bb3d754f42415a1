# S3's URIs, and keeping their credentials out of all that is shown.

# From "key:secret@bucket/path?option=value". Both a secret and a path may hold
# "@", so there may be several `readings`, of which only S3 can tell the right
# one. Until then, nothing before the last "@" is shown.
s3_location <- function(text, arg, task) {
  text <- as_utf8(text)
  if (!grepl("^[^/?]*[:@]", text)) {
    return(s3_reading(text))
  }
  ends <- gregexpr("@(?=[\\w.-]+([/?]|$))", text, perl = TRUE)[[1]]
  if (ends[[1]] < 0) {
    abort_task(
      task,
      x = "{.arg {arg}} names no bucket after its credentials.",
      i = "Write them as {.code key:secret@bucket/path}."
    )
  }
  readings <- lapply(rev(ends), \(end) {
    s3_reading(substring(text, end + 1), substring(text, 1, end - 1))
  })
  if (length(readings) == 1 && !grepl("@", readings[[1]]$path, fixed = TRUE)) {
    return(readings[[1]])
  }
  list(
    shown = paste0("s3://***@", sub(".*@", "", readings[[1]]$path)),
    secrets = readings[[1]]$secrets,
    readings = readings
  )
}

# The path may hold a glob's "?".
s3_reading <- function(text, credentials = character()) {
  options <- "(\\?([a-z_]+|X-Amz-[\\w-]+|AWSAccessKeyId)=.*)?$"
  written <- sub(options, "", text, perl = TRUE)
  query <- substring(text, nchar(written) + 1)
  path <- sub("/+$", "", written)
  pair <- c(sub(":.*", "", credentials), sub("^[^:]*:?", "", credentials))
  plain <- percent_decoded(pair)
  escaped <- utils::URLencode(plain, reserved = TRUE, repeated = TRUE)
  list(
    path = path,
    has_slash = path != written,
    shown = paste0("s3://", path),
    bucket = paste0(
      "s3://",
      if (length(pair) > 0) paste0(escaped[[1]], ":", escaped[[2]], "@"),
      sub("/.*", "", path),
      query
    ),
    secrets = c(pair, plain, escaped)
  )
}

# Gives the reading that S3 accepts. The longest secret is tried first, so that
# no part of a right one is sent as a bucket's name. This runs in a reader.
settle_location <- function(location, task) {
  if (is.null(location$readings)) {
    return(location)
  }
  is_accepted <- function(reading) {
    has <- \(path) {
      nrow(s3_store(replace(reading, "path", path), task)$info("")) > 0
    }
    tryCatch(
      has(reading$path) || has(sub("/.*", "", reading$path)),
      ferry_error = \(error) FALSE
    )
  }
  Find(is_accepted, location$readings) %||%
    abort_task(
      task,
      kind = "io",
      x = "S3 accepted no reading of a URI that has several {.code @}.",
      i = "Check the bucket, its region and your credentials.",
      i = "For S3's own reason, give them in {.envvar AWS_} variables."
    )
}

# What looks like credentials, in a URI or in a signed request, whoever's.
without_credentials <- function(text) {
  hide <- \(text, pattern) {
    hidden <- gsub(pattern, "\\1***", text, perl = TRUE, useBytes = TRUE)
    `Encoding<-`(hidden, Encoding(text))
  }
  text |>
    hide("(?i)(://|s3[an]?:/)(?=[^/?\"]*[:@]).*(?=@)") |>
    hide("(?i)([?&][\\w-]*(?:key|keyid|secret|token|password)=)[^&\"']+") |>
    hide("(?i)(X-Amz-Credential=|X-Amz-Signature=)[^&\"']+") |>
    hide("(AWS4-HMAC-SHA256 )Credential=.*Signature=\\w+")
}

without_secrets <- function(text, secrets) {
  secrets <- c(
    secrets,
    Sys.getenv(c(
      "AWS_ACCESS_KEY_ID",
      "AWS_SECRET_ACCESS_KEY",
      "AWS_SESSION_TOKEN"
    ))
  )
  # Replacing a very short one would garble the text, and so give it away.
  secrets <- secrets[nchar(secrets) > 3]
  for (secret in secrets[order(-nchar(secrets))]) {
    text <- gsub(secret, "***", text, fixed = TRUE)
  }
  text
}
