skip_if_not_installed("arrow")

test_that("shards give plain R's answers, with each row's origin", {
  frame <- score_frame(3000)
  frame$b[c(7, 2999)] <- c(NA, NaN)
  # Many chunks, pieces and parts, and several units for each file.
  withr::local_options(ferry.chunk_bytes = 2^12)
  source <- local_shards(frame, 2, function(rows, path) {
    noise <- sin(seq_len(nrow(rows)))
    rows <- cbind(rows[sample(5)], x = noise, y = 2 * noise, z = 3 * noise)
    arrow::write_parquet(rows, path, chunk_size = 110)
  })
  writeLines("About", file.path(source, "README.md"))
  file.create(file.path(source, c("_SUCCESS", ".01.parquet.crc")))
  dest <- file.path(source, "scores")
  result <- ferry_score(score_model(), source, dest, keep = "id")

  scores <- read_scores(dest)
  expect_named(scores, c("id", paste0(".pred_", 1:3), ".file", ".row"))
  expect_linear_scores(scores, frame)
  expect_identical(
    scores$.file,
    rep(c("01.parquet", "02.parquet"), each = 1500)
  )
  expect_equal(scores$.row, rep(1:1500, 2))
  expect_gt(length(list.files(file.path(dest, "_ferry"), "[0-9].json")), 2)
  expect_identical(
    result[c("rows", "na_rows", "new_rows", "devices", "ignored")],
    list(
      rows = 3000,
      na_rows = 2,
      new_rows = 3000,
      devices = "cpu",
      ignored = "README.md"
    )
  )
  expect_output(print(result), "3,000, 2 of them NA.*rows/s.*cpu.*README")
  expect_identical(
    ferry_score(score_model(), source, dest, keep = "id")$new_rows,
    0
  )
})

test_that("columns of any numeric type are read, scaled and classified", {
  frame <- score_frame(50)
  frame$d <- frame$d > 1
  frame$c[[3]] <- NA
  typed <- function(rows, types) {
    columns <- Map(
      \(x, type) arrow::Array$create(x)$cast(type),
      rows[2:5],
      types
    )
    # Parquet numbers the two leaves of the first column.
    arrow::arrow_table(nested = data.frame(u = rows$a, v = 1), !!!columns)
  }
  source <- withr::local_tempdir()
  types <- list(
    arrow::float32(),
    arrow::decimal128(9, 2),
    arrow::uint8(),
    arrow::bool()
  )
  arrow::write_parquet(
    typed(frame[1:25, ], types),
    file.path(source, "a.parquet")
  )
  types <- list(
    arrow::float16(),
    arrow::float64(),
    arrow::int64(),
    arrow::int16()
  )
  second <- typed(frame[26:50, ], types)
  second$b <- arrow::call_function("dictionary_encode", second$b)
  arrow::write_ipc_file(second, file.path(source, "b.arrow"), chunk_size = 4)
  model <- score_model() |>
    ferry_annotate(classes = c("x", "y z", "w"), center = 1:4, scale = 4:1)
  expected <- augment(model, frame)[-(1:5)]
  expect_equal(scores_of(model, source)[1:4], expected, tolerance = 1e-6)
})

test_that("kept columns come out exactly as they were", {
  skip_if_not_installed("bit64")
  table <- arrow::arrow_table(
    score_frame(3),
    big = bit64::as.integer64(c(
      "9007199254740993",
      NA,
      "-9223372036854775807"
    )),
    when = as.POSIXct("2020-01-01 12:00:00", tz = "Asia/Tokyo") + 0:2,
    `kind {x}` = factor(c("u", NA, "u"), c("v", "u")),
    tags = list(1:2, NULL, integer())
  )
  table$metadata <- NULL
  source <- withr::local_tempfile(fileext = ".parquet")
  arrow::write_parquet(table, source)
  dest <- local_dest()
  keep <- c("big", "id", "when", "kind {x}", "tags", "a")
  ferry_score(score_model(), source, dest, keep = keep)
  read <- \(path) arrow::read_parquet(path, as_data_frame = FALSE)[keep]
  expect_true(read(parts_in(dest))$Equals(read(source)))
})

