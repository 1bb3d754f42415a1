// Scan and SequenceMap, which become a Loop around their body.
#include <algorithm>

#include "ops/control/arrangement.h"
#include "ops/control/families.h"
#include "ops/expansion.h"

namespace ferry::ops::control {
namespace {

using Value = NetworkBuilder::Value;
using Values = NetworkBuilder::Values;

Attributes with_axis(int64_t axis) { return {{"axis", Attribute::of_int(axis)}}; }

void reserve_names(const Node& node, NetworkBuilder& net) {
  const Graph& body = body_of(node);
  for (const Value& name : node.inputs) net.reserve(name);
  for (const Value& name : captured_names(node)) net.reserve(name);
  for (const Port& input : body.inputs) net.reserve(input.name);
  for (const auto& weight : body.weights) net.reserve(weight.first);
  for (const Node& inner : body.nodes) {
    for (const Value& name : inner.outputs) net.reserve(name);
  }
}

// The body of a Loop that is being written in place of `node`. Its new names hide no others.
class LoopBody {
 public:
  LoopBody(const Node& node, NetworkBuilder& outer)
      : node_(node), outer_(outer), net_(graph_, kNewestOpset) {
    reserve_names(node, outer);
    reserve_names(node, net_);
    net_.begin_part(node.shown_name() + "/each");
    input();
    graph_.outputs.push_back({input(), DType::boolean, std::nullopt});
  }

  NetworkBuilder& net() { return net_; }
  Value iteration() const { return graph_.inputs[0].name; }

  // One of the node's inputs, under a name that the node's own body does not hide.
  Value operand(size_t i) { return outer_.step("Identity", {node_.inputs[i]}); }

  Value input() { return net_.input(node_.shown_name() + "/each/input", DType::f32, {}); }
  void output(Port port) { graph_.outputs.push_back(std::move(port)); }

  // Writes the node's own body, with these values for its inputs.
  void call(const Values& arguments) {
    const Graph& body = body_of(node_);
    for (size_t i = 0; i < arguments.size(); ++i)
      graph_.nodes.push_back({"", "Identity", 1, {arguments[i]}, {body.inputs[i].name}, {}});
    graph_.nodes.insert(graph_.nodes.end(), body.nodes.begin(), body.nodes.end());
    graph_.weights.insert(body.weights.begin(), body.weights.end());
  }

  // Adds the Loop to the outer graph.
  Values repeat(const Value& count, Values carried) {
    carried.insert(carried.begin(), {count, ""});
    const size_t outputs = graph_.outputs.size() - 1;
    return outer_.step_with_outputs(outputs, "Loop", std::move(carried),
                                    {{"body", Attribute::of_graph(std::move(graph_))}});
  }

