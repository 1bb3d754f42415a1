#include "passes/row_proof.h"

#include <algorithm>
#include <cstring>

#include "passes/nest.h"
#include "passes/row_facts.h"
#include "passes/stopping.h"

namespace ferry::passes {
namespace {

bool are_same_constant(const Tensor& a, const Tensor& b) {
  return a.has_data() && b.has_data() && a.shape() == b.shape() && a.dtype() == b.dtype() &&
         (a.data() == b.data() || std::memcmp(a.data(), b.data(), a.bytes()) == 0);
}

bool is_among(const Ints& list, int64_t value) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

// Two programs that took the same branches number their values alike.
class RowTracer {
 public:
  RowTracer(const Batched& base, const Batched& twin, const std::vector<bool>& shared)
      : base_(base), twin_(twin), facts_(base.program.values.size()) {
    for (size_t i = 0; i < shared.size(); ++i)
      facts_[base.program.inputs[i]].tie = shared[i] ? Tie::shared : Tie::rows;
    // An expansion may write the number of examples into a constant.
    for (ValueId id = 0; id < static_cast<ValueId>(facts_.size()); ++id) {
      const Tensor& tensor = base.program.tensor(id);
      if (tensor.has_data() && !are_same_constant(tensor, twin.program.tensor(id)))
        facts_[id].tie = Tie::counted;
    }
    trace(0, base.program.history.size());
  }

  const Fact& fact(ValueId id) const { return facts_[id]; }

 private:
  const Shape& shape(ValueId id) const { return base_.program.tensor(id).shape(); }
  const Shape& twin_shape(ValueId id) const { return twin_.program.tensor(id).shape(); }

  void trace(size_t first, size_t last) {
    for (size_t i = first; i < last; ++i) {
      const Operation& operation = base_.program.history[i];
      operation.nest ? visit_nest(operation, i) : visit(operation);
    }
  }

  void visit_nest(const Operation& operation, size_t place) {
    const auto retrace = [&] {
      if (--passes_left_ < 0) return false;
      trace(operation.nest->history_start, place);
      return true;
    };
    const int64_t fixed_batch = base_.batch == twin_.batch ? base_.batch : 0;
    const std::vector<Fact> facts =
        trace_nest(base_.program, operation, fixed_batch, facts_, retrace);
    for (size_t i = 0; i < facts.size(); ++i) note(operation, i, facts[i]);
  }

  void note(const Operation& operation, size_t output, const Fact& fact) {
    const ValueId id = operation.outputs[output];
    facts_[id] = suits_shapes(fact, id) ? fact : blame(Tie::unknown, *operation.node);
  }

  void visit(const Operation& operation) {
    for (size_t i = 0; i < operation.outputs.size(); ++i) {
      const ValueId id = operation.outputs[i];
      // Such as the other sizes that Shape gives with the batch.
      if (are_same_constant(base_.program.tensor(id), twin_.program.tensor(id))) continue;
      note(operation, i, follow(operation, i));
    }
  }

  // The axis of examples must grow with the batch, and no other may.
  bool suits_shapes(const Fact& fact, ValueId id) const {
    if (fact.tie != Tie::rows) return fact.tie != Tie::shared || shape(id) == twin_shape(id);
    Shape expected = shape(id);
    int64_t& size = expected[fact.place.axis];
    if (size == 0 || size % (fact.place.run * base_.batch) != 0) return false;
    size = size / base_.batch * twin_.batch;
    return expected == twin_shape(id);
  }

  Fact follow(const Operation& operation, size_t output) const {
    const Node& node = *operation.node;
    const ops::Operator& op = ops::operator_of(node);
    if (op.kind == ops::Kind::describes) return blame(Tie::counted, node);
    if (op.kind == ops::Kind::views) return reshape(operation);
    const ops::Call call = base_.program.call(operation);
    ops::Carriage carriage =
        op.carry ? op.carry(call, shape(operation.outputs[0]).size()) : ops::Carriage{};
    carriage.inputs.resize(operation.inputs.size());
    carriage.outputs.resize(operation.outputs.size());
    std::vector<Fact> inputs(operation.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      carriage.inputs[i].resize(call.has(i) ? call.shape(i).size() : 0, ops::kUnknown);
      if (call.has(i) && !is_among(carriage.sizing, static_cast<int64_t>(i)))
        inputs[i] = facts_[operation.inputs[i]];
    }
    // Indices that were worked out over the whole batch may still pick each example's own part.
    if (!carriage.indexed.empty() && inputs[1].tie == Tie::mixed) inputs[1].tie = Tie::unknown;
    for (const Tie tie : {Tie::mixed, Tie::unknown}) {
      if (const Fact* found = first_with(inputs, tie)) return *found;
    }
    if (is_among(carriage.noise, static_cast<int64_t>(output))) return {};
    Fact result = first_with(inputs, Tie::rows) != nullptr
                      ? carry_rows(operation, carriage, output, inputs)
                      : repeat(call, carriage, output, operation.outputs[output]);
    if (result.tie == Tie::mixed || result.tie == Tie::unknown) return result;
    return with_counting(call, carriage.arithmetic, inputs, result);
  }

