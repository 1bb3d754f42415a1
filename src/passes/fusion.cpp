#include "passes/fusion.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "ops/unary.h"

namespace ferry::passes {
namespace {

// A constant that varies along the channel axis alone, as one number for each channel.
std::optional<std::vector<double>> per_channel(const Tensor& constant, const Shape& shape,
                                               size_t axis) {
  if (!constant.has_data() || constant.shape().size() > shape.size()) return std::nullopt;
  if (constant.count() == 1) return std::vector<double>(shape[axis], constant.to_reals()[0]);
  const size_t missing = shape.size() - constant.shape().size();
  if (axis < missing || constant.shape()[axis - missing] != constant.count() ||
      constant.count() != shape[axis]) {
    return std::nullopt;
  }
  return constant.to_reals();
}

// What `call` does to its input number `side`, if that is to scale and shift each channel.
std::optional<ops::ChannelAffine> as_affine(const ops::Call& call, size_t side, size_t axis) {
  const std::string& op = call.node.op;
  if (op == "BatchNormalization") {
    if (side != 0 || axis != 1 || !call.constant_from(1)) return std::nullopt;
    return ops::batch_norm_affine(call);
  }
  if (op != "Add" && op != "Mul" && !(side == 0 && (op == "Sub" || op == "Div")))
    return std::nullopt;
  const auto values = per_channel(call.inputs[1 - side], call.shape(side), axis);
  if (!values) return std::nullopt;
  ops::ChannelAffine affine;
  for (const double value : *values) {
    affine.scale.push_back(op == "Mul" ? value : op == "Div" ? 1 / value : 1);
    affine.shift.push_back(op == "Add" ? value : op == "Sub" ? -value : 0);
  }
  return affine;
}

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
  epilogue.activation = activation_of(call);
  if (epilogue.activation.kind != Activation::Kind::none) return true;
  if (epilogue.residual != kNoValue) return false;
  if (const auto affine = as_affine(call, side, axis))
    return absorb_affine(*affine, epilogue.affine);
  const bool adds = (call.node.op == "Add" || call.node.op == "Sum") && call.inputs.size() == 2;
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
  if (gate.node->op != "Sigmoid" || product.node->op != "Mul") return false;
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

Activation activation_of(const ops::Call& call) {
  using Kind = Activation::Kind;
  const std::string& op = call.node.op;
  if (call.inputs.empty() || !is_float(call.inputs[0].dtype())) return {};
  const auto with = [](Kind kind, std::array<double, 2> settings) {
    return Activation{kind, static_cast<float>(settings[0]), static_cast<float>(settings[1])};
  };
  if (op == "Relu") return with(Kind::clamp, {0, HUGE_VAL});
  if (op == "Clip" && call.constant_from(1)) return with(Kind::clamp, ops::clip_bounds(call));
  if (op == "LeakyRelu") return with(Kind::leaky, ops::unary_settings(call.node));
  if (op == "HardSigmoid") return with(Kind::hard_sigmoid, ops::unary_settings(call.node));
  if (op == "Swish") return with(Kind::swish, ops::unary_settings(call.node));
  if (op == "Elu") return with(Kind::elu, {ops::unary_settings(call.node)[0], 1});
  if (op == "Selu") return with(Kind::elu, ops::unary_settings(call.node));
  if (op == "Gelu")
    return {call.node.string("approximate", "none") == "tanh" ? Kind::gelu_tanh : Kind::gelu};
  static const std::map<std::string, Kind> kWithoutSettings{
      {"Abs", Kind::magnitude},     {"Erf", Kind::erf},
      {"Exp", Kind::exp},           {"HardSwish", Kind::hard_swish},
      {"Log", Kind::log},           {"Mish", Kind::mish},
      {"Neg", Kind::negate},        {"Reciprocal", Kind::reciprocal},
      {"Sigmoid", Kind::sigmoid},   {"Softplus", Kind::softplus},
      {"Softsign", Kind::softsign}, {"Sqrt", Kind::square_root},
      {"Tanh", Kind::tanh}};
  if (const auto found = kWithoutSettings.find(op); found != kWithoutSettings.end())
    return {found->second};
  if (op == "Pow" && call.constant_from(1) && call.inputs[1].count() == 1 &&
      call.inputs[1].rank() <= call.inputs[0].rank() && call.inputs[1].to_reals()[0] == 2)
    return {Kind::square};
  return {};
}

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
