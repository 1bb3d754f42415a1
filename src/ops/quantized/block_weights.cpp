// ONNX Runtime's layers with weights in blocks. Their bytes are viewed as the narrow codes that
// they hold, so nothing large is copied.
#include "core/limits.h"
#include "ops/quantized/coded.h"
#include "ops/quantized/families.h"

namespace ferry::ops::quantized {
namespace {

std::string bits_limitation(const Node& node) {
  const int64_t bits = node.integer("bits", 4);
  return bits == 2 || bits == 4 || bits == 8 ? "" : cat({bits, " bits"});
}

DType unsigned_type(int64_t bits) {
  return bits == 2 ? DType::u2 : bits == 4 ? DType::u4 : DType::u8;
}

// Zero points that are packed as the codes are, with each row in whole bytes. They default to the
// middle code.
Value packed_zero_points(const Call& call, Expansion& g, size_t input, const Shape& shape) {
  const int64_t bits = call.node.integer("bits", 4);
  if (!call.has(input)) return g.number(1 << (bits - 1), DType::u8);
  Shape padded = shape;
  padded.back() = round_up(shape.back(), 8 / bits);
  const Value zeros = g.constant(call.constant(input).reinterpreted(unsigned_type(bits), padded));
  return padded == shape ? zeros : g.slice(zeros, -1, 0, shape.back());
}

std::string nbits_limitation(const Node& node) {
  if (node.inputs.size() > 4 && !node.inputs[4].empty()) return "a group index";
  return node.integer("weight_prepacked", 0) != 0 ? "prepacked weights" : bits_limitation(node);
}

Expansion::Values expand_nbits(const Call& call, Expansion& g) {
  const int64_t depth = call.node.integer("K");
  const int64_t columns = call.node.integer("N");
  const int64_t block = call.node.integer("block_size");
  if (depth < 1 || depth > limits::kElements || block < 1 || block > limits::kElements)
    fail(ErrorKind::format, {"Its K or its block_size is not valid."});
  call.require_rank(0, 1);
  if (call.shape(0).back() != depth)
    misfit({"It needs ", depth, " values in each row, but got ", call.shape(0).back(), "."});
  const Shape tables{columns, ceil_div(depth, block)};
  const int64_t padded = round_up(depth, block);
  const Value codes = g.constant(call.constant(1).reinterpreted(
      unsigned_type(call.node.integer("bits", 4)), {columns, padded}));
  const Value zeros = call.has(3) && is_float(call.inputs[3].dtype())
                          ? g.reshape(g.operand(3), tables)
                          : packed_zero_points(call, g, 3, tables);
  Value x = g.operand(0);
  if (padded > depth) {
    Ints pads(2 * call.shape(0).size(), 0);
    pads.back() = padded - depth;
    x = g.step("Pad", {x, g.integers(pads)});
  }
  const Value y =
      g.step("ferry.CodedMatMul", {x, codes, "", g.reshape(g.operand(2), tables), zeros},
             {{"transB", Attribute::of_int(1)}, {"block_size", Attribute::of_int(block)}});
  return {call.has(5) ? g.step("Add", {y, g.operand(5)}) : y};
}

Expansion::Values expand_block_gather(const Call& call, Expansion& g) {
  call.require_rank(0, 1);
  call.require_rank(2, 1);
  Value codes = g.operand(0);
  Value zeros = g.operand(3);
  if (call.inputs[0].dtype() == DType::u8) {
    const int64_t bits = call.node.integer("bits", 4);
    Shape shape = call.shape(0);
    shape.back() *= 8 / bits;
    codes = g.constant(call.constant(0).reinterpreted(unsigned_type(bits), shape));
    zeros = packed_zero_points(call, g, 3, call.shape(2));
  }
  const int64_t block = call.node.integer("block_size", 128);
  return {g.step("ferry.CodedGather", {codes, g.operand(1), "", g.operand(2), zeros},
                 {{"axis", Attribute::of_int(call.node.integer("gather_axis", 0))},
                  {"coded_axis", Attribute::of_int(call.node.integer("quantize_axis", 1))},
                  {"block_size", Attribute::of_int(block == 0 ? limits::kElements : block)}})};
}

}  // namespace

void declare_block_weights(Table& table) {
  table.push_back(expanded("com.microsoft.MatMulNBits", 1, {3, 6},
                           "K N accuracy_level bits block_size weight_prepacked", expand_nbits));
  table.back().limitation = nbits_limitation;
  table.back().is_dense = [](const Node&) { return true; };
  table.push_back(expanded("com.microsoft.GatherBlockQuantized", 1, {3, 4},
                           "bits block_size gather_axis quantize_axis", expand_block_gather));
  table.back().limitation = bits_limitation;
}

}  // namespace ferry::ops::quantized
