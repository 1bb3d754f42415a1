// Trees, linear models, support vector machines and what prepares their features.
#include "ops/families.h"

#include "ops/classical/scoring.h"

namespace ferry::ops {

void declare_classical(Table& table) {
  classical::declare_distances(table);
  classical::declare_linear_models(table);
  classical::declare_preparation(table);
  classical::declare_support_vectors(table);
  classical::declare_trees(table);
}

}  // namespace ferry::ops
