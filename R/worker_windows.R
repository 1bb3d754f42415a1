# Windows has no signals. A process that crashes there exits with a status that
# names the fault, and each is explained as the signal that it corresponds to.

windows_faults <- utils::read.table(
  header = TRUE,
  colClasses = "character",
  text = '
  status     signal  name
  0xC0000005 SIGSEGV "an access violation"
  0xC00000FD SIGSEGV "a stack overflow"
  0xC0000006 SIGBUS  "a failure to read a mapped file"
  0xC000001D SIGILL  "an illegal instruction"
  0xC0000094 SIGFPE  "a division by zero"
  0xC0000095 SIGFPE  "an integer overflow"
  0xC0000374 SIGABRT "a corrupt heap"
  0xC0000409 SIGABRT "an abort"
  0x40000015 SIGABRT "an abort"
  0x20474343 SIGABRT "an uncaught exception"
  0xC000013A SIGINT  "an interrupt"
  0xC0000017 SIGKILL "a lack of memory"
  0xC000012D SIGKILL "a lack of memory"
'
)

# The `signal` and `name` of a failure's fault, or NULL. No status elsewhere is
# above 255, so none can be mistaken for one of these.
windows_fault <- function(failure) {
  row <- match(failure[["status"]] %||% NA, as.double(windows_faults$status))
  if (!is.na(row)) as.list(windows_faults[row, ])
}

# Windows's own statuses are known by their hexadecimal form.
format_status <- function(status) {
  if (status < 2^16) {
    as.character(status)
  } else {
    sprintf("0x%04X%04X", status %/% 2^16, status %% 2^16)
  }
}

# A shell's status, and then Windows's for a missing DLL, a missing function and
# a DLL for another processor.
missing_library_statuses <- c(127, 0xC0000135, 0xC0000139, 0xC000007B)
