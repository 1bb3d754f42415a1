# EC2's NVIDIA instance types, as AWS listed them in August 2026. A model uses
# one GPU, so sizes matter only where they have different shares of one.
ec2_types <- utils::read.table(
  header = TRUE,
  text = '
  instance     name            mebibytes capability retired
  g2           "GRID K520"          4096        3.0    TRUE
  g3           M60                  8192        5.2    TRUE
  g3s          M60                  8192        5.2    TRUE
  p2           K80                 12288        3.7    TRUE
  p3           V100                16384        7.0    TRUE
  p3dn         V100                32768        7.0   FALSE
  g4dn         T4                  16384        7.5   FALSE
  g5g          T4G                 16384        7.5   FALSE
  g5           A10G                22888        8.6   FALSE
  g6           L4                  22888        8.9   FALSE
  gr6          L4                  22888        8.9   FALSE
  g6f.large    "1/8 of an L4"       2861        8.9   FALSE
  g6f.xlarge   "1/8 of an L4"       2861        8.9   FALSE
  g6f.2xlarge  "1/4 of an L4"       5722        8.9   FALSE
  g6f.4xlarge  "1/2 of an L4"      11444        8.9   FALSE
  gr6f.4xlarge "1/2 of an L4"      11444        8.9   FALSE
  g6e          L40S                45776        8.9   FALSE
  g7           "RTX PRO 4500"      32768       12.0   FALSE
  g7e          "RTX PRO 6000"      98304       12.0   FALSE
  p4d          A100                40960        8.0   FALSE
  p4de         A100                81920        8.0   FALSE
  p5           H100                81920        9.0   FALSE
  p5e          H200               144384        9.0   FALSE
  p5en         H200               144384        9.0   FALSE
  p6-b200      B200               183359       10.0   FALSE
  p6-b300      B300               275040       10.3   FALSE
'
)

find_ec2_types <- function(instance, task) {
  if (!is.character(instance) || length(instance) == 0 || anyNA(instance)) {
    expected <- "\"all\", or EC2 instance types such as \"g4dn.xlarge\""
    abort_argument(instance, expected, "instance", task$frame)
  }
  family <- \(x) sub("[.].*", "", x)
  find_one <- function(asked) {
    name <- tolower(trimws(asked))
    listed <- ec2_types$instance
    found <- ec2_types[
      name == "all" | listed == name | family(listed) == name,
    ]
    if (nrow(found) == 0 && family(name) %in% listed) {
      found <- ec2_types[listed == family(name), ]
      found$instance <- name
    }
    if (nrow(found) == 0) {
      abort_task(
        task,
        x = "{quoted(asked)} is not a known EC2 type with an NVIDIA GPU.",
        i = "Those are {toString(listed)}."
      )
    }
    found
  }
  types <- do.call(rbind, lapply(instance, find_one))
  # Error correction and the driver keep up to a sixteenth, and CUDA's context
  # and cuBLAS about 500 MiB.
  types$free <- floor(types$mebibytes * 15 / 16 - 512) * 2^20
  types
}

# From the firmware's files, and never from the network. NULL if not on EC2.
ec2_instance <- function() {
  read <- function(name) {
    path <- file.path(Sys.getenv("FERRY_SYSTEM_ROOT"), "sys/class/dmi/id", name)
    lines <- if (file.access(path, 4) == 0) readLines(path, 1, warn = FALSE)
    trimws(encodeString(c(lines, "")[[1]]))
  }
  if (read("sys_vendor") == "Amazon EC2") {
    paste("EC2", read("product_name"))
  } else if (grepl("amazon", read("product_version"), fixed = TRUE)) {
    "EC2, of an older type that does not say its name"
  }
}
