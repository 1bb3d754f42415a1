people <- withr::with_seed(1, {
  age <- rgamma(20000, 6)
  data.frame(
    id = 1:20000,
    age = age,
    pay = exp(rnorm(20000) + age / 5),
    height = rnorm(20000),
    town = sample(letters[1:4], 20000, TRUE, c(80, 15, 4.5, 0.5))
  )
})

# The most by which the shares below any value differ.
quantile_gap <- function(some, all) {
  max(abs(ecdf(all)(sort(some)) - (seq_along(some) - 0.5) / length(some)))
}

test_that("a matched sample's quantiles are much closer than a random one's", {
  withr::local_seed(1)
  random <- mean(replicate(
    20,
    quantile_gap(sample(people$age, 400), people$age)
  ))
  columns <- c("age", "pay", "height")
  expect_close <- function(by, most) {
    some <- ferry_sample(people, 400, by)
    expect_identical(some, people[sort(unique(some$id)), ])
    expect_identical(nrow(some), 400L)
    for (name in intersect(by, columns)) {
      expect_lt(quantile_gap(some[[name]], people[[name]]), most)
    }
    some
  }
  expect_close("age", 1 / 400)
  some <- expect_close(c(columns, "town"), random / 4)
  expect_lte(max(abs(table(some$town) - table(people$town) / 50)), 1)
  # Pools are thinned here, as those of a large source are.
  withr::local_options(ferry.chunk_bytes = 2^18)
  expect_close("pay", 2 / 400)
  expect_close(columns, random / 3)
})

test_that("any row can be drawn, about as often as any other", {
  withr::local_seed(1)
  frame <- data.frame(x = c(1:6, NA) / 2, id = 1:7)
  counts <- table(replicate(150, ferry_sample(frame, 5, "x")$id))
  expect_lt(max(abs(counts / 150 - 5 / 7)), 0.15)
  expect_identical(ferry_sample(frame, 7, c("x", "id")), frame)
  expect_identical(nrow(ferry_sample(frame, 1, c("x", "id"))), 1L)
})

test_that("a sample follows the seed", {
  for (by in list(NULL, c("age", "town"))) {
    draw <- \(seed) {
      withr::with_seed(seed, ferry_sample(people[1:999, ], 20, by))
    }
    expect_identical(draw(1), draw(1))
    expect_false(identical(draw(1), draw(2)))
  }
})

test_that("balancing evens out what it can, and takes NA last", {
  withr::local_seed(1)
  withr::local_options(ferry.chunk_bytes = 2^21)
  rare <- sum(people$town == "d")
  some <- ferry_sample(people, rare + 901, "town", "balance")
  expect_equal(sort(as.vector(table(some$town))), c(rare, 300, 300, 301))
  expect_identical(anyDuplicated(some$id), 0L)
  expect_gt(max(some$id[some$town == "a"]), 19000)

  frame <- data.frame(x = ((0:9999) / 9999)^3, half = c(TRUE, FALSE))
  some <- ferry_sample(frame, 200, c("x", "half"), "balance")
  bins <- cut(some$x, 0:10 / 10, include.lowest = TRUE)
  expect_true(all(table(bins, some$half) == 10))

  frame <- data.frame(kind = c(NA, NA, NA, "a", "b", "b"))
  missing <- \(n) sum(is.na(ferry_sample(frame, n, "kind", "balance")$kind))
  expect_identical(c(missing(3), missing(5)), c(0L, 2L))
})

test_that("what cannot be sampled is refused", {
  refuses <- function(pattern, ...) {
    expect_error(ferry_sample(...), pattern, class = "ferry_error_input")
  }
  refuses("there are 150 rows", iris, 151)
  refuses("there are 0 rows", iris[0, ], 1, "Species")
  refuses("`n` must be", iris, 1.5)
  refuses("`n` must be", iris)
  refuses("`source` must be", as.matrix(iris), 1)
  refuses("No one column", iris, 1, "species")
  refuses("`by` must be", iris, 1, method = "balance")
  refuses("`method` must be", iris, 1, "Species", "even")
  refuses("Unknown argument", iris, 1, seed = 1)
  refuses("no images", mtcars, 1, "contrast")
  refuses("one number or label", list2DF(list(x = list(1, 2))), 1, "x")
})

for (package in c("arrow", "jpeg", "png")) {
  skip_if_not_installed(package)
}
local_shared_reader()

test_that("files give the rows that a data frame does", {
  frame <- people[1:900, c("id", "town")]
  frame$code <- sprintf("%04d", frame$id)
  frame$x <- replace(round(people$pay[1:900], 3), 5, NA)
  frame$flag <- frame$id %% 3 == 0
  draw <- function(source, ...) {
    withr::with_seed(1, ferry_sample(source, 60, c("x", "town"), ...))
  }
  expected <- `rownames<-`(draw(frame), NULL)
  folder <- local_shards(frame, 4)
  expect_identical(draw(folder), expected)
  expect_equal(draw(local_shards(frame, 2, write.csv2, "csv")), expected)

  dest <- file.path(withr::local_tempdir(), "new", "sample.parquet")
  for (source in list(folder, frame)) {
    expect_identical(expect_invisible(draw(source, dest = dest)), dest)
    expect_equal(as.data.frame(arrow::read_parquet(dest)), expected)
    expect_length(list.files(dirname(dest), all.files = TRUE, no.. = TRUE), 1)
  }
  expect_error(draw(dest, dest = dest), "one of the files")
  expect_error(draw(frame, dest = folder), "is a folder")
  expect_length(list.files(tempdir(), "^ferry-sample"), 0)
})

