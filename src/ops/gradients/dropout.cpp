#include "ops/gradients/dropout.h"

#include "ops/gradients/rules.h"
#include "ops/gradients/term.h"

namespace ferry::ops::gradients {
namespace {

// The inputs are the ratio and the shape.
Types infer_dropout_mask(const Call& call) {
  call.require_float(0);
  if (call.inputs[0].count() != 1) misfit({"Its ratio must be a single number."});
  return {{DType::f32, call.list("", 1).value_or(Shape{})}};
}

void run_dropout_mask(const Call& call, const Outputs& out) {
  const DropoutMask mask(call.node.shown_name(), out[0].shape(), call.inputs[0].to_reals()[0]);
  mask.fill(0, out[0].count() / mask.length(), out[0].data<double>());
}

Values expand_dropping(const Call& call, Expansion& e) {
  const Value ratio = call.has(1) ? e.operand(1) : e.number(call.node.real("ratio", 0.5));
  const bool keeps_all =
      call.has(1) ? call.inputs[1].has_data() && call.inputs[1].to_reals() == std::vector<double>{0}
                  : call.node.real("ratio", 0.5) == 0;
  if (keeps_all && !e.wants(1)) return {e.operand(0)};
  call.require_float(0);
  const Term mask(e, e.step("ferry.DropoutMask", {ratio, e.integers(call.shape(0))}));
  const Value kept = (mask > 0).name();
  return {(Term(e, e.operand(0)) * mask).name(),
          call.node.opset < 10 ? e.cast(kept, call.inputs[0].dtype()) : kept};
}

}  // namespace

void declare_dropout(std::vector<Operator>& table) {
  table.push_back(
      expanded("ferry.TrainingDropout", 1, {1, 3, 2}, "ratio seed is_test", expand_dropping));
  table.push_back(
      {"ferry.DropoutMask", 1, {2, 2}, "", Kind::computes, infer_dropout_mask, run_dropout_mask});
  table.back().is_random = [](const Node&) { return true; };
}

}  // namespace ferry::ops::gradients
