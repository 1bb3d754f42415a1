// Operators on quantised numbers.
#include "ops/families.h"

namespace ferry::ops {

void declare_quantized(Table& /*table*/) {}

}  // namespace ferry::ops
