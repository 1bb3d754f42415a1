# Installs the worker executable beside the shared object, with its CUDA plug-in
# if `configure` built one. R itself never loads either.
libs <- file.path(R_PACKAGE_DIR, paste0("libs", R_ARCH))
dir.create(libs, recursive = TRUE, showWarnings = FALSE)
optional <- Filter(file.exists, c("ferry-cuda", "symbols.rds"))
worker <- paste0("ferry-worker", if (WINDOWS) ".exe")
built <- c(paste0("ferry", SHLIB_EXT), worker, optional)
stopifnot(file.copy(built, libs, overwrite = TRUE))
