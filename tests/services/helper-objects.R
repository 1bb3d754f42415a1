# Data for the tests on S3.

# Eight files in two partitions of "rows". Gives what they hold.
put_rows <- function(minio) {
  frame <- score_frame(4000)
  for (i in 1:8) {
    key <- sprintf("rows/year=%d/part %d.parquet", 2020 + i %/% 5, i)
    rows <- frame[500 * (i - 1) + 1:500, ]
    arrow::write_parquet(rows, minio$bucket$path(key), chunk_size = 250)
  }
  frame
}

put_object <- function(minio, key, bytes) {
  stream <- minio$bucket$OpenOutputStream(key)
  stream$write(bytes)
  stream$close()
}