test_that("a kept column whose type changes is refused if anything is lost", {
  source <- local_shards(score_frame(4), 2, function(rows, path) {
    if (rows$id[[1]] == "000001") {
      rows$id <- 1:2
    }
    arrow::write_parquet(rows, path)
  })
  expect_score_error(
    score_model(),
    source,
    "input",
    "02.parquet.*is string here",
    keep = "id"
  )
})

test_that("Hive partitions are columns, and globs choose files", {
  frame <- score_frame(60)
  frame$c <- as.integer(frame$c)
  frame$zip <- c("007", "a/b", NA, "007")
  source <- withr::local_tempdir("run [2] ")
  arrow::write_dataset(frame, source, partitioning = c("c", "zip"))
  scores <- scores_of(score_model(), source, keep = c("id", "c", "zip"))
  scores <- scores[order(scores$id), ]
  expect_linear_scores(scores, frame)
  expect_identical(
    as.list(scores[c("c", "zip")]),
    as.list(frame[c("c", "zip")])
  )
  for (glob in c("c=[!0]/zip=0?7", "**/c=[12]/*007/*.parquet")) {
    scores <- scores_of(score_model(), file.path(source, glob), keep = "id")
    expect_setequal(scores$id, frame$id[frame$c > 0 & frame$zip %in% "007"])
  }
})

test_that("list columns are row-major tensors, nested or flat", {
  model <- ferry_load(write_onnx(
    list(onnx_node("Identity", "x", "y")),
    onnx_port("x", c(NA, 2, 3))
  ))
  float <- arrow::float32()
  flat <- list(1:6 + 0, NULL, c(1:5, NA) + 0, 7:12 + 0)
  nested <- lapply(flat, \(x) if (!is.null(x)) list(x[1:3], x[4:6]))
  columns <- list(
    arrow::Array$create(flat, arrow::large_list_of(arrow::float64())),
    arrow::Array$create(flat, arrow::fixed_size_list_of(float, 6)),
    arrow::Array$create(nested, arrow::list_of(arrow::list_of(float)))
  )
  source <- withr::local_tempdir()
  for (i in 1:3) {
    write <- if (i == 2) arrow::write_ipc_stream else arrow::write_parquet
    write(arrow::arrow_table(n = 1:4, v = columns[[i]]), file.path(source, i))
  }
  in_r_order <- c(1, 4, 2, 5, 3, 6)
  expect_identical(
    predictions_in(scores_of(model, source)),
    unname(rbind(in_r_order, NA, NA, in_r_order + 6))[rep(1:4, 3), ]
  )
  ragged <- withr::local_tempfile()
  arrow::write_parquet(arrow::arrow_table(v = list(1:6, 1:5)), ragged)
  expect_score_error(model, ragged, "input", "In row 2.*has shape 5")
})

test_that("inputs take the columns of their names, and ids are checked", {
  model <- ferry_load(write_onnx(
    list(
      onnx_node("Gather", c("table", "ids"), "rows"),
      onnx_node("Mul", c("rows", "weight"), "y")
    ),
    list(onnx_port("ids", c(NA, NA), "int64"), onnx_port("weight", c(NA, 1))),
    weights = list(table = c(10, 20, 30))
  ))
  source <- withr::local_tempfile()
  write <- \(ids) {
    arrow::write_parquet(arrow::arrow_table(weight = 1:2, ids = ids), source)
  }
  write(list(c(0, 2), c(1, 1)))
  expect_identical(
    predictions_in(scores_of(model, source)),
    rbind(c(10, 30), 40)
  )
  write(list(c(0, 2), c(1, 0.5)))
  expect_score_error(model, source, "input", "In row 2.*whole number")
})

