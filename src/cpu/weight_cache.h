// Weights rearranged for the kernels: made only when a plan is prepared, and shared among plans.
#pragma once

#include <functional>
#include <memory>

#include "core/tensor.h"
#include "runtime/thread_pool.h"
#include "runtime/weight_cache.h"

namespace ferry::cpu {

using runtime::ThreadPool;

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

using WeightCache = runtime::WeightCache<PackedWeights>;

}  // namespace ferry::cpu
