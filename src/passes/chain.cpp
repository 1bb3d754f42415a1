#include "passes/chain.h"

#include <algorithm>

namespace ferry::passes {
namespace {

class ChainWriter {
 public:
  explicit ChainWriter(const Shape& shape) { chain.shape = shape; }

  void add(const Operation& operation, const ops::Call& call, bool is_output) {
    int result = ops::restate(call, chain.instructions, [&](size_t i) {
      return instruction_for(operation.inputs[i], call.inputs[i]);
    });
    known_[operation.outputs[0]] = result;
    if (!is_output) return;
    const auto has_it = [&](const Chain::Output& output) { return output.instruction == result; };
    if (!chain.instructions.all[result].computes() ||
        std::any_of(chain.outputs.begin(), chain.outputs.end(), has_it))
      result = chain.instructions.apply(ops::Primitive::copy, result);
    chain.outputs.push_back({operation.outputs[0], result});
  }

  Chain chain;

 private:
  int instruction_for(ValueId id, const Tensor& value) {
    if (const auto found = known_.find(id); found != known_.end()) return found->second;
    if (value.has_data() && value.count() == 1)
      return known_[id] = chain.instructions.number(value.to_reals()[0]);
    chain.inputs.push_back(id);
    return known_[id] = chain.instructions.input(chain.inputs.size() - 1);
  }

  std::map<ValueId, int> known_;
};

}  // namespace

bool Chain::computes() const {
  return std::any_of(instructions.all.begin(), instructions.all.end(), [](const auto& each) {
    return each.kind == ops::Instruction::Kind::activation ||
           each.primitive != ops::Primitive::copy;
  });
}

bool is_chainable(const ops::Call& call) {
  return call.inputs.size() <= kMostChainOperands && ops::is_restatable(call);
}

Chain chain_of(const Operation& operation, const ops::Call& call, const Shape& shape) {
  ChainWriter writer(shape);
  writer.add(operation, call, true);
  return std::move(writer.chain);
}

Chain chain_of(const Program& program, const std::vector<size_t>& operations) {
  ChainWriter writer(program.tensor(program.operations[operations[0]].outputs[0]).shape());
  for (const size_t index : operations) {
    const Operation& operation = program.operations[index];
    writer.add(
        operation, program.call(operation),
        index == operations.back() || is_needed_beyond(program, operation.outputs[0], operations));
  }
  return std::move(writer.chain);
}

bool is_needed_beyond(const Program& program, ValueId id, const std::vector<size_t>& operations) {
  return program.values[id].is_output || !can_wait(program, id, operations, SIZE_MAX);
}

bool can_wait(const Program& program, ValueId id, const std::vector<size_t>& operations,
              size_t place) {
  const std::vector<size_t>& readers = program.values[id].readers;
  const auto later = std::upper_bound(readers.begin(), readers.end(), place);
  return std::all_of(readers.begin(), later, [&](size_t reader) {
    return std::find(operations.begin(), operations.end(), reader) != operations.end();
  });
}

}  // namespace ferry::passes
