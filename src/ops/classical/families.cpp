// Trees, linear models, support vector machines and what prepares their features.
#include "ops/families.h"

namespace ferry::ops {

void declare_classical(Table& /*table*/) {}

}  // namespace ferry::ops
