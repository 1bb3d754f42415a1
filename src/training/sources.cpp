#include "training/sources.h"

#include "ops/operator.h"

namespace ferry::training {

std::vector<Source> sources_of(const Lineage& lineage, const std::string& operand) {
  std::vector<Source> sources;
  Names seen;
  for (std::vector<Source> waiting{{operand, nullptr, {}}}; !waiting.empty();) {
    Source path = std::move(waiting.back());
    waiting.pop_back();
    if (!seen.insert(path.name).second) continue;
    path.tensor = lineage.stored(path.name);
    const Node* node = lineage.maker(path.name);
    if (path.tensor != nullptr) sources.push_back(path);
    if (path.tensor != nullptr || node == nullptr) continue;
    const bool repeats = ops::is_one_of(*node, "Expand Tile");
    const bool combines = ops::is_one_of(*node, "Add Mul Div");
    const bool takes_all = combines || ops::is_one_of(*node, "Concat");
    if (!repeats && !takes_all && !ops::is_one_of(*node, kForms) &&
        !ops::is_one_of(*node, "Slice Split Gather Pad Resize"))
      continue;
    path.layers.push_back(node->shown_name());
    path.is_repeated |= repeats;
    path.is_combined |= combines;
    for (size_t i = takes_all ? node->inputs.size() : 1; i-- > 0;)
      waiting.emplace_back(path).name = node->inputs[i];
  }
  return sources;
}

std::string before_forms(const Lineage& lineage, std::string value) {
  // A subgraph may use a name again, so the way back might go in a circle.
  constexpr int kMostSteps = 64;
  for (int step = 0; step < kMostSteps && lineage.maker(value, kForms) != nullptr; ++step)
    value = lineage.maker(value)->inputs[0];
  return value;
}

}  // namespace ferry::training
