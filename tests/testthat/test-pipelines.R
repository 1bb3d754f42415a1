skip_if_not_installed("jsonlite")
people <- read_people(fixture("pipelines"))
pipeline_named <- \(name) read_pipeline(file.path(fixture("pipelines"), name))
pipeline <- pipeline_named("table-and-text")
labels_of <- \(pipeline) factor(pipeline$outputs[[1]], pipeline$classes)

expect_answers <- function(probabilities, rows = seq_len(nrow(people))) {
  expected <- pipeline$outputs[[2]][rows, , drop = FALSE]
  expect_equal(unname(as.matrix(probabilities)), expected, tolerance = 1e-5)
}

echo_strings <- function(shape = NULL) {
  port <- onnx_port("x", shape, "string")
  ferry_load(write_onnx(list(onnx_node("Identity", "x", "y")), port))
}

test_that("a pipeline takes a data frame as it is, in every verb", {
  expect_true(anyNA(people$age) && anyNA(people$town))
  model <- ferry_load(pipeline$path)
  expect_identical(predict(model, rev(people), "class"), labels_of(pipeline))
  expect_answers(predict(model, people, "prob", batch_size = 7))
  expect_identical(ferry_status(model)$doubt, NA_character_)
  raw <- predict(model, people)
  expect_identical(raw$output_label, pipeline$outputs[[1]])
  expect_identical(colnames(raw$output_probability), pipeline$classes)
  expect_identical(dim(predict(model, people[0, ], "prob")), c(0L, 3L))

  requests <- lapply(1:3, \(i) ferry_submit(model, people[i, ], "prob"))
  expect_answers(do.call(rbind, lapply(requests, ferry_collect)), 1:3)
  expect_identical(augment(model, people)$.pred_class, labels_of(pipeline))
  expect_true(all(ferry_verify(model)$ok, ferry_verify(model, people)$ok))
  expect_contains(ferry_profile(model, people)$operator, "ferry.TextNgrams")

  for (ending in c(".ferry", ".onnx")) {
    path <- withr::local_tempfile(fileext = ending)
    ferry_save(model, path, example = people)
    copy <- ferry_load(path)
    expect_answers(predict(copy, people, "prob"))
    expect_true(all(ferry_verify(copy)$ok))
  }
})

test_that("an NA that nothing takes gives NA, and disturbs no other row", {
  model <- ferry_load(pipeline$path)
  people$height[[1]] <- people$deck[[2]] <- NA
  people$cabin[[3]] <- people$review[[4]] <- NA
  probabilities <- predict(model, people, "prob")
  expect_true(all(is.na(probabilities[1:4, ])))
  expect_answers(probabilities[-(1:4), ], -(1:4))
  # Alone, there is no other row to borrow a known category from.
  alone <- transform(people[5, ], deck = NA, cabin = NA)
  expect_true(is.na(predict(model, alone, "class")))
  expect_true(is.na(predict(model, alone)$output_label))
})

test_that("trees get the missing values that they have directions for", {
  tree <- pipeline_named("tree-missing")
  probabilities <- predict(ferry_load(tree$path), people, "prob")
  expect_equal(unname(probabilities), tree$outputs[[2]], tolerance = 1e-5)
})

test_that("a class is the model's label, and margins are no probabilities", {
  svm <- pipeline_named("svm-probabilities")
  expect_false(all(max.col(svm$outputs[[2]]) == as.integer(labels_of(svm))))
  model <- ferry_load(svm$path)
  expect_identical(predict(model, people, "class"), labels_of(svm))
  renamed <- predict(ferry_annotate(model, classes = 1:3), people, "class")
  expect_identical(renamed, factor(as.integer(labels_of(svm)), 1:3))

  ridge <- pipeline_named("ridge")
  model <- ferry_load(ridge$path)
  expect_identical(augment(model, people)[-(1:7)][[1]], labels_of(ridge))
  expect_ferry_error(predict(model, people, "prob"), "input")
})

test_that("columns of the wrong kind, and unknown categories, are named", {
  model <- ferry_load(pipeline$path)
  with_column <- \(...) predict(model, transform(people, ...))
  expect_ferry_error(with_column(town = 7), "input")
  expect_ferry_error(with_column(deck = factor(deck)), "input")
  expect_ferry_error(with_column(cabin = "hammock"), "input")
  # Two columns could be the one that was renamed.
  people$`ticket fare` <- 1
  expect_ferry_error(predict(model, people), "input")
})

test_that("strings cross in any encoding and shape", {
  model <- echo_strings()
  latin1 <- iconv("caf\u00e9", "UTF-8", "latin1")
  x <- array(
    c(latin1, "", "NA", "\U0001f6a2", "a\n\"b\"", strrep("x", 1e6)),
    1:3
  )
  expect_identical(ferry_run(model, list(x = x))$y, enc2utf8(x))
  expect_identical(
    ferry_run(model, list(x = factor(c("b", "a"))))$y,
    c("b", "a")
  )
  expect_ferry_error(ferry_run(model, list(x = NA_character_)), "input")
  expect_ferry_error(ferry_run(model, list(x = "\xe9")), "input")

  pairs <- ferry_annotate(echo_strings(c(NA, 2)), features = c("a", "b"))
  frame <- data.frame(b = factor(c("x", "y")), other = 0, a = c("p", NA))
  expect_identical(predict(pairs, frame), rbind(c("p", "x"), NA))
  many <- as.character(1:20000)
  expect_identical(predict(echo_strings(NA), many), many)
})

test_that("files are scored as data frames are", {
  skip_if_not_installed("arrow")
  model <- ferry_load(pipeline$path)
  expect_contains(people$town, "007")
  # A text file cannot tell an empty text from a missing one.
  rows <- which(nzchar(people$review))
  write_csv <- \(rows, path) {
    utils::write.csv(rows, path, row.names = FALSE, fileEncoding = "UTF-8")
  }
  sources <- list(
    local_shards(people[rows, ], 2),
    local_shards(people[rows, ], 2, write_csv, "csv")
  )
  for (source in sources) {
    dest <- local_dest()
    ferry_score(model, source, dest)
    scores <- read_scores(dest)
    expect_answers(scores[paste0(".pred_", pipeline$classes)], rows)
    expect_equal(as.character(scores$.pred_class), pipeline$outputs[[1]][rows])
  }
})
