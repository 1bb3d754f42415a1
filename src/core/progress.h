// What the engine is doing now. In a worker the record lies in shared memory, where R reads it
// to draw a progress bar, to tell slow from stuck, and to name the layer after a crash.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace ferry::progress {

struct Record {
  std::atomic<uint64_t> beats{0};
  std::atomic<int64_t> rows{0};
  std::atomic<double> loss{0};  // while training, the mean over those rows
  char phase[64] = {};
  char layer[256] = {};
  char gpu[16] = {};  // "gpu:0" while the process uses one
};

// Call before any thread starts. The record must outlive all work.
void publish_to(Record* record);

// Any thread may beat. Long loops do, so that they are not taken for a hang.
void beat();

void set_phase(std::string_view phase);
void set_gpu(std::string_view gpu);
void set_rows(int64_t rows);
void set_loss(double loss);

// Threads may be in different layers. The record has that of the thread that published it, until
// another, which is crashing, claims it. That is safe in a signal handler.
void set_layer(std::string_view layer);
void claim_layer();

}  // namespace ferry::progress
