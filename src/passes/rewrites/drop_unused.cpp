// A node goes if no output of the graph depends on it.
#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

std::optional<Patch> drop_unused(const NodeSite& site) {
  if (site.uses.is_needed(site.call.node)) return std::nullopt;
  return Patch{};
}

}  // namespace

extern const Rewrite kDropUnused{"drop_unused", "Removed a layer that no output needs",
                                 kEveryOperator, drop_unused};

}  // namespace ferry::passes
