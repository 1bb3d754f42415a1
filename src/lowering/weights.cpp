#include "lowering/weights.h"

namespace ferry::lowering {

std::shared_ptr<Weights> WeightCache::by_source(Weights wanted, const std::string& recipe) {
  return find_or_add({wanted.source.data(), wanted.source.bytes(), wanted.type, recipe}, wanted);
}

std::shared_ptr<Weights> WeightCache::by_content(const Tensor& values) {
  Weights wanted(values);
  return find_or_add({nullptr, 0, wanted.type, std::string(values.data(), values.bytes())}, wanted);
}

std::shared_ptr<Weights> WeightCache::find_or_add(const Key& key, Weights& wanted) {
  if (entries_.size() >= sweep_at_) {
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      entry = entry->second.expired() ? entries_.erase(entry) : std::next(entry);
    }
    sweep_at_ = 2 * entries_.size() + 64;
  }
  std::weak_ptr<Weights>& entry = entries_[key];
  std::shared_ptr<Weights> weights = entry.lock();
  if (!weights) entry = weights = std::make_shared<Weights>(std::move(wanted));
  return weights;
}

}  // namespace ferry::lowering
