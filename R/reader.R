# The reader is a second R process, guarded as a worker is, in which decoders
# run. All models of a process share one for predict(), and ferry_score() starts
# its own (R/reader_calls.R).

# Gives the reader's reply, with the one `array` that it made.
ask_reader <- function(task, command) {
  the$reader <- claim_session(the$reader %||% new_session(1L, "cpu"))
  session <- the$reader
  if (is.na(worker_pid(session))) {
    launch_worker(session, task, NULL, reader_command())
  }
  reply <- exchange(session, task, command)
  reply$array <- fetch_outputs(session, task, reply)[[1]]
  reply
}

end_reader <- function() {
  if (!is.null(the$reader)) {
    end_worker(claim_session(the$reader))
  }
}

# With these, a new R finds this very ferry.
rscript_variables <- function() {
  libraries <- c(dirname(getNamespaceInfo("ferry", "path")), .libPaths())
  c(
    R_TESTS = "",
    # Its threads would spin at the start, and never be used.
    OPENBLAS_NUM_THREADS = "1",
    R_LIBS = paste(libraries, collapse = .Platform$path.sep)
  )
}

rscript_command <- function() {
  c(
    file.path(R.home("bin"), program_name("Rscript")),
    "--vanilla",
    "--default-packages=NULL",
    # From its usual small heap, R makes many full collections as it grows.
    "--min-nsize=1600k",
    "--min-vsize=80M"
  )
}

# The process id of this R follows as a last argument.
reader_command <- function() {
  variables <- rscript_variables()
  c(
    paste0(names(variables), "=", variables),
    rscript_command(),
    "-e",
    "asNamespace('ferry')$serve_reader()"
  )
}

serve_reader <- function() {
  parent <- as.integer(utils::tail(commandArgs(), 1))
  # A reader is ended by force, and would leave this behind.
  unlink(tempdir(), recursive = TRUE)
  # In the C locale, arrow cannot open a file whose name is not ASCII.
  if (Sys.getlocale("LC_CTYPE") %in% c("C", "POSIX")) {
    suppressWarnings(Sys.setlocale("LC_CTYPE", "C.UTF-8"))
  }
  values <- NULL
  given <- if (reader_start(parent)) reader_receive()
  reply <- function(result, array = NULL) {
    reader_reply(
      list(serial = as.integer(given$serial), result = result),
      array
    )
  }
  while (!is.null(given)) {
    if (given$command == "fetch") {
      reply(list(sent = TRUE), values)
      values <- NULL
    } else if (given$command == "call") {
      reply(list(outcome = answer_call(given$call)))
    } else {
      decoded <- decode_images(given$images, given$settings)
      values <- decoded$values
      output <- list(type = "float64", stored = "float64", shape = dim(values))
      reply(list(outputs = list(output), causes = I(decoded$causes)))
    }
    given <- reader_receive()
  }
  quit("no")
}
