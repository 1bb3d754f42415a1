pairs <- identity_model(2)
numbered <- \(n) cbind(seq_len(n), -seq_len(n) / 2)

outcome_of_y <- function(model, y, ...) {
  x <- matrix(0, NROW(y), description_of(model, NULL)$inputs[[1]]$shape[[2]])
  data <- local_examples(model, x, y, ...)
  c(data$outcome, list(y = epoch_of(data, shuffle = FALSE)$y))
}

test_that("an epoch has every row once, in whole batches, with its outcome", {
  withr::local_options(ferry.chunk_bytes = 2^12)
  x <- numbered(203)
  data <- local_examples(pairs, x, x[, 1] + 0.5)
  plain <- epoch_of(data, shuffle = FALSE)
  expect_identical(plain$x, x)
  expect_gt(length(plain$rows), 3)
  expect_true(all(utils::head(plain$rows, -1) %% 8 == 0))

  first <- epoch_of(data)
  expect_identical(sort(first$ids), as.double(1:203))
  expect_identical(first$x, x[first$ids, ])
  expect_identical(first$y, first$ids + 0.5)
  expect_lt(abs(cor(first$ids, 1:203)), 0.25)
  expect_identical(epoch_of(data, most_batches = 1)$ids, first$ids)
  expect_lt(abs(cor(epoch_of(data, epoch = 2)$ids, first$ids)), 0.25)
  expect_lt(abs(cor(epoch_of(data, seed = 2)$ids, first$ids)), 0.25)
  rest <- epoch_of(data, position = first$position[[2]])
  expect_identical(rest$ids, first$ids[-seq_len(sum(first$rows[1:2]))])
})

test_that("every order is about as likely, and places undo ids", {
  order_of <- function(seed, rows, held = 0, is_held = FALSE) {
    list(rows = rows, held = held, seed = seed, is_held = is_held, epoch = 1)
  }
  orders <- vapply(1:2400, \(i) toString(order_ids(order_of(i, 4), 1:4)), "")
  expect_length(unique(orders), 24)
  expect_gt(stats::chisq.test(table(orders))$p.value, 0.001)
  for (size in list(c(2, 1), c(10, 9), c(257, 1), c(1000, 333))) {
    parts <- lapply(c(FALSE, TRUE), function(is_held) {
      order <- order_of(7, size[[1]], size[[2]], is_held)
      places <- seq_len(if (is_held) size[[2]] else size[[1]] - size[[2]])
      ids <- order_ids(order, places)
      all <- seq_len(size[[1]])
      expect_equal(order_places(order, all), match(all, ids))
      ids
    })
    expect_equal(sort(unlist(parts)), seq_len(size[[1]]))
  }
  huge <- order_of(1, 2^31 - 1, 2^30)
  places <- c(1, 2^30 - 1)
  expect_identical(order_places(huge, order_ids(huge, places)), places)
})

test_that("a share for validation is apart, in order, and in proportion", {
  y <- factor(rep(c("a", "b"), c(150, 50)))
  data <- local_examples(pairs, numbered(200), y, validation = 0.2)
  expect_identical(data$rows, c(training = 160, validation = 40))
  held <- epoch_of(data, "validation", epoch = 3)
  expect_false(is.unsorted(held$ids))
  expect_identical(sum(held$y), 10)
  expect_equal(epoch_of(data, shuffle = FALSE)$ids, setdiff(1:200, held$ids))
  expect_setequal(epoch_of(data, epoch = 2)$ids, setdiff(1:200, held$ids))
  expect_false(identical(epoch_of(data, "validation", seed = 2)$ids, held$ids))
})

test_that("a second data set is matched to the first's classes", {
  open <- function(y, x = numbered(2), env = parent.frame()) {
    second <- list(x, y)
    local_examples(
      pairs,
      numbered(3),
      letters[1:3],
      validation = second,
      env = env
    )
  }
  held <- epoch_of(open(factor(c("c", "b"), c("z", "c", "b"))), "validation")
  expect_identical(held[c("y", "ids")], list(y = c(2, 1), ids = c(4, 5)))
  expect_error(open(c("a", "z")), 'lacks: "z"', class = "ferry_error_input")
  expect_error(open(c(0.5, 1)), "not like", class = "ferry_error_input")
})

