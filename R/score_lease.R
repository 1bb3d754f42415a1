# A future's worker outlives the call that it works for, and some plans cannot
# interrupt it. So it writes only while the call's lease, an empty file, is in
# the destination. The call deletes that as it ends, and so does the next call,
# as a leftover. This runs in a reader.

grant_lease <- function(task, job) {
  name <- paste0("_ferry/", basename(tempfile(".ferry-", fileext = ".lease")))
  open_store(job$dest, task)$write(name, raw())
  name
}

revoke_lease <- function(task, job) {
  # The call may be ending because S3 has already failed for long enough.
  rlang::local_options(ferry.retry_timeout = 2)
  open_store(job$dest, task)$delete(job$lease)
}

check_lease <- function(lane) {
  lease <- lane$job$lease
  if (!is.null(lease) && nrow(lane$dest$info(lease)) == 0) {
    abort_task(
      lane$task,
      kind = "io",
      x = "Another call has taken over {.arg dest}, or it was deleted."
    )
  }
}
