// A loop's body is first walked once, on values that stand for any iteration. If that shows its
// shapes to stay the same, the loop becomes one operation. Otherwise the walk is undone.
#include <algorithm>

#include "core/limits.h"
#include "passes/specializing/bodies.h"
#include "passes/specializing/specializer.h"

namespace ferry::passes::specializing {
namespace {

// Exporters hand a loop its weights as carried values, which must stay constants to be packed.
bool is_handed_on(const Graph& body, size_t carried) {
  const std::string* name = &body.outputs[1 + carried].name;
  for (auto node = body.nodes.rbegin(); node != body.nodes.rend(); ++node) {
    if (node->outputs[0] == *name && passes_on(*node)) name = node->inputs.data();
  }
  return *name == body.inputs[2 + carried].name;
}

void require_alike(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) throw ops::Irregularity{};
}

}  // namespace

Specializer::Mark Specializer::mark() const {
  return {scopes_.size(),          program_.values.size(),     program_.operations.size(),
          program_.history.size(), program_.expansions.size(), program_.folded_bytes};
}

void Specializer::undo(const Mark& start) {
  scopes_.resize(start.scopes);
  program_.values.resize(start.values);
  program_.operations.resize(start.operations);
  program_.history.resize(start.history);
  program_.expansions.resize(start.expansions);
  program_.folded_bytes = start.folded_bytes;
}

// A fault that is real will show again in the iteration that has it.
bool Specializer::attempt(const std::function<void()>& trial) {
  const Mark start = mark();
  std::optional<Stop> stop;
  bool succeeded = false;
  ++trials_;
  try {
    trial();
    succeeded = true;
  } catch (const Stop& cause) {
    // What comes from outside the loop can be computed first.
    if (cause.needed != kNoValue && cause.needed < static_cast<ValueId>(start.values)) stop = cause;
  } catch (const ops::Irregularity&) {
    succeeded = false;
  } catch (const Error&) {
    succeeded = false;
  }
  --trials_;
  if (!succeeded) undo(start);
  if (stop) throw Stop(*stop);
  return succeeded;
}

Data Specializer::walk(const Graph& inner, const Data& arguments) {
  enter(inner, arguments);
  for (const size_t depth = scopes_.size();
       scopes_.size() > depth || !scopes_.back().is_finished();)
    advance();
  return leave();
}

// A carried sequence may only grow at its end. What it gains is gathered.
Specializer::Sketch Specializer::sketch(const Graph& body, const Data& carried) {
  const size_t gathered = scopes_.back().loop.value().gathered.size();
  Data arguments = body_arguments(body, std::nullopt, carried);
  Sketch made{{{}, {arguments[0].tensor}, {}}, kNoValue, {}, {}};
  for (size_t i = 0; i < carried.size(); ++i) {
    Datum& argument = arguments[2 + i];
    if (is_handed_on(body, i) || argument.is_absent()) continue;
    argument = argument.sequence ? ops::sequence_of({}, ++hidden_starts_)
                                 : Datum{add_placeholder(program_.tensor(argument.tensor).type())};
    if (argument.sequence) continue;
    made.varying.push_back(i);
    made.body.parameters.push_back(argument.tensor);
  }
  const Data results = walk(body, arguments);
  made.goes_on = ops::tensor_in(results[0]);
  if (program_.tensor(made.goes_on).count() != 1) throw ops::Irregularity{};
  ValueIds& ids = made.body.results;
  for (const size_t i : made.varying) {
    ids.push_back(ops::tensor_in(results[1 + i]));
    require_alike(program_.tensor(ids.back()), program_.tensor(carried[i].tensor));
  }
  for (size_t i = 0; i < gathered; ++i)
    ids.push_back(ops::tensor_in(results[1 + carried.size() + i]));
  for (size_t i = 0; i < carried.size(); ++i) {
    const Datum& argument = arguments[2 + i];
    if (argument.tensor != kNoValue || results[1 + i] == argument) continue;
    const ops::Sequence& grown = ops::sequence_in(results[1 + i]);
    if (grown.hidden_start != ops::sequence_in(argument).hidden_start) throw ops::Irregularity{};
    ids.insert(ids.end(), grown.items.begin(), grown.items.end());
    made.appended.insert(made.appended.end(), grown.items.size(), i);
  }
  return made;
}