 private:
  const Node& node_;
  NetworkBuilder& outer_;
  Graph graph_;
  NetworkBuilder net_;
};

// Opset 8 has the sequences' lengths before its other inputs.
size_t first_operand(const Node& node) { return node.opset < 9 ? 1 : 0; }

size_t states_of(const Node& node) {
  return body_of(node).inputs.size() - node.integer("num_scan_inputs");
}

// One for each of `count` inputs or outputs.
Ints settings_for(const Node& node, const char* name, size_t count) {
  Ints settings = node.integers(name, Ints(count, 0));
  if (settings.size() != count)
    fail(ErrorKind::format, {"The attribute ", quote(name), " has the wrong length."});
  return settings;
}

// The size that the inputs from number `first` on must all have, each on its axis.
int64_t common_size(const Call& call, size_t first, const Ints& axes) {
  Ints sizes;
  for (size_t i = 0; i < axes.size(); ++i)
    sizes.push_back(call.shape(first + i)[resolve_axis(axes[i], call.inputs[first + i].rank())]);
  if (std::count(sizes.begin(), sizes.end(), sizes[0]) != static_cast<int64_t>(sizes.size()))
    misfit({"The inputs that it scans differ in length."});
  return sizes[0];
}

// Opset 8 scans each example on its own, and pads what it gathers.
Values expand_batched_scan(const Call& call, Expansion& outer) {
  const Node& node = call.node;
  const Graph& body = body_of(node);
  const size_t states = states_of(node);
  const size_t scanned = body.inputs.size() - states;
  const int64_t examples = common_size(call, 1, Ints(body.inputs.size(), 0));
  const int64_t steps = common_size(call, 1 + states, Ints(scanned, 1));
  LoopBody loop(node, outer);
  NetworkBuilder& net = loop.net();
  const auto own_part = [&](size_t i) {
    return net.step("Gather", {loop.operand(i), loop.iteration()});
  };
  Value length;
  if (call.has(0)) {
    const Ints lengths = call.constant(0).to_ints();
    const auto is_outside = [&](int64_t one) { return one < 0 || one > steps; };
    if (call.shape(0) != Shape{examples} || std::any_of(lengths.begin(), lengths.end(), is_outside))
      misfit({"It needs a length of at most ", steps, " for each example."});
    length = net.reshape(own_part(0), {1});
  }
  Values operands;
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    Value& part = operands.emplace_back(own_part(1 + i));
    if (call.has(0) && i >= states) part = net.step("Slice", {part, net.integers({0}), length});
  }
  Attributes attributes = node.attributes;
  attributes.erase("directions");
  attributes["scan_input_directions"] =
      Attribute::of_ints(settings_for(node, "directions", scanned));
  Values results = net.step_with_outputs(body.outputs.size(), "Scan", operands, attributes);
  for (size_t i = 0; i < results.size(); ++i) {
    if (call.has(0) && i >= states) {
      const Value missing = net.step("Sub", {net.integers({steps}), length});
      const Value pads = net.concat({net.integers({0}), missing}, 0);
      results[i] = net.step("Pad", {results[i], pads, "", net.integers({0})});
    }
    loop.output({results[i], body.outputs[i].dtype, std::nullopt});
  }
  return loop.repeat(outer.integer(examples), {});
}

Values expand_scan(const Call& call, Expansion& outer) {
  const Node& node = call.node;
  if (first_operand(node) == 1) return expand_batched_scan(call, outer);
  const Graph& body = body_of(node);
  const size_t states = states_of(node);
  const size_t scanned = body.inputs.size() - states;
  const Ints axes = settings_for(node, "scan_input_axes", scanned);
  const Ints reads_back = settings_for(node, "scan_input_directions", scanned);
  const int64_t steps = common_size(call, states, axes);
  LoopBody loop(node, outer);
  NetworkBuilder& net = loop.net();
  Values arguments;
  while (arguments.size() < states) arguments.push_back(loop.input());
  for (size_t i = 0; i < scanned; ++i) {
    const Value position = reads_back[i] != 0
                               ? net.step("Sub", {net.integer(steps - 1), loop.iteration()})
                               : loop.iteration();
    arguments.push_back(
        net.step("Gather", {loop.operand(states + i), position}, with_axis(axes[i])));
  }
  loop.call(arguments);
  for (const Port& port : body.outputs) loop.output(port);
  Values results =
      loop.repeat(outer.integer(steps),
                  {node.inputs.begin(), node.inputs.begin() + static_cast<int64_t>(states)});
  const Ints places = settings_for(node, "scan_output_axes", results.size() - states);
  const Ints writes_back = settings_for(node, "scan_output_directions", places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    Value& result = results[states + i];
    if (writes_back[i] != 0) {
      result = outer.step("Slice", {result, outer.integers({-1}), outer.integers({-steps - 1}),
                                    outer.integers({0}), outer.integers({-1})});
    }
    if (places[i] != 0) result = outer.step("ferry.MoveFirstAxis", {result}, with_axis(places[i]));
  }
  return results;
}

// This waits for the rank of what a body gives, which is not known as the Loop is written.
Values move_first_axis(const Call& call, Expansion& net) {
  const size_t axis = resolve_axis(call.node.integer("axis"), call.inputs[0].rank());
  Ints order = first_axes(call.shape(0).size());
  std::rotate(order.begin(), order.begin() + 1, order.begin() + static_cast<int64_t>(axis) + 1);
  return {net.transpose(net.operand(0), order)};
}

std::string check_scan(const Node& node) {
  require_inputs_from(node, first_operand(node));
  const Graph& body = body_of(node);
  const int64_t scanned = node.integer("num_scan_inputs");
  if (body.inputs.size() + first_operand(node) != node.inputs.size() || scanned < 1 ||
      scanned > static_cast<int64_t>(body.inputs.size()) ||
      body.outputs.size() < std::max(states_of(node), node.outputs.size()))
    fail(ErrorKind::format, {"Its body has the wrong number of inputs or outputs."});
  for (const auto& [name, value] : node.attributes) {
    if (node.opset < 9 ? starts_with(name, "scan_") : name == "directions")
      return cat({"the attribute ", quote(name), " in opset ", node.opset});
  }
  return "";
}

Data map_sequences(const Node& node, const Data& inputs, Arranger& arranger) {
  const size_t length = items_in(inputs[0]).size();
  Graph graph;
  NetworkBuilder outer(graph, kNewestOpset);
  outer.begin_part(node.shown_name());
  LoopBody loop(node, outer);
  Values arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Value& argument = arguments.emplace_back(loop.operand(i));
    if (!inputs[i].sequence) continue;
    if (items_in(inputs[i]).size() != length) misfit({"Its sequences differ in length."});
    argument = loop.net().step("SequenceAt", {argument, loop.iteration()});
  }
  loop.call(arguments);
  for (const Port& port : body_of(node).outputs)
    loop.output({loop.net().step("SequenceInsert", {loop.input(), port.name}), port.dtype, {}});
  const Values empty(body_of(node).outputs.size(), outer.step("SequenceEmpty", {}));
  for (const Value& result : loop.repeat(outer.integer(static_cast<int64_t>(length)), empty))
    graph.outputs.push_back({result, DType::f32, std::nullopt});
  arranger.replace_by(std::move(graph));
  return {};
}

std::string check_map(const Node& node) {
  const Graph& body = body_of(node);
  if (body.inputs.size() != node.inputs.size() || body.outputs.size() < node.outputs.size())
    fail(ErrorKind::format, {"Its body has the wrong number of inputs or outputs."});
  return "";
}

}  // namespace

void declare_scans(Table& table) {
  table.push_back(expanded("Scan", 8, {0, kAnyWithGaps, kAnyNumber},
                           "body directions num_scan_inputs scan_input_axes scan_input_directions "
                           "scan_output_axes scan_output_directions",
                           expand_scan));
  table.back().limitation = check_scan;
  table.back().takes_strings = true;
  table.push_back(expanded("ferry.MoveFirstAxis", 1, {1, 1}, "axis", move_first_axis));
  table.back().takes_strings = true;
  table.push_back(arranging("SequenceMap", 17, {1, kAnyNumber, kAnyNumber}, "body", map_sequences));
  table.back().limitation = check_map;
}

}  // namespace ferry::ops::control
