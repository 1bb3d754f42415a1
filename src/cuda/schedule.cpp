#include "cuda/schedule.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "core/progress.h"
#include "ops/movement.h"

namespace ferry::cuda {
namespace {

constexpr int64_t kAlignment = 256;  // cudaMalloc()'s own, which cuBLAS's fastest kernels expect

}  // namespace

BufferId Schedule::add_buffer(Buffer buffer) {
  buffers_.push_back(std::move(buffer));
  return static_cast<BufferId>(buffers_.size() - 1);
}

BufferId Schedule::add_temporary(int64_t bytes) {
  return add_buffer({Buffer::Kind::temporary, runtime::Lifetime::unused(bytes)});
}

BufferId Schedule::add_input(passes::ValueId value, int64_t bytes) {
  return add_buffer({Buffer::Kind::input, {bytes, 0, 0}, value});
}

BufferId Schedule::add_resident(std::shared_ptr<Resident> resident) {
  return add_buffer({Buffer::Kind::resident, {}, passes::kNoValue, std::move(resident)});
}

bool Schedule::move_to_output(BufferId id, passes::ValueId value, int64_t bytes) {
  Buffer& buffer = buffers_[id];
  if (buffer.kind != Buffer::Kind::temporary || buffer.life.bytes != bytes) return false;
  buffer.kind = Buffer::Kind::output;
  buffer.value = value;
  return true;
}

void Schedule::add_step(const passes::Operation& operation, Action action,
                        const std::vector<View>& used) {
  for (const View& view : used) {
    if (view.buffer != kNoBuffer) buffers_[view.buffer].life.include(steps_.size());
  }
  steps_.push_back({operation, std::move(action)});
}

void Schedule::lay_out() {
  const auto place_in_slot = [&](Buffer::Kind kind) {
    for (Buffer& buffer : buffers_) {
      if (buffer.kind == kind)
        buffer.offset =
            std::exchange(slot_bytes_, slot_bytes_ + round_up(buffer.life.bytes, kAlignment));
    }
  };
  place_in_slot(Buffer::Kind::input);
  record_offset_ = std::exchange(slot_bytes_, slot_bytes_ + kAlignment);
  place_in_slot(Buffer::Kind::output);

  std::vector<Buffer*> temporaries;
  std::vector<runtime::Lifetime> lifetimes;
  std::set<const Resident*> counted;
  int64_t resident_bytes = 0;
  for (Buffer& buffer : buffers_) {
    if (buffer.resident && counted.insert(buffer.resident.get()).second) {
      resident_bytes += round_up(buffer.resident->bytes, kAlignment);
      // It may be converted and then reordered on its way.
      needs_.transient =
          std::max(needs_.transient, buffer.resident->is_verbatim ? 0 : 2 * buffer.resident->bytes);
    }
    if (buffer.kind != Buffer::Kind::temporary || !buffer.life.is_used()) continue;
    temporaries.push_back(&buffer);
    lifetimes.push_back(buffer.life);
  }
  const runtime::MemoryPlan memory = runtime::plan_memory(lifetimes, kAlignment);
  for (size_t i = 0; i < temporaries.size(); ++i) temporaries[i]->offset = memory.offsets[i];
  arena_bytes_ = FERRY_SLOTS * slot_bytes_ + memory.bytes;
  needs_.transient += FERRY_SLOTS * slot_bytes_;
  needs_.device_weights = granted_bytes(resident_bytes);
  needs_.device_workspace = granted_bytes(arena_bytes_);
}

// Weights that are not on the GPU yet share one allocation, since each allocation is rounded up.
void Schedule::prepare() {
  std::map<Resident*, int64_t> offsets;
  int64_t bytes = 0;
  for (const Buffer& buffer : buffers_) {
    if (buffer.resident && !buffer.resident->memory &&
        offsets.emplace(buffer.resident.get(), bytes).second)
      bytes += round_up(buffer.resident->bytes, kAlignment);
  }
  const Device& device = *resources_.device;
  const Memory slab = resources_.separate_buffers ? nullptr : device.allocate(bytes);
  for (const auto& [resident, offset] : offsets) {
    if (resident->bytes == 0) continue;
    Memory memory = slab ? Memory(slab, slab.get() + offset) : device.allocate(resident->bytes);
    device.call(&FerryCuda::write, memory.get(), resident->make().data(), resident->bytes);
    resident->memory = std::move(memory);
    resident->make = nullptr;
    progress::beat();
  }
}

void Schedule::reserve() {
  const auto grow = [&](Reserve& held, int64_t bytes, auto allocate) {
    if (held.bytes >= bytes) return;
    held = {};  // first, so that the old and the new are never held together
    held = {(*resources_.device.*allocate)(bytes), bytes};
  };
  grow(resources_.arena, arena_bytes_, &Device::allocate);
  grow(resources_.staging, FERRY_SLOTS * slot_bytes_, &Device::allocate_pinned);
  for (size_t i = separate_.size(); resources_.separate_buffers && i < buffers_.size(); ++i)
    separate_.push_back(resources_.device->allocate(buffers_[i].life.bytes));
}

std::vector<char*> Schedule::addresses_for(char* slot) {
  char* temporaries = resources_.arena.memory.get() + FERRY_SLOTS * slot_bytes_;
  std::vector<char*> addresses;
  addresses.reserve(buffers_.size());
  for (const Buffer& buffer : buffers_) {
    addresses.push_back(buffer.resident                          ? buffer.resident->memory.get()
                        : buffer.kind != Buffer::Kind::temporary ? slot + buffer.offset
                        : separate_.empty()                      ? temporaries + buffer.offset
                                            : separate_[addresses.size()].get());
  }
  return addresses;
}

void Schedule::start(const runtime::Borders& borders, char* /*workspace*/,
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
  for (const Buffer& buffer : buffers_) {
    if (buffer.kind == Buffer::Kind::input)
      std::memcpy(mirror + buffer.offset, borders[buffer.value], buffer.life.bytes);
  }
  std::memset(mirror + record_offset_, 0, sizeof(FerryBadIndex));
  device.call(&FerryCuda::upload, slot, mirror,
              record_offset_ + static_cast<int64_t>(sizeof(FerryBadIndex)));
  lap(nullptr);

  // No layer is named from here on: a fault surfaces at a later call than the one that caused it.
  progress::set_layer("");
  Frame frame{device, resources_.tf32, reinterpret_cast<FerryBadIndex*>(slot + record_offset_), 0,
              addresses_for(slot)};
  for (const Step& step : steps_) {
    ++frame.step;
    step.action(frame);
    lap(step.operation.node);
  }
  device.call(&FerryCuda::download, number, mirror + record_offset_, slot + record_offset_,
              slot_bytes_ - record_offset_);
}

void Schedule::finish(const runtime::Borders& borders) {
  const int number = static_cast<int>(finished_++ % FERRY_SLOTS);
  resources_.device->call(&FerryCuda::wait, number);
  const char* mirror = resources_.staging.memory.get() + number * slot_bytes_;
  FerryBadIndex bad{};
  std::memcpy(&bad, mirror + record_offset_, sizeof bad);
  if (bad.step != 0)
    in_layer(steps_.at(bad.step - 1).operation.label,
             [&] { ops::resolve_index(bad.index, bad.length); });
  for (const Buffer& buffer : buffers_) {
    if (buffer.kind == Buffer::Kind::output)
      std::memcpy(borders[buffer.value], mirror + buffer.offset, buffer.life.bytes);
  }
}

// The memory goes too, so that a smaller batch really takes less.
void Schedule::abandon() noexcept {
  resources_.device->drain();
  resources_.arena = resources_.staging = {};
  started_ = finished_ = 0;
}

}  // namespace ferry::cuda
