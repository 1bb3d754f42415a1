// Where it shows whether a value is subnormal or zero. Elsewhere, products may flush such values.
#pragma once

#include "passes/fused_operations.h"

namespace ferry::cpu {

class SubnormalUses {
 public:
  explicit SubnormalUses(const passes::Program& program);

  // Whether the fused operation's result goes to a logarithm, a divisor, a comparison or the like,
  // either directly or through operations that leave a tiny value tiny.
  bool show_in(const passes::FusedOperation& fused) const;

 private:
  const passes::Program& program_;
  const std::vector<bool>& shown_;  // by value
};

}  // namespace ferry::cpu
