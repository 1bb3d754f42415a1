#include "cpu/cpu_executable.h"

#include "core/progress.h"
#include "os/memory.h"
#include "runtime/subnormal_mode.h"

namespace ferry::cpu {
namespace {

using lowering::Buffer;
using lowering::Weights;

char* address_of(const Buffer& buffer, const runtime::Borders& borders, char* workspace) {
  if (buffer.kind == Buffer::Kind::temporary) return workspace + buffer.offset;
  if (buffer.kind != Buffer::Kind::weights) return borders[buffer.value];
  return buffer.weights->is_verbatim ? buffer.weights->source.data() : buffer.weights->memory.get();
}

}  // namespace

BufferId CpuExecutable::add_table(const Tensor& values) {
  needs_.weights += values.bytes();
  return buffers_.add_weights(std::make_shared<Weights>(values));
}

void CpuExecutable::add_effort(int64_t rows, int64_t weights, int64_t times) {
  const double read = static_cast<double>(weights) * static_cast<double>(times);
  effort_.weights_read += read;
  effort_.multiply_adds += read * static_cast<double>(rows);
}

void CpuExecutable::lay_out() {
  constexpr int64_t kCacheLine = 64;
  needs_.workspace = buffers_.lay_out_temporaries(kCacheLine);
  for (const Weights* weights : buffers_.weights())
    needs_.weights += weights->is_verbatim ? 0 : weights->bytes();
}

void CpuExecutable::prepare() {
  for (Weights* weights : buffers_.weights()) {
    if (weights->is_verbatim || weights->memory) continue;
    os::Pages pages = os::allocate_pages(weights->bytes());
    weights->pack(pages.get());
    weights->memory = std::move(pages);
    weights->pack = nullptr;
  }
}

void CpuExecutable::start(const runtime::Borders& borders, char* workspace,
                          runtime::Stopwatch* stopwatch) {
  Frame frame{{}, kernels_, runners_};
  frame.addresses.reserve(buffers_.all().size());
  for (const Buffer& buffer : buffers_.all())
    frame.addresses.push_back(address_of(buffer, borders, workspace));
  const runtime::SubnormalMode mode(false);  // a step that flushes sets its own
  for (const Step& step : steps_) {
    progress::set_layer(step.operation.label);
    in_layer(step.operation.label, [&] { step.action(frame); });
    if (stopwatch != nullptr) stopwatch->lap(step.operation.node);
  }
}

}  // namespace ferry::cpu
