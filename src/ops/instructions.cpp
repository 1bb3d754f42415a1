#include "ops/instructions.h"

#include <algorithm>
#include <cmath>

namespace ferry::ops {
namespace {

// What an operator's restatement is written with.
struct Restating {
  int in(size_t i) const { return operand(i); }
  int number(double value) const { return list.number(value); }
  int apply(Primitive how, int a, int b = kNoInstruction, int c = kNoInstruction) const {
    return list.apply(how, a, b, c);
  }
  int activate(Activation::Kind kind, int x) const { return list.activate({kind}, x); }
  int choose_if_less(int a, int b, int chosen, int otherwise) const {
    return apply(Primitive::choose, apply(Primitive::less, a, b), chosen, otherwise);
  }

  const Call& call;
  Instructions& list;
  const std::function<int(size_t)>& operand;
  Primitive primitive;  // of the operator's row
};

bool has_floats(const Call& call) { return is_float(call.inputs[0].dtype()); }
bool has_truths(const Call& call) { return call.inputs[0].dtype() == DType::boolean; }
bool has_numbers(const Call& call) { return call.inputs[0].dtype() != DType::string; }

bool is_single(const Tensor& x) { return x.has_data() && x.count() == 1; }

// Whether float32 holds the operand, and every whole number next to it.
bool is_small_whole(const Tensor& x) {
  return x.dtype() != DType::string &&
         (bits_of(x.dtype()) <= 16 || (is_single(x) && std::fabs(x.to_reals()[0]) < 0x1p24));
}

// Rounding an integer to float32 cannot carry it past a small one.
bool compares_exactly(const Call& call) {
  const Tensor& a = call.inputs[0];
  const Tensor& b = call.inputs[1];
  return has_floats(call) || (a.dtype() != DType::u64 && b.dtype() != DType::u64 &&
                              (is_small_whole(a) || is_small_whole(b)));
}

bool has_exact_exponent(const Call& call) {
  return has_floats(call) && (is_float(call.inputs[1].dtype()) || is_small_whole(call.inputs[1]));
}

bool chooses_exactly(const Call& call) {
  return is_float(call.inputs[1].dtype()) ||
         (call.inputs[1].dtype() == DType::boolean && call.inputs[2].dtype() == DType::boolean);
}

// Other casts round or wrap to a width that is not float32's.
bool casts_exactly(const Call& call) {
  const DType to = infer(call)[0].dtype;
  if (!has_numbers(call) || to == DType::string || is_narrow(to)) return false;
  return has_truths(call) || to == DType::f32 || to == DType::f64 || to == DType::boolean;
}

int restate_alone(const Restating& r) { return r.apply(r.primitive, r.in(0)); }

int restate_in_turn(const Restating& r) {
  int result = r.in(0);
  for (size_t i = 1; i < r.call.inputs.size(); ++i) result = r.apply(r.primitive, result, r.in(i));
  return result;
}

int restate_reversed(const Restating& r) {
  const int first = r.in(0);
  return r.apply(r.primitive, r.in(1), first);
}

int restate_against_zero(const Restating& r) {
  const int x = r.in(0);
  return r.apply(r.primitive, x, r.number(0));
}

int restate_mean(const Restating& r) {
  const int sum = restate_in_turn(r);
  return r.apply(Primitive::divide, sum, r.number(static_cast<double>(r.call.inputs.size())));
}

int restate_ceil(const Restating& r) {
  const int negated = r.activate(Activation::Kind::negate, r.in(0));
  return r.activate(Activation::Kind::negate, r.apply(Primitive::floor, negated));
}

int restate_sign(const Restating& r) {
  const int x = r.in(0);
  const int zero = r.number(0);
  const int unless_positive = r.choose_if_less(x, zero, r.number(-1), x);
  return r.choose_if_less(zero, x, r.number(1), unless_positive);
}

// Bounds that are computed. One that is NaN is no bound.
int restate_clip(const Restating& r) {
  int x = r.in(0);
  if (r.call.has(1)) x = r.choose_if_less(x, r.in(1), r.in(1), x);
  return r.call.has(2) ? r.choose_if_less(r.in(2), x, r.in(2), x) : x;
}

// Unlike a square root, a power of 1/2 has no sign at -0, and is infinite at minus infinity.
int restate_half_power(const Restating& r, int x) {
  const int root = r.activate(Activation::Kind::square_root, x);
  const int unsigned_root = r.activate(Activation::Kind::magnitude, root);
  const int is_lowest = r.apply(Primitive::equal, x, r.number(-HUGE_VAL));
  return r.apply(Primitive::choose, is_lowest, r.number(HUGE_VAL), unsigned_root);
}

// The usual exponents need no general power, which takes one element at a time.
int restate_power(const Restating& r) {
  const double exponent = is_single(r.call.inputs[1]) ? r.call.inputs[1].to_reals()[0] : 0;
  const double size = std::fabs(exponent);
  if (size != 0.5 && size != 1 && size != 2 && size != 3 && size != 4) return restate_in_turn(r);
  int base = size == 0.5 ? restate_half_power(r, r.in(0)) : r.in(0);
  if (exponent < 0) base = r.activate(Activation::Kind::reciprocal, base);
  int result = base;
  for (int factors = 1; factors < size; ++factors)
    result = r.apply(Primitive::multiply, result, base);
  return result;
}

int restate_is_nan(const Restating& r) { return r.apply(Primitive::unequal, r.in(0), r.in(0)); }

int restate_is_inf(const Restating& r) {
  const bool negative = r.call.node.integer("detect_negative", 1) != 0;
  const bool positive = r.call.node.integer("detect_positive", 1) != 0;
  const int x = negative && positive ? r.activate(Activation::Kind::magnitude, r.in(0)) : r.in(0);
  return r.apply(Primitive::equal, x, r.number(positive ? HUGE_VAL : negative ? -HUGE_VAL : NAN));
}

int restate_where(const Restating& r) {
  const std::array<int, 3> operands{r.in(0), r.in(1), r.in(2)};
  return r.apply(Primitive::choose, operands[0], operands[1], operands[2]);
}

int restate_cast(const Restating& r) {
  return infer(r.call)[0].dtype == DType::boolean ? restate_against_zero(r) : r.in(0);
}

struct Restatement {
  const char* operators;
  bool (*applies)(const Call&);
  int (*write)(const Restating&);
  Primitive primitive = Primitive::copy;
};

constexpr Restatement kRestatements[] = {
    {"Add Sum", has_floats, restate_in_turn, Primitive::add},
    {"And", has_truths, restate_in_turn, Primitive::minimum},
    {"Cast CastLike", casts_exactly, restate_cast, Primitive::unequal},
    {"Ceil", has_floats, restate_ceil},
    {"Clip", has_floats, restate_clip},
    {"Cos", has_floats, restate_alone, Primitive::cosine},
    {"Div", has_floats, restate_in_turn, Primitive::divide},
    {"Equal", compares_exactly, restate_in_turn, Primitive::equal},
    {"Floor", has_floats, restate_alone, Primitive::floor},
    {"Greater", compares_exactly, restate_reversed, Primitive::less},
    {"GreaterOrEqual", compares_exactly, restate_reversed, Primitive::less_or_equal},
    {"IsInf", has_floats, restate_is_inf},
    {"IsNaN", has_floats, restate_is_nan},
    {"Less", compares_exactly, restate_in_turn, Primitive::less},
    {"LessOrEqual", compares_exactly, restate_in_turn, Primitive::less_or_equal},
    {"Max", has_floats, restate_in_turn, Primitive::maximum},
    {"Mean", has_floats, restate_mean, Primitive::add},
    {"Min", has_floats, restate_in_turn, Primitive::minimum},
    {"Mul", has_floats, restate_in_turn, Primitive::multiply},
    {"Not", has_numbers, restate_against_zero, Primitive::equal},
    {"Or", has_truths, restate_in_turn, Primitive::maximum},
    {"Pow", has_exact_exponent, restate_power, Primitive::power},
    {"PRelu", has_floats, restate_in_turn, Primitive::leak},
    {"Round", has_floats, restate_alone, Primitive::round},
    {"Sign", has_floats, restate_sign},
    {"Sin", has_floats, restate_alone, Primitive::sine},
    {"Sub", has_floats, restate_in_turn, Primitive::subtract},
    {"Where", chooses_exactly, restate_where},
    {"Xor", has_truths, restate_in_turn, Primitive::unequal},
};

int append_instruction(Instructions& list, const Instruction& instruction) {
  list.all.push_back(instruction);
  return static_cast<int>(list.all.size() - 1);
}

}  // namespace

int Instructions::input(size_t index) {
  Instruction instruction{Instruction::Kind::input};
  instruction.input = static_cast<int>(index);
  return append_instruction(*this, instruction);
}

int Instructions::number(double value) {
  Instruction instruction{Instruction::Kind::number};
  instruction.number = static_cast<float>(value);
  return append_instruction(*this, instruction);
}

int Instructions::activate(Activation activation, int x) {
  Instruction instruction{Instruction::Kind::activation, {x, kNoInstruction, kNoInstruction}};
  instruction.activation = activation;
  return append_instruction(*this, instruction);
}

int Instructions::apply(Primitive primitive, int a, int b, int c) {
  Instruction instruction{Instruction::Kind::primitive, {a, b, c}};
  instruction.primitive = primitive;
  return append_instruction(*this, instruction);
}

bool is_identity(const Call& call) {
  const Kind kind = operator_of(call.node).kind;
  if ((kind != Kind::views && kind != Kind::casts) || call.node.outputs.size() != 1) return false;
  const TensorType result = infer(call)[0];
  if (kind == Kind::views) return result.shape == call.shape(0);
  if (has_floats(call)) return result.dtype == DType::f32 || result.dtype == DType::f64;
  return result.dtype == call.inputs[0].dtype();
}

bool is_restatable(const Call& call) {
  if (const Restatement* row = row_for(call.node, kRestatements); row && row->applies(call))
    return true;
  return activation_of(call).kind != Activation::Kind::none ||
         (is_identity(call) && (has_floats(call) || has_truths(call)));
}

int restate(const Call& call, Instructions& list, const std::function<int(size_t)>& operand) {
  if (is_identity(call)) return operand(0);
  const Activation activation = activation_of(call);
  if (activation.kind != Activation::Kind::none) return list.activate(activation, operand(0));
  const Restatement& row = *row_for(call.node, kRestatements);
  return row.write({call, list, operand, row.primitive});
}

}  // namespace ferry::ops
