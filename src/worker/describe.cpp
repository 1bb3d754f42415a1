#include "worker/describe.h"

#include "ops/classifier.h"
#include "ops/missing.h"
#include "ops/ranges.h"
#include "passes/exact_splits.h"
#include "passes/inspection.h"
#include "passes/quantizing.h"
#include "passes/rewrite_table.h"

namespace ferry::worker {
namespace {

Json shape_or_null(const std::optional<Shape>& shape) { return shape ? Json(*shape) : Json(); }

Json describe_port(const Port& port) {
  Json json = Json::object(
      {{"name", port.name}, {"type", name_of(port.dtype)}, {"shape", shape_or_null(port.shape)}});
  if (port.is_sequence) json.add("sequence", true);
  if (port.is_optional) json.add("optional", true);
  return json;
}

void describe_missing(const std::vector<ops::MissingRule>& rules, Json& input) {
  if (rules.empty()) return;
  Json are_taken = Json::array();
  Json stand_ins = Json::array();
  for (const ops::MissingRule& rule : rules) {
    are_taken.push(rule.is_taken);
    stand_ins.push(rule.stand_in);
  }
  input.add("takes_missing", std::move(are_taken));
  input.add("stand_ins", std::move(stand_ins));
}

Json describe_classifier(const Graph& graph) {
  const std::optional<ops::Classifier> found = ops::classifier_in(graph);
  if (!found) return {};
  const auto name_of_output = [&](std::optional<size_t> i) {
    return i ? Json(graph.outputs[*i].name) : Json();
  };
  return Json::object({{"labels", found->labels},
                       {"label", name_of_output(found->label)},
                       {"scores", name_of_output(found->scores)}});
}

// Scalars and integers are settings, not learned values, except for arrays of small codes.
int64_t parameters_in(const Tensor& weight) {
  const DType type = unpacked_type(weight.dtype());
  if (weight.rank() > 1 && (type == DType::i8 || type == DType::u8)) return weight.count();
  return is_float(weight.dtype()) && weight.rank() > 0 ? weight.count() : 0;
}

int64_t parameters_in(const Node& node) { return node.digest ? node.digest->parameters : 0; }

bool is_random(const Graph& graph) {
  bool is_found = false;
  for_each_node(graph, [&](const Node& node) {
    const auto draws = ops::operator_of(node).is_random;
    is_found = is_found || (draws != nullptr && draws(node));
  });
  return is_found;
}

// Of each node's first output, or null. A node that expands leaves no operation of its own, so that
// output is made one of the graph's.
std::vector<Json> layer_shapes(Graph graph, const std::vector<Shape>& input_shapes) {
  std::map<const Node*, size_t> ports;
  for (const Node& node : graph.nodes) {
    if (!ops::operator_of(node).expand || node.outputs[0].empty()) continue;
    ports[&node] = graph.outputs.size();
    graph.outputs.push_back({node.outputs[0], DType::f32, std::nullopt});
  }
  const passes::Program program = passes::specialize(graph, input_shapes);
  std::map<const Node*, passes::ValueId> values;
  for (const passes::Operation& operation : program.operations)
    values[operation.node] = operation.outputs[0];
  for (const auto& [node, port] : ports) {
    if (!program.rest) values[node] = program.outputs[port];
  }
  std::vector<Json> shapes;
  shapes.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes)
    shapes.push_back(values.count(&node) > 0 ? Json(program.tensor(values[&node]).shape())
                                             : Json());
  return shapes;
}

}  // namespace

Json describe_model(const Model& model, const Graph& simplified) {
  Json inputs = Json::array();
  const Json fragile = ops::fragile_labels(simplified);
  const std::vector<std::vector<ops::MissingRule>> rules = ops::missing_rules(simplified);
  for (size_t i = 0; i < model.graph.inputs.size(); ++i) {
    const Port& port = model.graph.inputs[i];
    Json& input = inputs.push(describe_port(port));
    input.add("implied", shape_or_null(passes::implied_shape(simplified, port)));
    if (port.dtype == DType::f64 && passes::has_splits(simplified)) input.add("is_exact", true);
    describe_missing(rules[i], input);
    if (port.dtype == DType::string) input.add("fragile_labels", fragile);
  }
  constexpr const char* kMeanings[] = {"scores", "probabilities", "presumed"};
  const std::vector<ops::Meaning> meanings = ops::output_meanings(simplified);
  const std::vector<const Node*> maps = ops::zip_maps_of(model.graph);
  Json outputs = Json::array();
  for (size_t i = 0; i < model.graph.outputs.size(); ++i) {
    Json& output = outputs.push(describe_port(model.graph.outputs[i]));
    output.add("meaning", kMeanings[static_cast<int>(meanings[i])]);
    if (maps[i] != nullptr) output.add("column_names", ops::keys_of(*maps[i]));
  }
  int64_t parameters = 0;
  for (const auto& weight : simplified.weights) parameters += parameters_in(weight.second);
  for (const Node& node : simplified.nodes) parameters += parameters_in(node);
  return Json::object({{"origin", model.origin},
                       {"inputs", inputs},
                       {"outputs", outputs},
                       {"classifier", describe_classifier(model.graph)},
                       {"is_random", is_random(simplified)},
                       {"is_quantized", passes::is_quantized(model.graph)},
                       {"layers", simplified.nodes.size()},
                       {"parameters", parameters},
                       {"annotations", model.annotations}});
}

Json describe_layers(const Graph& simplified,
                     const std::optional<std::vector<Shape>>& input_shapes) {
  const std::vector<Json> shapes = input_shapes ? layer_shapes(simplified, *input_shapes)
                                                : std::vector<Json>(simplified.nodes.size());
  Json layers = Json::array();
  for (const Node& node : simplified.nodes) {
    int64_t parameters = parameters_in(node);
    for (const std::string& input : node.inputs) {
      const auto weight = simplified.weights.find(input);
      if (weight != simplified.weights.end()) parameters += parameters_in(weight->second);
    }
    layers.push(Json::object({{"name", node.shown_name()},
                              {"operator", node.op},
                              {"parameters", parameters},
                              {"shape", shapes[&node - simplified.nodes.data()]}}));
  }
  return layers;
}

Json describe_rewrites(passes::Tally simplified, runtime::Engine& engine,
                       const std::optional<std::vector<Shape>>& input_shapes) {
  passes::Tally fired = std::move(simplified);
  if (input_shapes) {
    for (const runtime::Layer& layer : engine.plan(*input_shapes)->layers()) {
      for (const passes::Rewrite* rewrite : layer.rewrites) ++fired[rewrite];
    }
  }
  return describe_tally(std::move(fired));
}

Json describe_tally(passes::Tally fired) {
  Json rewrites = Json::array();
  for (const passes::Rewrite* rewrite : passes::all_rewrites()) {
    if (fired[rewrite] == 0) continue;
    rewrites.push(Json::object(
        {{"name", rewrite->name}, {"count", fired[rewrite]}, {"effect", rewrite->effect}}));
  }
  return rewrites;
}

}  // namespace ferry::worker
