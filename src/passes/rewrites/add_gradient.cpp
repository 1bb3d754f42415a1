// An operation that the loss's gradient reaches passes it on, as its operator's trait says.
#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

std::optional<Graph> add_gradient(const GradientSite& site) {
  return ops::gradient_of(site.call, site.flow);
}

}  // namespace

extern const Rewrite kAddGradient{"add_gradient", "Added the steps that give a layer's gradient",
                                  kEveryOperator, add_gradient};

}  // namespace ferry::passes
