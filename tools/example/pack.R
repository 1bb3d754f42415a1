# Turns train.py's CSV (label, 10 probabilities, 784 pixels) into the RDS file
# that the package ships. Usage: Rscript pack.R <csv> <rds>
paths <- commandArgs(trailingOnly = TRUE)
table <- unname(as.matrix(utils::read.csv(paths[[1]], header = FALSE)))

classes <- c(
  "T-shirt/top",
  "Trouser",
  "Pullover",
  "Dress",
  "Coat",
  "Sandal",
  "Shirt",
  "Sneaker",
  "Bag",
  "Ankle boot"
)
# Pixels run along each image row first, so the last two axes are swapped.
pixels <- array(as.integer(table[, -(1:11)]), c(nrow(table), 1, 28, 28))

saveRDS(
  list(
    images = aperm(pixels, c(1, 2, 4, 3)),
    labels = factor(classes[table[, 1] + 1], levels = classes),
    mxnet = table[, 2:11]
  ),
  paths[[2]],
  compress = "xz"
)
