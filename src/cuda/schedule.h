// A segment compiled for the GPU: launches over numbered buffers, with no wait between them.
//
// The arena holds two slots and then the temporaries. A slot is the segment's inputs, a
// FerryBadIndex and its outputs; pinned memory has a mirror of each. So one copy takes the inputs
// up and clears the record, one brings the record and the outputs down, and runs alternate slots.
#pragma once

#include "cuda/resources.h"
#include "cuda/view.h"
#include "runtime/backend.h"
#include "runtime/memory_plan.h"

namespace ferry::cuda {

// What a step has while it is being queued.
struct Frame {
  const Device& device;
  bool tf32;
  FerryBadIndex* bad_index;
  unsigned long long step;  // counted from 1
  std::vector<char*> addresses;

  template <class T = float>
  T* at(const View& view) const {
    if (view.buffer == kNoBuffer || addresses[view.buffer] == nullptr) return nullptr;
    return reinterpret_cast<T*>(addresses[view.buffer] + view.offset * view.element_bytes());
  }
};

using Action = std::function<void(const Frame&)>;

class Schedule final : public runtime::Executable {
 public:
  explicit Schedule(Resources& resources) : resources_(resources) {}

  BufferId add_temporary(int64_t bytes);
  BufferId add_input(passes::ValueId value, int64_t bytes);
  BufferId add_resident(std::shared_ptr<Resident> resident);

  // Makes a temporary of exactly this size the place of an output. False for any other buffer.
  bool move_to_output(BufferId id, passes::ValueId value, int64_t bytes);

  // A temporary lives from the first step that uses it to the last.
  void add_step(const passes::Operation& operation, Action action, const std::vector<View>& used);

  // Call once, after the last step is added.
  void lay_out();

  runtime::Needs needs() const override { return needs_; }
  void prepare() override;
  void start(const runtime::Borders& borders, char* workspace,
             runtime::Stopwatch* stopwatch) override;
  void finish(const runtime::Borders& borders) override;
  void abandon() noexcept override;

 private:
  struct Buffer {
    enum class Kind { temporary, input, output, resident };
    Kind kind;
    runtime::Lifetime life;
    passes::ValueId value = passes::kNoValue;
    std::shared_ptr<Resident> resident = nullptr;
    int64_t offset = 0;  // in a slot, or among the temporaries
  };

  struct Step {
    const passes::Operation& operation;
    Action action;
  };

  BufferId add_buffer(Buffer buffer);
  void reserve();
  std::vector<char*> addresses_for(char* slot);

  Resources& resources_;
  std::vector<Buffer> buffers_;
  std::vector<Step> steps_;
  std::vector<Memory> separate_;
  int64_t record_offset_ = 0;
  int64_t slot_bytes_ = 0;
  int64_t arena_bytes_ = 0;
  runtime::Needs needs_;
  int64_t started_ = 0;
  int64_t finished_ = 0;
};

}  // namespace ferry::cuda
