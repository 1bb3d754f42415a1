// A segment compiled for the GPU: launches over numbered buffers, with no wait between them.
//
// The arena holds two slots and then the temporaries. A slot is the segment's inputs, a
// FerryBadIndex and its outputs; pinned memory has a mirror of each. So one copy takes the inputs
// up and clears the record, one brings the record and the outputs down, and runs alternate slots.
#pragma once

#include "cuda/resources.h"
#include "lowering/schedule.h"

namespace ferry::cuda {

struct Frame : lowering::Addresses {
  const Device& device;
  bool tf32;
  FerryBadIndex* bad_index;
  unsigned long long step;  // counted from 1
};

class CudaExecutable final : public lowering::Schedule<Frame> {
 public:
  explicit CudaExecutable(Resources& resources) : resources_(resources) {}

  // Call once, after the last step is added.
  void lay_out();

  void prepare() override;
  void start(const runtime::Borders& borders, char* workspace,
             runtime::Stopwatch* stopwatch) override;
  void finish(const runtime::Borders& borders) override;
  void abandon() noexcept override;

 private:
  void reserve();
  std::vector<char*> addresses_for(char* slot);

  Resources& resources_;
  std::vector<Memory> separate_;
  int64_t record_offset_ = 0;
  int64_t slot_bytes_ = 0;
  int64_t arena_bytes_ = 0;
  int64_t started_ = 0;
  int64_t finished_ = 0;
};

}  // namespace ferry::cuda