void Specializer::nest_loop(const Node& node) {
  const Mark start = mark();
  Loop loop = scopes_.back().loop.value();
  Sketch made = sketch(*node.attribute("body", Attribute::Type::graph).graph, loop.carried);
  Nest nest{{made.body}, start.history, loop.done, loop.most - loop.done, made.varying.size()};
  ValueIds initial;
  for (const size_t i : made.varying) initial.push_back(loop.carried[i].tensor);
  const auto count = foresee_count(program_, start.operations, nest, initial, made.goes_on);
  nest.most = count.value_or(nest.most);

  ops::Types types;
  int64_t elements = 0;  // that one iteration gathers
  for (const ValueId id : made.body.results) {
    types.push_back(program_.tensor(id).type());
    if (types.size() > nest.carried) elements += std::max<int64_t>(program_.tensor(id).count(), 1);
  }
  nest.is_tested = !count || (elements > 0 && nest.most > limits::kElements / elements);
  // Room for what an untold number of iterations gather is doubled each time that it runs out.
  constexpr int64_t kFirstElements = 1 << 16;
  if (nest.is_tested && elements > 0)
    nest.most = std::min(nest.most, std::max(loop.done, ceil_div(kFirstElements, elements)));
  for (size_t i = nest.carried; i < types.size(); ++i)
    types[i].shape.insert(types[i].shape.begin(), nest.most);
  if (nest.is_tested) {
    nest.bodies[0].results.push_back(made.goes_on);
    types.insert(types.end(), {{DType::i64, {}}, program_.tensor(made.goes_on).type()});
  }
  ValueIds captured;
  extract_body(program_, start.operations, nest.bodies[0], true, captured);
  const int64_t most = nest.most;
  const bool is_tested = nest.is_tested;
  const ValueIds outputs = add_nest(node, std::move(nest), initial, captured, types);

  auto output = outputs.begin();
  for (const size_t i : made.varying) loop.carried[i] = {*output++};
  loop.stacks.assign(output, outputs.end() - (is_tested ? 2 : 0));
  loop.appended = std::move(made.appended);
  const bool waits = is_tested && elements > 0;
  loop.ran = waits ? outputs.end()[-2] : integer(most);
  loop.goes_on = waits ? outputs.back() : integer(0);
  scopes_.back().loop = std::move(loop);
}

// Outside a loop, the program stops instead, and only the branch that is taken is planned.
void Specializer::nest_branch(const Node& node, ValueId condition) {
  if (program_.tensor(condition).count() != 1) throw ops::Irregularity{};
  Nest nest{{}, program_.history.size()};
  ValueIds captured;
  for (const char* name : {"then_branch", "else_branch"}) {
    const size_t first_operation = program_.operations.size();
    const Data results = walk(*node.attribute(name, Attribute::Type::graph).graph, {});
    Body& body = nest.bodies.emplace_back();
    for (size_t i = 0; i < node.outputs.size(); ++i)
      body.results.push_back(ops::tensor_in(results[i]));
    extract_body(program_, first_operation, body, false, captured);
  }
  ops::Types types;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Tensor& result = program_.tensor(nest.bodies[0].results[i]);
    require_alike(result, program_.tensor(nest.bodies[1].results[i]));
    types.push_back(result.type());
  }
  Data outputs;
  for (const ValueId id : add_nest(node, std::move(nest), {condition}, captured, types))
    outputs.push_back({id});
  finish_node(outputs);
}

ValueIds Specializer::add_nest(const Node& node, Nest nest, ValueIds inputs,
                               const ValueIds& captured, const ops::Types& types) {
  Operation operation{&node, {}, std::move(inputs), {}, std::make_shared<Nest>(std::move(nest))};
  for (const TensorType& type : types) operation.outputs.push_back(add_placeholder(type));
  // What is captured depends on what was folded, which differs from one batch to another.
  program_.history.push_back(operation);
  operation.label = node.label();
  operation.inputs.insert(operation.inputs.end(), captured.begin(), captured.end());
  return program_.operations.emplace_back(std::move(operation)).outputs;
}

}  // namespace ferry::passes::specializing
