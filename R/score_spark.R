# Scoring a Spark table. Each partition is piped through an R process on its
# executor, as lines of JSON, so memory is flat whatever its size. The kept
# columns pass through as text that R never parses, and so keep their types.
#
#   in   <kept columns>\t{"c1": ..., "c2": ...}
#   out  {"k": <kept columns>, "p1": ..., "p2": ...}

# Spark would otherwise drop microseconds.
spark_json_options <- c(
  timestampFormat = "yyyy-MM-dd HH:mm:ss.SSSSSSXXXXX",
  timestampNTZFormat = "yyyy-MM-dd HH:mm:ss.SSSSSS"
)

sql_name <- function(names) {
  paste0("`", gsub("`", "``", names, fixed = TRUE), "`", recycle0 = TRUE)
}

score_in_spark <- function(model, table, has_dest, job, task) {
  if (has_dest) {
    abort_task(
      task,
      x = "A Spark table gives a Spark table, and takes no {.arg dest}.",
      i = "Write the result with {.fn sparklyr::spark_write_parquet}."
    )
  }
  frame <- sparklyr::spark_dataframe(table)
  fields <- sparklyr::invoke(sparklyr::invoke(frame, "schema"), "fields")
  names(fields) <- vapply(fields, sparklyr::invoke, "", "name")
  types <- vapply(
    fields,
    sparklyr::invoke,
    "",
    "%>%",
    list("dataType"),
    list("sql")
  )
  job$feed <- spark_feed(model, types, job$keep, task)
  job$input_types <- spark_input_types(types[job$feed$inputs], job$feed, task)
  lines <- sparklyr::invoke(frame, "selectExpr", list(spark_line_sql(job)))

  # One row, scored here, finds most faults while they can be classed errors.
  first <- sparklyr::sdf_collect(sparklyr::invoke(lines, "limit", 1L))$line
  columns <- score_lines(model, c(first, "{}\t{}")[[1]], job, task)
  if (any(vapply(columns, is.list, NA))) {
    abort_task(task, x = "A Spark table cannot take an answer for each token.")
  }
  check_output_names(c(job$keep, names(columns)), task)

  connection <- sparklyr::spark_connection(table)
  scored <- pipe_through_executors(connection, lines, model, job)
  sparklyr::sdf_register(
    parse_scored_lines(connection, scored, types[job$keep], columns)
  )
}

spark_feed <- function(model, types, keep, task) {
  type_of <- function(name) {
    is_array <- startsWith(types[[name]], "ARRAY<")
    element <- if (types[[name]] == "STRING") {
      arrow::utf8()
    } else {
      arrow::float64()
    }
    if (is_array) arrow::list_of(element) else element
  }
  shard <- list(names = names(types), type_of = type_of)
  feed <- choose_feed(shard, inputs_of(model, task), keep, NULL, task)
  check_columns(names(types), feed, keep, task)
  feed
}

# What each input is cast to: text, doubles, or arrays of doubles.
spark_input_types <- function(types, feed, task) {
  number <- "BOOLEAN|(?:TINY|SMALL|BIG)?INT|FLOAT|DOUBLE|DECIMAL[(][0-9,]+[)]"
  pattern <- paste0("^((?:ARRAY<)*)(?:", number, ")(>*)$")
  is_label <- names(types) %in% feed$labels
  wrong <- names(types)[!is_label & !grepl(pattern, types, perl = TRUE)]
  if (length(wrong) > 0) {
    abort_task(task, x = "Not numeric columns: {format_names(wrong)}.")
  }
  casts <- sub(pattern, "\\1DOUBLE\\2", types, perl = TRUE)
  # R spells its labels TRUE and 4, where Spark would spell them true and 4.0.
  casts[types == "BOOLEAN"] <- "BOOLEAN"
  casts[is_label & !grepl(pattern, types, perl = TRUE)] <- "STRING"
  unname(casts)
}

