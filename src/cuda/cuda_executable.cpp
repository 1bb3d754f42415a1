#include "cuda/cuda_executable.h"

#include <algorithm>
#include <cstring>

#include "core/progress.h"
#include "ops/movement.h"

namespace ferry::cuda {
namespace {

using lowering::Buffer;
using lowering::Weights;

constexpr int64_t kAlignment = 256;  // cudaMalloc()'s own, which cuBLAS's fastest kernels expect

}  // namespace

void CudaExecutable::lay_out() {
  record_offset_ = buffers_.lay_out_in_turn(Buffer::Kind::input, 0, kAlignment);
  slot_bytes_ =
      buffers_.lay_out_in_turn(Buffer::Kind::output, record_offset_ + kAlignment, kAlignment);
  arena_bytes_ = FERRY_SLOTS * slot_bytes_ + buffers_.lay_out_temporaries(kAlignment);
  int64_t weight_bytes = 0;
  for (const Weights* weights : buffers_.weights()) {
    weight_bytes += round_up(weights->bytes(), kAlignment);
    // On their way up, they may be converted and then reordered.
    if (!weights->is_verbatim) needs_.transient = std::max(needs_.transient, 2 * weights->bytes());
  }
  needs_.transient += FERRY_SLOTS * slot_bytes_;
  needs_.device_weights = granted_bytes(weight_bytes);
  needs_.device_workspace = granted_bytes(arena_bytes_);
}

// Weights that are not on the GPU yet share one allocation, since each allocation is rounded up.
void CudaExecutable::prepare() {
  std::vector<std::pair<Weights*, int64_t>> offsets;
  int64_t bytes = 0;
  for (Weights* weights : buffers_.weights()) {
    if (weights->memory || weights->bytes() == 0) continue;
    offsets.emplace_back(weights, bytes);
    bytes += round_up(weights->bytes(), kAlignment);
  }
  const Device& device = *resources_.device;
  const Memory slab = resources_.separate_buffers ? nullptr : device.allocate(bytes);
  for (const auto& [weights, offset] : offsets) {
    Memory memory = slab ? Memory(slab, slab.get() + offset) : device.allocate(weights->bytes());
    const Tensor host =
        weights->is_verbatim ? weights->source : Tensor(weights->type, {weights->count});
    if (!weights->is_verbatim) weights->pack(host.data());
    device.call(&FerryCuda::write, memory.get(), host.data(), weights->bytes());
    weights->memory = std::move(memory);
    weights->pack = nullptr;
    progress::beat();
  }
}

void CudaExecutable::reserve() {
  const auto grow = [&](Reserve& held, int64_t bytes, auto allocate) {
    if (held.bytes >= bytes) return;
    held = {};  // first, so that the old and the new are never held together
    held = {(*resources_.device.*allocate)(bytes), bytes};
  };
  grow(resources_.arena, arena_bytes_, &Device::allocate);
  grow(resources_.staging, FERRY_SLOTS * slot_bytes_, &Device::allocate_pinned);
  for (size_t i = separate_.size(); resources_.separate_buffers && i < buffers_.all().size(); ++i)
    separate_.push_back(resources_.device->allocate(buffers_.all()[i].life.bytes));
}

std::vector<char*> CudaExecutable::addresses_for(char* slot) {
  char* temporaries = resources_.arena.memory.get() + FERRY_SLOTS * slot_bytes_;
  std::vector<char*> addresses;
  addresses.reserve(buffers_.all().size());
  for (const Buffer& buffer : buffers_.all()) {
    addresses.push_back(buffer.weights                           ? buffer.weights->memory.get()
                        : buffer.kind != Buffer::Kind::temporary ? slot + buffer.offset
                        : separate_.empty()                      ? temporaries + buffer.offset
                                            : separate_[addresses.size()].get());
  }
  return addresses;
}

void CudaExecutable::start(const runtime::Borders& borders, char* /*workspace*/,
                           runtime::Stopwatch* stopwatch) {
  reserve();
  const Device& device = *resources_.device;
  const int number = static_cast<int>(started_++ % FERRY_SLOTS);
  char* slot = resources_.arena.memory.get() + number * slot_bytes_;
  char* mirror = resources_.staging.memory.get() + number * slot_bytes_;
  const auto lap = [&](const Node* node) {
    if (stopwatch == nullptr) return;
    device.call(&FerryCuda::synchronize);
    stopwatch->lap(node);
  };
  for (const Buffer& buffer : buffers_.all()) {
    if (buffer.kind == Buffer::Kind::input)
      std::memcpy(mirror + buffer.offset, borders[buffer.value], buffer.life.bytes);
  }
  std::memset(mirror + record_offset_, 0, sizeof(FerryBadIndex));
  device.call(&FerryCuda::upload, slot, mirror,
              record_offset_ + static_cast<int64_t>(sizeof(FerryBadIndex)));
  lap(nullptr);

  // No layer is named from here on: a fault surfaces at a later call than the one that caused it.
  progress::set_layer("");
  Frame frame{{addresses_for(slot)},
              device,
              resources_.tf32,
              reinterpret_cast<FerryBadIndex*>(slot + record_offset_),
              0};
  for (const Step& step : steps_) {
    ++frame.step;
    step.action(frame);
    lap(step.operation.node);
  }
  device.call(&FerryCuda::download, number, mirror + record_offset_, slot + record_offset_,
              slot_bytes_ - record_offset_);
}

void CudaExecutable::finish(const runtime::Borders& borders) {
  const int number = static_cast<int>(finished_++ % FERRY_SLOTS);
  resources_.device->call(&FerryCuda::wait, number);
  const char* mirror = resources_.staging.memory.get() + number * slot_bytes_;
  FerryBadIndex bad{};
  std::memcpy(&bad, mirror + record_offset_, sizeof bad);
  if (bad.step != 0)
    in_layer(steps_.at(bad.step - 1).operation.label,
             [&] { ops::resolve_index(bad.index, bad.length); });
  for (const Buffer& buffer : buffers_.all()) {
    if (buffer.kind == Buffer::Kind::output)
      std::memcpy(borders[buffer.value], mirror + buffer.offset, buffer.life.bytes);
  }
}

// The memory goes too, so that a smaller batch really takes less.
void CudaExecutable::abandon() noexcept {
  resources_.device->drain();
  resources_.arena = resources_.staging = {};
  started_ = finished_ = 0;
}

}  // namespace ferry::cuda
