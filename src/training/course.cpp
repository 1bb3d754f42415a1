#include "training/course.h"

#include <algorithm>

#include "core/crc32c.h"
#include "core/network_builder.h"
#include "core/noise.h"
#include "ops/classifier.h"
#include "passes/plain_ports.h"
#include "passes/uses.h"
#include "training/choice.h"
#include "training/exports.h"
#include "training/head.h"

namespace ferry::training {
namespace {

Port output_for(const Graph& graph, const Aim& aim) {
  for (const Node& node : graph.nodes) {
    if (!aim.last_layer.empty() && node.shown_name() == aim.last_layer)
      return {node.outputs[0], DType::f32, std::nullopt};
  }
  if (!aim.last_layer.empty())
    fail(ErrorKind::input, {"No layer is named ", quote(aim.last_layer), "."});
  const std::optional<ops::Classifier> classifier = ops::classifier_in(graph);
  if (aim.output.empty()) return graph.outputs.at(classifier ? classifier->scores.value_or(0) : 0);
  for (const Port& port : graph.outputs) {
    if (port.name == aim.output) return port;
  }
  fail(ErrorKind::input, {"The model has no output ", quote(aim.output), "."});
}

Graph leading_to(Graph graph, const Port& output) {
  graph.outputs = {output};
  passes::prune(graph);
  return graph;
}

runtime::RowModel independent_rows(const Graph& graph, const Aim& aim, int threads) {
  runtime::RowModel rows = study_batches(graph, aim.examples, threads);
  if (rows.proof.verdict == passes::Proof::Verdict::mixed) {
    fail(ErrorKind::input, {rows.proof.reason},
         "ferry trains only models that have a row for each example, and keep those apart.");
  }
  if (std::find(rows.shared.begin(), rows.shared.end(), true) != rows.shared.end()) {
    fail(ErrorKind::unsupported, {"One of the model's inputs is a single number for all examples."},
         "Export the model with that number built in.");
  }
  return rows;
}

[[noreturn]] void refuse_target(const Shape& scores, const Aim& aim) {
  const Target& target = aim.target;
  if (aim.takes_text && scores.size() > 2) {
    fail(ErrorKind::input, {"The model has an answer for each token, and not for each text."},
         "Train on the ids that `ferry_tokenize()` gives, with an outcome for each.");
  }
  const auto described = [](const Shape& shape) {
    return shape.empty() ? "one number" : "shape " + format_shape(shape);
  };
  const std::string outcome = !target.has_indices    ? described(target.shape)
                              : target.shape.empty() ? "one class"
                                                     : "classes in " + described(target.shape);
  fail(ErrorKind::input,
       {"For each example the model gives ", described({scores.begin() + 1, scores.end()}),
        ", but the outcome has ", outcome, "."},
       "Give the outcome the shape of the model's output, without the axis of classes if it has "
       "classes.");
}

// Nothing if the graph's own head will do.
std::optional<Graph> renew_head(const Stage& stage, const Aim& aim) {
  const bool is_entropy = aim.loss == LossKind::cross_entropy;
  const std::vector<Shape> shapes = stage.rows.input_shapes(stage.rows.base_batch());
  const Lineage lineage(stage.graph, shapes);
  const std::vector<Obstacle> obstacles = find_learnt(lineage).obstacles;
  if (aim.scope == Aim::Scope::all) refuse_obstacles(obstacles);
  const Tail tail(lineage, aim.target, is_entropy);
  if (tail.suits(aim.target) && !aim.wants_new_head) return std::nullopt;
  if (!aim.last_layer.empty() || (aim.target.has_indices && aim.target.classes == 0))
    refuse_target(tail.scores, aim);
  // The real head may be among them.
  if (tail.head == nullptr) refuse_obstacles(obstacles);
  Graph graph = with_new_head(lineage, tail, aim.target, is_entropy, aim.takes_text);
  if (!passes::try_specialize(graph, shapes) ||
      !Tail(Lineage(graph, shapes), aim.target, is_entropy).suits(aim.target))
    refuse_target(tail.scores, aim);
  return graph;
}

std::string fingerprint_of(const Graph& graph, const Names& drawn) {
  std::string facts;
  for_each_node(graph, [&](const Node& node) { facts += node.op + join(node.inputs, " "); });
  for (const auto& [name, weight] : graph.weights) {
    facts += format_shape(weight.shape());
    if (drawn.count(name) == 0 && weight.dtype() != DType::string)
      facts += crc32c_text({weight.data(), static_cast<size_t>(weight.bytes())});
  }
  return crc32c_text(facts);
}

// Puts these among the graph's weights, in place of any Constant nodes that made them.
void set_weights(Graph& graph, const NamedTensors& weights) {
  const auto makes_one = [&](const Node& node) { return weights.count(node.outputs[0]) > 0; };
  graph.nodes.erase(std::remove_if(graph.nodes.begin(), graph.nodes.end(), makes_one),
                    graph.nodes.end());
  for (const auto& [name, weight] : weights) graph.weights[name] = weight;
}

// A lookup is multiplied by zero where it took the row for padding, which then has no gradient.
void shield_padding(Graph& graph, const std::vector<Weight>& weights) {
  for (const Weight& weight : weights) {
    if (weight.padding_row < 0) continue;
    const auto lookup = std::find_if(graph.nodes.begin(), graph.nodes.end(), [&](const Node& node) {
      return node.shown_name() == weight.layers[0] && node.inputs[0] == weight.name;
    });
    if (lookup == graph.nodes.end()) continue;
    NetworkBuilder names(graph);
    std::vector<double> kept(graph.weights.at(weight.name).shape()[0], 1);
    kept[weight.padding_row] = 0;
    Node mask = *lookup;
    mask.inputs[0] = names.constant(
        weight.name, Tensor::of_reals(DType::f32, {static_cast<int64_t>(kept.size()), 1}, kept));
    mask.outputs = {names.unused_name(weight.name)};
    Node product{mask.name,       "Mul",
                 mask.opset,      {names.unused_name(weight.name), mask.outputs[0]},
                 lookup->outputs, {}};
    lookup->outputs = {product.inputs[0]};
    graph.nodes.insert(lookup + 1, {std::move(mask), std::move(product)});
  }
}

// Gradients would be lost if they were rounded to 16 bits.
void widen_casts(Graph& graph) {
  const auto is_half = [](DType type) { return type == DType::f16 || type == DType::bf16; };
  for (Port& input : graph.inputs) input.dtype = is_half(input.dtype) ? DType::f32 : input.dtype;
  for (Node& node : graph.nodes) {
    if (ops::is_one_of(node, "Cast") &&
        is_half(dtype_of_onnx_code(node.integer("to", 0)).value_or(DType::f32)))
      node.attributes["to"] = Attribute::of_int(onnx_code_of(DType::f32));
  }
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
}

// Gives the chosen weights their first values, and lists them.
void take_weights(const Lineage& lineage, const Learnt& learnt, const Aim& aim, Course& course) {
  const std::vector<Weight> chosen = choose_weights(course.graph, learnt, aim, course.has_new_head);
  const noise::Seeding seeding(aim.seed);
  NamedTensors values;
  Names drawn;
  for (const Weight& weight : chosen) {
    if (!weight.is_statistic())
      add_once(weight.role == Role::held ? course.held : course.trained, weight.name);
    add_once(course.layers, weight.layers[0]);
    const Tensor& stored = *lineage.stored(weight.name);
    values.try_emplace(weight.name, stored);
    const bool is_fresh = aim.resets || (course.has_new_head && is_in_head(learnt, weight));
    if (is_fresh && drawn.insert(weight.name).second)
      values[weight.name] = fresh_values(weight, stored.type());
  }
  set_weights(course.graph, values);
  set_weights(course.back.graph, values);
  shield_padding(course.back.graph, chosen);
  course.fingerprint = fingerprint_of(course.graph, drawn);
}

void freeze_front(const Aim& aim, int threads, Course& course) {
  std::vector<std::string> varying = course.trained;
  varying.insert(varying.end(), course.held.begin(), course.held.end());
  const Names changing = changing_values(course.back.graph, varying);
  still_dropouts(course.back.graph, changing);
  std::optional<Division> parts = divide(course.back, changing, aim.other_examples, threads);
  if (!parts || parts->front.graph.weights.empty()) return;
  course.front = std::move(parts->front);
  course.back = std::move(parts->back);
}

}  // namespace

Course make_course(const Model& model, const Aim& aim, int threads) {
  if (!passes::has_plain_ports(model.graph)) {
    fail(ErrorKind::unsupported, {"The model takes or gives sequences, or optional values."},
         "Export it with plain arrays.");
  }
  Graph graph = as_authored(model);
  Stage stage{leading_to(graph, output_for(graph, aim)), {}};
  stage.rows = independent_rows(stage.graph, aim, threads);
  const std::optional<Graph> renewed = renew_head(stage, aim);
  if (renewed) {
    graph = stage.graph = *renewed;
    stage.rows = independent_rows(stage.graph, aim, threads);
  }
  const Lineage lineage(stage.graph, stage.rows.input_shapes(stage.rows.base_batch()));
  const Tail tail(lineage, aim.target, aim.loss == LossKind::cross_entropy);
  const Loss loss(aim.loss, aim.target, lineage, tail, renewed ? "" : aim.link);
  const std::string output = aim.last_layer.empty() ? stage.graph.outputs[0].name : aim.output;
  Course course{std::move(graph), output, renewed.has_value(), loss, {}, stage, {}, {}, {}, {}};
  loss.bare_scores(course.back.graph, lineage, tail);
  take_weights(lineage, find_learnt(lineage), aim, course);
  widen_casts(course.back.graph);
  if (aim.scope != Aim::Scope::all) freeze_front(aim, threads, course);
  loss.add_to(course.back.graph);
  return course;
}

}  // namespace ferry::training
