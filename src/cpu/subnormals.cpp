#include "cpu/subnormals.h"

#include <algorithm>
#include <set>

namespace ferry::cpu {
namespace {

// Whether the result may be far from what it would be if this input were zero.
bool magnifies(const passes::Program& program, const passes::Operation& operation, size_t input) {
  static const std::set<std::string> kSteepAtZero{
      "Ceil", "Floor", "Log", "Mod", "NonZero", "Reciprocal", "ReduceLogSum", "Sign", "Sqrt"};
  const std::string& op = operation.node->op;
  if (op == "Div") return input == 1;
  if (op == "Pow") {
    const Tensor& power = program.tensor(operation.inputs[1]);
    return !power.has_data() || power.count() != 1 || power.to_reals()[0] < 1;
  }
  const passes::ValueId result = operation.outputs[0];
  return kSteepAtZero.count(op) > 0 ||
         (result != passes::kNoValue && program.tensor(result).dtype() == DType::boolean);
}

bool keeps_tiny(const Node& node) {
  static const std::set<std::string> kKeepers{
      "Abs",           "AveragePool", "Clip",  "Div",       "GlobalAveragePool",
      "GlobalMaxPool", "LeakyRelu",   "Max",   "MaxPool",   "Min",
      "Mul",           "Neg",         "PRelu", "ReduceMax", "ReduceMean",
      "ReduceMin",     "ReduceSum",   "Relu",  "Resize",    "Tanh",
      "Where"};
  return ops::operator_of(node).kind != ops::Kind::computes || kKeepers.count(node.op) > 0;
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

bool SubnormalUses::show_in(const passes::Job& job) const {
  const std::vector<size_t>& absorbed = job.epilogue.absorbed;
  if (!absorbed.empty() && magnifies(program_, program_.operations[absorbed.back()], 0))
    return true;
  const std::vector<passes::ValueId> results = job.results();
  return std::any_of(results.begin(), results.end(),
                     [&](passes::ValueId id) { return id != passes::kNoValue && shown_[id]; });
}

}  // namespace ferry::cpu
