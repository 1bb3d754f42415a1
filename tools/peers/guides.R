# Runs the code in the README and the guides that R CMD check cannot: that which
# downloads models, and that which is Python.
# Usage, with Python's packages on the PATH: Rscript tools/peers/guides.R FOLDER
library(ferry)

folder <- commandArgs(trailingOnly = TRUE)[[1]]
dir.create(folder, showWarnings = FALSE, recursive = TRUE)
guides <- normalizePath("vignettes")
readme <- readLines("README.md")
setwd(folder)

# Gives the objects that the guide made.
run_guide <- function(name) {
  objects <- new.env()
  knitr::knit(file.path(guides, name), envir = objects, quiet = TRUE)
  objects
}

# Runs a Python chunk of the guide to models, between two pieces of code.
run_export <- function(label, before, after) {
  lines <- readLines(file.path(guides, "models.Rmd"))
  rest <- lines[-seq_len(grep(paste0("{python ", label), lines, fixed = TRUE))]
  writeLines(c(before, head(rest, match("```", rest) - 1), after), "export.py")
  stopifnot(system2("python", "export.py") == 0)
  as.matrix(read.table("expected.txt"))
}

Sys.setenv(FERRY_GUIDES_DOWNLOAD = "true")
knitr::opts_chunk$set(error = FALSE)
text <- run_guide("text.Rmd")
images <- run_guide("images.Rmd")
routed <- predict(text$router, "Where is my package?", type = "class")
sorted <- predict(images$tuned, file.path(images$folder, images$new), "class")
accuracy <- mean(sorted == images$kind[61:80])

opening <- readme[seq(match("```r", readme) + 1, match("```", readme) - 1)]
front_page <- new.env()
sentiments <- eval(parse(text = opening), front_page)

cars <- transform(mtcars[c("wt", "gear", "cyl", "am")], cyl = paste0("V", cyl))
write.csv(cars, "cars.csv", row.names = FALSE)
from_sklearn <- run_export(
  "sklearn",
  "
import numpy, pandas
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
frame = pandas.read_csv('cars.csv')
outcome = frame.pop('am')
columns = make_column_transformer(
    (StandardScaler(), ['wt', 'gear']), (OneHotEncoder(), ['cyl']))
pipeline = make_pipeline(columns, LogisticRegression()).fit(frame, outcome)",
  "numpy.savetxt('expected.txt', pipeline.predict_proba(frame))"
)
from_pytorch <- run_export(
  "pytorch",
  "
import numpy, torch, torchvision
network = torchvision.models.resnet18()",
  "numpy.savetxt('expected.txt', network(torch.ones(3, 3, 224, 224)).detach())"
)
agree <- \(a, b) max(abs(a - b)) / max(abs(b)) < 1e-4

passed <- c(
  "the README's model answers after its crash" = identical(
    list(as.character(sentiments), ferry_status(front_page$model)$restarts > 0),
    list(c("POSITIVE", "NEGATIVE"), TRUE)
  ),
  "the search finds the right answer" = which.max(text$similarity) == 2,
  "the tuned text model routes a ticket" = routed == "delivery",
  "the tuned image model sorts pictures" = accuracy >= 0.9,
  "the exported pipeline answers as scikit-learn does" = agree(
    predict(ferry_load("pipeline.onnx"), cars, type = "prob"),
    from_sklearn
  ),
  "the exported network answers as PyTorch does" = agree(
    predict(ferry_load("network.onnx"), array(1, c(3, 3, 224, 224))),
    from_pytorch
  )
)
writeLines(paste(ifelse(passed, "ok    ", "FAILED"), names(passed)))
quit(status = !all(passed))
