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

void Device::check(FerryOutcome outcome) const {
  if (outcome == FERRY_OK) return;
  const std::string cause = printable(plugin_.last_error());
  // Lack of memory can be recovered from, unless a fault lies behind it.
  const bool is_short = outcome == FERRY_OUT_OF_MEMORY &&
                        (context_ == nullptr || plugin_.synchronize(context_) == FERRY_OK);
  Error error(is_short ? ErrorKind::memory : ErrorKind::device,
              cat({"gpu:", index_, is_short ? " ran out of memory (" : " failed (", cause, ")."}));
  error.remedy = is_short ? "End other programs that use the GPU, or use `device = \"auto\"`."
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

}  // namespace ferry::cuda
