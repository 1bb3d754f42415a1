// Operators whose result follows from attributes and shapes alone.
#include <algorithm>
#include <cmath>

#include "core/limits.h"
#include "core/strided.h"
#include "core/strings.h"
#include "ops/families.h"
#include "ops/gradients/rules.h"

namespace ferry::ops {
namespace {

Tensor constant_value(const Node& node) {
  using Type = Attribute::Type;
  if (node.has("value_int")) return Tensor::of_ints({node.integer("value_int")}).reshaped({});
  if (node.has("value_ints")) return Tensor::of_ints(node.integers("value_ints"));
  if (node.has("value_float"))
    return Tensor::of_reals(DType::f32, {}, {node.real("value_float", 0)});
  if (node.has("value_floats")) {
    const std::vector<double> values = node.reals("value_floats");
    return Tensor::of_reals(DType::f32, {static_cast<int64_t>(values.size())}, values);
  }
  if (node.has("value_string")) return string_tensor({}, {node.string("value_string", "")});
  if (node.has("value_strings")) {
    const std::vector<std::string> texts = node.strings("value_strings");
    return string_tensor({static_cast<int64_t>(texts.size())}, texts);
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

Types infer_eye(const Call& call) {
  if (call.inputs[0].rank() != 2)
    misfit({"It needs a matrix, but got shape ", format_shape(call.shape(0)), "."});
  return {{dtype_of_onnx_code(call.node.integer("dtype", 0)).value_or(call.inputs[0].dtype()),
           call.shape(0)}};
}

void run_eye(const Call& call, const Outputs& out) {
  const int64_t columns = call.shape(0)[1];
  const int64_t diagonal = call.node.integer("k", 0);
  Ints ones(out[0].count());
  for (int64_t i = 0; i < out[0].count(); ++i)
    ones[i] = i % columns - i / columns == diagonal ? 1 : 0;
  out[0].assign(Tensor::of_ints(ones));
}

Types infer_range(const Call& call) {
  double bounds[3];  // start, limit and step
  for (size_t i = 0; i < 3; ++i) {
    call.require_same_type(0, i);
    if (call.inputs[i].count() != 1) misfit({"Its start, limit and step must be single numbers."});
    bounds[i] = call.constant(i).to_reals()[0];
  }
  const double count = std::ceil((bounds[1] - bounds[0]) / bounds[2]);
  if (!(count <= limits::kElements) || bounds[2] == 0)
    misfit({"Its range is endless, or too long."});
  return {{call.inputs[0].dtype(), {static_cast<int64_t>(std::max(count, 0.0))}}};
}

template <class T>
void fill_range(const Call& call, const Tensor& out) {
  for (int64_t i = 0; i < out.count(); ++i)
    out.data<T>()[i] = *call.inputs[0].data<T>() + static_cast<T>(i) * *call.inputs[2].data<T>();
}

void run_range(const Call& call, const Outputs& out) {
  (is_float(out[0].dtype()) ? fill_range<double> : fill_range<uint64_t>)(call, out[0]);
}

Carriage carry_range(const Call& /*call*/, size_t /*rank*/) {
  return {{}, {{kRepeated}}, Arithmetic::range, {1}};
}

Carriage carry_constant_of_shape(const Call& /*call*/, size_t rank) {
  return {{}, {Ints(rank, kRepeated)}, Arithmetic::other, {0}};
}

}  // namespace

void declare_constants(Table& table) {
  table.push_back(
      described_by("Constant", 0,
                   "value value_int value_ints value_float value_floats value_string value_strings",
                   [](const Call& call) { return constant_value(call.node); }));
  table.back().stored_output = [](const Node& node) {
    return node.has("value") ? &node.attribute("value", Attribute::Type::tensor).tensor : nullptr;
  };
  table.push_back(described_by("Shape", 1, "start end", shape_value));
  table.push_back(described_by("Size", 1, "", [](const Call& call) {
    return Tensor::of_ints({call.inputs[0].count()}).reshaped({});
  }));
  table.push_back({"EyeLike", 9, {1, 1}, "dtype k", Kind::computes, infer_eye, run_eye});
  table.back().gradient = gradients::of_flat;
  table.push_back(
      {"Range", 11, {3, 3}, "stash_type", Kind::computes, infer_range, run_range, carry_range});
  table.push_back({"ConstantOfShape",
                   9,
                   {1, 1},
                   "value",
                   Kind::moves,
                   infer_constant_of_shape,
                   run_constant_of_shape,
                   carry_constant_of_shape});
}

}  // namespace ferry::ops
