# The tests of the CPU must stay on it, and get no warning, on a machine that
# has a GPU. Those of the GPU describe their own hardware.
withr::local_envvar(FERRY_CUDA_PLUGIN = NA, .local_envir = teardown_env())
local_hardware(env = teardown_env())

# Progress bars would fill the log. The tests of progress turn them on.
withr::local_options(
  cli.progress_show_after = Inf,
  .local_envir = teardown_env()
)
