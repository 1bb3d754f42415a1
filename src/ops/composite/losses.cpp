// The losses of classifiers. Classes are on the second axis.
#include "ops/composite/families.h"

namespace ferry::ops::composite {
namespace {

Value loss_from(const Call& call, Expansion& e, const Value& log_probabilities) {
  call.require_float(0);
  call.require_rank(0, 2);
  call.require_integer(1);
  Shape shape = call.shape(0);
  const int64_t classes = std::exchange(shape[1], 1);
  Shape wanted = shape;
  wanted.erase(wanted.begin() + 1);
  if (call.shape(1) != wanted) misfit({"Its targets must have shape ", format_shape(wanted), "."});
  if (call.has(2) && call.shape(2) != Shape{classes}) misfit({"It needs a weight for each class."});

  Value targets = e.shaped(e.operand(1), shape);
  Value is_ignored = e.zeros(shape, DType::boolean);
  if (call.node.has("ignore_index")) {
    is_ignored = e.step("Equal", {targets, e.integer(call.node.integer("ignore_index"))});
    targets = e.step("Where", {is_ignored, e.integer(0), targets});
  }
  const DType type = call.inputs[0].dtype();
  const auto counted = [&](const Value& x) {
    return e.shaped(e.step("Where", {is_ignored, e.number(0, type), x}), wanted);
  };
  const Value weights = call.has(2) ? e.step("Gather", {e.operand(2), targets}) : e.real(1);
  const Value picked =
      e.step("GatherElements", {log_probabilities, targets}, {{"axis", Attribute::of_int(1)}});
  Value losses = counted(e.step("Mul", {e.step("Neg", {picked}), weights}));
  const std::string reduction = call.node.string("reduction", "mean");
  if (reduction == "none") return losses;
  const auto total = [&](const Value& x) {
    return e.reduce("ReduceSum", x, first_axes(wanted.size()), false);
  };
  return reduction == "sum" ? total(losses)
                            : e.step("Div", {total(losses), total(counted(weights))});
}

Values expand_likelihood_loss(const Call& call, Expansion& e) {
  return {loss_from(call, e, e.operand(0))};
}

Values expand_cross_entropy(const Call& call, Expansion& e) {
  const Value logs = e.step("LogSoftmax", {e.operand(0)}, {{"axis", Attribute::of_int(1)}});
  return {loss_from(call, e, logs), logs};
}

}  // namespace

void declare_losses(Table& table) {
  const auto declare = [&](const char* name, size_t outputs, ExpansionRule rule) {
    table.push_back(expanded(name, 12, {2, 3, outputs}, "ignore_index reduction", std::move(rule)));
    table.back().limitation = [](const Node& node) {
      return unknown_choice(node, "reduction", "mean none sum");
    };
  };
  declare("NegativeLogLikelihoodLoss", 1, expand_likelihood_loss);
  declare("SoftmaxCrossEntropyLoss", 2, expand_cross_entropy);
}

}  // namespace ferry::ops::composite
