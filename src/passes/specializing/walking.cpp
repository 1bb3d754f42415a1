#include <algorithm>

#include "core/progress.h"
#include "ops/expansion.h"
#include "passes/folding.h"
#include "passes/specializing/specializer.h"
#include "passes/storage.h"

namespace ferry::passes::specializing {
namespace {

// A constant that a loop keeps enlarging must be left to a plan, whose memory is checked.
bool is_large_growth(const ops::Call& call, const ops::Types& types) {
  if (ops::operator_of(call.node).kind == ops::Kind::describes) return false;
  int64_t largest = 1 << 16;
  for (const Tensor& input : call.inputs) largest = std::max(largest, input.count());
  return element_count(types[0].shape) > largest;
}

}  // namespace

Specializer::Specializer(const Graph& graph, const std::vector<Shape>& input_shapes,
                         Precision precision) {
  program_.precision = precision;
  Data arguments;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    program_.inputs.push_back(add_placeholder({graph.inputs[i].dtype, input_shapes[i]}));
    arguments.push_back({program_.inputs.back()});
  }
  enter(graph, arguments);
}

Program Specializer::run() {
  try {
    while (scopes_.size() > 1 || !scopes_[0].is_finished()) advance();
    for (const Port& port : scopes_[0].graph->outputs) {
      program_.outputs.push_back(find(port.name).tensor);
      if (program_.outputs.back() == kNoValue)
        ops::misfit({"The output ", quote(port.name), " is a sequence, or absent."});
    }
  } catch (const Stop& stop) {
    stop_for(stop.needed);
  }
  keep_what_is_needed(program_);
  take_computed_inputs();
  return std::move(program_);
}

ValueId Specializer::add_value(Tensor value) {
  const DType stored = storage_type(value.dtype(), program_.precision);
  program_.values.push_back({std::move(value), stored});
  return static_cast<ValueId>(program_.values.size() - 1);
}

// Absent for an empty name.
Datum Specializer::find(const std::string& name) const {
  for (size_t depth = scopes_.size(); depth-- > 0 && !name.empty();) {
    const auto found = scopes_[depth].data.find(name);
    if (found != scopes_[depth].data.end()) return found->second;
  }
  return {};
}

Data Specializer::find_inputs(const Node& node) const {
  Data inputs;
  for (const std::string& name : node.inputs) inputs.push_back(find(name));
  return inputs;
}

bool Specializer::is_true(ValueId condition) {
  if (program_.tensor(condition).count() != 1)
    ops::misfit({"Its condition must be a single value."});
  return known(condition).to_reals()[0] != 0;
}

// Takes one step: it may enter a scope, leave one, or finish a node.
void Specializer::advance() {
  progress::beat();
  if (is_looping()) ++nodes_in_loops_;
  if (!scopes_.back().is_finished()) {
    const Node& node = scopes_.back().node();
    return in_layer(node.label(), [&] { visit(node); });
  }
  const Data results = leave();
  Scope& outer = scopes_.back();
  if (!outer.loop) return finish_node(results);
  in_layer(outer.node().label(), [&] { end_iteration(*outer.loop, results); });
}

void Specializer::visit(const Node& node) {
  const ops::Operator& op = ops::operator_of(node);
  if (op.kind == ops::Kind::repeats) return repeat(node);
  const Data inputs = find_inputs(node);
  if (op.kind == ops::Kind::branches) {
    const ValueId condition = ops::tensor_in(inputs[0]);
    if (trials_ > 0 && !program_.tensor(condition).has_data()) return nest_branch(node, condition);
    const char* branch = is_true(condition) ? "then_branch" : "else_branch";
    return enter(*node.attribute(branch, Attribute::Type::graph).graph);
  }
  if (op.kind == ops::Kind::arranges) {
    const size_t depth = scopes_.size();
    const Data outputs = op.arrange(node, inputs, *this);
    if (scopes_.size() == depth) finish_node(outputs);
    return;
  }
  if (passes_on(node) && inputs[0].tensor == kNoValue) return finish_node(inputs);
  visit_operator(node, inputs);
}

void Specializer::visit_operator(const Node& node, const Data& inputs) {
  Operation operation{&node, node.label(), {}, {}};
  for (size_t i = 0; i < inputs.size(); ++i)
    operation.inputs.push_back(node.inputs[i].empty() ? kNoValue : ops::tensor_in(inputs[i]));
  const ops::Call call = program_.call(operation);
  try {
    if (auto inner = ops::expand(call)) return enter_expansion(std::move(inner));
    Data outputs;
    for (const ValueId id : add(operation, call)) outputs.push_back({id});
    finish_node(outputs);
  } catch (const ops::NeedsData& lack) {
    // If that does not stop the program, the node is visited again.
    known(operation.inputs[lack.input]);
  }
}