# Spark writes NaN as a string. Text gets a prefix, to be told from that.
spark_line_sql <- function(job) {
  as_json <- function(values, prefix) {
    if (length(values) == 0) {
      return("'{}'")
    }
    sprintf(
      "to_json(struct(%s), map(%s))",
      toString(paste0(values, " AS ", prefix, seq_along(values))),
      toString(sprintf(
        "'%s', '%s'",
        names(spark_json_options),
        spark_json_options
      ))
    )
  }
  inputs <- sprintf(
    "CAST(%s AS %s)",
    sql_name(job$feed$inputs),
    job$input_types
  )
  is_text <- job$input_types == "STRING"
  inputs[is_text] <- sprintf("concat('=', %s)", inputs[is_text])
  sprintf(
    "concat(%s, chr(9), %s) AS line",
    as_json(sql_name(job$keep), "k"),
    as_json(inputs, "c")
  )
}

# Spark fetches an added file once for each executor. It is added through the
# session, since Spark 4 sends a session's queries no other files.
pipe_through_executors <- function(connection, lines, model, job) {
  path <- tempfile("ferry-job-", fileext = ".rds")
  context <- sparklyr::spark_context(connection)
  setting <- \(name, default) {
    sparklyr::invoke(
      context,
      "%>%",
      list("getConf"),
      list("get", name, default)
    )
  }
  model$options$threads <- as.integer(setting("spark.task.cpus", "1"))
  saveRDS(list(model = model, job = job), path, compress = FALSE)
  sparklyr::invoke(
    sparklyr::spark_session(connection),
    "sql",
    paste("ADD FILE", file_uri(normal_path(path)))
  )

  is_here <- startsWith(sparklyr::invoke(context, "master"), "local")
  command <- c(
    if (is_here) rscript_command() else setting("spark.r.command", "Rscript"),
    "-e",
    "asNamespace('ferry')$serve_partition()",
    sparklyr::invoke_static(
      connection,
      "org.apache.spark.SparkFiles",
      "get",
      basename(path)
    )
  )
  words <- sparklyr::j_invoke_new(connection, "java.util.ArrayList")
  for (word in command) {
    sparklyr::invoke(words, "add", word)
  }
  text <- sparklyr::invoke_static(
    connection,
    "org.apache.spark.sql.Encoders",
    "STRING"
  )
  variables <- sparklyr::j_invoke_new(connection, "java.util.HashMap")
  settings <- if (is_here) rscript_variables()
  for (name in names(settings)) {
    sparklyr::invoke(variables, "put", name, settings[[name]])
  }
  sparklyr::invoke(
    lines,
    "%>%",
    list("as", text),
    list("javaRDD"),
    list("pipe", words, variables, FALSE, 65536L, "UTF-8")
  )
}

parse_scored_lines <- function(connection, lines, kept_types, columns) {
  sql_types <- c(double = "DOUBLE", integer = "INT", logical = "BOOLEAN")
  type_of <- \(x) if (is.factor(x)) "STRING" else sql_types[[typeof(x)]]
  kept <- sprintf("k%d", seq_along(kept_types))
  scores <- sprintf("p%d", seq_along(columns))
  schema <- c(
    if (length(kept) > 0) {
      sprintf("k STRUCT<%s>", toString(paste0(kept, ": ", kept_types)))
    },
    paste(scores, vapply(columns, type_of, ""))
  )
  reader <- sparklyr::invoke(sparklyr::spark_session(connection), "read")
  options <- c(spark_json_options, mode = "FAILFAST")
  for (name in names(options)) {
    sparklyr::invoke(reader, "option", name, options[[name]])
  }
  sparklyr::invoke(
    reader,
    "%>%",
    list("schema", toString(schema)),
    list("json", lines),
    list("selectExpr", as.list(c(sprintf("k.%s", kept), scores))),
    list("toDF", as.list(c(names(kept_types), names(columns))))
  )
}

