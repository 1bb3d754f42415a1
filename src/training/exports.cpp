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

using Readers = std::unordered_map<std::string, std::vector<Node*>>;

Readers readers_in(Graph& graph) {
  Readers readers;
  for (Node& node : graph.nodes) {
    for (const std::string& name : node.inputs) readers[name].push_back(&node);
  }
  return readers;
}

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

// Whether the nodes are two uses of one layer.
bool is_one_layer(const Graph& graph, const Node& a, const Node& b) {
  if (!module_of(a).empty() && module_of(a) == module_of(b)) return true;
  return std::any_of(a.inputs.begin(), a.inputs.end(), [&](const std::string& name) {
    const Tensor* weight = float_array(graph, name);
    return weight != nullptr && !is_uniform(*weight) &&
           std::count(b.inputs.begin(), b.inputs.end(), name) > 0;
  });
}

// The older exporter leaves an Identity in place of each weight that equals an earlier one. A
// weight that it made for one use of a layer, as a transpose, has no name of its own.
void separate_aliases(Graph& graph) {
  Readers readers = readers_in(graph);
  std::unordered_map<std::string, std::string> by_module;
  std::vector<Node> kept;
  for (const Node& node : graph.nodes) {
    const Tensor* source =
        ops::is_one_of(node, "Identity") ? float_array(graph, node.inputs[0]) : nullptr;
    if (source == nullptr || !(starts_with(node.name, "Identity_") || is_uniform(*source))) {
      kept.push_back(node);
      continue;
    }
    const std::string& alias = node.outputs[0];
    const auto key_of = [&](const std::string& name) {
      const std::string path = readers[name].empty() ? "" : module_of(*readers[name].back());
      return cat({node.inputs[0], "\n", path.empty() ? name : path});
    };
    by_module.try_emplace(key_of(node.inputs[0]), node.inputs[0]);
    const auto [first, is_new] = by_module.try_emplace(key_of(alias), alias);
    if (is_new || !starts_with(alias, "onnx::")) {
      graph.weights[alias] = *source;
    } else {
      kept.push_back(node);
      kept.back().inputs = {first->second};
    }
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
  prune(graph);
  return graph;
}

}  // namespace ferry::training
