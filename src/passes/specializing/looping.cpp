// A loop that cannot be one operation has its iterations written into the program, one by one. The
// program stops when it has a share of them, so no plan grows with the length of a loop.
#include <algorithm>

#include "passes/specializing/specializer.h"

namespace ferry::passes::specializing {
namespace {

constexpr int64_t kMostNodesInLoops = 8192;
constexpr int64_t kMostFoldedInLoops = 32 << 20;
constexpr int64_t kMostCarried = int64_t{1} << 34;

}  // namespace

// Whether the walk is within a single iteration, and not one that stands for all.
bool Specializer::is_looping() const {
  const auto loops = std::count_if(scopes_.begin(), scopes_.end(),
                                   [](const Scope& scope) { return scope.loop.has_value(); });
  return loops > trials_;
}

// The loop's node is visited again after each iteration, or each operation that stands for many.
void Specializer::repeat(const Node& node) {
  const Graph& body = *node.attribute("body", Attribute::Type::graph).graph;
  if (!scopes_.back().loop) scopes_.back().loop = begin_loop(node);
  Loop& loop = *scopes_.back().loop;
  if (loop.ran != kNoValue) take_stacks(loop, known(loop.ran).to_ints()[0]);
  if (loop.done >= loop.most || !is_true(loop.goes_on)) return end_loop(body, Loop(loop));
  if (may_nest_ && loop.nestings_left > 0) {
    if (attempt([&] { nest_loop(node); })) return;
    // A trial may have moved the scopes.
    --scopes_.back().loop->nestings_left;
  }
  const Loop& current = *scopes_.back().loop;
  // A state that keeps growing is then refused for the memory that it needs.
  const auto is_vast = [&](const Datum& datum) {
    return datum.tensor != kNoValue && program_.tensor(datum.tensor).count() > kMostCarried &&
           !program_.tensor(datum.tensor).has_data() && !is_computed(datum.tensor);
  };
  if (nodes_in_loops_ > (may_nest_ ? kMostNodesInLoops : kMostNodesUnnested) ||
      folded_in_loops_ > kMostFoldedInLoops ||
      std::any_of(current.carried.begin(), current.carried.end(), is_vast))
    throw Stop{kNoValue};
  enter(body, body_arguments(body, current.done, current.carried));
}

// As in ONNX Runtime, the body's condition counts even if the node has none to begin with.
Loop Specializer::begin_loop(const Node& node) {
  const Graph& body = *node.attribute("body", Attribute::Type::graph).graph;
  Data inputs = find_inputs(node);
  inputs.resize(body.inputs.size());
  Loop loop;
  loop.most = INT64_MAX;
  if (!inputs[0].is_absent()) {
    const ValueId count = ops::tensor_in(inputs[0]);
    if (program_.tensor(count).count() != 1) ops::misfit({"Its count must be a single number."});
    loop.most = known(count).to_ints()[0];
  }
  loop.goes_on = inputs[1].is_absent() ? integer(1) : ops::tensor_in(inputs[1]);
  loop.carried.assign(inputs.begin() + 2, inputs.end());
  // What the node does not list is not gathered.
  loop.gathered.resize(node.outputs.size() - std::min(node.outputs.size(), loop.carried.size()));
  return loop;
}

// With no `iteration`, its number is left to the run.
Data Specializer::body_arguments(const Graph& body, std::optional<int64_t> iteration,
                                 const Data& carried) {
  const auto shape_for = [&](size_t i) {
    const std::optional<Shape>& declared = body.inputs[i].shape;
    return declared && declared->size() == 1 ? Shape{1} : Shape{};
  };
  Data arguments{{iteration ? add_value(Tensor::of_ints({*iteration}).reshaped(shape_for(0)))
                            : add_placeholder({DType::i64, shape_for(0)})},
                 {add_value(Tensor::of_reals(DType::boolean, shape_for(1), {1}))}};
  arguments.insert(arguments.end(), carried.begin(), carried.end());
  return arguments;
}

void Specializer::end_iteration(Loop& loop, const Data& results) {
  auto result = results.begin();
  loop.goes_on = ops::tensor_in(*result++);
  for (Datum& datum : loop.carried) datum = *result++;
  for (ValueIds& pieces : loop.gathered) gather(pieces, stack({ops::tensor_in(*result++)}, 0));
  ++loop.done;
}

// Pieces of one length are joined as they pile up, so that there are always few.
void Specializer::gather(ValueIds& pieces, ValueId piece) {
  constexpr int kJoined = 32;
  const auto length_of = [&](ValueId id) { return program_.tensor(id).shape()[0]; };
  pieces.push_back(piece);
  while (pieces.size() >= kJoined &&
         length_of(pieces.end()[-kJoined]) == length_of(pieces.back())) {
    const ValueId joined = concatenate({pieces.end() - kJoined, pieces.end()}, 0);
    pieces.resize(pieces.size() - kJoined);
    pieces.push_back(joined);
  }
}

void Specializer::take_stacks(Loop& loop, int64_t iterations) {
  for (ValueId& whole : loop.stacks) {
    if (program_.tensor(whole).shape()[0] > iterations) whole = slice(whole, 0, 0, iterations);
  }
  auto next = loop.stacks.begin();
  for (ValueIds& pieces : loop.gathered) gather(pieces, *next++);
  for (auto run = loop.appended.begin(); run != loop.appended.end();) {
    // An iteration may add several items to one sequence.
    const size_t place = *run;
    std::vector<ValueIds> columns;
    for (; run != loop.appended.end() && *run == place; ++run)
      columns.push_back(unstack(*next++, 0));
    ops::Sequence sequence = *loop.carried[place].sequence;
    for (int64_t i = 0; i < iterations; ++i) {
      for (const ValueIds& column : columns) sequence.items.push_back(column[i]);
    }
    loop.carried[place] = ops::sequence_of(std::move(sequence.items), sequence.hidden_start);
  }
  loop.done += iterations;
  loop.ran = kNoValue;
  loop.stacks.clear();
}

void Specializer::end_loop(const Graph& body, const Loop& loop) {
  Data outputs = loop.carried;
  if (loop.done > 0) {
    for (const ValueIds& pieces : loop.gathered)
      outputs.push_back({pieces.size() == 1 ? pieces[0] : concatenate(pieces, 0)});
    return finish_node(outputs);
  }
  // Nothing was gathered. Its shape is what the body would give, or else what it declares.
  ops::Types types;
  for (size_t i = 0; i < loop.gathered.size(); ++i) {
    const Port& port = body.outputs[1 + loop.carried.size() + i];
    Shape& shape = types.emplace_back(TensorType{port.dtype, port.shape.value_or(Shape{})}).shape;
    std::replace(shape.begin(), shape.end(), kOpenSize, int64_t{0});
  }
  const Mark start = mark();
  const auto learn_types = [&] {
    const Data results = walk(body, body_arguments(body, std::nullopt, loop.carried));
    for (size_t i = 0; i < types.size(); ++i)
      types[i] = program_.tensor(ops::tensor_in(results[1 + loop.carried.size() + i])).type();
  };
  if (!types.empty() && attempt(learn_types)) undo(start);
  for (TensorType& type : types) {
    type.shape.insert(type.shape.begin(), 0);
    outputs.push_back({add_value(Tensor(type.dtype, type.shape))});
  }
  finish_node(outputs);
}

}  // namespace ferry::passes::specializing