# An added file lies in the executor's working folder, unless the executor is
# the driver itself. Spark 4 puts it one folder down, in the session's.
find_spark_file <- function(path, task) {
  roots <- c(".", dirname(path))
  folders <- c(roots, list.dirs(roots, recursive = FALSE))
  Find(file.exists, file.path(folders, basename(path))) %||%
    abort_task(
      task,
      kind = "io",
      x = "Spark has not sent the model to this executor.",
      i = "Use the scores in the Spark session that made them."
    )
}

# The main function of an executor's R.
serve_partition <- function() {
  options(cli.progress_show_after = Inf)
  task <- new_task("Can't score a partition.")
  saved <- readRDS(find_spark_file(utils::tail(commandArgs(), 1), task))
  input <- file("stdin", "rb")
  count <- 1
  while (length(lines <- readLines(input, count)) > 0) {
    columns <- score_lines(saved$model, lines, saved$job, task)
    writeLines(scored_lines(lines, columns), useBytes = TRUE)
    bytes <- mean(nchar(lines, "bytes")) + 32 * length(columns)
    count <- ceiling(min(chunk_bytes() / 4 / bytes, 64 * count))
  }
}

score_lines <- function(model, lines, job, task) {
  feed <- job$feed
  json <- sub("^[^\t]*\t", "", lines, perl = TRUE, useBytes = TRUE)
  json <- gsub(
    '(?<=[:,[])"(NaN|-?Infinity)"',
    "\\1",
    json,
    perl = TRUE,
    useBytes = TRUE
  )
  bytes <- charToRaw(paste0(json, "\n", collapse = ""))
  types <- lapply(job$input_types, arrow_type_of_sql)
  table <- arrow::read_json_arrow(
    arrow::BufferReader$create(bytes),
    as_data_frame = FALSE,
    schema = arrow::schema(rlang::set_names(
      types,
      paste0("c", seq_along(types))
    )),
    read_options = arrow::JsonReadOptions$create(FALSE, length(bytes))
  )
  table <- table$RenameColumns(feed$inputs)
  for (i in which(job$input_types == "STRING")) {
    text <- substring(as.vector(table$column(i - 1)), 2)
    table <- with_column(table, i, arrow::chunked_array(text))
  }
  inputs <- inputs_of(model, task)
  encoder <- encoder_of_feed(feed, inputs)
  span <- new_span(hold_table(table, encoder), feed$inputs, length(lines))
  on.exit(release_held(span$values))
  arrays <- encoder$encode_span(span, feed, inputs, task)
  on.exit(lapply(arrays, release_array), add = TRUE)
  predict_columns(model, arrays, job, task)()
}

arrow_type_of_sql <- function(type) {
  switch(
    type,
    STRING = arrow::utf8(),
    BOOLEAN = arrow::bool(),
    DOUBLE = arrow::float64(),
    arrow::list_of(arrow_type_of_sql(sub("^ARRAY<(.*)>$", "\\1", type)))
  )
}

scored_lines <- function(lines, columns) {
  # Spark's bytes are UTF-8 whatever the locale, and must pass untouched.
  as_bytes <- \(text) `Encoding<-`(text, "bytes")
  as_json <- function(column, number) {
    text <- if (is.factor(column)) {
      as_bytes(vapply(levels(column), \(x) rawToChar(json_bytes(x)), ""))[
        column
      ]
    } else if (is.logical(column)) {
      tolower(column)
    } else {
      sub("Inf", "Infinity", sprintf("%.17g", as.double(column)), fixed = TRUE)
    }
    paste0(",\"p", number, "\":", replace(text, is.na(column), "null"))
  }
  kept <- as_bytes(sub("\t.*", "", lines, perl = TRUE, useBytes = TRUE))
  scores <- Map(as_json, unname(columns), seq_along(columns))
  do.call(paste0, c("{\"k\":", list(kept), scores, "}"))
}