test_that("rows that do not fit the disk come in the same order", {
  withr::local_options(ferry.chunk_bytes = 2^12)
  x <- numbered(300)
  x[7, 1] <- NA
  y <- rep(c("a", "b", "c"), each = 100)
  whole <- local_examples(pairs, x, y, validation = 0.1)
  withr::local_options(ferry.spill_bytes = 3000)
  data <- local_examples(pairs, x, y, validation = 0.1)
  for (part in c("training", "validation")) {
    expect_identical(epoch_of(data, part), epoch_of(whole, part))
    files <- list.files(data$folder, recursive = TRUE, full.names = TRUE)
    expect_lte(sum(file.size(files)), 3000)
  }
  expect_identical(data$fingerprint, whole$fingerprint)
  close_examples(data)
  expect_false(dir.exists(data$folder))
})

test_that("rows with NA are left out and counted", {
  x <- numbered(6)
  x[c(2, 3), 1] <- c(NA, NaN)
  data <- local_examples(pairs, x, c("a", "b", NA, "b", NA, "a"))
  found <- epoch_of(data, shuffle = FALSE)
  expect_identical(found$x, x[c(1, 4, 6), ])
  expect_identical(found$y, c(0, 1, 0))
  expect_identical(left_out(data), c(inputs = 1, outcomes = 2, images = 0))
  expect_warning(warn_of_left_out(data), "3 rows", class = "ferry_warning_rows")
  expect_error(
    local_examples(pairs, x, rep(NA, 6)),
    "no outcome: 6",
    class = "ferry_error_input"
  )
})

test_that("the fingerprint follows the data, and not how they are divided", {
  print_of <- \(x, y, ...) local_examples(pairs, x, y, ...)$fingerprint
  x <- numbered(100)
  y <- rep(c("a", "b"), 50)
  prints <- c(
    print_of(x, y),
    print_of(x[c(3, 2, 1, 4:100), ], y),
    print_of(replace(x, 150, 0), y),
    print_of(x, replace(y, 99, "b")),
    print_of(x, toupper(y)),
    print_of(x, y, validation = 0.1)
  )
  expect_length(unique(prints), 6)
  withr::local_options(ferry.chunk_bytes = 2^12)
  expect_identical(print_of(x, y), prints[[1]])
})

test_that("labels are matched to the model's classes by name", {
  named <- ferry_annotate(identity_model(3), classes = c("x", "y", "z"))
  found <- outcome_of_y(named, factor(c("z", "x"), c("z", "x")))
  expect_identical(found$y, c(2, 0))
  expect_identical(found$classes, c("x", "y", "z"))
  expect_false(found$is_new)
  found <- outcome_of_y(named, factor(c("z", "b"), c("z", "spare", "b")))
  expect_identical(found$classes, c("z", "spare", "b"))
  expect_true(found$is_new)
  expect_identical(outcome_of_y(pairs, c("10", "9"))$classes, c("9", "10"))
  expect_identical(outcome_of_y(pairs, c(TRUE, FALSE))$y, c(1, 0))
  flagged <- ferry_annotate(pairs, classes = c("True", "False"))
  found <- outcome_of_y(flagged, c(FALSE, TRUE))
  expect_identical(found[c("is_new", "y")], list(is_new = FALSE, y = c(1, 0)))
  expect_error(outcome_of_y(pairs, c("a", "a")), "only one class")
  expect_error(outcome_of_y(pairs, c("a", "b"), loss = "mse"), "needs numbers")
})

test_that("whole numbers are never shifted, nor quietly taken for quantities", {
  six <- identity_model(6)
  named <- ferry_annotate(six, classes = letters[1:6])
  found <- outcome_of_y(named, c(5L, 1L, 3L))
  expect_identical(found$y, c(5, 1, 3))
  expect_identical(found$classes, letters[1:6])
  expect_identical(outcome_of_y(six, matrix(c(5, 1)))$classes, paste(0:5))
  expect_identical(outcome_of_y(named, 6:1)$classes, paste(1:6))
  expect_identical(outcome_of_y(named, c(1, 0))$classes, c("0", "1"))
  expect_error(outcome_of_y(six, c(20, 35)), "classes or quantities")
  stated <- outcome_of_y(six, c(35, 20), loss = "cross_entropy")
  expect_identical(
    stated[c("classes", "y")],
    list(classes = c("20", "35"), y = c(1, 0))
  )
  expect_identical(outcome_of_y(six, c(1, 5), loss = "mae")$kind, "numbers")

  expect_identical(outcome_of_y(identity_model(1), c(0, 1))$kind, "numbers")
  chance <- ferry_load(linear_onnx(matrix(1), "Sigmoid"))
  expect_identical(outcome_of_y(chance, c(0, 1))$kind, "classes")
  expect_identical(outcome_of_y(chance, c(0, 0.5))$kind, "numbers")
})

