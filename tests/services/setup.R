for (helper in Sys.glob("../testthat/helper-*.R")) {
  source(helper, local = TRUE)
}
withr::local_options(
  cli.progress_show_after = Inf,
  .local_envir = teardown_env()
)
local_hardware(env = teardown_env())
