#include "passes/specializing/bodies.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/progress.h"
#include "passes/specializing/specializer.h"

namespace ferry::passes::specializing {
namespace {

bool is_repeatable(const Operation& operation) {
  const auto is_random = ops::operator_of(*operation.node).is_random;
  return !operation.nest && (is_random == nullptr || !is_random(*operation.node));
}

bool has_any(const std::set<ValueId>& set, const ValueIds& ids) {
  return std::any_of(ids.begin(), ids.end(), [&](ValueId id) { return set.count(id) > 0; });
}

// The part of a body that decides whether its loop goes on, run on the reference kernels.
class Counter {
 public:
  Counter(const Program& program, const Body& body) : program_(program), body_(body) {}

  // False if the condition needs anything but small constants.
  bool begin(size_t first_operation, const ValueIds& initial, ValueId goes_on) {
    std::set<ValueId> needed{goes_on};
    for (size_t before = 0; before != needed.size();) {
      before = needed.size();
      operations_.clear();
      for (size_t i = program_.operations.size(); i-- > first_operation;) {
        const Operation& operation = program_.operations[i];
        if (!has_any(needed, operation.outputs)) continue;
        operations_.push_back(&operation);
        needed.insert(operation.inputs.begin(), operation.inputs.end());
      }
      for (size_t i = 0; i < initial.size(); ++i) {
        if (needed.count(body_.parameters[1 + i]) > 0) needed.insert(body_.results[i]);
      }
    }
    std::reverse(operations_.begin(), operations_.end());
    return allocate(needed, initial);
  }

  const Tensor& run(int64_t iteration, ValueId wanted) {
    values_[body_.parameters[0]].assign(Tensor::of_ints({iteration}));
    for (const Step& step : steps_) ops::evaluate(step.call, step.types, step.outputs);
    return values_[wanted];
  }

  // Through copies, since one may take another's value.
  void carry() {
    for (const auto& [i, copy] : carried_) copy.assign(values_[body_.results[i]]);
    for (const auto& [i, copy] : carried_) values_[body_.parameters[1 + i]].assign(copy);
  }

 private:
  struct Step {
    ops::Call call;
    ops::Types types;
    ops::Outputs outputs;
  };

  const Tensor& make(ValueId id) {
    return values_[id] = Tensor(program_.stored_type(id), program_.tensor(id).shape());
  }

  bool allocate(std::set<ValueId> needed, const ValueIds& initial) {
    constexpr int64_t kMostElements = 1024;
    needed.erase(kNoValue);
    for (const Operation* operation : operations_) {
      if (!is_repeatable(*operation)) return false;
      needed.insert(operation->outputs.begin(), operation->outputs.end());
    }
    for (const ValueId id : needed) {
      if (program_.tensor(id).count() > kMostElements) return false;
      if (program_.tensor(id).has_data()) values_[id] = program_.tensor(id);
    }
    make(body_.parameters[0]);
    for (size_t i = 0; i < initial.size(); ++i) {
      const ValueId id = body_.parameters[1 + i];
      if (needed.count(id) == 0 || !program_.tensor(initial[i]).has_data()) continue;
      make(id).assign(program_.tensor(initial[i]));
      carried_.emplace_back(i, Tensor(program_.stored_type(id), program_.tensor(id).shape()));
    }
    for (const Operation* operation : operations_) {
      Step step{program_.call(*operation), program_.output_types(*operation), {}};
      for (size_t i = 0; i < operation->inputs.size(); ++i) {
        if (step.call.has(i)) step.call.inputs[i] = values_[operation->inputs[i]];
      }
      for (const ValueId id : operation->outputs) step.outputs.push_back(make(id));
      steps_.push_back(std::move(step));
    }
    return std::all_of(needed.begin(), needed.end(),
                       [&](ValueId id) { return values_[id].has_data(); });
  }

  const Program& program_;
  const Body& body_;
  std::vector<const Operation*> operations_;
  std::map<ValueId, Tensor> values_;
  std::vector<Step> steps_;
  std::vector<std::pair<size_t, Tensor>> carried_;
};

// Takes the body's operations out of the program, and drops those that no result needs.
std::vector<Operation> take_operations(Program& outer, size_t first, const Body& body,
                                       bool surely_runs) {
  const auto start = outer.operations.begin() + static_cast<int64_t>(first);
  std::vector<Operation> all(std::make_move_iterator(start),
                             std::make_move_iterator(outer.operations.end()));
  outer.operations.erase(start, outer.operations.end());
  std::set<ValueId> inner(body.parameters.begin(), body.parameters.end());
  std::vector<Operation> taken;
  for (Operation& operation : all) {
    const bool stays = !has_any(inner, operation.inputs) && is_repeatable(operation) &&
                       (surely_runs || !operation.may_fail);
    if (!stays) inner.insert(operation.outputs.begin(), operation.outputs.end());
    (stays ? outer.operations : taken).push_back(std::move(operation));
  }
  std::set<ValueId> needed(body.results.begin(), body.results.end());
  std::vector<Operation> kept;
  for (auto operation = taken.rbegin(); operation != taken.rend(); ++operation) {
    if (!has_any(needed, operation->outputs)) continue;
    needed.insert(operation->inputs.begin(), operation->inputs.end());
    kept.push_back(std::move(*operation));
  }
  std::reverse(kept.begin(), kept.end());
  return kept;
}

}  // namespace

std::optional<int64_t> foresee_count(const Program& outer, size_t first_operation, const Nest& nest,
                                     const ValueIds& initial, ValueId goes_on) {
  const Tensor& condition = outer.tensor(goes_on);
  if (condition.has_data()) return condition.to_reals()[0] != 0 ? nest.most : 1;
  Counter counter(outer, nest.bodies[0]);
  if (!counter.begin(first_operation, initial, goes_on)) return std::nullopt;
  // A longer loop is quicker to test as it runs.
  constexpr int64_t kMostForeseen = 1 << 14;
  for (int64_t count = 1; count <= kMostForeseen; ++count, progress::beat()) {
    if (count == nest.most || counter.run(nest.first + count - 1, goes_on).to_reals()[0] == 0)
      return count;
    counter.carry();
  }
  return std::nullopt;
}

void extract_body(Program& outer, size_t first_operation, Body& body, bool surely_runs,
                  ValueIds& captured) {
  Program& program = body.program;
  program.precision = outer.precision;
  program.operations = take_operations(outer, first_operation, body, surely_runs);
  std::map<ValueId, ValueId> own{{kNoValue, kNoValue}};
  const auto define = [&](ValueId id) {
    program.values.push_back({outer.tensor(id), outer.stored_type(id)});
    return own[id] = static_cast<ValueId>(program.values.size() - 1);
  };
  const auto read = [&](ValueId id) {
    if (own.count(id) > 0) return own[id];
    if (outer.tensor(id).has_data()) return define(id);
    captured.push_back(id);
    return program.inputs.emplace_back(define(id));
  };
  for (const ValueId id : body.parameters) program.inputs.push_back(define(id));
  for (Operation& operation : program.operations) {
    for (ValueId& id : operation.inputs) id = read(id);
    for (ValueId& id : operation.outputs) id = define(id);
  }
  for (const ValueId id : body.results) program.outputs.push_back(read(id));
  keep_what_is_needed(program);
}

}  // namespace ferry::passes::specializing
