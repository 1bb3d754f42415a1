test_that("a plan for this machine foretells the placement", {
  path <- dense_case()$path
  local_gpus("12288:8.0,153:7.5,144:8.6,4096:3.0")
  plan <- ferry_plan(path)
  expect_identical(plan$device, c("cpu", paste0("gpu:", 0:3)))
  expect_identical(plan$fits, c(TRUE, TRUE, TRUE, FALSE, FALSE))
  expect_identical(plan$fits[1:4], (plan$needed <= plan$free)[1:4])
  expect_match(plan$reason[[4]], "5 of 8 layers")
  expect_match(plan$reason[[5]], "compute capability 3.0")

  model <- ferry_load(path, "gpu:1")
  expect_identical(ferry_status(model)$batch_size, plan$batch_size[[3]])
  # The memory that the model holds itself counts as free.
  expect_identical(ferry_plan(model)[3, ], plan[3, ])
})

test_that("EC2 types are ranked, smallest sufficient first", {
  path <- dense_case()$path
  plan <- ferry_plan(path, instance = "all")
  expect_identical(plan$instance[[1]], "g6f.large")
  expect_identical(plan$instance[!plan$fits], c("g2", "p2"))
  expect_false(is.unsorted(plan$free[plan$fits]))

  # A row takes 4,096 bytes in each of two layers, and 8,048 in each of two
  # slots.
  rows <- 500000
  plan <- ferry_plan(path, batch_size = rows, instance = "all")
  expect_identical(plan$instance[[1]], "g4dn")
  expect_equal(
    plan$needed[[1]],
    rows * (2 * 4096 + 2 * 8048) * 1.05 + 2^27,
    tolerance = 0.01
  )
  expect_identical(plan$batch_size[plan$instance == "g6f.large"], 62500L)
})

test_that("instances are named by type or by family", {
  path <- dense_case()$path
  plan <- ferry_plan(path, instance = c("G4dn.12xlarge", "g6f", "p3.2xlarge"))
  expect_identical(plan$name[c(1, 5, 6)], c("T4", "1/2 of an L4", "V100"))
  expect_match(plan$reason[[6]], "CUDA 12.*retired")
  expect_ferry_error(ferry_plan(path, instance = "m5.{large}"), "input")
  expect_ferry_error(ferry_plan(path, instance = 1), "input")
})

test_that("a plan asks for a shape that it does not know", {
  path <- ferry_example("fashion")
  expect_ferry_error(ferry_plan(path), "input")
  expect_true(ferry_plan(path, input_shape = c(1, 28, 28))$fits[[1]])
})
