// Weights rearranged for the kernels: made only when a plan is prepared, and shared among plans.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "core/tensor.h"
#include "cpu/thread_pool.h"

namespace ferry::cpu {

class PackedWeights {
 public:
  // Fills memory that starts as zeros.
  using Packer = std::function<void(char* target, ThreadPool& pool)>;

  PackedWeights(Tensor source, int64_t bytes, Packer packer);

  int64_t bytes() const { return bytes_; }
  void pack(ThreadPool& pool);
  char* data() const { return memory_.get(); }

 private:
  Tensor source_;  // kept alive, since its address is part of the cache's key
  int64_t bytes_;
  Packer packer_;
  std::shared_ptr<char> memory_;
};

class WeightCache {
 public:
  // `recipe` must differ whenever the same source would be packed differently.
  std::shared_ptr<PackedWeights> get(const Tensor& source, const std::string& recipe, int64_t bytes,
                                     PackedWeights::Packer packer);

 private:
  std::map<std::pair<const void*, std::string>, std::weak_ptr<PackedWeights>> entries_;
  size_t sweep_at_ = 64;
};

// The bytes of some numbers, for a recipe.
template <class T>
std::string recipe_of(const std::vector<T>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)};
}

}  // namespace ferry::cpu
