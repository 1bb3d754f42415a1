#include "runtime/quantization_noise.h"

#include <algorithm>

namespace ferry::runtime {

bool quantizes(const Graph& graph) {
  bool found = false;
  for_each_node(graph,
                [&](const Node& node) { found = found || ops::operator_of(node).quantizes; });
  return found;
}

double allowing_for_noise(const Graph& graph, double tolerance) {
  return quantizes(graph) ? std::max(tolerance, kQuantizationNoise) : tolerance;
}

double noise_in_subgraphs(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    for (const auto& entry : node.attributes) {
      if (entry.second.graph && quantizes(*entry.second.graph)) return kQuantizationNoise;
    }
  }
  return 0;
}

std::vector<passes::ValueId> pin_quantizers(passes::Program& program) {
  program.known_marks.clear();  // which would lack the new values
  std::vector<passes::ValueId> pinned;
  for (size_t i = 0; i < program.operations.size(); ++i) {
    passes::Operation& operation = program.operations[i];
    if (!ops::operator_of(*operation.node).quantizes) continue;
    passes::ValueId& input = operation.inputs[0];
    if (program.tensor(input).has_data()) continue;
    pinned.push_back(input);
    std::vector<size_t>& readers = program.values[input].readers;
    readers.erase(std::find(readers.begin(), readers.end(), i));
    program.values.push_back({program.tensor(input), program.stored_type(input), {i}});
    input = static_cast<passes::ValueId>(program.values.size() - 1);
    program.inputs.push_back(input);
  }
  return pinned;
}

}  // namespace ferry::runtime