test_that("data frames go through their encoders, without the outcome", {
  frame <- data.frame(y = c(0.5, 1, 2), a = 1:3, b = c(4, 5, 6), z = 0)
  expected <- cbind(c(1, 2, 3), 4:6)
  data <- local_examples(pairs, frame, outcome = c("z", "y"))
  found <- epoch_of(data, shuffle = FALSE)
  expect_identical(
    found[c("x", "y")],
    list(x = expected, y = cbind(0, frame$y))
  )
  expect_identical(data$outcome$names, c("z", "y"))

  scaled <- ferry_annotate(pairs, features = c("b", "a"), center = 1, scale = 2)
  found <- epoch_of(
    local_examples(scaled, frame, outcome = "y"),
    shuffle = FALSE
  )
  expect_identical(found$x, (expected[, 2:1] - 1) / 2)

  fit <- lm(Sepal.Length ~ log(Petal.Width) + Species, iris)
  found <- epoch_of(local_examples(
    as_ferry(fit),
    iris,
    outcome = "Sepal.Length"
  ))
  expect_equal(drop(found$x), unname(fitted(fit))[found$ids], tolerance = 1e-5)
})

test_that("columns of lists are row-major, as in files", {
  frame <- list2DF(list(
    pixels = list(1:6, NULL, 7:12),
    y = list(1:6, 1:6, 6:1)
  ))
  data <- local_examples(identity_model(2, 3), frame, outcome = "y")
  found <- epoch_of(data, shuffle = FALSE)
  in_r_order <- c(1, 4, 2, 5, 3, 6)
  expect_identical(
    found$x,
    rbind(in_r_order, in_r_order + 6, deparse.level = 0)
  )
  expect_identical(found$y[2, ], 7 - in_r_order)
  expect_identical(data$outcome$shape, c(2, 3))
})

test_that("several inputs, strings and texts keep their rows together", {
  ports <- list(onnx_port("a", c(NA, 1)), onnx_port("b", c(NA, 1), "int64"))
  sum <- ferry_load(build_onnx(
    \(op) op("Add", "a", op("Cast", "b", to = 1)),
    ports
  ))
  data <- local_examples(sum, list(a = 1:20 / 2, b = c(NA, 2:20)), 1:20 * 1.5)
  found <- epoch_of(data)
  expect_identical(drop(found$x), found$y)
  expect_length(found$y, 19)

  words <- ferry_load(build_onnx(
    \(op) op("Identity", "x"),
    onnx_port("x", c(NA, 2), "string")
  ))
  x <- cbind(c("a", NA, "caf\u00e9"), c("", "b", "c"))
  found <- epoch_of(local_examples(words, x, 1:3 / 2), shuffle = FALSE)
  expect_identical(found$x, x[-2, ])

  texts <- replace(some_texts(30), 4, NA)
  model <- text_model(masked_mean)
  found <- epoch_of(local_examples(model, texts, 1:30 + 0.5))
  expect_equal(found$x, mean_embeddings(texts[found$y - 0.5]), tolerance = 1e-5)
  expect_length(found$y, 29)
})

test_that("augmenting flips and shifts images, and their masks with them", {
  image <- array(seq_len(2 * 8 * 16), c(2, 8, 16))
  moved <- function(flip, down, across) {
    columns <- pmin(pmax(1:16 + across, 1), 16)
    image[, pmin(pmax(1:8 + down, 1), 8), if (flip) 17 - columns else columns]
  }
  ways <- expand.grid(flip = c(FALSE, TRUE), down = -1:1, across = -2:2)
  for (axes in list(1:3, c(2, 3, 1))) {
    known <- lapply(do.call(Map, c(moved, ways)), \(x) toString(aperm(x, axes)))
    one <- aperm(image, axes)
    x <- array(rep(one, each = 400), c(400, dim(one)))
    masks <- array(rep(image[1, , ], each = 400), c(400, 8, 16))
    ways_in <- function(augment, ...) {
      model <- identity_model(dim(one))
      data <- local_examples(
        model,
        x,
        masks,
        augment = augment,
        validation = 0.1
      )
      found <- epoch_of(data, ...)
      expect_identical(found$y, found$x[, one %% 2 == 1])
      ways[match(apply(found$x, 1, toString), known), ]
    }
    both <- ways_in(c("flip", "crop"))
    expect_setequal(do.call(paste, both), do.call(paste, ways))
    expect_identical(ways_in(c("crop", "flip"), most_batches = 2), both)
    expect_true(all(ways_in("flip")[-1] == 0))
    expect_false(any(ways_in("crop")$flip))
    expect_true(all(ways_in(c("flip", "crop"), "validation") == 0))
  }
})

