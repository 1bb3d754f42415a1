# What tools/release-fixtures.R and the tests of its archives share.

# Each makes a model from the files of an archive, as a user's script would.
release_recipes <- list(
  formula = function() {
    loadNamespace("nnet")
    as_ferry(readRDS("fit.rds"))
  },
  annotated = function() {
    ferry_annotate(
      ferry_load("linear.onnx"),
      features = c("a", "b"),
      classes = c("x", "y", "z"),
      center = c(5, -1),
      scale = c(4, 2),
      input_shape = 2,
      output = "y",
      link = "softmax"
    )
  },
  image = function() {
    image <- list(
      size = c(2, 2),
      resize = "crop",
      shorter_side = 2,
      channels = "bgr",
      layout = "channels_last",
      range = c(0, 255)
    )
    ferry_load("flat.onnx") |>
      ferry_annotate(image = image, center = 100, scale = 50)
  }
)

# What a .ferry file requires of its reader.
features_in <- function(path) {
  bytes <- readBin(path, "raw", 1e4)
  listed <- rawToChar(grepRaw('"ferry.requires":[^]]*', bytes, value = TRUE))
  regmatches(listed, gregexpr("[[:alnum:]._]+", listed))[[1]][-1]
}

# A manifest holds its source's path, and the times of the files there.
release_file_time <- .POSIXct(1e9)

move_source <- function(dest, from, to) {
  manifest <- file.path(dest, "_ferry", "manifest.json")
  text <- readLines(manifest, warn = FALSE)
  writeLines(sub(from, to, text, fixed = TRUE), manifest)
}

# Unpacks an archive into the working directory, and gives its cases.
local_release <- function(archive, env = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = env)
  utils::untar(archive, exdir = folder, tar = "internal")
  withr::local_dir(folder, .local_envir = env)
  readRDS("cases.rds")
}
