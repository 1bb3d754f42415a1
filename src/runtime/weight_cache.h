// Lets a back end's plans share the weights that it has prepared, for as long as any plan has them.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/tensor.h"

namespace ferry::runtime {

// `Weights` is made from a source and further arguments. It must keep the source alive, since that
// address is part of the key.
template <class Weights>
class WeightCache {
 public:
  // `recipe` must differ whenever the same source would be prepared differently.
  template <class... Arguments>
  std::shared_ptr<Weights> get(const Tensor& source, const std::string& recipe,
                               Arguments&&... arguments) {
    if (entries_.size() >= sweep_at_) {
      for (auto entry = entries_.begin(); entry != entries_.end();) {
        entry = entry->second.expired() ? entries_.erase(entry) : std::next(entry);
      }
      sweep_at_ = 2 * entries_.size() + 64;
    }
    std::weak_ptr<Weights>& entry = entries_[{source.data(), source.bytes(), recipe}];
    std::shared_ptr<Weights> weights = entry.lock();
    if (!weights)
      entry = weights = std::make_shared<Weights>(source, std::forward<Arguments>(arguments)...);
    return weights;
  }

 private:
  std::map<std::tuple<const void*, int64_t, std::string>, std::weak_ptr<Weights>> entries_;
  size_t sweep_at_ = 64;
};

// The bytes of some numbers, for a recipe.
template <class T>
std::string recipe_of(const std::vector<T>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)};
}

}  // namespace ferry::runtime
