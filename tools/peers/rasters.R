# terra::predict() with no wrapper. terra takes too long to load for testthat.
library(ferry)
library(testthat)

linear <- lm(mpg ~ wt + hp, mtcars)
logistic <- glm(am ~ wt + hp, binomial, mtcars)
several <- nnet::multinom(gear ~ wt + hp, mtcars, decay = 0.1, trace = FALSE)
shares <- predict(several, mtcars, "probs")

test_that("terra predicts a raster with no wrapper", {
  cells <- rbind(mtcars[c("hp", "wt")], NA)
  raster <- terra::rast(array(unlist(cells), c(33, 1, 2)))
  names(raster) <- names(cells)
  values <- \(...) unname(terra::values(terra::predict(raster, ...)))
  expect_equal(values(as_ferry(linear)), values(linear))
  expect_equal(
    values(as_ferry(logistic), type = "response", index = 2),
    values(logistic, type = "response")
  )
  expect_equal(
    values(as_ferry(several), type = "response", na.rm = TRUE),
    unname(rbind(shares, NA)),
    tolerance = 1e-5
  )
  map <- terra::predict(raster, as_ferry(several), type = "class")
  expect_equal(c(terra::values(map)), c(max.col(shares, "first"), NA))
})
