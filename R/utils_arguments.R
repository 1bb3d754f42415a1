check_no_dots <- function(..., call = caller_env()) {
  if (...length() == 0) {
    return(invisible())
  }
  names <- ...names() %||% ""
  abort_ferry(
    "input",
    c(
      if (all(nzchar(names))) {
        "Unknown argument{?s}: {.arg {names}}."
      } else {
        "Too many arguments were given without a name."
      },
      i = "Arguments after {.arg ...} must be given by their full names."
    ),
    call = call
  )
}

abort_argument <- function(x, expected, arg, call, hint = NULL) {
  given <- if (missing(x)) {
    "absent"
  } else if (rlang::is_string(x)) {
    quoted(x)
  } else if (is.vector(x, "character") && length(x) > 1 && !anyNA(x)) {
    paste(format_count(length(x)), "strings")
  } else if (rlang::is_scalar_atomic(x) && !is.object(x)) {
    format(x)
  } else {
    fill_in("{.obj_type_friendly {x}}")
  }
  signal_error(
    "input",
    c(
      paste0("`", arg, "` must be ", expected, ", not ", given, "."),
      i = hint
    ),
    call = call
  )
}

check_string <- function(x, arg = rlang::caller_arg(x), call = caller_env()) {
  if (missing(x) || !rlang::is_string(x) || !nzchar(x)) {
    abort_argument(x, "a single, non-empty string", arg, call)
  }
}

check_choice <- function(
  x,
  choices,
  arg = rlang::caller_arg(x),
  call = caller_env()
) {
  if (!is.character(x) || length(x) != 1 || is.na(match(x, choices))) {
    abort_argument(x, paste("one of", toString(quoted(choices))), arg, call)
  }
}

are_whole <- function(x, least, most = .Machine$integer.max) {
  is.numeric(x) && !anyNA(x) && all(x >= least & x <= most & x == trunc(x))
}

is_one_whole <- function(x, ...) length(x) == 1 && are_whole(x, ...)

# NULL passes.
check_count <- function(
  x,
  least = 1,
  most = .Machine$integer.max,
  arg = rlang::caller_arg(x),
  call = caller_env()
) {
  if (!is.null(x) && !is_one_whole(x, least, most)) {
    expected <- paste("a whole number from", least, "to", most)
    abort_argument(x, expected, arg, call)
  }
}

check_positive <- function(
  x,
  unit,
  arg = rlang::caller_arg(x),
  call = caller_env()
) {
  if (!is.numeric(x) || length(x) != 1 || is.na(x) || x <= 0) {
    abort_argument(x, paste("a positive number of", unit), arg, call)
  }
}

# Without loading them, since only a reader may.
check_installed <- function(packages, purpose, task) {
  absent <- Filter(\(name) !nzchar(system.file(package = name)), packages)
  if (length(absent) > 0) {
    abort_task(
      task,
      kind = "unsupported",
      x = "{purpose} needs the {cli::qty(absent)}package{?s} {.pkg {absent}}.",
      i = "Install {cli::qty(absent)}{?it/them} with {.fn install.packages}."
    )
  }
}