test_that("a formula takes dictionary and text columns by label", {
  skip_if_not_installed("nnet")
  frame <- transform(iris, long = Sepal.Length > 6)
  fit <- withr::with_seed(
    1,
    nnet::nnet(
      Petal.Width ~ log(Petal.Length) + Species + long,
      frame,
      size = 2,
      linout = TRUE,
      trace = FALSE
    )
  )
  source <- local_shards(frame, 1)
  frame$Species <- as.character(frame$Species)
  frame$Species[1:2] <- c("other", NA)
  utils::write.csv(frame, file.path(source, "02.csv"))
  expect_warning(
    scores <- scores_of(as_ferry(fit), source),
    "other",
    class = "ferry_warning_levels"
  )
  expected <- unname(stats::fitted(fit)[, 1])
  expect_equal(
    scores$.pred,
    c(expected, NA, NA, expected[-(1:2)]),
    tolerance = 1e-5
  )
})

test_that("names that are not ASCII work in the C locale", {
  skip_unless_linux()
  skip_if_not(l10n_info()[["UTF-8"]])
  frame <- score_frame(4)
  source <- local_shards(frame, 1, ending = "\u4e2d")
  dest <- local_dest()
  in_new_r(
    ferry_score(
      score_model(),
      rawToChar(!!charToRaw(source)),
      !!dest,
      keep = "id"
    ),
    env = c(LC_ALL = "C")
  )
  expect_linear_scores(read_scores(dest), frame)
  expect_identical(read_scores(dest)$.file[[1]], "01.\u4e2d")
})

test_that("wrong arguments and columns are named", {
  model <- score_model()
  source <- local_shards(score_frame(6))
  expect_score_error(model, source, "input", "Unknown argument", kept = "id")
  expect_score_error(model, source, "input", "`keep` must be", keep = 1)
  expect_score_error(model, source, "input", "`on_error` must", on_error = "go")
  expect_score_error(model, "gs://bucket", "input", "starts with \"gs://\"")
  expect_score_error(model, file.path(source, "x"), "format", "does not exist")
  expect_score_error(model, file.path(source, "*.csv"), "format", "no data")
  expect_score_error(
    model,
    source,
    "input",
    "to keep: \"\\{ID\\}\"",
    keep = "{ID}"
  )
  expect_error(
    ferry_score(model, source, source),
    "within",
    class = "ferry_error_input"
  )
  unnamed <- score_model(features = NULL)
  expect_score_error(unnamed, source, "input", "\"id\" does not hold numbers")
  expect_score_error(
    unnamed,
    source,
    "input",
    "n x 4, and got . x 3",
    keep = c("id", "a")
  )
  arrow::write_parquet(score_frame(2)[-3], file.path(source, "04.parquet"))
  expect_score_error(
    model,
    source,
    "input",
    "04.parquet.*Missing columns: \"b\"",
    on_error = "skip"
  )
})

test_that("eight GPUs of mixed sizes share the files", {
  case <- dense_case()
  frame <- data.frame(id = seq_len(nrow(case$x)))
  frame$x <- asplit(case$x, 1) |> lapply(as.vector)
  source <- local_shards(frame, 16)
  local_gpus(
    "4096:8.0,134:8.0,12288:8.6,153:7.5,8192:8.0,4096:3.0,1024:9.0,16384:8.9"
  )
  model <- ferry_load(case$path)
  dest <- local_dest()
  # One is too old to be tried, and one is too full for this model.
  warning <- expect_fallback(
    result <- ferry_score(model, source, dest),
    "memory"
  )
  expect_match(warning$reason, "placed on gpu:1")
  expect_identical(result$devices, paste0("gpu:", c(0, 2:4, 6:7)))
  expect_lt(relative_error(predictions_in(read_scores(dest)), case$y), 1e-5)

  withr::local_envvar(
    CUDA_VISIBLE_DEVICES = "7,5,2",
    FERRY_EMULATED_FAULT = "fault:4"
  )
  dest <- local_dest()
  warnings <- capture_warnings(
    result <- ferry_score(ferry_load(case$path), source, dest)
  )
  expect_match(warnings, "runs on the CPU")
  expect_identical(result$devices, c("cpu", "gpu:0", "gpu:2"))
  expect_lt(relative_error(predictions_in(read_scores(dest)), case$y), 1e-5)

  withr::local_envvar(CUDA_VISIBLE_DEVICES = NA, FERRY_EMULATED_FAULT = NA)
  result <- ferry_score(ferry_load(case$path, "gpu:3"), source, local_dest())
  expect_identical(result$devices, "gpu:3")
})
