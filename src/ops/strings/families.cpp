// Operators on strings.
#include "ops/families.h"

namespace ferry::ops {

void declare_strings(Table& /*table*/) {}

}  // namespace ferry::ops