test_that("a sample needs no `by`, and a seed of its own will do", {
  path <- withr::local_tempfile(fileext = ".csv")
  write.csv(people[1:50, c("id", "town")], path, row.names = FALSE)
  some <- ferry_sample(path, 5)
  expect_identical(some$town, people$town[some$id])
  draw <- \(n) draw_sample(path, n, new_task(""), at_most = TRUE, seed = 1)$id
  expect_identical(draw(5), draw(5))
  expect_equal(draw(51), 1:50)
})

test_that("tensors, factors and partitions come back as plain columns", {
  frame <- data.frame(
    kind = factor(c("b", "a"), c("b", "a")),
    day = c(1L, 1L, 2L, 2L)
  )
  frame$pixels <- list(c(1, 2), c(3, 4), c(5, 9), c(7, 8))
  folder <- withr::local_tempdir()
  arrow::write_dataset(frame, folder, partitioning = "day")
  expect_identical(ferry_sample(folder, 4, "day"), frame[c(1, 3, 2)])
  some <- ferry_sample(folder, 2, "contrast", "balance")
  expect_true(list(c(5, 9)) %in% some$pixels)
})

test_that("images are sampled by their class, intensity and contrast", {
  withr::local_seed(1)
  folder <- withr::local_tempdir()
  kinds <- rep(c("cat", "dog"), c(35, 5))
  paths <- write_grey_images(file.path(
    folder,
    kinds,
    sprintf("%02d.png", 1:40)
  ))
  number <- \(some) match(basename(some$path), basename(paths))
  some <- ferry_sample(folder, 8, "class", "balance")
  expect_identical(some$class, rep(c("cat", "dog"), each = 4))
  expect_identical(normalizePath(some$path), normalizePath(paths[number(some)]))

  frame <- data.frame(path = paths)[sample(40), , drop = FALSE]
  encoded <- frame
  encoded$image <- lapply(frame$path, readBin, "raw", 1000)
  for (source in list(folder, frame, local_shards(encoded, 2))) {
    some <- ferry_sample(source, 8, "intensity")
    expect_identical(diff(sort(number(some))), rep(5L, 7))
  }
  png::writePNG(diag(6), paths[[9]])
  cut_file(paths[[1]], 40)
  expect_warning(
    some <- ferry_sample(folder, 2, "contrast", "balance"),
    "cat/01.png",
    class = "ferry_warning_image"
  )
  expect_true(9 %in% number(some))
})

test_that("labels of any encoding, and times of either class, are strata", {
  labels <- c("\u00e9", "\u00e9", "\u00e9", "b", "b")
  frame <- data.frame(id = 1:5, kind = enc2native(labels))
  Encoding(frame$kind) <- "unknown"
  frame$time <- as.POSIXlt(.POSIXct(c(0, 0, 0, 9, 9), "UTC"))
  for (by in c("kind", "time")) {
    expect_identical(sum(ferry_sample(frame, 4, by, "balance")$id > 3), 2L)
  }
})

test_that("commas in numbers or in text are not taken for the delimiter", {
  read <- \(...) ferry_sample(withr::local_tempfile(lines = c(...)), 2)
  numbers <- data.frame(a = c(1.5, 3.5), b = c(2.5, 4.5))
  expect_identical(read("a;b", "1,5;2,5", "3,5;4,5"), numbers)
  expect_identical(read("a\tb", "1,5\t2,5", "3,5\t4,5"), numbers)
  expect_identical(
    read("a, kg;b, cm", "1,5;2,5", "3,5;4,5"),
    rlang::set_names(numbers, c("a, kg", "b, cm"))
  )
  expect_identical(
    read("note\tok", "late, but good\tyes", '"a ""gem"""\tno'),
    data.frame(note = c("late, but good", 'a "gem"'), ok = c("yes", "no"))
  )
  expect_identical(
    read("id,tags", "1,a|b|c", "2,d|e|f"),
    data.frame(id = c(1, 2), tags = c("a|b|c", "d|e|f"))
  )
  titled <- read("Sales, 2024", '"a"\t"b"', "1.5\t2.5", "3.5\t4.5")
  expect_identical(titled, numbers)
})

test_that("what is wrong with a text file is said", {
  path <- withr::local_tempfile(
    lines = c("span,pay", '1d,"1,250.5"', "7d,99.5", "30d,12.25"),
    fileext = ".csv"
  )
  expect_warning(
    some <- ferry_sample(path, 3, "pay"),
    "1,250.5",
    class = "ferry_warning_labels"
  )
  expect_identical(some$span, c("1d", "7d", "30d"))
  expect_input_error(ferry_sample(some, 1, dest = path), "Parquet")
  writeBin(as.raw(0:255), path)
  expect_error(ferry_sample(path, 1, "pay"), class = "ferry_error_format")
})

test_that("as many groups as the limit are balanced, and one more is refused", {
  local_mocked_bindings(most_strata = 6)
  rows <- expand.grid(a = c("x", "y"), b = c("p", "q", "r", "s"))
  balance <- \(n) ferry_sample(rows[1:n, ], 6, c("a", "b"), method = "balance")
  expect_equal(balance(6), rows[1:6, ], ignore_attr = TRUE)
  expect_input_error(balance(7), "over 6 different groups")
})
