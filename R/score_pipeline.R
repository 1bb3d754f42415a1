# A lane is a reader with its own copy of the model, and so its own worker.
# While that predicts one piece, the lane writes the last and reads the next,
# even if they belong to other units. This runs in the reader.

reader_model_bytes <- function() {
  the$image <- the$image %||% reader_model_file()
}

# `seat` has the `device`, the `threads`, and perhaps the one GPU that is
# `visible`. Gives the device that the model is placed on.
open_lane <- function(task, job, model, seat) {
  if (!is.null(the$lane)) {
    ferry_close(the$lane$model)
  }
  arrow::set_cpu_count(max(seat$threads, 2L))
  if (!is.null(seat$visible)) {
    Sys.setenv(CUDA_VISIBLE_DEVICES = seat$visible)
  }
  if (nrow(open_store(job$dest, task)$info(manifest_name)) == 0) {
    abort_task(
      task,
      kind = "io",
      x = "{.arg dest} cannot be seen from {Sys.info()[['nodename']]}.",
      i = "Use S3, or a file system that all workers share."
    )
  }
  options <- new_options(
    seat$device,
    seat$threads,
    model$memory_limit,
    model$precision
  )
  anchor <- new.env(parent = emptyenv())
  session <- new_session(seat$threads, seat$device, seat$may_move)
  session$warned <- seat$warned
  register_session(session, options$id, anchor)
  the$lane <- rlang::new_environment(list(
    model = new_model(reader_model_bytes(), options, model$annotations, anchor),
    job = job,
    task = task,
    source = open_store(job$root, task),
    dest = open_store(job$dest, task),
    kept = read_kept(job$kept),
    rows = 0,
    arrow_floor = 0
  ))
  place(the$lane$model, task)
  the$lane$inputs <- inputs_of(the$lane$model, task)
  the$lane$encoder <- encoder_of_feed(job$feed, the$lane$inputs)
  the$lane$output_width <- output_width_rule(the$lane$model, task)
  session$placement$device
}

# Reads all of `unit`, and leaves its last pieces under way. With NULL, finishes
# those. Gives the `outcomes` of the units that ended meanwhile, each with its
# `number` and its `receipt` or `error`.
score_unit <- function(task, unit) {
  lane <- the$lane
  lane$outcomes <- list()
  lane$devices <- lane$unreadable <- NULL
  if (!is.null(unit)) {
    work <- rlang::new_environment(list(unit = unit, tables = list()))
    in_unit(lane, work, {
      old <- if (unit$is_begun) {
        read_receipt(lane$dest, lane$job$id, unit$number, task)
      }
      # A bundle's receipt does not count once its members have been handed out.
      is_own <- !is.null(old) && is.null(old[["units"]])
      work$receipt <- if (is_own) old else new_receipt()
      work$rows <- work$receipt$rows
      work$next_piece <- if (work$receipt$finished) {
        \() list(is_last = TRUE)
      } else {
        unit_pieces(lane, unit, work$receipt$rows)
      }
      lane$reading <- work
    })
  }
  is_under_way <- \() !is.null(lane$read) || !is.null(lane$scored)
  while (!is.null(lane$reading) || (is.null(unit) && is_under_way())) {
    advance_lane(lane)
  }
  mget(c("outcomes", "devices", "unreadable"), lane)
}

# An error ends the unit that it arose in, and no other.
in_unit <- function(lane, work, code) {
  if (!is.null(work$has_failed)) {
    return(NULL)
  }
  tryCatch(code, error = function(error) {
    work$has_failed <- TRUE
    error <- as_plain_condition(error, lane$task$secrets)
    end_unit(lane, work, list(error = error))
    NULL
  })
}

end_unit <- function(lane, work, outcome) {
  outcome$number <- work$unit$number
  lane$outcomes <- c(lane$outcomes, list(outcome))
}

advance_lane <- function(lane) {
  piece <- lane$read
  lane$read <- NULL
  is_due <- TRUE
  chores <- function() {
    if (!is_due) {
      return()
    }
    is_due <<- FALSE
    scored <- lane$scored
    lane$scored <- NULL
    if (!is.null(scored)) {
      in_unit(lane, scored$work, write_piece(lane, scored))
    }
    # Two large row groups are never held at once.
    if (!is.null(lane$reading) && !isTRUE(piece$is_heavy)) {
      read_piece(lane)
    }
    collect_arrow_garbage(lane)
  }
  if (!is.null(piece$arrays)) {
    work <- piece$work
    job <- lane$job
    # A piece's random numbers do not depend on the lane that takes it.
    seed <- if (!is.null(job$seed)) c(job$seed, work$unit$number, work$rows)
    work$rows <- work$rows + length(piece$row)
    piece$columns <- in_unit(
      lane,
      work,
      predict_columns(lane$model, piece$arrays, job, lane$task, chores, seed)
    )
    lapply(piece$arrays, release_array)
    piece$arrays <- NULL
    lane$devices <- union(lane$devices, session_of(lane$model)$placement$device)
    reader_count(lane$rows <- lane$rows + length(piece$row))
  }
  chores()
  lane$scored <- piece
}

read_piece <- function(lane) {
  work <- lane$reading
  reader_note(as.character(work$unit$number))
  piece <- in_unit(lane, work, work$next_piece())
  reader_note("")
  if (is.null(piece) || piece$is_last) {
    lane$reading <- work$next_piece <- NULL
  }
  if (!is.null(piece)) {
    lane$read <- c(piece, work = work)
  }
}

# R's collector cannot see arrow's memory. A quick pass frees most of it, and a
# full one is made only when what that misses has mounted up.
collect_arrow_garbage <- function(lane) {
  held <- \() arrow::default_memory_pool()$bytes_allocated
  gc(verbose = FALSE, full = FALSE)
  if (held() > lane$arrow_floor + 2 * chunk_bytes()) {
    gc(verbose = FALSE)
    lane$arrow_floor <- held()
  }
  lane$arrow_floor <- min(lane$arrow_floor, held())
}

# Gives a function that gives augment()'s columns, so that making them can wait
# until the worker is busy again. `meanwhile` is called while it is busy now.
predict_columns <- function(
  model,
  arrays,
  job,
  task,
  meanwhile = NULL,
  seed = draw_seed(session_of(model))
) {
  call <- submit(model, arrays, task, job$types, job$batch_size, seed = seed)
  columns_later(collect(call, task, meanwhile), model$annotations, task)
}

# A function of its own, so that the result does not hold on to the arrays.
columns_later <- function(answer, annotations, task) {
  force(answer)
  force(annotations)
  force(task)
  function() {
    # A piece is small enough to be classified at once, which is the fastest.
    predictions <- decode(answer, task, block = Inf)
    as_columns(predictions, answer$decoder$types, annotations)
  }
}