  static const Fact* first_with(const std::vector<Fact>& facts, Tie tie) {
    const auto found =
        std::find_if(facts.begin(), facts.end(), [tie](const Fact& one) { return one.tie == tie; });
    return found == facts.end() ? nullptr : &*found;
  }

  // The elements stay in order, so the examples stay as many elements apart.
  Fact reshape(const Operation& operation) const {
    Fact fact = facts_[operation.inputs[0]];
    if (fact.tie != Tie::rows) return fact;
    const Shape& from = shape(operation.inputs[0]);
    const Shape& to = shape(operation.outputs[0]);
    const int64_t apart = fact.place.run * size_between(from, fact.place.axis + 1, from.size());
    for (size_t axis = 0; axis < to.size() && apart > 0 && fact.indices.size() < 2; ++axis) {
      const int64_t inner = size_between(to, axis + 1, to.size());
      if (inner == 0 || apart % inner != 0 || to[axis] % (apart / inner * base_.batch) != 0)
        continue;
      fact.place = {static_cast<int64_t>(axis), apart / inner};
      return fact;
    }
    return blame(Tie::unknown, *operation.node);
  }

  // With no examples among the inputs, an output gets some by being repeated for each.
  Fact repeat(const ops::Call& call, const ops::Carriage& carriage, size_t output,
              ValueId id) const {
    const Ints& labels = carriage.outputs[output];
    for (size_t axis = 0; axis < std::min(labels.size(), twin_shape(id).size()); ++axis) {
      const int64_t run = shape(id)[axis] / base_.batch;
      if (labels[axis] != ops::kRepeated || run == 0 || shape(id)[axis] == twin_shape(id)[axis])
        continue;
      const bool counts = carriage.arithmetic == ops::Arithmetic::range;
      return {Tie::rows,
              {static_cast<int64_t>(axis), run},
              counts ? indices_of_range(call, run) : RowIndices{}};
    }
    return {};
  }

  // Gather and its kin may pick along the axis of examples, if each example picks its own. Those
  // indices are then spent.
  static bool picks_own(const Ints& indexed, const Fact& table, Fact& index) {
    if (index.indices.size() != indexed.size()) return false;
    for (size_t i = 0; i < indexed.size(); ++i) {
      const RowIndex& column = index.indices[i];
      if (indexed[i] == table.place.axis ? !column.keeps_to_example(table.place.run)
                                         : column.step != 0)
        return false;
    }
    index.indices.clear();
    return true;
  }

  Fact carry_rows(const Operation& operation, const ops::Carriage& carriage, size_t output,
                  std::vector<Fact>& inputs) const {
    const Node& node = *operation.node;
    const auto labelled = [&](size_t i) {
      return Place{carriage.inputs[i][inputs[i].place.axis], inputs[i].place.run};
    };
    const bool picks_rows =
        inputs[0].tie == Tie::rows && is_among(carriage.indexed, inputs[0].place.axis);
    if (picks_rows && !picks_own(carriage.indexed, inputs[0], inputs[1]))
      return blame(Tie::unknown, node);
    std::vector<size_t> holders;
    for (size_t i = picks_rows ? 1 : 0; i < inputs.size(); ++i) {
      if (inputs[i].tie != Tie::rows) continue;
      if (labelled(i).axis == ops::kCombined) return blame(Tie::mixed, node);
      holders.push_back(i);
    }
    const Place lead = labelled(holders[0]);
    const int64_t size = shape(operation.inputs[holders[0]])[inputs[holders[0]].place.axis];
    for (const size_t i : holders) {
      if (lead.axis < 0 || labelled(i).axis != lead.axis || labelled(i).run != lead.run)
        return blame(Tie::unknown, node);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      for (size_t axis = 0; axis < carriage.inputs[i].size(); ++axis) {
        if (carriage.inputs[i][axis] != lead.axis) continue;
        const Place place{static_cast<int64_t>(axis), lead.run};
        const Tie tie = line_up(operation.inputs[i], inputs[i], place, size);
        if (tie != Tie::rows) return blame(tie, node, true);
      }
    }
    const Ints& labels = carriage.outputs[output];
    for (const Place& place : {lead, picks_rows ? labelled(0) : lead}) {
      const auto found = std::find(labels.begin(), labels.end(), place.axis);
      if (found != labels.end()) return {Tie::rows, {found - labels.begin(), place.run}};
    }
    return blame(Tie::unknown, node);
  }

  // For an input with an axis that is lined up with the examples, which have `size` positions.
  // Gives Tie::rows if it treats them all alike.
  Tie line_up(ValueId id, const Fact& fact, Place place, int64_t size) const {
    const int64_t own = shape(id)[place.axis];
    if (fact.tie == Tie::rows)
      return fact.place.axis == place.axis && own == size ? Tie::rows : Tie::unknown;
    if (fact.tie == Tie::counted || own == 1) return Tie::rows;
    const Tensor& constant = base_.program.tensor(id);
    if (own != size || twin_.batch != base_.batch || !constant.has_data()) return Tie::unknown;
    return is_alike_for_all(constant, place, base_.batch) ? Tie::rows : Tie::mixed;
  }

