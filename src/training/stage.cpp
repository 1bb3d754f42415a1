#include "training/stage.h"

#include <algorithm>

#include "passes/simplify.h"
#include "passes/uses.h"
#include "training/sources.h"

namespace ferry::training {
namespace {

// The values that the changing nodes need from the others. What follows from constants and shapes
// alone is worked out again in the back.
std::vector<std::string> border_of(const Lineage& lineage, const Names& changing) {
  std::vector<std::string> border;
  Names wanted{lineage.graph().outputs[0].name};
  const std::vector<Node>& nodes = lineage.graph().nodes;
  const auto is_wanted = [&](const std::string& name) { return wanted.count(name) > 0; };
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (std::none_of(node->outputs.begin(), node->outputs.end(), is_wanted)) continue;
    for (const std::string& name : operands_of(*node)) {
      if (name.empty()) continue;
      if (changing.count(name) > 0 || !lineage.has_data(name)) {
        wanted.insert(name);
      } else if (std::find(border.begin(), border.end(), name) == border.end()) {
        border.push_back(name);
      }
    }
  }
  return border;
}

bool has_plain_rows(const runtime::RowModel& rows) {
  return rows.proof.holds() && !rows.is_staged &&
         std::all_of(rows.output_runs.begin(), rows.output_runs.end(),
                     [](int64_t run) { return run == 1; });
}

Graph back_of(Graph graph, const std::vector<Port>& border) {
  Names given;
  for (const Port& port : border) given.insert(port.name);
  const auto is_given = [&](const std::string& name) { return given.count(name) > 0; };
  const auto makes_one = [&](const Node& node) {
    return std::any_of(node.outputs.begin(), node.outputs.end(), is_given);
  };
  graph.nodes.erase(std::remove_if(graph.nodes.begin(), graph.nodes.end(), makes_one),
                    graph.nodes.end());
  graph.inputs = border;
  passes::prune(graph);
  return graph;
}

}  // namespace

runtime::RowModel study_batches(const Graph& graph, const std::vector<Shape>& examples,
                                int threads) {
  Graph simple = passes::simplify(graph);
  runtime::RowModel declared = runtime::study_rows(simple, examples, threads);
  declared.base.reset();
  if (!declared.is_declared) return declared;
  for (Port& input : simple.inputs) {
    if (input.shape && !input.shape->empty()) input.shape->front() = kOpenSize;
  }
  try {
    runtime::RowModel open = runtime::study_rows(simple, examples, threads);
    open.base.reset();
    const auto is_same = [](const TensorType& a, const TensorType& b) {
      return a.shape == b.shape;
    };
    if (open.fixed_batch == 0 && has_plain_rows(open) &&
        std::equal(open.outputs.begin(), open.outputs.end(), declared.outputs.begin(),
                   declared.outputs.end(), is_same))
      return open;
  } catch (const Error& error) {
    if (error.kind != ErrorKind::input) throw;
  }
  return declared;
}

Names changing_values(const Graph& graph, const std::vector<std::string>& trained) {
  Names changing(trained.begin(), trained.end());
  const auto spread = [&] {
    for (const Node& node : graph.nodes) {
      const std::vector<std::string> operands = operands_of(node);
      if (std::any_of(operands.begin(), operands.end(),
                      [&](const std::string& name) { return changing.count(name) > 0; }))
        changing.insert(node.outputs.begin(), node.outputs.end());
      changing.erase("");
    }
  };
  spread();
  const Lineage lineage(graph);
  std::vector<std::string> dropped;
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; changing.count(node.outputs[0]) > 0 && i < node.inputs.size(); ++i) {
      if (lineage.maker(before_forms(lineage, node.inputs[i]), "Dropout") != nullptr)
        dropped.push_back(before_forms(lineage, node.inputs[i]));
    }
  }
  changing.insert(dropped.begin(), dropped.end());
  spread();
  return changing;
}

void still_dropouts(Graph& graph, const Names& changing) {
  for (Node& node : graph.nodes) {
    if (ops::is_one_of(node, "Dropout") && node.outputs.size() == 1 &&
        changing.count(node.outputs[0]) == 0)
      bypass(node);
  }
}

std::optional<Division> divide(const Stage& whole, const Names& changing,
                               const std::vector<Shape>& other_examples, int threads) {
  const int64_t batch = whole.rows.base_batch();
  const Lineage lineage(whole.graph, whole.rows.input_shapes(batch));
  Graph front = whole.graph;
  front.outputs.clear();
  std::vector<Shape> examples;
  for (const std::string& name : border_of(lineage, changing)) {
    const TensorType* type = lineage.find_type(name);
    if (type == nullptr || type->dtype == DType::string || type->shape.empty() ||
        type->shape[0] != batch)
      return std::nullopt;
    examples.emplace_back(type->shape.begin() + 1, type->shape.end());
    front.outputs.push_back({name, type->dtype, type->shape});
    if (whole.rows.fixed_batch == 0) front.outputs.back().shape->front() = kOpenSize;
  }
  if (examples.empty()) return std::nullopt;
  Graph back = back_of(whole.graph, front.outputs);
  front = passes::simplify(std::move(front));
  runtime::RowModel rows = study_batches(front, whole.rows.examples, threads);
  if (!has_plain_rows(rows)) return std::nullopt;
  if (!other_examples.empty()) {
    const runtime::RowModel other = study_batches(front, other_examples, threads);
    for (size_t i = 0; i < examples.size(); ++i) {
      if (!has_plain_rows(other) || other.outputs[i].shape != examples[i]) return std::nullopt;
    }
  }
  runtime::RowModel back_rows = study_batches(back, examples, threads);
  return Division{{std::move(front), std::move(rows)}, {std::move(back), std::move(back_rows)}};
}

}  // namespace ferry::training
