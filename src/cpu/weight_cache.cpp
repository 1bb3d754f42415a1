#include "cpu/weight_cache.h"

#include "os/memory.h"

namespace ferry::cpu {

PackedWeights::PackedWeights(Tensor source, int64_t bytes, Packer packer)
    : source_(std::move(source)), bytes_(bytes), packer_(std::move(packer)) {}

void PackedWeights::pack(ThreadPool& pool) {
  if (memory_) return;
  os::Pages pages = os::allocate_pages(bytes_);
  packer_(pages.get(), pool);
  memory_ = std::move(pages);
  packer_ = nullptr;
}

}  // namespace ferry::cpu
