#include "cuda/device.h"

#include "core/shape.h"
#include "os/library.h"

namespace ferry::cuda {

const FerryCuda& load_plugin(const std::string& path) {
  const auto entry = reinterpret_cast<decltype(&ferry_cuda)>(os::find_symbol(path, "ferry_cuda"));
  const FerryCuda* plugin = entry(FERRY_CUDA_VERSION);
  if (plugin == nullptr) fail(ErrorKind::device, {"it belongs to another version of ferry"});
  return *plugin;
}

int64_t granted_bytes(int64_t bytes) { return round_up(bytes, bytes < 1 << 20 ? 512 : 2 << 20); }

Device::Device(const FerryCuda& plugin, int index) : plugin_(plugin), index_(index) {
  check(plugin.open(index, &context_));
}

Device::~Device() {
  for (char* memory : pinned_) plugin_.unpin(context_, memory);
  plugin_.close(context_);
}

void Device::check(FerryOutcome outcome) const {
  if (outcome == FERRY_OK) return;
  const std::string cause = printable(plugin_.last_error());
  // Lack of memory can be recovered from, unless a fault lies behind it.
  const bool is_short = outcome == FERRY_OUT_OF_MEMORY &&
                        (context_ == nullptr || plugin_.synchronize(context_) == FERRY_OK);
  Error error(is_short ? ErrorKind::memory : ErrorKind::device,
              cat({"gpu:", index_, is_short ? " ran out of memory (" : " failed (", cause, ")."}));
  error.remedy = is_short ? "End other programs that use the GPU, or use `device = \"auto\"`."
                 : outcome == FERRY_OLD_DRIVER
                     ? "Upgrade the NVIDIA driver, or use `device = \"auto\"`."
                     : "Run `ferry_sitrep()` to check the GPU, or use `device = \"auto\"`.";
  error.on_gpu = true;
  throw std::move(error);
}

int64_t Device::free_bytes() const {
  int64_t bytes = 0;
  call(&FerryCuda::free_bytes, &bytes);
  return bytes;
}

Memory Device::obtain(bool pinned, int64_t bytes) const {
  if (bytes == 0) return nullptr;
  void* memory = nullptr;
  try {
    call(&FerryCuda::allocate, pinned, bytes, &memory);
  } catch (Error& error) {
    if (error.kind == ErrorKind::memory && !pinned) {
      error.bytes_needed = bytes;
      error.bytes_free = free_bytes();
      error.details.push_back(cat({"It needed ", format_bytes(bytes), " more, and ",
                                   format_bytes(error.bytes_free), " was free."}));
    }
    throw;
  }
  return {static_cast<char*>(memory), [self = shared_from_this(), pinned](char* address) {
            self->plugin_.release(self->context_, pinned, address);
          }};
}

bool Device::pin(char* memory, int64_t bytes) {
  if (plugin_.pin(context_, memory, bytes) != FERRY_OK) return false;
  pinned_.push_back(memory);
  return true;
}

void Device::write(char* target, const char* host, int64_t bytes) const {
  call(&FerryCuda::synchronize);
  if (bytes > 0) call(&FerryCuda::write, target, host, bytes);
}

void Device::read(char* host, const char* source, int64_t bytes) const {
  call(&FerryCuda::synchronize);
  if (bytes > 0) call(&FerryCuda::read, host, source, bytes);
}

void Device::clear(float* target, int64_t count) const {
  if (count > 0) call(&FerryCuda::clear, target, count * size_of(DType::f32));
}

void Device::add(float* sums, const float* terms, int64_t count) const {
  FerryMap map{};
  map.function.operation = FERRY_ADD;
  map.rank = 1;
  map.sizes[0] = count;
  map.output.data = sums;
  map.output.strides[0] = 1;
  map.inputs[0] = map.inputs[1] = map.output;
  map.inputs[1].data = const_cast<float*>(terms);
  launch(&FerryKernels::map, map);
}

bool Device::update(const runtime::WeightUpdate& update,
                    const std::vector<runtime::WeightRun<float>>& runs) const {
  const auto single = [](double number) { return static_cast<float>(number); };
  std::vector<FerryUpdate> updates;
  updates.reserve(runs.size());
  for (const runtime::WeightRun<float>& run : runs) {
    updates.push_back({run.weights, run.gradients, run.means, run.squares, run.count,
                       single(update.rate), single(update.decay), single(update.momentum),
                       single(1 - update.momentum), single(1 - update.square_momentum),
                       single(update.epsilon)});
  }
  int is_finite = 0;
  call(&FerryCuda::update, updates.data(), static_cast<int>(updates.size()), &is_finite);
  return is_finite != 0;
}

}  // namespace ferry::cuda
