# These fixtures were written by a release. They are never regenerated.

test_that("version 1 files open, and give their source's answers", {
  for (name in c("windows", "shapes")) {
    case <- read_case(fixture(paste0("onnx-", name)))
    model <- ferry_load(fixture(paste0("format-1-", name, ".ferry")))
    expect_lt(relative_error(predict(model, case$input), case$expected), 1e-5)
  }
})

test_that("version 1 annotations hold, in a file and in an RDS", {
  case <- read_case(fixture("onnx-old-opset"))
  unscaled <- sweep(case$input * 2, 2, 1:4, "+")
  expected <- exp(case$expected)
  colnames(expected) <- c("caf\u00e9", "b", "c")
  models <- list(
    ferry_load(fixture("format-1-annotated.ferry")),
    readRDS(fixture("model-1-annotated.rds"))
  )
  for (model in models) {
    expect_equal(predict(model, unscaled, "prob"), expected, tolerance = 1e-5)
  }
})

test_that("a model kept by a newer ferry is refused as such", {
  model <- readRDS(fixture("model-1-annotated.rds"))
  model$options$version <- 2L
  expect_ferry_error(predict(model, 1), "format")
})

test_that("a file from a newer ferry is refused as such", {
  bytes <- readBin(fixture("format-1-shapes.ferry"), "raw", 1e5)
  bytes[grepRaw('version":"1', bytes) + 10] <- charToRaw("2")
  withr::local_dir(withr::local_tempdir())
  writeBin(bytes, "new.ferry")
  expect_ferry_error(ferry_load("new.ferry"), "format")
})

for (archive in Sys.glob(fixture("release-*.tgz"))) {
  release <- sub("[.]tgz$", "", basename(archive))

  test_that(paste("the models that", release, "stored give their answers"), {
    skip_if_not_installed("png")
    cases <- local_release(archive)$models
    expect_named(cases, c("formula", "regression", "annotated", "image"))
    files <- outer(names(cases), c(".ferry", ".rds"), paste0)
    for (file in c(files, "annotated.onnx")) {
      case <- cases[[sub("[.].*", "", file)]]
      model <- if (endsWith(file, ".rds")) readRDS(file) else ferry_load(file)
      answer <- predict(model, case$input, case$type)
      expect_equal(unname(answer), unname(case$expected), tolerance = 1e-5)
      if (case$type == "prob") {
        expect_identical(colnames(answer), c("x", "y", "z"))
      }
      checks <- ferry_verify(model)
      expect_true(all(checks$ok))
      expect_identical(
        "saved example" %in% checks$against,
        endsWith(file, ".ferry")
      )
      ferry_close(model)
    }
  })

  test_that(paste("the scores of", release, "resume, and keep their parts"), {
    for (package in c("arrow", "nnet", "png")) {
      skip_if_not_installed(package)
    }
    jobs <- local_release(archive)$jobs
    expect_gte(length(jobs), 3)
    for (dest in names(jobs)) {
      job <- jobs[[dest]]
      move_source(dest, "/source", normalizePath(job$source))
      parts <- parts_in(dest)
      files <- c(parts, list.files(job$source, full.names = TRUE))
      Sys.setFileTime(files, release_file_time)
      rows <- nrow(job$expected)
      left <- rows - nrow(read_scores(dest))
      expect_identical(left > 0, endsWith(dest, "stopped"))

      # The model that is made anew must count as the one that was stored,
      # unless this processor rounds R's polynomial contrasts differently.
      made <- release_recipes[[job$model]]()
      stored <- readRDS(paste0(job$model, ".rds"))
      expect_equal(made$annotations, stored$annotations, tolerance = 1e-14)
      is_same <- identical(made$annotations, stored$annotations)
      for (model in c(if (is_same) list(made), list(stored))) {
        result <- ferry_score(
          model,
          job$source,
          dest,
          keep = job$keep,
          csv = as.list(job$csv)
        )
        expect_equal(c(result$rows, result$new_rows), c(rows, left))
        left <- 0
      }
      expect_true(all(file.mtime(parts) == release_file_time))
      scores <- read_scores(dest)
      expect_identical(scores[["id"]], job$ids)
      expect_equal(scores$.row, sequence(rle(scores$.file)$lengths))
      expect_equal(
        predictions_in(scores[names(scores) != ".pred_class"]),
        unname(job$expected),
        tolerance = 1e-5
      )
    }
  })
}

# 0.1.0 had no features to require, and did not train.
for (archive in Sys.glob(fixture("release-*.tgz"))[-1]) {
  release <- sub("[.]tgz$", "", basename(archive))

  test_that(paste("each feature that", release, "stored gives its answers"), {
    skip_if_not_installed("png")
    cases <- local_release(archive)$features
    expect_gte(length(cases), 19)
    files <- outer(names(cases), c(".ferry", ".rds"), paste0)
    for (file in c(files, "sentences.onnx")) {
      case <- cases[[sub("[.].*", "", file)]]
      model <- if (endsWith(file, ".rds")) readRDS(file) else ferry_load(file)
      if (is.list(case$expected)) {
        expect_identical(ferry_run(model, case$input)[[1]], case$expected)
      } else {
        answer <- predict(model, case$input, case$type %||% "raw")
        error <- relative_error(answer, case$expected)
        expect_lt(error, case$within, label = file)
      }
      if (!is.null(case$losses)) {
        expect_equal(ferry_history(model)$loss, case$losses, tolerance = 1e-5)
      }
      if (endsWith(file, ".ferry")) {
        expect_true(all(ferry_verify(model)$ok), label = file)
      }
      ferry_close(model)
    }
  })

  test_that(paste("the checkpoints of", release, "resume within an epoch"), {
    runs <- local_release(archive)$runs
    expect_named(runs, c("sgd.checkpoint", "adamw.checkpoint"))
    for (path in names(runs)) {
      run <- runs[[path]]
      steps <- double()
      noting <- function(step) {
        steps <<- c(steps, step)
        0.1
      }
      model <- rlang::exec(
        ferry_train,
        ferry_load("dense.onnx", "cpu"),
        !!!run$arguments,
        learn_rate = noting,
        checkpoint = path
      )
      # A run that began again would ask for every step's rate.
      expect_false(11 %in% steps)
      answer <- predict(model, run$arguments$x)
      expect_lt(relative_error(answer, run$expected$outputs), 1e-4)
      losses <- ferry_history(model)$loss
      expect_equal(losses, run$expected$losses, tolerance = 1e-4)
    }
  })
}
