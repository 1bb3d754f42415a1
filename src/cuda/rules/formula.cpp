#include "cuda/rules/formula.h"

#include <algorithm>

namespace ferry::cuda {
namespace {

using ops::Instruction;

FerryOperation operation_of(ops::Primitive primitive) {
  using ops::Primitive;
  switch (primitive) {
    case Primitive::add: return FERRY_ADD;
    case Primitive::subtract: return FERRY_SUBTRACT;
    case Primitive::multiply: return FERRY_MULTIPLY;
    case Primitive::divide: return FERRY_DIVIDE;
    case Primitive::maximum: return FERRY_MAXIMUM;
    case Primitive::minimum: return FERRY_MINIMUM;
    case Primitive::leak: return FERRY_PRELU;
    case Primitive::power: return FERRY_POWER;
    case Primitive::equal: return FERRY_EQUAL;
    case Primitive::unequal: return FERRY_UNEQUAL;
    case Primitive::less: return FERRY_LESS;
    case Primitive::less_or_equal: return FERRY_LESS_OR_EQUAL;
    case Primitive::choose: return FERRY_WHERE;
    case Primitive::round: return FERRY_ROUND;
    case Primitive::floor: return FERRY_FLOOR;
    case Primitive::sine: return FERRY_SIN;
    case Primitive::cosine: return FERRY_COS;
    case Primitive::copy: break;
  }
  return FERRY_COPY;
}

// The last instruction before `end` that reads this one, or itself if there is none.
int last_reader(const ops::Instructions& list, int instruction, int end) {
  for (int reader = end - 1; reader > instruction; --reader) {
    const std::array<int, 3>& operands = list.all[reader].operands;
    if (std::count(operands.begin(), operands.end(), instruction) > 0) return reader;
  }
  return instruction;
}

// Gives each result a slot for as long as it is needed. It may write more than a chain can hold.
class ChainAssembler {
 public:
  bool has(int instruction) const {
    return std::count(holders_.begin(), holders_.end(), instruction) > 0;
  }

  uint8_t slot_of(int instruction) const {
    return std::find(holders_.begin(), holders_.end(), instruction) - holders_.begin();
  }

  void release(int instruction) {
    std::replace(holders_.begin(), holders_.end(), instruction, ops::kNoInstruction);
  }

  void put(int instruction, FerryInstructionKind kind, FerryFunction function,
           const std::array<uint8_t, 3>& from = {}) {
    if (!has(ops::kNoInstruction)) holders_.push_back(ops::kNoInstruction);
    const uint8_t slot = slot_of(ops::kNoInstruction);
    holders_[slot] = instruction;
    code_.push_back({function, static_cast<uint8_t>(kind), slot, {from[0], from[1], from[2]}});
  }

  void load(int instruction, const View& view) {
    put(instruction, FERRY_LOAD, kCopy, {add_operand(view)});
  }

  void store(int instruction, const View& view) {
    code_.push_back({kCopy, FERRY_STORE, slot_of(instruction), {add_operand(view)}});
  }

  std::optional<ChainLaunch> finish(const Order& order) const {
    if (operands_.size() > FERRY_CHAIN_OPERANDS || code_.size() > FERRY_CHAIN_INSTRUCTIONS ||
        holders_.size() > FERRY_CHAIN_SLOTS)
      return std::nullopt;
    ChainLaunch launch{{}, operands_};
    FerryChain& chain = launch.described;
    if (operands_.empty()) return launch;
    std::vector<std::pair<View, FerryOperand*>> described(operands_.size());
    for (size_t i = 0; i < operands_.size(); ++i) described[i] = {operands_[i], &chain.operands[i]};
    chain.rank = describe_operands(described, order, chain.sizes);
    chain.length = static_cast<int>(code_.size());
    std::copy(code_.begin(), code_.end(), chain.instructions);
    return launch;
  }

 private:
  uint8_t add_operand(const View& view) {
    operands_.push_back(view);
    return operands_.size() - 1;
  }

