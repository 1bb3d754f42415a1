#include "cuda/cuda_executable.h"

#include <algorithm>
#include <cstring>

#include "core/progress.h"
#include "cuda/misfit.h"
#include "cuda/reordering.h"

namespace ferry::cuda {
namespace {

using lowering::Buffer;
using lowering::BufferId;
using lowering::kNoBuffer;
using lowering::Weights;

constexpr int64_t kAlignment = 256;  // cudaMalloc()'s own, which cuBLAS's fastest kernels expect
constexpr int64_t kRecordBytes = sizeof(FerryMisfit);

}  // namespace

CudaExecutable::Port CudaExecutable::port_for(const passes::Program& program, passes::ValueId id,
                                              Buffer::Kind kind) {
  const Tensor& value = program.tensor(id);
  Port port{{program.stored_type(id), value.shape()}};
  const std::vector<Buffer>& all = buffers_.all();
  const auto found = std::find_if(all.begin(), all.end(), [&](const Buffer& buffer) {
    return buffer.kind == kind && buffer.value == id;
  });
  if (found == all.end()) return port;
  port.buffer = static_cast<BufferId>(found - all.begin());
  // A value may be several of the outputs.
  for (const Port& earlier : outputs_) {
    if (earlier.buffer == port.buffer) return earlier;
  }
  if (!orders_differ(value.shape())) return port;
  const runtime::Lifetime life = found->life;
  const bool is_input = kind == Buffer::Kind::input;
  port.twin = buffers_.add_temporary(port.type.dtype, value.count());
  buffers_.note_use(port.twin, is_input || !life.is_used() ? 0 : life.first_step);
  buffers_.note_use(port.twin, is_input ? life.last_step : steps_.size());
  return port;
}

void CudaExecutable::lay_out_slot(const std::vector<bool>& is_resident) {
  slot_offsets_.assign(buffers_.all().size(), kResident);
  const auto place = [&](Buffer::Kind kind) {
    for (size_t i = 0; i < slot_offsets_.size(); ++i) {
      const Buffer& buffer = buffers_.all()[i];
      if (buffer.kind != kind || is_resident[buffer.value]) continue;
      slot_offsets_[i] = slot_bytes_;
      slot_bytes_ += round_up(buffer.life.bytes, kAlignment);
    }
  };
  place(Buffer::Kind::input);
  record_offset_ = slot_bytes_;
  slot_bytes_ += kAlignment;
  place(Buffer::Kind::output);
}

void CudaExecutable::arrange(const runtime::Crossing& crossing) {
  const passes::Program& program = crossing.program;
  if (crossing.takes_conduit) {
    for (const passes::ValueId id : program.inputs)
      inputs_.push_back(port_for(program, id, Buffer::Kind::input));
    for (const passes::ValueId id : program.outputs)
      outputs_.push_back(port_for(program, id, Buffer::Kind::output));
  }
  lay_out_slot(crossing.is_resident);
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

void CudaExecutable::reserve(int64_t mirror_bytes) {
  mirror_bytes_ = mirror_bytes;
  const auto grow = [&](Reserve& held, int64_t bytes, auto allocate) {
    if (held.bytes >= bytes) return;
    held = {};  // first, so that the old and the new are never held together
    held = {(*resources_.device.*allocate)(bytes), bytes};
  };
  grow(resources_.arena, arena_bytes_, &Device::allocate);
  grow(resources_.staging, FERRY_SLOTS * mirror_bytes, &Device::allocate_pinned);
  for (size_t i = separate_.size(); resources_.separate_buffers && i < buffers_.all().size(); ++i)
    separate_.push_back(resources_.device->allocate(buffers_.all()[i].life.bytes));
}

char* CudaExecutable::slot(int number) const {
  return resources_.arena.memory.get() + number * slot_bytes_;
}

char* CudaExecutable::mirror(int number) const {
  return resources_.staging.memory.get() + number * mirror_bytes_;
}

Frame CudaExecutable::frame_for(int number, const runtime::Borders& borders) const {
  char* temporaries = slot(FERRY_SLOTS);
  std::vector<char*> addresses;
  addresses.reserve(buffers_.all().size());
  for (const Buffer& buffer : buffers_.all()) {
    const size_t id = addresses.size();
    if (buffer.weights) {
      addresses.push_back(buffer.weights->memory.get());
    } else if (buffer.kind == Buffer::Kind::temporary) {
      addresses.push_back(separate_.empty() ? temporaries + buffer.offset : separate_[id].get());
    } else {
      const int64_t offset = slot_offsets_[id];
      addresses.push_back(offset == kResident ? borders[buffer.value] : slot(number) + offset);
    }
  }
  return {{std::move(addresses)},
          *resources_.device,
          resources_.tf32,
          reinterpret_cast<FerryMisfit*>(slot(number) + record_offset_),
          0};
}

void CudaExecutable::launch_steps(Frame& frame, runtime::Stopwatch* stopwatch) const {
  const auto lap = [&](const Node* node) {
    if (stopwatch == nullptr) return;
    frame.device.call(&FerryCuda::synchronize);
    stopwatch->lap(node);
  };
  lap(nullptr);
  // No layer is named from here on: a fault surfaces at a later call than the one that caused it.
  progress::set_layer("");
  for (const Step& step : steps_) {
    ++frame.step;
    step.action(frame);
    lap(step.operation.node);
  }
}

void CudaExecutable::wait_for(int number, const char* record) const {
  resources_.device->call(&FerryCuda::wait, number);
  FerryMisfit bad{};
  std::memcpy(&bad, record, sizeof bad);
  if (bad.step != 0) in_layer(steps_.at(bad.step - 1).operation.label, [&] { raise_misfit(bad); });
}

void CudaExecutable::start(const runtime::Borders& borders, char* /*workspace*/,
                           runtime::Stopwatch* stopwatch) {
  reserve(slot_bytes_);
  const Device& device = *resources_.device;
  const int number = static_cast<int>(started_++ % FERRY_SLOTS);
  for (size_t i = 0; i < slot_offsets_.size(); ++i) {
    const Buffer& buffer = buffers_.all()[i];
    if (buffer.kind == Buffer::Kind::input && slot_offsets_[i] != kResident)
      std::memcpy(mirror(number) + slot_offsets_[i], borders[buffer.value], buffer.life.bytes);
  }
  char* record = mirror(number) + record_offset_;
  std::memset(record, 0, kRecordBytes);
  device.call(&FerryCuda::upload, slot(number), mirror(number), record_offset_ + kRecordBytes);
  Frame frame = frame_for(number, borders);
  launch_steps(frame, stopwatch);
  device.call(&FerryCuda::download, number, record, frame.misfit, slot_bytes_ - record_offset_);
}

void CudaExecutable::finish(const runtime::Borders& borders) {
  const int number = static_cast<int>(finished_++ % FERRY_SLOTS);
  wait_for(number, mirror(number) + record_offset_);
  for (size_t i = 0; i < slot_offsets_.size(); ++i) {
    const Buffer& buffer = buffers_.all()[i];
    if (buffer.kind == Buffer::Kind::output && slot_offsets_[i] != kResident)
      std::memcpy(borders[buffer.value], mirror(number) + slot_offsets_[i], buffer.life.bytes);
  }
}

void CudaExecutable::start_from(runtime::Conduit& conduit, runtime::Stopwatch* stopwatch) {
  reserve(kRecordBytes);
  const Device& device = *resources_.device;
  const int number = static_cast<int>(started_++ % FERRY_SLOTS);
  Frame frame = frame_for(number, {});
  for (size_t i = 0; i < inputs_.size(); ++i) {
    char* next = frame.at<char>(inputs_[i].buffer);
    conduit.read_input(i, inputs_[i].type, [&](const char* piece, int64_t bytes) {
      if (next != nullptr)
        device.call(&FerryCuda::write, std::exchange(next, next + bytes), piece, bytes);
    });
  }
  std::memset(mirror(number), 0, kRecordBytes);
  device.call(&FerryCuda::upload, frame.misfit, mirror(number), kRecordBytes);

  const auto in_slot = [&](const Port& port) { return slot(number) + slot_offsets_[port.buffer]; };
  for (const auto* ports : {&inputs_, &outputs_}) {
    for (const Port& port : *ports) {
      if (port.twin != kNoBuffer) frame.addresses[port.buffer] = frame.addresses[port.twin];
    }
  }
  for (const Port& port : inputs_) {
    if (port.twin != kNoBuffer)
      to_row_major(device, port.type, in_slot(port), frame.at<char>(port.twin));
  }
  launch_steps(frame, stopwatch);
  for (const Port& port : outputs_) {
    if (port.twin != kNoBuffer)
      to_column_major(device, port.type, frame.at<char>(port.twin), in_slot(port));
  }
  device.call(&FerryCuda::download, number, mirror(number), frame.misfit, kRecordBytes);
}

void CudaExecutable::finish_into(runtime::Conduit& conduit) {
  const int number = static_cast<int>(finished_++ % FERRY_SLOTS);
  wait_for(number, mirror(number));
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const char* next = slot(number) + slot_offsets_.at(outputs_[i].buffer);
    conduit.write_output(i, outputs_[i].type, [&](char* piece, int64_t bytes) {
      resources_.device->call(&FerryCuda::read, piece, std::exchange(next, next + bytes), bytes);
    });
  }
}

// The memory goes too, so that a smaller batch really takes less.
void CudaExecutable::abandon() noexcept {
  resources_.device->drain();
  resources_.arena = resources_.staging = {};
  started_ = finished_ = 0;
}

}  // namespace ferry::cuda
