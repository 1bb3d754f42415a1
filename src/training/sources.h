// From a layer's operand back to the stored tensors that it is made of.
#pragma once

#include "training/lineage.h"

namespace ferry::training {

// Operators that hand their first input's elements on, in some other form.
constexpr std::string_view kForms =
    "Identity Cast CastLike Reshape Flatten Squeeze Unsqueeze Transpose";

struct Source {
  std::string name;
  const Tensor* tensor;
  std::vector<std::string> layers;  // on the way from it to the operand
  bool is_repeated = false;         // as by Expand
  bool is_combined = false;         // with others on the way, by arithmetic
};

std::vector<Source> sources_of(const Lineage& lineage, const std::string& operand);

// The value that `value` is just another form of.
std::string before_forms(const Lineage& lineage, std::string value);

}  // namespace ferry::training
