// A compiled segment: a list of steps over numbered buffers. A device derives its executable from
// this, to give the buffers memory and run the steps.
#pragma once

#include "lowering/buffers.h"
#include "runtime/backend.h"

namespace ferry::lowering {

// Where the buffers lie during one run.
struct Addresses {
  std::vector<char*> addresses;

  // Both give null where there is no buffer.
  template <class T = float>
  T* at(BufferId id) const {
    return id == kNoBuffer ? nullptr : reinterpret_cast<T*>(addresses[id]);
  }
  template <class T = float>
  T* at(const View& view) const {
    char* start = at<char>(view.buffer);
    return start == nullptr ? nullptr
                            : reinterpret_cast<T*>(start + view.offset * size_of(view.type));
  }
};

// `Frame` is what a step has while it runs: the Addresses, and whatever its device adds.
template <class Frame>
class Schedule : public runtime::Executable {
 public:
  using Action = std::function<void(const Frame&)>;

  Buffers& buffers() { return buffers_; }

  // `used` must have every temporary that the action touches.
  void add_step(const passes::Operation& operation, Action action,
                const std::vector<BufferId>& used) {
    for (const BufferId id : used) buffers_.note_use(id, steps_.size());
    steps_.push_back({operation, std::move(action)});
  }

  runtime::Needs needs() const final { return needs_; }

 protected:
  struct Step {
    const passes::Operation& operation;
    Action action;
  };

  Buffers buffers_;
  std::vector<Step> steps_;
  runtime::Needs needs_;
};

}  // namespace ferry::lowering
