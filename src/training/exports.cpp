#include "training/exports.h"

#include <algorithm>
#include <cstring>

#include "core/network_builder.h"
#include "core/strided.h"
#include "ops/operator.h"
#include "passes/uses.h"
#include "training/lineage.h"
#include "training/patterns.h"

namespace ferry::training {
namespace {

// Null unless the value is a weight of floats with an axis.
const Tensor* float_array(const Graph& graph, const std::string& name) {
  const auto found = graph.weights.find(name);
  if (found == graph.weights.end()) return nullptr;
  return is_float(found->second.dtype()) && found->second.rank() > 0 ? &found->second : nullptr;
}

// PyTorch's older exporter names the uses of one module "/block/fc/MatMul", "/block/fc_1/MatMul"
// and so on. This gives the path without those counts, or "" for any other name.
std::string module_of(const Node& node) {
  if (!starts_with(node.name, "/")) return "";
  std::string path;
  for (const std::string_view part : split(node.name, '/')) {
    const size_t mark = part.find_last_not_of("0123456789");
    const bool is_counted = mark != std::string_view::npos && part[mark] == '_';
    path += cat({is_counted ? part.substr(0, mark) : part, "/"});
  }
  return path;
}

// Whether `b` is a later use of the layer that `a` is the first use of.
bool is_one_layer(const Graph& graph, const Node& a, const Node& b) {
  // The first use has no count, unlike the first of two modules that are named "ln_1" and "ln_2".
  if (a.name.size() < b.name.size() && !module_of(a).empty() && module_of(a) == module_of(b))
    return true;
  return std::any_of(a.inputs.begin(), a.inputs.end(), [&](const std::string& name) {
    const Tensor* weight = float_array(graph, name);
    return weight != nullptr && !is_uniform(*weight) &&
           std::count(b.inputs.begin(), b.inputs.end(), name) > 0;
  });
}

// The older exporter leaves an Identity in place of each weight that equals an earlier one. But it
// also makes a transpose, with no name of its own, for each use of one layer. Those stay one.
void separate_aliases(Graph& graph) {
  std::unordered_map<std::string, std::string> modules;  // that read each value
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.inputs) {
      if (!ops::is_one_of(node, "Identity")) modules.try_emplace(name, module_of(node));
    }
  }
  std::unordered_map<std::string, std::string> copies;  // of each source, for each module
  std::vector<Node> kept;
  for (Node& node : graph.nodes) {
    const Tensor* source =
        ops::is_one_of(node, "Identity") ? float_array(graph, node.inputs[0]) : nullptr;
    if (source != nullptr && (starts_with(node.name, "Identity_") || is_uniform(*source))) {
      const std::string& alias = node.outputs[0];
      const auto key_of = [&](const std::string& name) {
        return cat({node.inputs[0], "\n", modules[name].empty() ? name : modules[name]});
      };
      copies.try_emplace(key_of(node.inputs[0]), node.inputs[0]);
      const auto [first, is_new] = copies.try_emplace(key_of(alias), alias);
      if (is_new || !starts_with(alias, "onnx::") || is_uniform(*source)) {
        graph.weights[alias] = *source;
        continue;
      }
      node.inputs = {first->second};
    }
    kept.push_back(std::move(node));
  }
  graph.nodes = std::move(kept);
}

// The newer exporter simply shares them. Equal numbers throughout are what fresh layers have.
void separate_shared(Graph& graph) {
  NetworkBuilder builder(graph);
  std::unordered_map<std::string, std::vector<std::pair<Node, std::string>>> owners;
  for (Node& node : graph.nodes) {
    const Node before = node;
    for (std::string& name : node.inputs) {
      const Tensor* weight = float_array(graph, name);
      if (weight == nullptr || !is_uniform(*weight)) continue;
      auto& known = owners[name];
      const auto same = std::find_if(known.begin(), known.end(), [&](const auto& owner) {
        return owner.first.outputs != before.outputs &&
               owner.first.inputs.size() == before.inputs.size() &&
               owner.first.inputs[&name - node.inputs.data()] == name &&
               is_one_layer(graph, owner.first, before);
      });
      if (same != known.end()) {
        name = same->second;
        continue;
      }
      if (!known.empty()) name = builder.constant(name, *weight);
      known.emplace_back(before, name);
    }
  }
}

bool is_transpose_of(const Tensor& matrix, const Tensor& table) {
  const Shape& shape = table.shape();
  if (matrix.dtype() != table.dtype() || matrix.shape() != Shape{shape[1], shape[0]} ||
      is_uniform(table))
    return false;
  const int64_t size = size_of(table.dtype());
  const Tensor column(table.dtype(), {shape[1]});
  for (int64_t row = 0; row < shape[0]; ++row) {
    gather_strided(matrix.data() + row * size, {shape[0]}, column.data(), column.shape(), size);
    if (std::memcmp(column.data(), table.data() + row * column.bytes(), column.bytes()) != 0)
      return false;
  }
  return true;
}

void tie_output_layers(Graph& graph) {
  std::vector<std::string> tables;
  std::vector<Node> ties;
  for (const Node& node : graph.nodes) {
    const bool looks_up = ops::is_one_of(node, "Gather");
    if (!looks_up && !ops::is_one_of(node, "MatMul")) continue;
    const std::string& name = node.inputs[looks_up ? 0 : 1];
    const Tensor* matrix = float_array(graph, name);
    if (matrix == nullptr || matrix->rank() != 2) continue;
    if (looks_up) tables.push_back(name);
    const auto table = std::find_if(tables.begin(), tables.end(), [&](const std::string& other) {
      return !looks_up && other != name && is_transpose_of(*matrix, graph.weights.at(other));
    });
    if (table == tables.end() || std::count(tables.begin(), tables.end(), name) > 0) continue;
    ties.push_back({name, "Transpose", node.opset, {*table}, {name}, {}});
    graph.weights.erase(name);
  }
  graph.nodes.insert(graph.nodes.begin(), ties.begin(), ties.end());
}

void leave_training_mode(Graph& graph) {
  const passes::Uses uses(graph);
  for (Node& node : graph.nodes) {
    if (ops::operator_of(node).while_training == nullptr ||
        std::any_of(node.outputs.begin() + 1, node.outputs.end(),
                    [&](const std::string& name) { return uses.is_needed(name); }))
      continue;
    node.outputs.resize(1);
    node.attributes.erase("training_mode");
    if (ops::is_one_of(node, "Dropout") && node.inputs.size() > 2) node.inputs.resize(2);
  }
}

}  // namespace

Graph as_authored(const Model& model) {
  Graph graph = model.graph;
  leave_training_mode(graph);
  if (model.origin == "onnx") {
    separate_aliases(graph);
    separate_shared(graph);
    tie_output_layers(graph);
  }
  passes::prune(graph);
  return graph;
}

}  // namespace ferry::training
