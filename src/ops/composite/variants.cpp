#include "ops/composite/variants.h"

#include "ops/broadcast.h"
#include "ops/composite/families.h"

namespace ferry::ops::composite {

Values expand_rare_batch_norm(const Call& call, Expansion& e) {
  const Node& node = call.node;
  const bool trains = node.integer("training_mode", 0) != 0;
  if (!trains && node.integer("spatial", 1) != 0) return {};
  call.require_rank(0, 2);
  const Shape& shape = call.shape(0);
  Shape channels(shape.size() - 1, 1);
  channels[0] = shape[1];
  const auto parameter = [&](size_t i) {
    const bool is_by_channel = trains || call.inputs[i].count() == shape[1];
    return e.shaped(e.operand(i), is_by_channel ? channels : Shape(shape.begin() + 1, shape.end()));
  };
  Ints others = first_axes(shape.size());
  others.erase(others.begin() + 1);
  const Value mean = trains ? e.reduce("ReduceMean", e.operand(0), others) : parameter(3);
  const Value centered = e.step("Sub", {e.operand(0), mean});
  const Value variance =
      trains ? e.reduce("ReduceMean", e.step("Mul", {centered, centered}), others) : parameter(4);
  const Value deviation = e.step("Sqrt", {e.plus(variance, e.real(node.real("epsilon", 1e-5F)))});
  const Value factor = e.step("Div", {parameter(1), deviation});
  const Value y = e.plus(e.step("Mul", {centered, factor}), parameter(2));
  if (!trains) return {y};
  const double momentum = node.real("momentum", 0.9F);
  const auto running = [&](size_t i, const Value& now) {
    return e.plus(e.scaled(e.operand(i), momentum),
                  e.scaled(e.shaped(now, {shape[1]}), 1 - momentum));
  };
  return {y, running(3, mean), running(4, variance)};
}

Values expand_rare_gemm(const Call& call, Expansion& e) {
  Shape shape = call.shape(0);
  if (call.node.opset < 29 || shape.size() == 2 || shape.empty()) return {};
  Attributes settings = call.node.attributes;
  Value left = e.operand(0);
  if (settings.erase("transA") > 0 && call.node.integer("transA") != 0 && shape.size() > 1) {
    Ints order = first_axes(shape.size());
    std::swap(order.back(), order.end()[-2]);
    std::swap(shape.back(), shape.end()[-2]);
    left = e.transpose(left, order);
  }
  const Value rows = e.shaped(left, {size_between(shape, 0, shape.size() - 1), shape.back()});
  shape.back() = e.shape_of(1, 2)[call.node.integer("transB", 0) != 0 ? 0 : 1];
  const Value y = e.shaped(e.step("Gemm", {rows, e.operand(1)}, settings), shape);
  const double beta = call.node.real("beta", 1);
  if (!call.has(2) || beta == 0) return {y};
  require_broadcast(call.shape(2), shape);
  return {e.plus(y, e.scaled(e.operand(2), beta))};
}

}  // namespace ferry::ops::composite
