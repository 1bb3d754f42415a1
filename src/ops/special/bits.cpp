// Operators on the bits of integers. They work in 64 bits, and results wrap as they are stored.
#include <algorithm>

#include "ops/combine.h"
#include "ops/special/families.h"

namespace ferry::ops::special {
namespace {

using BitFunction = uint64_t (*)(uint64_t, uint64_t);

Types infer_bits(const Call& call) {
  call.require_integer(0);
  return {{call.inputs[0].dtype(), common_shape(call, 0)}};
}

// A negative count is read as a huge one, which shifts every bit out.
BitFunction shift_for(const Call& call) {
  if (call.node.string("direction", "") == "LEFT")
    return [](uint64_t x, uint64_t by) { return by < 64 ? x << by : 0; };
  if (call.inputs[0].dtype() == DType::u64)
    return [](uint64_t x, uint64_t by) { return by < 64 ? x >> by : 0; };
  return [](uint64_t x, uint64_t by) {
    return static_cast<uint64_t>(static_cast<int64_t>(x) >> std::min<uint64_t>(by, 63));
  };
}

// Its kind lets the kernel see whether the integers have a sign.
Operator on_bits(const char* name, int64_t first_opset, size_t inputs, BitFunction function) {
  const auto run = [function](const Call& call, const Outputs& out) {
    const Tensor result(DType::i64, out[0].shape());
    combine(call.inputs.front().converted(DType::i64), call.inputs.back().converted(DType::i64),
            result, function != nullptr ? function : shift_for(call));
    out[0].assign(result);
  };
  return {name, first_opset, {inputs, inputs}, "", Kind::moves, infer_bits, run, elementwise};
}

}  // namespace

void declare_bits(Table& table) {
  table.push_back(on_bits("BitwiseAnd", 18, 2, [](uint64_t a, uint64_t b) { return a & b; }));
  table.push_back(on_bits("BitwiseNot", 18, 1, [](uint64_t a, uint64_t) { return ~a; }));
  table.push_back(on_bits("BitwiseOr", 18, 2, [](uint64_t a, uint64_t b) { return a | b; }));
  table.push_back(on_bits("BitwiseXor", 18, 2, [](uint64_t a, uint64_t b) { return a ^ b; }));
  table.push_back(on_bits("BitShift", 11, 2, nullptr));
  table.back().attributes = "direction";
  table.back().limitation = [](const Node& node) {
    return node.has("direction") ? unknown_choice(node, "direction", "LEFT RIGHT") : "no direction";
  };
}

}  // namespace ferry::ops::special
