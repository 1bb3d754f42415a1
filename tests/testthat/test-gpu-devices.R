gpu_row <- function() as.list(ferry_devices()[2, ])

expect_finding <- function(status, reason, remedy) {
  gpu <- gpu_row()
  expect_identical(gpu$status, status)
  expect_identical(gpu$usable, status == "compiling")
  expect_match(gpu$reason, reason)
  expect_match(gpu$remedy, remedy)
}

test_that("with no GPU there is only the CPU, and no warning", {
  devices <- ferry_devices()
  expect_identical(devices$device, "cpu")
  expect_match(devices$reason, "No NVIDIA GPU was found|cannot use a GPU on")
  expect_no_warning(ferry_load(wide_onnx(2, 0)))
})

test_that("hardware without a driver is told apart", {
  skip_if_real_driver()
  local_hardware(nvidia_card)
  expect_finding(
    "no_driver",
    "no driver is installed",
    "Install NVIDIA's driver"
  )
  expect_fallback(model <- ferry_load(wide_onnx(2, 0)), "no_driver")
  expect_identity_answer(model)
})

test_that("the real plug-in yields to the CPU where there is no driver", {
  skip_if_real_driver()
  plugin <- file.path(dirname(worker_path()), "ferry-cuda")
  skip_if(!file.exists(plugin), "ferry was built without CUDA.")
  local_hardware(nvidia_card)
  withr::local_envvar(FERRY_CUDA_PLUGIN = plugin)
  expect_fallback(model <- ferry_load(wide_onnx(2, 0)), "no_driver")
  expect_identity_answer(model)
  expect_output(
    ferry_sitrep(),
    "With CUDA 1[2-9][.][0-9], for compute capabilities"
  )
})

test_that("a limit on address space is not taken for a missing cuBLAS", {
  skip_unless_linux()
  plugin <- file.path(dirname(worker_path()), "ferry-cuda")
  skip_if(!file.exists(plugin), "ferry was built without CUDA.")
  withr::local_envvar(FERRY_CUDA_PLUGIN = plugin)
  local_worker_script(
    "ulimit -v 250000",
    paste0("exec ", worker_path(), ' "$@"')
  )
  expect_finding("memory", "could not be mapped", "ulimit -v")
})

test_that("a driver without a plug-in means a build without CUDA", {
  local_gpus("", FERRY_CUDA_PLUGIN = NA)
  local_hardware(nvidia_card)
  # Any library will do for a driver that is only looked for.
  folder <- withr::local_tempdir()
  file.copy(Sys.getenv("FERRY_EMULATOR"), file.path(folder, "libcuda.so.1"))
  file.symlink(worker_path(), folder)
  local_worker_script(
    paste0("export LD_LIBRARY_PATH=", folder, ":$LD_LIBRARY_PATH"),
    paste0("exec ", folder, '/ferry-worker "$@"')
  )
  expect_finding("no_cuda", "built without CUDA", "FERRY_CUDA=yes")
})

test_that("each other obstacle has its own reason and remedy", {
  local_hardware(nvidia_card)
  local_gpus("4096:8.0", "old-driver")
  expect_finding(
    "old_driver",
    "supports CUDA 11.4, and ferry was built with CUDA 1",
    "Upgrade"
  )
  local_gpus("4096:8.0", "older-minor")
  expect_finding("old_driver", "lacks something .*error 36", "Upgrade")
  local_gpus("4096:8.0", "no-fabric")
  expect_finding("broken_driver", "error 802", "fabric manager")
  local_gpus("4096:8.0", "stub-driver")
  expect_finding("broken_driver", "error 34", "stubs")
  local_gpus("4096:8.0", "mismatched-driver")
  expect_finding("broken_driver", "error 803", "restart")
  local_gpus("")
  expect_finding("no_driver", "does not run it", "older than the driver")
  local_gpus("4096:8.0", CUDA_VISIBLE_DEVICES = "")
  expect_finding("hidden", "CUDA_VISIBLE_DEVICES", "unsetenv")
  local_gpus("8192:5.2")
  expect_finding("architecture", "5.2, .* only 7.5", "CUDA 12")
  local_gpus("4096:8.0", "busy")
  expect_finding("busy", "exclusive", "compute-mode")
  local_gpus("100:8.0")
  expect_finding("memory", "100.7 MB is free, .* needs 134.2 MB", "End other")
  local_gpus("2:8.0")
  expect_finding("memory", "to start", "nvidia-smi")
  local_gpus("200:8.0", "library:300")
  expect_finding("memory", "to start", "nvidia-smi")
  local_gpus("4096:8.0", "library:5000")
  expect_finding("fault", "cuBLAS error 1", "reinstall the driver")
  local_gpus("4096:8.0", "crowded")
  expect_finding("memory", "to start", "nvidia-smi")
  local_gpus("4096:13.0")
  expect_finding("compiling", "driver compiles", "CUDA_CACHE_PATH")
  local_gpus("4096:8.0", "start-crash")
  expect_finding("fault", "SIGSEGV", "reinstall the driver")
  local_gpus("4096:8.0", FERRY_CUDA_PLUGIN = "/no/such/{plugin}")
  expect_finding("fault", "no/such/\\{plugin\\}", "FERRY_CUDA_PLUGIN")
  without <- sub("emulated", "without-cublas", Sys.getenv("FERRY_EMULATOR"))
  local_gpus("4096:8.0", FERRY_CUDA_PLUGIN = without)
  expect_finding("no_cublas", "libcublas.so.0", "LD_LIBRARY_PATH")
})

test_that("probing has a time limit, and one stuck GPU hides no other", {
  withr::local_options(ferry.probe_timeout = 1.5)
  local_gpus("4096:8.0", "start-hang")
  expect_finding("timeout", "did not answer", "ferry.probe_timeout")
  local_gpus("4096:13.0", "compile:60")
  expect_finding(
    "timeout",
    "compiles its kernels.*did not finish",
    "ferry.probe_timeout"
  )

  local_gpus("8192:8.0,4096:8.0", "context-hang:0")
  model <- ferry_load(wide_onnx(2, 0))
  expect_identical(ferry_status(model)$device, "gpu:1")
  expect_length(ps::ps_children(ps::ps_handle(ferry_status(model)$pid)), 0)
})

test_that("the report names the instance, the GPUs and each model's place", {
  local_gpus("12288:8.0,4096:3.0")
  local_hardware(list(
    "class/dmi/id/sys_vendor" = "Amazon EC2",
    "class/dmi/id/product_name" = "g5.xlarge"
  ))
  model <- ferry_load(wide_onnx(2, 0))
  withr::local_options(cli.width = 1000)
  report <- capture.output(devices <- ferry_sitrep())
  expect_match(report, "^Machine +EC2 g5.xlarge$", all = FALSE)
  expect_match(report, "^GPU +gpu:1 .* 3.0, .* Use the CPU", all = FALSE)
  expect_match(report, "^Default +Models run on gpu:0", all = FALSE)
  expect_match(report, "^Model +On gpu:0: ", all = FALSE)
  expect_identical(devices$usable, c(TRUE, TRUE, FALSE))
  expect_identical(devices$capability, c(NA, 8, 3))
  expect_identical(devices$total, c(NA, 12288, 4096) * 2^20)

  local_hardware(list(
    "class/dmi/id/sys_vendor" = "Xen",
    "class/dmi/id/product_version" = "4.11.amazon"
  ))
  expect_output(ferry_sitrep(), "EC2, of an older type")
})
