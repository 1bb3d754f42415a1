# Compares ferry with the answers that string_cases.py left in a folder.
folder <- commandArgs(trailingOnly = TRUE)
peer <- jsonlite::read_json(file.path(folder, "strings.json"))
model <- ferry::ferry_load(file.path(folder, "strings.onnx"))
answers <- ferry::ferry_run(model, list(x = unlist(peer$texts)))
agrees <- function(answer, case) {
  identical(as.character(answer), as.character(unlist(case$answer)))
}
passed <- mapply(agrees, answers, peer$cases)
writeLines(vapply(peer$cases[!passed], \(case) case$step, ""))
cat("Operators on strings:", sum(passed), "passed,", sum(!passed), "failed\n")
quit(status = !all(passed))
