# Adds up what tools/test left in a folder. The units are Catch2's test cases,
# testthat's expectations, and R CMD check itself, which fails on any warning.
work <- commandArgs(trailingOnly = TRUE)
lines_of <- function(pattern) {
  unlist(lapply(Sys.glob(file.path(work, pattern)), readLines))
}
last_line <- function(lines, pattern) {
  tail(c("", grep(pattern, lines, value = TRUE)), 1)
}
number <- function(line, pattern) {
  sum(as.integer(regmatches(line, regexec(pattern, line))[[1]][-1]))
}

catch <- last_line(lines_of("engine.log"), "^(test cases:|All tests passed)")
# Catch2 2 counts a skipped test as passed, so tests/cpp/main.cpp corrects it.
correction <- last_line(lines_of("engine.log"), "^Counted as passed")
miscounted <- number(correction, "skipped: ([0-9]+)")
engine <- c(
  number(catch, "([0-9]+) passed") +
    number(catch, "in ([0-9]+) test case") -
    miscounted,
  max(
    number(catch, "([0-9]+) failed"),
    !identical(lines_of("engine.status"), "0")
  ),
  number(catch, "([0-9]+) skipped") + miscounted
)

output <- lines_of("ferry.Rcheck/tests/testthat.Rout*")
writeLines(output[
  seq_along(output) > match("> test_check(\"ferry\")", output, 0)
])
totals <- last_line(output, "^\\[ FAIL")
package <- c(
  number(totals, "PASS ([0-9]+)"),
  number(totals, "FAIL ([0-9]+)") +
    number(totals, "WARN ([0-9]+)") +
    (totals == ""),
  number(totals, "SKIP ([0-9]+)")
)

# Without checkbashisms, R CMD check warns that it left that part out.
check <- lines_of("check.log")
left_out <- any(grepl("needs the 'checkbashisms' script", check, fixed = TRUE))
warnings <- number(last_line(check, "^Status:"), "([0-9]+) WARNING")
clean <- identical(lines_of("check.status"), "0") && warnings == left_out

all <- engine + package + c(clean, !clean, left_out)
cat(sep = "", all[1], " passed, ", all[2], " failed")
cat(sep = "", if (all[3] > 0) paste0(", ", all[3], " skipped"), "\n")
quit(status = all[2] > 0)
