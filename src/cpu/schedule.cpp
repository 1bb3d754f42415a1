#include "cpu/schedule.h"

#include <set>

#include "core/progress.h"
#include "runtime/subnormal_mode.h"

namespace ferry::cpu {

BufferId Schedule::add_buffer(Buffer::Kind kind) {
  buffers_.emplace_back().kind = kind;
  return static_cast<BufferId>(buffers_.size() - 1);
}

BufferId Schedule::add_temporary(int64_t bytes) {
  const BufferId id = add_buffer(Buffer::Kind::temporary);
  buffers_[id].life.bytes = bytes;
  return id;
}

BufferId Schedule::add_border(passes::ValueId value) {
  const BufferId id = add_buffer(Buffer::Kind::border);
  buffers_[id].place = value;
  return id;
}

BufferId Schedule::add_constant(const Tensor& tensor, int64_t own_bytes) {
  needs_.weights += own_bytes;
  const BufferId id = add_buffer(Buffer::Kind::constant);
  buffers_[id].constant = tensor;
  return id;
}

BufferId Schedule::add_weights(std::shared_ptr<PackedWeights> weights) {
  const BufferId id = add_buffer(Buffer::Kind::weights);
  buffers_[id].weights = std::move(weights);
  return id;
}

bool Schedule::move_to_border(BufferId id, int64_t bytes, passes::ValueId value) {
  if (buffers_[id].kind != Buffer::Kind::temporary || buffers_[id].life.bytes != bytes)
    return false;
  buffers_[id].kind = Buffer::Kind::border;
  buffers_[id].place = value;
  return true;
}

void Schedule::add_step(const passes::Operation& operation, Action action,
                        const std::vector<BufferId>& used, bool flushes_subnormals) {
  for (const BufferId id : used) buffers_[id].life.include(steps_.size());
  steps_.push_back({operation, std::move(action), flushes_subnormals});
}

void Schedule::add_effort(int64_t rows, int64_t weights, int64_t times) {
  const double read = static_cast<double>(weights) * static_cast<double>(times);
  effort_.weights_read += read;
  effort_.multiply_adds += read * static_cast<double>(rows);
}

void Schedule::lay_out() {
  std::vector<Buffer*> temporaries;
  std::vector<runtime::Lifetime> lifetimes;
  std::set<const PackedWeights*> counted;
  for (Buffer& buffer : buffers_) {
    if (buffer.weights && counted.insert(buffer.weights.get()).second)
      needs_.weights += buffer.weights->bytes();
    if (buffer.kind != Buffer::Kind::temporary || !buffer.life.is_used()) continue;
    temporaries.push_back(&buffer);
    lifetimes.push_back(buffer.life);
  }
  const runtime::MemoryPlan memory = runtime::plan_memory(lifetimes);
  for (size_t i = 0; i < temporaries.size(); ++i) temporaries[i]->place = memory.offsets[i];
  needs_.workspace = memory.bytes;
}

void Schedule::prepare() {
  for (const Buffer& buffer : buffers_) {
    if (buffer.weights) buffer.weights->pack(packers_);
  }
}

void Schedule::start(const runtime::Borders& borders, char* workspace,
                     runtime::Stopwatch* stopwatch) {
  Frame frame{kernels_, runners_, {}};
  frame.addresses.reserve(buffers_.size());
  for (const Buffer& buffer : buffers_) {
    switch (buffer.kind) {
      case Buffer::Kind::temporary: frame.addresses.push_back(workspace + buffer.place); break;
      case Buffer::Kind::border: frame.addresses.push_back(borders[buffer.place]); break;
      case Buffer::Kind::constant: frame.addresses.push_back(buffer.constant.data()); break;
      case Buffer::Kind::weights: frame.addresses.push_back(buffer.weights->data()); break;
    }
  }
  for (const Step& step : steps_) {
    progress::set_layer(step.operation.label);
    const runtime::SubnormalMode mode(step.flushes_subnormals);
    in_layer(step.operation.label, [&] { step.action(frame); });
    if (stopwatch != nullptr) stopwatch->lap(step.operation.node);
  }
}

}  // namespace ferry::cpu
