// Branches, loops, sequences and optional values.
#include "ops/control/families.h"

namespace ferry::ops {

void declare_control(Table& table) {
  control::declare_packing(table);
  control::declare_scans(table);
  control::declare_sequences(table);
  control::declare_subgraphs(table);
}

}  // namespace ferry::ops
