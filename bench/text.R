# Times ferry and sentence-transformers alternately, from text to a matrix of
# embeddings. It downloads the model. To run it alone, after `make install`:
#
#   tools/with-r develop tools/with-python torch \
#     Rscript bench/text.R build/bench
source("bench/timing.R")

repo <- "sentence-transformers/all-MiniLM-L6-v2"
counts <- c(1, 32, 1000)
rounds <- 7

dir.create(folder, showWarnings = FALSE, recursive = TRUE)
stem <- file.path(folder, "sentences")
peer <- processx::process$new(
  "python",
  c("bench/sentence_peer.py", repo, stem, max(counts), threads),
  stdin = "|",
  stdout = "|",
  stderr = "",
  env = c("current", PYTHONPATH = "tools/peers", RAYON_NUM_THREADS = threads)
)
cat("sentence-transformers", next_line(peer), "on", threads, "threads\n")
sentences <- readLines(paste0(stem, ".txt"), encoding = "UTF-8")
expected <- read_case_arrays(paste0(stem, ".arrays"))
model <- ferry_load(ferry_download(repo), "cpu", threads = threads)

peer_seconds <- function(count) {
  peer$write_input(paste0(count, "\n"))
  as.double(next_line(peer))
}

layout <- "%9s %7s %24s %24s %5s %9s\n"
cat(sprintf(
  layout,
  "sentences",
  "tokens",
  "ferry, ms",
  "peer, ms",
  "ratio",
  "error"
))
for (count in counts) {
  some <- sentences[seq_len(count)]
  error <- relative_error(predict(model, some), leading_rows(expected, count))
  # Short calls are run once more first, to wake the threads.
  warmed <- function(run) {
    if (count < 100) {
      run()
    }
    run()
  }
  times <- alternate(
    ferry = \() warmed(\() seconds_of(predict(model, some))),
    peer = \() warmed(\() peer_seconds(count))
  )
  cat(sprintf(
    layout,
    count,
    nrow(ferry_tokenize(model, some)),
    spread(1000 * times["ferry", ]),
    spread(1000 * times["peer", ]),
    sprintf("%.2f", median(times["peer", ] / times["ferry", ])),
    sprintf("%.1e", error)
  ))
}
invisible(peer$kill())
