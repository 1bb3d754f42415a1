// Operators that rearrange elements, and that the shared rules for views do not cover.
#include <algorithm>

#include "cpu/rules.h"
#include "ops/instructions.h"

namespace ferry::cpu {
namespace {

bool pads_with_number(const ops::Call& call) {
  if (!call.constant_from(1) || !is_float(call.inputs[0].dtype())) return false;
  const ops::Padding padding = ops::padding_of(call);
  const auto crops = [](const Ints& sizes) {
    return *std::min_element(sizes.begin(), sizes.end()) < 0;
  };
  return call.node.string("mode", "constant") == "constant" && !crops(padding.before) &&
         !crops(padding.after);
}

void lower_pad(CpuLowering& lowering, const FusedOperation& fused) {
  const ValueId input = fused.operation.inputs[0];
  const auto fill = static_cast<float>(ops::pad_value(fused.call).to_reals()[0]);
  lowering.define(fused.epilogue.output, lowering.padded(input, lowering.layout_of(input),
                                                         ops::padding_of(fused.call), fill));
}

// Chains take the other casts to floats and to truths.
bool is_copying_cast(const ops::Call& call) {
  const DType to = ops::infer(call)[0].dtype;
  return ops::is_identity(call) || (!is_float(to) && !is_narrow(to) && to != DType::boolean);
}

void lower_cast(CpuLowering& lowering, const FusedOperation& fused) {
  const lowering::View x = lowering.view(fused.operation.inputs[0]);
  if (ops::is_identity(fused.call)) return lowering.define(fused.epilogue.output, x);
  lowering.copy(x, lowering.output(fused.epilogue.output, row_major(x.shape.size())));
}

// Sums of positions and masks would otherwise divide a segment. Their kernels widen what they read,
// in memory that no plan counts, so larger ones are left to the reference path.
bool is_small_integer_call(const ops::Call& call) {
  const ops::Operator& op = ops::operator_of(call.node);
  const auto is_small = [](const TensorType& type) {
    return !is_float(type.dtype) && !is_narrow(type.dtype) && element_count(type.shape) <= 1 << 14;
  };
  if (op.kind != ops::Kind::computes || op.is_random != nullptr ||
      !std::all_of(call.inputs.begin(), call.inputs.end(),
                   [&](const Tensor& input) { return is_small(input.type()); }))
    return false;
  const ops::Types types = ops::infer(call);
  return std::all_of(types.begin(), types.end(), is_small);
}

bool is_movement(const ops::Call& call) {
  return ops::operator_of(call.node).kind == ops::Kind::moves;
}

// An input or an output of an operator's own kernel.
struct Operand {
  TensorType stored;
  BufferId buffer = kNoBuffer;

  Tensor in(const Frame& frame) const {
    return Tensor::view(stored.dtype, stored.shape, frame.at<char>(buffer));
  }
};

// The operator's own kernel, on the buffers.
void lower_movement(CpuLowering& lowering, const FusedOperation& fused) {
  const auto operand = [&](ValueId id, BufferId buffer) {
    return Operand{{lowering.type_of(id), lowering.tensor(id).shape()}, buffer};
  };
  // A kernel for codes reads constants where they lie, packed or not.
  const bool takes_codes = ops::operator_of(fused.call.node).kind == ops::Kind::codes;
  std::vector<Operand> inputs;
  for (const ValueId id : fused.operation.inputs) {
    const bool is_read = id != passes::kNoValue && !(takes_codes && lowering.tensor(id).has_data());
    inputs.push_back(is_read ? operand(id, lowering.read(id, Layout::plain)) : Operand());
  }
  ops::Types types;
  for (const ValueId id : fused.operation.outputs) types.push_back(lowering.tensor(id).type());
  std::vector<Operand> outputs;
  outputs.reserve(types.size());
  for (const ValueId id : fused.operation.outputs)
    outputs.push_back(operand(id, lowering.write(id, Layout::plain)));
  lowering.emit([inputs, outputs, types, declared = fused.call](const Frame& frame) {
    ops::Call call = declared;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].buffer != kNoBuffer) call.inputs[i] = inputs[i].in(frame);
    }
    ops::Outputs results;
    for (const Operand& output : outputs) results.push_back(output.in(frame));
    ops::evaluate(call, types, results);
  });
}

}  // namespace

const Rule kPadRule{pads_with_number, lower_pad};
const Rule kCastRule{is_copying_cast, lower_cast};
const Rule kMovementRule{is_movement, lower_movement};
const Rule kSmallIntegerRule{is_small_integer_call, lower_movement};
const Rule kOwnKernelRule{nullptr, lower_movement};

}  // namespace ferry::cpu
