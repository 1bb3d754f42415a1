# MinIO and Spark, from tools/with-services, for as long as `env` lasts.

service_file <- function(...) {
  folder <- Sys.getenv("FERRY_SERVICES")
  stopifnot("Run this through tools/with-services." = nzchar(folder))
  Sys.glob(file.path(folder, ...))
}

free_port <- function() parallelly::freePort(20000:30000, randomize = TRUE)

wait_until <- function(is_ready, seconds = 60) {
  deadline <- Sys.time() + seconds
  while (!is_ready()) {
    stopifnot(Sys.time() < deadline)
    Sys.sleep(0.05)
  }
}

s3_key <- "ferry-test-key"
s3_secret <- "fe:rry@test/s+c@ret?x=%z"

# Has the bucket "data". `uri()` names a path there, by default on this port.
local_minio <- function(folder = NULL, env = parent.frame()) {
  folder <- folder %||% withr::local_tempdir(.local_envir = env)
  own_port <- free_port()
  withr::local_envvar(
    AWS_EC2_METADATA_DISABLED = "true",
    AWS_ENDPOINT_URL_S3 = paste0("http://127.0.0.1:", own_port),
    AWS_ACCESS_KEY_ID = s3_key,
    AWS_SECRET_ACCESS_KEY = s3_secret,
    AWS_SESSION_TOKEN = NA,
    AWS_REGION = "us-east-1",
    .local_envir = env
  )
  server <- processx::process$new(
    service_file("bin", "minio"),
    c("server", "--quiet", "--address", paste0("127.0.0.1:", own_port), folder),
    env = c(
      "current",
      HOME = folder,
      MINIO_ROOT_USER = s3_key,
      MINIO_ROOT_PASSWORD = s3_secret,
      MINIO_UPDATE = "off",
      MINIO_BROWSER = "off",
      MINIO_CALLHOME_ENABLE = "off"
    )
  )
  withr::defer(server$kill(), env)
  health <- sprintf("http://127.0.0.1:%d/minio/health/cluster", own_port)
  answers <- \() try(suppressWarnings(readLines(health)), silent = TRUE)
  wait_until(\() !inherits(answers(), "try-error"))
  s3 <- arrow::S3FileSystem$create(
    access_key = s3_key,
    secret_key = s3_secret,
    endpoint_override = paste0("127.0.0.1:", own_port),
    scheme = "http",
    region = "us-east-1",
    allow_bucket_creation = TRUE
  )
  s3$CreateDir("data")
  uri <- function(path, port = own_port, user = "") {
    options <- "?scheme=http&region=us-east-1&endpoint_override=127.0.0.1:"
    paste0("s3://", user, "data/", path, options, port)
  }
  list(uri = uri, port = own_port, bucket = s3$cd("data"), server = server)
}

# A gate before `minio`. `set()` takes one of the modes of s3_gate.py, and
# `peak()` gives the most reads that it has had in flight.
local_gate <- function(minio, env = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = env)
  set <- function(...) {
    writeLines(paste(...), file.path(folder, "next"))
    file.rename(file.path(folder, "next"), file.path(folder, "mode"))
  }
  set("open")
  gate <- processx::process$new(
    service_file("bin", "python"),
    c("s3_gate.py", minio$port, folder),
    stdout = "|"
  )
  withr::defer(gate$kill(), env)
  list(
    port = as.integer(next_line(gate)),
    set = set,
    peak = \() as.integer(readLines(file.path(folder, "peak")))
  )
}

local_spark <- function(master, env = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = env)
  home <- normalizePath(service_file(
    "lib",
    "python3*",
    "site-packages",
    "pyspark"
  ))[[1]]
  # As in "spark-core_2.13-4.1.2.jar".
  core <- list.files(file.path(home, "jars"), "^spark-core_")
  versions <- regmatches(core, gregexpr("[0-9]+[.][0-9]+", core))[[1]]
  withr::local_dir(folder, .local_envir = env)
  withr::local_envvar(
    JAVA_HOME = service_file("lib", "jvm"),
    SPARK_HOME = home,
    SPARK_HOME_VERSION = versions[[2]],
    SPARK_SCALA_VERSION = versions[[1]],
    # These JVMs end before optimising their code could pay.
    JAVA_TOOL_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    SPARK_LOCAL_IP = "127.0.0.1",
    SPARK_LOCAL_HOSTNAME = "127.0.0.1",
    .local_envir = env
  )
  config <- utils::modifyList(
    sparklyr::spark_config(),
    list(
      spark.driver.host = "127.0.0.1",
      spark.driver.bindAddress = "127.0.0.1",
      spark.ui.enabled = "false",
      spark.local.dir = folder,
      spark.sql.shuffle.partitions = 2,
      spark.sql.parquet.outputTimestampType = "TIMESTAMP_MICROS",
      sparklyr.gateway.address = "127.0.0.1",
      sparklyr.connect.enablehivesupport = FALSE,
      sparklyr.connect.timeout = 180
    )
  )
  connect <- function(...) {
    config$sparklyr.gateway.port <- free_port()
    # sparklyr warns that the UI is off.
    suppressWarnings(
      sparklyr::spark_connect(master, spark_home = home, config = config)
    )
  }
  # Now and then, sparklyr connects while its server only tests the port.
  spark <- tryCatch(connect(), error = connect)
  withr::defer(sparklyr::spark_disconnect(spark), env)
  spark
}
