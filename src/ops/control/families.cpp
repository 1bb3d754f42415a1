// Branches, loops, sequences and optional values.
#include "ops/families.h"

namespace ferry::ops {

void declare_control(Table& /*table*/) {}

}  // namespace ferry::ops
