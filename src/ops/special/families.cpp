// Signals, detection, sampling, random numbers and bits.
#include "ops/special/families.h"

namespace ferry::ops {

void declare_special(Table& table) {
  using namespace special;
  for (const auto declare :
       {declare_bits, declare_boxes, declare_caches, declare_determinant, declare_random,
        declare_regions, declare_sampling, declare_signals, declare_unfolding, declare_unique})
    declare(table);
}

}  // namespace ferry::ops
