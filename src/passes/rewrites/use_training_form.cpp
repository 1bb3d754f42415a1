// Dropout and batch norm do other things while a model trains.
#include <algorithm>

#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

std::optional<Patch> use_training_form(const NodeSite& site) {
  const char* stand_in = ops::operator_of(site.call.node).while_training;
  if (stand_in == nullptr) return std::nullopt;
  Node node = site.call.node;
  node.op = stand_in;
  if (ops::operator_of(node).statistics.empty()) return Patch{{std::move(node)}};
  // A frozen layer keeps its statistics.
  const auto is_needed = [&](const std::string& name) { return site.uses.is_needed(name); };
  if (site.call.constant_from(1) ||
      std::any_of(node.outputs.begin() + 1, node.outputs.end(), is_needed))
    return std::nullopt;
  node.outputs.resize(1);
  return Patch{{std::move(node)}};
}

}  // namespace

extern const Rewrite kUseTrainingForm{"use_training_form",
                                      "Made a dropout or a batch norm do what it does in training",
                                      kEveryOperator, use_training_form};

}  // namespace ferry::passes
