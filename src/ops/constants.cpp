// Operators whose result follows from attributes and shapes alone.
#include <algorithm>

#include "ops/families.h"

namespace ferry::ops {
namespace {

Tensor constant_value(const Node& node) {
  using Type = Attribute::Type;
  if (node.has("value_int")) return Tensor::of_ints({node.integer("value_int")}).reshaped({});
  if (node.has("value_ints")) return Tensor::of_ints(node.integers("value_ints"));
  if (node.has("value_float"))
    return Tensor::of_reals(DType::f32, {}, {node.real("value_float", 0)});
  if (node.has("value_floats")) {
    const std::vector<double>& values = node.attribute("value_floats", Type::reals).reals;
    return Tensor::of_reals(DType::f32, {static_cast<int64_t>(values.size())}, values);
  }
  return node.attribute("value", Type::tensor).tensor;
}

Tensor shape_value(const Call& call) {
  const int64_t rank = call.inputs[0].rank();
  const auto position = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t first = position(call.node.integer("start", 0));
  const int64_t last = std::max(first, position(call.node.integer("end", rank)));
  return Tensor::of_ints(Ints(call.shape(0).begin() + first, call.shape(0).begin() + last));
}

Operator described_by(const char* name, size_t inputs, const char* attributes,
                      Tensor (*value)(const Call&)) {
  return {name,
          1,
          {inputs, inputs},
          attributes,
          Kind::describes,
          [value](const Call& call) { return Types{value(call).type()}; },
          [value](const Call& call, const Outputs& out) { out[0].assign(value(call)); }};
}

Tensor fill_value(const Node& node) {
  if (!node.has("value")) return Tensor::of_reals(DType::f32, {}, {0});
  return node.attribute("value", Attribute::Type::tensor).tensor.reshaped({});
}

Types infer_constant_of_shape(const Call& call) {
  return {{fill_value(call.node).dtype(), call.list("", 0).value_or(Shape{})}};
}

void run_constant_of_shape(const Call& call, const Outputs& out) {
  const Tensor value = fill_value(call.node).converted(out[0].dtype());
  gather_strided(value.data(), {0}, out[0].data(), {out[0].count()}, value.bytes());
}

}  // namespace

void declare_constants(Table& table) {
  table.push_back(described_by("Constant", 0, "value value_int value_ints value_float value_floats",
                               [](const Call& call) { return constant_value(call.node); }));
  table.push_back(described_by("Shape", 1, "start end", shape_value));
  table.push_back({"ConstantOfShape",
                   9,
                   {1, 1},
                   "value",
                   Kind::moves,
                   infer_constant_of_shape,
                   run_constant_of_shape});
}

}  // namespace ferry::ops
