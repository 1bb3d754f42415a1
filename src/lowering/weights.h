// Constants in the form that a device's kernels read. They take no memory until a plan is prepared,
// and a back end's plans share them.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "core/tensor.h"

namespace ferry::lowering {

struct Weights {
  // Writes the elements into host memory.
  using Packer = std::function<void(char* target)>;

  // With no packer, the kernels read the source's elements as they are.
  explicit Weights(const Tensor& from) : Weights(from, from.dtype(), from.count(), nullptr) {}
  Weights(Tensor from, DType element_type, int64_t elements, Packer packer)
      : source(std::move(from)),
        type(element_type),
        count(elements),
        is_verbatim(packer == nullptr),
        pack(std::move(packer)) {}

  int64_t bytes() const { return count * size_of(type); }

  Tensor source;  // kept alive, since its address is part of the cache's key
  DType type;
  int64_t count;
  bool is_verbatim;
  Packer pack;                        // dropped once it has run
  std::shared_ptr<const float> unit;  // what a stored 1 stands for, if the packer chooses that
  std::shared_ptr<char> memory;       // the device's, and null until a plan is prepared
};

// Gives equal requests the same Weights, for as long as any plan has them.
class WeightCache {
 public:
  // `recipe` must differ whenever the same source would be packed differently.
  std::shared_ptr<Weights> by_source(Weights wanted, const std::string& recipe);

  // For numbers that a rule has worked out, which have a new address in each plan.
  std::shared_ptr<Weights> by_content(const Tensor& values);

 private:
  using Key = std::tuple<const void*, int64_t, DType, std::string>;

  std::shared_ptr<Weights> find_or_add(const Key& key, Weights& wanted);

  std::map<Key, std::weak_ptr<Weights>> entries_;
  size_t sweep_at_ = 64;
};

// The bytes of some numbers, for a recipe.
template <class T>
std::string recipe_of(const std::vector<T>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)};
}

}  // namespace ferry::lowering
