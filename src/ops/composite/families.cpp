// Operators that are defined by others.
#include "ops/families.h"

namespace ferry::ops {

void declare_composite(Table& /*table*/) {}

}  // namespace ferry::ops
