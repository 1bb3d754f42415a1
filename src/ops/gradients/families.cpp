#include "ops/families.h"

#include "ops/gradients/rules.h"

namespace ferry::ops {

void declare_gradients(Table& table) {
  gradients::declare_dropout(table);
  gradients::declare_recurrence(table);
}

}  // namespace ferry::ops
