# Installs from CRAN whatever DESCRIPTION asks for and this R lacks, into the
# first library. Fails if anything is still missing.
# Usage, from the root: Rscript tools/install-dependencies.R use|develop
develop <- identical(commandArgs(trailingOnly = TRUE), "develop")
fields <- c("Depends", "Imports", "LinkingTo", if (develop) "Suggests")
entries <- trimws(unlist(strsplit(read.dcf("DESCRIPTION", fields), ",")))
entries <- c(entries, if (develop) "lintr (>= 3.2.0)")
packages <- sub(" .*", "", entries)
least <- ifelse(grepl(">=", entries), gsub(".*>= |[)]", "", entries), "0.0")

is_usable <- function(package, version) {
  if (package == "R") {
    return(getRversion() >= version)
  }
  nzchar(system.file(package = package)) && packageVersion(package) >= version
}
lacking <- function() unique(packages[!mapply(is_usable, packages, least)])

if (length(lacking()) > 0 && !"R" %in% lacking()) {
  repos <- getOption("repos")
  repos[repos == "@CRAN@"] <- "https://cloud.r-project.org"
  suppressWarnings(install.packages(lacking(), repos = repos, Ncpus = 2))
}
if (length(lacking()) > 0) {
  message("The R on the PATH lacks, or has too old: ", toString(lacking()))
  quit(status = 1)
}
