#include "passes/fusion.h"

#include <algorithm>
#include <cmath>

namespace ferry::passes {
namespace {

bool absorb_affine(const ops::ChannelAffine& next, ops::ChannelAffine& affine) {
  // An infinite scale inside a sum would turn infinities into NaN.
  if (!std::all_of(next.scale.begin(), next.scale.end(),
                   [](double x) { return std::fabs(x) < 1e30; }))
    return false;
  affine = affine.then(next);
  return true;
}

bool absorb(const Program& program, const Operation& operation, size_t axis, Epilogue& epilogue) {
  const ops::Call call = program.call(operation);
  const size_t side = operation.inputs[0] == epilogue.output ? 0 : 1;
  epilogue.activation = ops::activation_of(call);
  if (epilogue.activation.kind != Activation::Kind::none) return true;
  if (epilogue.residual != kNoValue) return false;
  const auto& as_affine = ops::operator_of(call.node).as_affine;
  if (const auto affine = as_affine ? as_affine(call, side, axis) : std::nullopt)
    return absorb_affine(*affine, epilogue.affine);
  const bool adds = ops::is_one_of(call.node, "Add Sum") && call.inputs.size() == 2;
  if (!adds || call.shape(0) != call.shape(1)) return false;
  epilogue.residual = operation.inputs[1 - side];
  return true;
}

// x * sigmoid(x), as PyTorch writes SiLU: the two operations that read the epilogue's output.
bool absorb_swish(const Segment& segment, Epilogue& epilogue) {
  const Program& program = segment.program;
  const auto& readers = program.values[epilogue.output].readers;
  const Operation& gate = program.operations[std::min(readers[0], readers[1])];
  const Operation& product = program.operations[std::max(readers[0], readers[1])];
  if (!ops::is_one_of(*gate.node, "Sigmoid") || !ops::is_one_of(*product.node, "Mul")) return false;
  const ValueId gated = gate.outputs[0];
  if (program.values[gated].readers.size() != 1 || segment.exports(gated) ||
      std::count(product.inputs.begin(), product.inputs.end(), gated) != 1)
    return false;
  epilogue.activation = {Activation::Kind::swish, 1};
  epilogue.absorbed.push_back(std::min(readers[0], readers[1]));
  epilogue.absorbed.push_back(std::max(readers[0], readers[1]));
  epilogue.output = product.outputs[0];
  return true;
}

}  // namespace

Epilogue match_epilogue(const Segment& segment, size_t head, size_t channel_axis,
                        const std::vector<bool>& taken) {
  const Program& program = segment.program;
  Epilogue epilogue;
  epilogue.output = program.operations[head].outputs[0];
  const int64_t channels = program.tensor(epilogue.output).shape()[channel_axis];
  epilogue.affine = {std::vector<double>(channels, 1), std::vector<double>(channels, 0)};
  while (epilogue.activation.kind == Activation::Kind::none) {
    const Value& value = program.values[epilogue.output];
    if (segment.exports(epilogue.output)) break;
    if (value.readers.size() == 2 && absorb_swish(segment, epilogue)) break;
    if (value.readers.size() != 1) break;
    const size_t next = value.readers[0];
    if (taken[next - segment.first] ||
        !absorb(program, program.operations[next], channel_axis, epilogue))
      break;
    epilogue.absorbed.push_back(next);
    epilogue.output = program.operations[next].outputs[0];
  }
  return epilogue;
}

}  // namespace ferry::passes
