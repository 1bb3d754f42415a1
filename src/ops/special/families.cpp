// Signals, detection, sampling, random numbers and bits.
#include "ops/families.h"

namespace ferry::ops {

void declare_special(Table& /*table*/) {}

}  // namespace ferry::ops
