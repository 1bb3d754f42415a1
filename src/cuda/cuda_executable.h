// A segment compiled for the GPU: launches over numbered buffers, with no wait between them.
//
// The arena holds two slots and then the temporaries. A slot is the segment's inputs, a
// FerryMisfit and its outputs; pinned memory has a mirror of each. So one copy takes the inputs
// up and clears the record, one brings the record and the outputs down, and runs alternate slots.
//
// With a conduit, a slot has the values column-major, and they cross piece by piece with no mirror.
// The kernels then use row-major twins of them among the temporaries. Resident values are in no
// slot.
#pragma once

#include "cuda/resources.h"
#include "lowering/schedule.h"

namespace ferry::cuda {

struct Frame : lowering::Addresses {
  const Device& device;
  bool tf32;
  FerryMisfit* misfit;
  unsigned long long step;  // counted from 1
};

class CudaExecutable final : public lowering::Schedule<Frame> {
 public:
  explicit CudaExecutable(Resources& resources) : resources_(resources) {}

  void arrange(const runtime::Crossing& crossing) override;
  void prepare() override;
  void start(const runtime::Borders& borders, char* workspace,
             runtime::Stopwatch* stopwatch) override;
  void finish(const runtime::Borders& borders) override;
  void start_from(runtime::Conduit& conduit, runtime::Stopwatch* stopwatch) override;
  void finish_into(runtime::Conduit& conduit) override;
  void abandon() noexcept override;

 private:
  // An input or an output of the program, as a conduit has it.
  struct Port {
    TensorType type;
    lowering::BufferId buffer = lowering::kNoBuffer;  // none if no kernel reads it
    lowering::BufferId twin = lowering::kNoBuffer;    // none if both orders are the same
  };

  static constexpr int64_t kResident = -1;

  Port port_for(const passes::Program& program, passes::ValueId id, lowering::Buffer::Kind kind);
  void lay_out_slot(const std::vector<bool>& is_resident);
  void reserve(int64_t mirror_bytes);
  char* slot(int number) const;
  char* mirror(int number) const;
  Frame frame_for(int number, const runtime::Borders& borders) const;
  void launch_steps(Frame& frame, runtime::Stopwatch* stopwatch) const;
  void wait_for(int number, const char* record) const;

  Resources& resources_;
  std::vector<Memory> separate_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  Ints slot_offsets_;         // by BufferId, for inputs and outputs
  int64_t mirror_bytes_ = 0;  // for each slot, in the runs that are under way
  int64_t record_offset_ = 0;
  int64_t slot_bytes_ = 0;
  int64_t arena_bytes_ = 0;
  int64_t started_ = 0;
  int64_t finished_ = 0;
};

}  // namespace ferry::cuda