test_that("data that cannot be used are refused", {
  x <- numbered(4)
  y <- 1:4 / 2
  refuses <- function(pattern, ..., model = pairs) {
    expect_error(
      local_examples(model, ...),
      pattern,
      class = "ferry_error_input"
    )
  }
  refuses("has 4 rows, but its outcome has 3", x, y[-1])
  refuses("no outcome", x)
  refuses("one string", c("a.csv", "b.csv"), outcome = "y")
  refuses("not both", x, y, outcome = "y")
  refuses("No one column", iris, outcome = "species")
  refuses("The outcome is", x, Sys.Date() + 1:4)
  refuses("a share below 1", x, y, validation = 1)
  refuses('"flip"', x, y, augment = "turn")
  refuses("images", x, y, augment = "flip")
  images <- array(0, c(4, 1, 6, 6))
  refuses(
    "cannot move",
    images,
    array(0, c(4, 3, 3)),
    augment = "flip",
    model = identity_model(1, 6, 6)
  )
  data <- local_examples(pairs, x, y)
  cut_file(rawToChar(spill_path(data$sets[[1]]$folder, 1)), 8)
  expect_error(epoch_of(data), "cut short", class = "ferry_error_io")
})

test_that("text that looks like quantities is not quietly taken for classes", {
  spoilt <- list(
    "1,250.5" = c("1,250.5", "99.75", "15.5"),
    "#DIV/0!" = c("1.5", "#DIV/0!", "2"),
    "2.5 kg" = c("2.5 kg", "3 kg"),
    "(2.5)" = c("(2.5)", "1.5"),
    "1 250" = c("1 250", "99"),
    "n.a." = c(1:40, "n.a."),
    "1.5" = c("1.5", "2.5")
  )
  for (shown in names(spoilt)) {
    y <- spoilt[[shown]]
    error <- expect_error(outcome_of_y(pairs, y), class = "ferry_error_input")
    expect_match(conditionMessage(error), shown, fixed = TRUE)
    expect_setequal(outcome_of_y(pairs, factor(y))$classes, y)
    expect_setequal(outcome_of_y(pairs, y, loss = "cross_entropy")$classes, y)
  }
  codes <- list(c("v1.0", "v2.0"), c("1 star", "2 stars"), paste(101:150))
  for (y in codes) {
    expect_identical(outcome_of_y(pairs, y)$classes, y)
  }
})

test_that("an outcome's columns are matched to classes by name", {
  named <- ferry_annotate(identity_model(3), classes = c("z", "x", "y"))
  y <- cbind(x = c(0.1, 1), y = c(0.2, 0), z = c(0.7, 0))
  expect_identical(outcome_of_y(named, y)$y, unname(y[, c("z", "x", "y")]))
  colnames(y)[[1]] <- "other"
  expect_identical(outcome_of_y(named, y)$y, unname(y))
})

test_that("a second data set's columns are matched to the first's", {
  x <- cbind(a = c(1, 2), b = c(3, 4))
  y <- cbind(p = c(5, 6), q = c(7, 8))
  second <- list(as.data.frame(x)[2:1], y[, 2:1])
  data <- local_examples(pairs, x, y, validation = second)
  held <- epoch_of(data, "validation")
  expect_identical(held[c("x", "y")], list(x = unname(x), y = unname(y)))
})

test_that("too many rows are refused before they take any memory", {
  rows <- seq_len(2^31)
  expect_error(
    local_examples(identity_model(1), rows, rows),
    "at most 2,147,483,647 rows",
    class = "ferry_error_input"
  )
})
