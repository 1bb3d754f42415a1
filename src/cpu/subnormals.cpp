#include "cpu/subnormals.h"

#include <algorithm>

#include "passes/group.h"

namespace ferry::cpu {
namespace {

// Whether the result may be far from what it would be if this input were zero.
bool magnifies(const passes::Program& program, const passes::Operation& operation, size_t input) {
  const ops::Operator& op = ops::operator_of(*operation.node);
  if (op.is_steep_in != nullptr) return op.is_steep_in(program.call(operation), input);
  return op.near_zero == ops::NearZero::steep ||
         program.tensor(operation.outputs[0]).dtype() == DType::boolean;
}

bool keeps_tiny(const Node& node) {
  const ops::Operator& op = ops::operator_of(node);
  return op.kind != ops::Kind::computes || op.near_zero == ops::NearZero::stays_tiny;
}

std::vector<bool> shown_values(const passes::Program& program) {
  std::vector<bool> shown(program.values.size(), false);
  const auto is_shown = [&](passes::ValueId id) { return id != passes::kNoValue && shown[id]; };
  for (auto at = program.operations.rbegin(); at != program.operations.rend(); ++at) {
    const bool passes_on =
        std::any_of(at->outputs.begin(), at->outputs.end(), is_shown) && keeps_tiny(*at->node);
    for (size_t i = 0; i < at->inputs.size(); ++i) {
      if (at->inputs[i] != passes::kNoValue && (passes_on || magnifies(program, *at, i)))
        shown[at->inputs[i]] = true;
    }
  }
  return shown;
}

}  // namespace

SubnormalUses::SubnormalUses(const passes::Program& program)
    : program_(program), shown_(program.marks(shown_values)) {}

bool SubnormalUses::show_in(const passes::FusedOperation& fused) const {
  const std::vector<size_t>& absorbed = fused.epilogue.absorbed;
  if (!absorbed.empty() && magnifies(program_, program_.operations[absorbed.back()], 0))
    return true;
  // A tail keeps them in any case.
  if (fused.tail) return shown_[fused.epilogue.output];
  std::vector<passes::ValueId> results = fused.results();
  if (const auto* attention =
          fused.group ? std::get_if<passes::Attention>(&fused.group->kernel) : nullptr)
    results.push_back(attention->scores);
  return std::any_of(results.begin(), results.end(),
                     [&](passes::ValueId id) { return id != passes::kNoValue && shown_[id]; });
}

}  // namespace ferry::cpu
