# The second step of a call: getting a plan for the arrays, and starting to run
# it. A plan lives in the worker, and R holds its id.

# Gives a call for collect(), which must follow at once: the worker reads the
# arrays where they lie, while R waits. enqueue() is the form that does not
# wait. `types` are "raw" alone, or any of "class" and "prob".
submit <- function(
  model,
  arrays,
  task,
  types = "raw",
  batch_size = NULL,
  by_rows = TRUE,
  profile = FALSE,
  session = session_of(model),
  seed = draw_seed(session)
) {
  if (!is.null(session$queue)) {
    finish_requests(model, task)
  }
  key <- list(types, batch_size, by_rows, profile, model$annotations)
  for (array in arrays) {
    key <- list(key, array$shape, array$is_shared)
  }
  # The plan for texts is made for them alone.
  may_keep <- !by_rows || is.null(arrays[[1]][["texts"]])
  plan <- if (may_keep) kept_plan(session, key)
  is_reused <- !is.null(plan)
  if (!is_reused) {
    plan <- ask_for_plan(model, arrays, task, batch_size, by_rows)
    # Its errors come before the run, which may be long.
    plan$decoder <- new_decoder(model, plan, types, task)
    plan$layout <- new_layout(plan, by_rows, plan$decoder)
    plan$run <- list(command = "run", plan = plan$id, profile = profile)
    if (may_keep) {
      keep_plan(session, key, plan, arrays)
    }
  }
  run <- if (is.null(seed)) plan$run else c(plan$run, list(seed = seed))
  sent <- send(session, task, run, arrays, plan$layout)
  if (is_reused && plan$id != session$plan_id) {
    note_plan(session, plan)
  }
  list(
    session = session,
    plan = plan,
    arrays = arrays,
    sent = sent,
    is_reused = is_reused,
    again = function() {
      session$plans <- NULL
      submit(
        model,
        arrays,
        task,
        types,
        batch_size,
        by_rows,
        profile,
        seed = seed
      )
    }
  )
}

# Only a model with a random operator takes numbers from R's generator.
draw_seed <- function(session) {
  if (isTRUE(session$description[["is_random"]])) {
    sample.int(.Machine$integer.max, 2)
  }
}

ask_for_plan <- function(
  model,
  arrays,
  task,
  batch_size = NULL,
  by_rows = TRUE
) {
  parcel <- if (by_rows) text_parcel(model, arrays[[1]], task)
  command <- if (by_rows) {
    c(rows_command(arrays, batch_size, parcel), rows = rows_in(arrays))
  } else {
    shapes <- lapply(unname(arrays), \(array) I(array$shape))
    list(command = "plan_whole", shapes = shapes)
  }
  plan <- ask_worker(
    model,
    task,
    command,
    parcel$attachment,
    context = shapes_context(arrays, by_rows)
  )
  note_plan(session_of(model), plan)
  plan
}

# It lacks the count of rows, since queued requests may run together.
rows_command <- function(arrays, batch_size, parcel = NULL) {
  if (!is.null(parcel)) {
    return(list(
      command = "plan_texts",
      batch_size = batch_size,
      text = parcel$text
    ))
  }
  c(list(command = "plan_rows", batch_size = batch_size), examples_of(arrays))
}

# As a command has them: one example's shapes, and the inputs that are shared,
# counted from 0.
examples_of <- function(arrays) {
  arrays <- unname(arrays)
  list(
    examples = lapply(arrays, \(array) I(array$shape[-1])),
    shared = I(which(vapply(arrays, \(x) isTRUE(x$is_shared), NA)) - 1L)
  )
}

# The worker may have died since, or dropped the plan. collect() then learns
# that the run never began, and submits the call again.
kept_plan <- function(session, key) {
  for (kept in session$plans) {
    if (identical(kept$key, key)) {
      return(kept$plan)
    }
  }
}

# A plan is made for the memory that is free, and costs nothing beside a large
# call. So only those of small calls are kept.
keep_plan <- function(session, key, plan, arrays) {
  if (sum(vapply(arrays, \(array) prod(array$shape), 0)) <= 1e6) {
    older <- session$plans[seq_len(min(length(session$plans), 7))]
    session$plans <- c(list(list(key = key, plan = plan)), older)
  }
}
