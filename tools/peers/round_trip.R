# Compares models with their own libraries' answers, after a round trip through
# a .ferry file into an R that lacks those libraries. A script sources this,
# calls add_case() for each model, and ends with check_round_trips().
library(ferry)
source("tests/testthat/helper-cases.R")
options(cli.progress_show_after = Inf)

round_trip_tolerance <- 3e-4
round_trip_folder <- tempfile("round-trip-")
dir.create(round_trip_folder)
round_trips <- new.env()

# `expected` has the library's answers for `data`, named by ferry's `type`. A
# class that is NA there, as for a tie, is not compared.
add_case <- function(name, model, data, expected) {
  stopifnot(is.null(round_trips[[name]]))
  stem <- file.path(round_trip_folder, name)
  failure <- tryCatch(
    {
      ferry_close(ferry_save(model, paste0(stem, ".ferry")))
      saveRDS(list(data = data, types = names(expected)), paste0(stem, ".case"))
    },
    error = identity
  )
  round_trips[[name]] <- list(expected = expected, failure = failure)
}

# A library with links to R's own packages, ferry, and what ferry imports.
bare_library <- function() {
  installed <- utils::installed.packages()
  installed <- installed[!duplicated(rownames(installed)), ]
  needed <- tools::package_dependencies(
    "ferry",
    installed,
    which = c("Depends", "Imports"),
    recursive = TRUE
  )
  base <- rownames(installed)[installed[, "Priority"] %in% "base"]
  folder <- file.path(round_trip_folder, "library")
  dir.create(folder)
  file.symlink(find.package(unique(c("ferry", needed[[1]], base))), folder)
  folder
}

# This runs in the other R.
answer_cases <- function(folder, library, absent) {
  # Where packages were installed beside R's own, they are hidden too.
  unlockBinding(".Library", baseenv())
  assign(".Library", library, baseenv()) # nolint: object_name_linter.
  .libPaths(library, include.site = FALSE)
  stopifnot(!vapply(absent, requireNamespace, NA, quietly = TRUE))
  for (path in list.files(folder, "[.]case$", full.names = TRUE)) {
    case <- readRDS(path)
    answers <- tryCatch(
      {
        model <- ferry::ferry_load(sub("case$", "ferry", path))
        answer <- function(type) {
          suppressWarnings(
            predict(model, case$data, type),
            classes = "ferry_warning_levels"
          )
        }
        lapply(case$types, answer)
      },
      error = \(error) simpleError(conditionMessage(error))
    )
    try(ferry::ferry_close(model), silent = TRUE)
    saveRDS(answers, sub("case$", "answers", path))
  }
}

# For classes, the share that differ.
answer_error <- function(actual, expected) {
  if (is.factor(actual)) {
    is_same <- as.character(actual) == as.character(expected)
    return(mean(!is_same[!is.na(expected)] %in% TRUE))
  }
  relative_error(as.matrix(actual), as.matrix(expected))
}

round_trip_error <- function(name) {
  case <- round_trips[[name]]
  path <- file.path(round_trip_folder, paste0(name, ".answers"))
  answers <- case$failure %||% readRDS(path)
  if (inherits(answers, "error")) {
    message(name, ": ", conditionMessage(answers))
    return(NA_real_)
  }
  max(mapply(answer_error, answers, case$expected))
}

# Prints each case's error, and gives whether all passed. The other R must be
# unable to load the packages that are `absent`.
check_round_trips <- function(absent) {
  callr::r(answer_cases, list(round_trip_folder, bare_library(), absent))
  errors <- vapply(sort(names(round_trips)), round_trip_error, 0)
  passed <- !is.na(errors) & errors < round_trip_tolerance
  marks <- ifelse(passed, "", "  failed")
  cat(sprintf("%-44s %10.1e%s\n", names(errors), errors, marks), sep = "")
  cat(sum(passed), "passed,", sum(!passed), "failed\n")
  length(passed) > 0 && all(passed)
}