ValueIds Specializer::add(Operation operation, const ops::Call& call) {
  const ops::Types types = ops::infer(call);
  const bool folds = ops::is_foldable(call) && !(is_looping() && is_large_growth(call, types));
  const std::optional<ops::Outputs> values = folds ? fold(call, types) : std::nullopt;
  const ops::Operator& op = ops::operator_of(call.node);
  const bool shares = op.kind == ops::Kind::views ||
                      (op.stored_output != nullptr && op.stored_output(call.node) != nullptr);
  for (size_t i = 0; i < types.size(); ++i) {
    operation.outputs.push_back(values ? add_value((*values)[i]) : add_placeholder(types[i]));
    const int64_t bytes = values && !shares ? (*values)[i].bytes() : 0;
    program_.folded_bytes += bytes;
    if (is_looping()) folded_in_loops_ += bytes;
  }
  if (!values) program_.operations.push_back(operation);
  program_.history.push_back({operation.node, {}, operation.inputs, operation.outputs});
  return operation.outputs;
}

ValueIds Specializer::apply(Step step) {
  const Node& owner = scopes_.back().node();
  const std::string name = cat({owner.shown_name(), "/", step.op});
  const auto holder = std::make_shared<Graph>();
  holder->nodes.push_back({name, step.op, 11, std::vector<std::string>(step.inputs.size(), "x"),
                           std::vector<std::string>(step.outputs), std::move(step.attributes)});
  holder->nodes[0].outputs[0] = name;
  program_.expansions.push_back(holder);
  const Operation operation{
      holder->nodes.data(), owner.label(), std::move(step.inputs), {}, nullptr, step.may_fail};
  progress::beat();
  return add(operation, program_.call(operation));
}

void Specializer::replace_by(Graph graph) {
  enter_expansion(std::make_shared<Graph>(std::move(graph)));
}

void Specializer::finish_node(const Data& outputs) {
  Scope& scope = scopes_.back();
  const Node& node = scope.node();
  for (size_t i = 0; i < node.outputs.size(); ++i) scope.data[node.outputs[i]] = outputs[i];
  scope.loop.reset();
  ++scope.next_node;
}

void Specializer::enter(const Graph& inner, const Data& arguments) {
  Scope& scope = scopes_.emplace_back(Scope{&inner});
  for (size_t i = 0; i < arguments.size(); ++i) scope.data[inner.inputs[i].name] = arguments[i];
  for (const auto& [name, weight] : inner.weights) scope.data[name] = {add_value(weight)};
}

void Specializer::enter_expansion(std::shared_ptr<const Graph> inner) {
  enter(*inner);
  program_.expansions.push_back(inner);
  scopes_.back().owner = std::move(inner);
}

Data Specializer::leave() {
  Data results;
  for (const Port& output : scopes_.back().graph->outputs) results.push_back(find(output.name));
  scopes_.pop_back();
  return results;
}

// An operation may have mattered only for its shape, or only to the branch that was not taken.
void keep_what_is_needed(Program& program) {
  std::vector<bool> needed(program.values.size(), false);
  for (const ValueId id : program.outputs) needed[id] = program.values[id].is_output = true;
  std::vector<Operation> kept;
  for (auto operation = program.operations.rbegin(); operation != program.operations.rend();
       ++operation) {
    if (std::none_of(operation->outputs.begin(), operation->outputs.end(),
                     [&](ValueId id) { return needed[id]; }))
      continue;
    for (const ValueId id : operation->inputs) {
      if (id != kNoValue) needed[id] = true;
    }
    kept.push_back(std::move(*operation));
  }
  program.operations.assign(std::make_move_iterator(kept.rbegin()),
                            std::make_move_iterator(kept.rend()));
  for (size_t i = 0; i < program.operations.size(); ++i) {
    for (const ValueId id : program.operations[i].inputs) {
      if (id != kNoValue) program.values[id].readers.push_back(i);
    }
  }
}

bool passes_on(const Node& node) {
  const ops::Operator& op = ops::operator_of(node);
  return op.kind == ops::Kind::views && op.changes_nothing != nullptr &&
         op.changes_nothing({node, std::vector<Tensor>(node.inputs.size())});
}

}  // namespace ferry::passes::specializing