  std::vector<int> holders_;  // by slot
  std::vector<View> operands_;
  std::vector<FerryInstruction> code_;
};

}  // namespace

FerryFunction function_of(const passes::Activation& activation) {
  using Kind = passes::Activation::Kind;
  const auto with = [&](FerryOperation operation) {
    return FerryFunction{operation, activation.a, activation.b};
  };
  switch (activation.kind) {
    case Kind::clamp: return with(FERRY_CLAMP);
    case Kind::leaky: return with(FERRY_LEAKY);
    case Kind::hard_sigmoid: return with(FERRY_HARD_SIGMOID);
    case Kind::hard_swish: return with(FERRY_HARD_SWISH);
    case Kind::sigmoid: return with(FERRY_SIGMOID);
    case Kind::tanh: return with(FERRY_TANH);
    case Kind::swish: return with(FERRY_SWISH);
    case Kind::gelu: return with(FERRY_GELU);
    case Kind::gelu_tanh: return with(FERRY_GELU_TANH);
    case Kind::erf: return with(FERRY_ERF);
    case Kind::exp: return with(FERRY_EXP);
    case Kind::log: return with(FERRY_LOG);
    case Kind::elu: return with(FERRY_ELU);
    case Kind::softplus: return with(FERRY_SOFTPLUS);
    case Kind::softsign: return with(FERRY_SOFTSIGN);
    case Kind::mish: return with(FERRY_MISH);
    case Kind::magnitude: return with(FERRY_ABS);
    case Kind::negate: return with(FERRY_NEGATE);
    case Kind::reciprocal: return with(FERRY_RECIPROCAL);
    case Kind::square: return with(FERRY_SQUARE);
    case Kind::square_root: return with(FERRY_SQRT);
    case Kind::none: break;
  }
  return kCopy;
}

FerryChain ChainLaunch::at(const Frame& frame) const {
  FerryChain chain = described;
  for (size_t i = 0; i < operands.size(); ++i) chain.operands[i].data = frame.at<char>(operands[i]);
  return chain;
}

Formula::Formula(CudaLowering& lowering, const passes::Chain& chain,
                 const std::map<ValueId, View>& given)
    : shape_(chain.shape), list_(chain.instructions) {
  for (const ValueId id : chain.inputs)
    inputs_.push_back((given.count(id) > 0 ? given.at(id) : lowering.view(id)).broadcast(shape_));
}

int Formula::input(const View& view) {
  inputs_.push_back(view.broadcast(shape_));
  return list_.input(inputs_.size() - 1);
}

void Formula::emit(CudaLowering& lowering, const Order& order) const {
  Places places = outputs_;
  if (element_count(shape_) > 0)
    emit_part(lowering, order, 0, static_cast<int>(list_.all.size()), places);
}

std::optional<ChainLaunch> Formula::as_one_launch(const Order& order) const {
  return compile(order, 0, static_cast<int>(list_.all.size()), outputs_);
}

// What is too large is cut in two, and results cross the cut in temporaries. One instruction fits.
void Formula::emit_part(CudaLowering& lowering, const Order& order, int first, int last,
                        Places& places) const {
  if (const std::optional<ChainLaunch> launch = compile(order, first, last, places)) {
    if (launch->operands.empty()) return;
    return lowering.launch(&FerryKernels::chain, launch->operands,
                           [chain = *launch](const Frame& frame) { return chain.at(frame); });
  }
  const int middle = (first + last) / 2;
  for (int i = first; i < middle; ++i) {
    if (list_.all[i].computes() && places.count(i) == 0 && last_reader(list_, i, last) >= middle)
      places[i] = lowering.temporary(DType::f32, shape_, order);
  }
  emit_part(lowering, order, first, middle, places);
  emit_part(lowering, order, middle, last, places);
}

std::optional<ChainLaunch> Formula::compile(const Order& order, int first, int last,
                                            const Places& places) const {
  ChainAssembler chain;
  const auto fetch = [&](int i) {
    const Instruction& source = list_.all[i];
    if (source.kind == Instruction::Kind::number)
      return chain.put(i, FERRY_NUMBER, {FERRY_COPY, source.number, 0});
    chain.load(i, source.computes() ? places.at(i) : inputs_[source.input]);
  };
  for (int i = first; i < last; ++i) {
    const Instruction& instruction = list_.all[i];
    if (!instruction.computes()) continue;
    std::array<int, 3> operands = instruction.operands;
    std::replace(operands.begin(), operands.end(), ops::kNoInstruction, instruction.operands[0]);
    std::array<uint8_t, 3> from{};
    for (size_t j = 0; j < from.size(); ++j) {
      if (!chain.has(operands[j])) fetch(operands[j]);
      from[j] = chain.slot_of(operands[j]);
    }
    for (const int operand : operands) {
      if (last_reader(list_, operand, last) == i) chain.release(operand);
    }
    chain.put(i, FERRY_APPLY,
              instruction.kind == Instruction::Kind::activation
                  ? function_of(instruction.activation)
                  : FerryFunction{operation_of(instruction.primitive), 0, 0},
              from);
    if (places.count(i) > 0) chain.store(i, places.at(i));
    if (last_reader(list_, i, last) == i) chain.release(i);
  }
  return chain.finish(order);
}

}  // namespace ferry::cuda
