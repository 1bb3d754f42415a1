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

std::shared_ptr<PackedWeights> WeightCache::get(const Tensor& source, const std::string& recipe,
                                                int64_t bytes, PackedWeights::Packer packer) {
  if (entries_.size() >= sweep_at_) {
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      entry = entry->second.expired() ? entries_.erase(entry) : std::next(entry);
    }
    sweep_at_ = 2 * entries_.size() + 64;
  }
  std::weak_ptr<PackedWeights>& entry = entries_[{source.data(), recipe}];
  std::shared_ptr<PackedWeights> weights = entry.lock();
  if (!weights) entry = weights = std::make_shared<PackedWeights>(source, bytes, std::move(packer));
  return weights;
}

}  // namespace ferry::cpu
