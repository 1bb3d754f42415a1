// Element-wise operators, alone and in chains, and casts.
#include <algorithm>

#include "cuda/rules/formula.h"
#include "cuda/rules/rules.h"
#include "lowering/chain_order.h"

namespace ferry::cuda {
namespace {

enum class Integers { never, always };

struct Elementwise {
  const char* operators;
  FerryOperation operation;
  Integers integers = Integers::never;
};

// An unused operand is 0, and booleans are 0 or 1.
constexpr Elementwise kElementwise[] = {
    {"Add", FERRY_ADD, Integers::always},
    {"And", FERRY_MINIMUM, Integers::always},
    {"Ceil", FERRY_CEIL},
    {"Cos", FERRY_COS},
    {"Div", FERRY_DIVIDE},
    {"Equal", FERRY_EQUAL, Integers::always},
    {"Floor", FERRY_FLOOR},
    {"Greater", FERRY_GREATER, Integers::always},
    {"GreaterOrEqual", FERRY_GREATER_OR_EQUAL, Integers::always},
    {"Less", FERRY_LESS, Integers::always},
    {"LessOrEqual", FERRY_LESS_OR_EQUAL, Integers::always},
    {"Max", FERRY_MAXIMUM, Integers::always},
    {"Min", FERRY_MINIMUM, Integers::always},
    {"Mul", FERRY_MULTIPLY, Integers::always},
    {"Neg", FERRY_NEGATE, Integers::always},
    {"Not", FERRY_EQUAL, Integers::always},
    {"Or", FERRY_MAXIMUM, Integers::always},
    {"Pow", FERRY_POWER},
    {"PRelu", FERRY_PRELU},
    {"Sin", FERRY_SIN},
    {"Sub", FERRY_SUBTRACT, Integers::always},
    {"Sum", FERRY_ADD},
    {"Where", FERRY_WHERE, Integers::always},
    {"Xor", FERRY_UNEQUAL, Integers::always},
};

std::optional<FerryFunction> elementwise_function(const ops::Call& call) {
  const Elementwise* entry = ops::row_for(call.node, kElementwise);
  if (entry == nullptr) return std::nullopt;
  if (!is_float(call.inputs[0].dtype()) && entry->integers == Integers::never) return std::nullopt;
  return FerryFunction{entry->operation, 0, 0};
}

// The order of the first operand that is not broadcast, so that nothing need be transposed.
Order order_for(const std::vector<View>& operands, const Shape& shape) {
  for (const View& operand : operands) {
    if (operand.shape == shape && operand.is_dense(operand.order())) return operand.order();
  }
  return row_major(shape.size());
}

bool is_elementwise(const ops::Call& call) {
  return ops::activation_of(call).kind != passes::Activation::Kind::none ||
         elementwise_function(call);
}

void lower_elementwise(CudaLowering& lowering, const FusedOperation& fused) {
  const std::optional<FerryFunction> listed = elementwise_function(fused.call);
  const FerryFunction function = listed.value_or(function_of(ops::activation_of(fused.call)));
  std::vector<View> operands(listed ? fused.operation.inputs.size() : 1);
  for (size_t i = 0; i < operands.size(); ++i)
    operands[i] = lowering.view(fused.operation.inputs[i]);
  const View y = lowering.output(
      fused.epilogue.output, order_for(operands, lowering.tensor(fused.epilogue.output).shape()));
  if (ops::operator_of(fused.call.node).arity.most != ops::kAnyNumber)
    return lowering.map(function, operands, y);
  if (operands.size() == 1) lowering.copy(operands[0], y);
  for (size_t i = 1; i < operands.size(); ++i)
    lowering.map(function, {i == 1 ? operands[0] : y, operands[i]}, y);
}

// Whether the call is a cast that needs no rounding to 16 bits, and truncates floats only to int64.
bool is_plain_cast(const ops::Call& call) {
  if (ops::operator_of(call.node).kind != ops::Kind::casts) return false;
  const DType from = call.inputs[0].dtype();
  const DType to = ops::infer(call)[0].dtype;
  if (is_narrow(to)) return false;
  return from == to || from == DType::boolean || to == DType::boolean || to == DType::i64 ||
         (from != DType::u64 && (to == DType::f32 || to == DType::f64)) ||
         (!is_float(from) && !is_float(to));
}

void lower_cast(CudaLowering& lowering, const FusedOperation& fused) {
  const View x = lowering.view(fused.operation.inputs[0]);
  const DType to = lowering.type_of(fused.epilogue.output);
  // Kernels read integers of any width, so a cast that changes no number needs no launch.
  const bool keeps_numbers = x.type == to || (x.type == DType::boolean && !is_float(to)) ||
                             (!is_float(x.type) && (to == DType::i64 || to == DType::u64));
  if (keeps_numbers) return lowering.define(fused.epilogue.output, x);
  lowering.map(to == DType::boolean ? FerryFunction{FERRY_UNEQUAL, 0, 0} : kCopy, {x},
               lowering.output(fused.epilogue.output, order_for({x}, x.shape)));
}

// Kernels would take the upper half of uint64 for negative numbers.
bool is_chain_of_one(const ops::Call& call) {
  return passes::is_chainable(call) &&
         std::none_of(call.inputs.begin(), call.inputs.end(),
                      [](const Tensor& input) { return input.dtype() == DType::u64; });
}

void lower_chain_of_one(CudaLowering& lowering, const FusedOperation& fused) {
  const Shape& shape = lowering.tensor(fused.epilogue.output).shape();
  emit_chain(lowering, passes::chain_of(fused.operation, fused.call, shape));
}

void lower_filling(CudaLowering& lowering, const FusedOperation& fused) {
  const ValueId result = fused.epilogue.output;
  View number{{}, lowering.type_of(result), kNoBuffer, {}};
  if (fused.call.node.has("value"))
    number.number = fused.call.node.attribute("value", Attribute::Type::tensor).tensor;
  lowering.define(result, number.broadcast(lowering.tensor(result).shape()));
}

}  // namespace

void emit_chain(CudaLowering& lowering, const passes::Chain& chain) {
  const Order order = lowering::chain_order(lowering, chain);
  Formula formula(lowering, chain);
  for (const auto& [id, instruction] : chain.outputs)
    formula.output(instruction, lowering.output(id, order));
  formula.emit(lowering, order);
}

const Rule kElementwiseRule{is_elementwise, lower_elementwise};
const Rule kCastRule{is_plain_cast, lower_cast};
const Rule kChainRule{is_chain_of_one, lower_chain_of_one};
const Rule kFillingRule{nullptr, lower_filling};

}  // namespace ferry::cuda
