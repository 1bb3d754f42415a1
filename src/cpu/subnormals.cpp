#include "cpu/subnormals.h"

#include <algorithm>

namespace ferry::cpu {
namespace {

enum class Steep {
  everywhere,     // in every input
  in_divisor,     // in the second input
  at_low_powers,  // unless the exponent is known to be 1 or more
};

struct SteepRow {
  const char* operators;
  Steep where;
};

// The operators whose result changes sharply near zero.
constexpr SteepRow kSteepAtZero[] = {
    {"Ceil Floor Log Mod NonZero Reciprocal ReduceLogSum Sign Sqrt", Steep::everywhere},
    {"Div", Steep::in_divisor},
    {"Pow", Steep::at_low_powers},
};

// The operators that compute, and whose result can be tiny because an input is.
constexpr std::string_view kKeepTiny =
    "Abs AveragePool Clip Div GlobalAveragePool GlobalMaxPool LeakyRelu Max MaxPool Min Mul Neg "
    "PRelu ReduceMax ReduceMean ReduceMin ReduceSum Relu Resize Tanh Where";

// Whether the result may be far from what it would be if this input were zero.
bool magnifies(const passes::Program& program, const passes::Operation& operation, size_t input) {
  const SteepRow* steep = ops::row_for(*operation.node, kSteepAtZero);
  if (steep == nullptr) {
    const passes::ValueId result = operation.outputs[0];
    return result != passes::kNoValue && program.tensor(result).dtype() == DType::boolean;
  }
  if (steep->where != Steep::at_low_powers) return steep->where == Steep::everywhere || input == 1;
  const Tensor& power = program.tensor(operation.inputs[1]);
  return !power.has_data() || power.count() != 1 || power.to_reals()[0] < 1;
}

bool keeps_tiny(const Node& node) {
  return ops::operator_of(node).kind != ops::Kind::computes || ops::is_one_of(node, kKeepTiny);
}

}  // namespace

SubnormalUses::SubnormalUses(const passes::Program& program)
    : program_(program), shown_(program.values.size(), false) {
  const auto is_shown = [&](passes::ValueId id) { return id != passes::kNoValue && shown_[id]; };
  for (auto at = program.operations.rbegin(); at != program.operations.rend(); ++at) {
    const bool passes_on =
        std::any_of(at->outputs.begin(), at->outputs.end(), is_shown) && keeps_tiny(*at->node);
    for (size_t i = 0; i < at->inputs.size(); ++i) {
      if (at->inputs[i] != passes::kNoValue && (passes_on || magnifies(program, *at, i)))
        shown_[at->inputs[i]] = true;
    }
  }
}

bool SubnormalUses::show_in(const passes::FusedOperation& fused) const {
  const std::vector<size_t>& absorbed = fused.epilogue.absorbed;
  if (!absorbed.empty() && magnifies(program_, program_.operations[absorbed.back()], 0))
    return true;
  const std::vector<passes::ValueId> results = fused.results();
  return std::any_of(results.begin(), results.end(),
                     [&](passes::ValueId id) { return id != passes::kNoValue && shown_[id]; });
}

}  // namespace ferry::cpu
