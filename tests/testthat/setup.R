# The tests of the CPU must stay on it, and get no warning, on a machine that
# has a GPU. Those of the GPU describe their own hardware.
withr::local_envvar(FERRY_CUDA_PLUGIN = NA, .local_envir = teardown_env())
local_hardware(env = teardown_env())