  // A count or a position is harmless until it meets an example's values, or is given out.
  static Fact with_counting(const ops::Call& call, ops::Arithmetic arithmetic,
                            const std::vector<Fact>& inputs, Fact result) {
    std::vector<RowIndices> indices;
    bool has_indices = false;
    bool has_values = false;
    for (const Fact& input : inputs) {
      has_indices |= !indices.emplace_back(input.indices).empty();
      has_values |= input.tie == Tie::rows && input.indices.empty();
    }
    if (first_with(inputs, Tie::counted) == nullptr) {
      if (!has_indices) return result;
      result.indices = carry_indices(call, arithmetic, indices);
      if (!result.indices.empty()) return result;
    }
    return blame(has_values ? Tie::mixed : Tie::counted, call.node, true);
  }

  const Batched& base_;
  const Batched& twin_;
  std::vector<Fact> facts_;
  int passes_left_ = 1 << 12;  // through bodies, which multiply as loops nest
};

Proof judge(const Fact& fact, const Node* maker) {
  const Node* cause = fact.cause != nullptr ? fact.cause : maker;
  const std::string layer = cause != nullptr ? cat({"Layer ", cause->label()}) : "The model";
  if (fact.tie == Tie::unknown)
    return {Proof::Verdict::unknown, layer + " may take one example's values for another's."};
  if (fact.tie == Tie::mixed && !fact.is_by_counting)
    return {Proof::Verdict::mixed, layer + " combines examples."};
  if (fact.tie == Tie::mixed || fact.tie == Tie::counted || !fact.indices.empty())
    return {Proof::Verdict::mixed, layer + " uses the number of examples, or their positions."};
  return {};
}

const Node* maker_of(const Program& program, ValueId id) {
  for (const Operation& operation : program.history) {
    if (std::count(operation.outputs.begin(), operation.outputs.end(), id) > 0)
      return operation.node;
  }
  return nullptr;
}

// What the rest of the graph does is not known, so even a mean may serve only to set a size.
Proof judge_staged(const Program& program, const RowTracer& tracer) {
  for (const ValueId id : program.outputs) {
    const Proof proof = judge(tracer.fact(id), maker_of(program, id));
    if (!proof.holds()) return {Proof::Verdict::unknown, proof.reason};
  }
  return {Proof::Verdict::unknown,
          cat({"What layer ", stopping_node(program).label(), " does depends on the data."})};
}

// An output must have its examples on the first axis, one after another.
Fact as_output(Fact fact, const Tensor& output, int64_t batch) {
  const Place place{0, output.shape()[0] / batch};
  if (fact.tie == Tie::rows && (fact.place.axis != 0 || fact.place.run != place.run))
    return {Tie::unknown};
  if (fact.tie != Tie::shared) return fact;
  if (!output.has_data()) return {Tie::unknown};
  return {is_alike_for_all(output, place, batch) ? Tie::rows : Tie::counted};
}

bool are_same_nest(const Nest& a, const Nest& b) {
  return a.most == b.most && a.is_tested == b.is_tested &&
         std::equal(a.bodies.begin(), a.bodies.end(), b.bodies.begin(), b.bodies.end(),
                    [](const Body& x, const Body& y) { return x.results == y.results; });
}

// Each program has its own copy of the nodes of an expansion.
bool are_same_step(const Operation& a, const Operation& b) {
  if (a.inputs != b.inputs ||
      (a.nest ? !b.nest || !are_same_nest(*a.nest, *b.nest) : b.nest != nullptr))
    return false;
  return a.node == b.node || (a.node->name == b.node->name && a.node->outputs == b.node->outputs &&
                              ops::is_one_of(*a.node, b.node->op));
}

}  // namespace

bool take_same_branches(const Program& a, const Program& b) {
  return a.values.size() == b.values.size() && a.outputs == b.outputs &&
         std::equal(a.history.begin(), a.history.end(), b.history.begin(), b.history.end(),
                    are_same_step);
}

Proof prove_rows(const Batched& base, const Batched& twin, const std::vector<bool>& shared) {
  const Program& program = base.program;
  if (!take_same_branches(program, twin.program))
    return {Proof::Verdict::unknown, "Which layers run depends on the number of examples."};
  const RowTracer tracer(base, twin, shared);
  if (program.rest) return judge_staged(program, tracer);
  Proof worst;
  for (const ValueId id : program.outputs) {
    const Fact fact = as_output(tracer.fact(id), program.tensor(id), base.batch);
    if (fact.tie == Tie::rows && fact.indices.empty()) continue;
    const Proof proof = judge(fact, maker_of(program, id));
    if (proof.verdict > worst.verdict) worst = proof;
  }
  if (worst.verdict == Proof::Verdict::mixed)
    worst.reason.insert(worst.reason.size() - 1, ", so answers would depend on the batch");
  return worst;
}

}  // namespace ferry::passes
