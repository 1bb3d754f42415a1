# Installs the worker executable beside the shared object.
libs <- file.path(R_PACKAGE_DIR, paste0("libs", R_ARCH))
dir.create(libs, recursive = TRUE, showWarnings = FALSE)
built <- c(paste0("ferry", SHLIB_EXT), "ferry-worker")
stopifnot(file.copy(built, libs, overwrite = TRUE))
if (file.exists("symbols.rds")) {
  file.copy("symbols.rds", libs, overwrite = TRUE)
}
