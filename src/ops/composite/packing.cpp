// Pack and Unpack. Codes are the digits of groups, whose bits are the digits of words. The least
// significant digit always comes first.
#include "ops/composite/families.h"
#include "ops/type_setting.h"

namespace ferry::ops::composite {
namespace {

// Integers as [outer, length, inner], which are regrouped along the middle axis.
class Digits {
 public:
  Digits(const Call& call, Expansion& e)
      : e_(e),
        shape_(call.shape(0)),
        axis_(resolve_axis(call.node.integer("axis", -1), call.inputs[0].rank())),
        outer_(size_between(shape_, 0, axis_)),
        inner_(size_between(shape_, axis_ + 1, shape_.size())),
        value_(e.cast(e.operand(0), DType::i64)) {
    call.require_integer(0);
  }

  int64_t length() const { return shape_[axis_]; }

  // Cuts the end off, or adds zeros.
  void resize(int64_t length) {
    value_ = e_.padded(laid_out(this->length(), 1), 1, 0, length - this->length());
    shape_[axis_] = length;
  }

  // Each run of `count` digits becomes one number.
  void join(int64_t radix, int64_t count) {
    resize(round_up(length(), count));
    shape_[axis_] /= count;
    value_ = e_.reduce("ReduceSum",
                       e_.step("Mul", {laid_out(length(), count), powers(radix, count)}), {2});
  }

  void divide(int64_t radix, int64_t count) {
    const Value leading = e_.step("Div", {laid_out(length(), 1), powers(radix, count)});
    value_ = e_.step("Mod", {leading, e_.integer(radix)});
    shape_[axis_] *= count;
  }

  Value as(DType type) { return e_.cast(e_.shaped(value_, shape_), type); }

 private:
  Value laid_out(int64_t runs, int64_t count) {
    return e_.shaped(value_, {outer_, runs, count, inner_});
  }

  Value powers(int64_t radix, int64_t count) {
    Ints all{1};
    while (static_cast<int64_t>(all.size()) < count) all.push_back(all.back() * radix);
    return e_.constant(Tensor::of_ints(all).reshaped({count, 1}));
  }

  Expansion& e_;
  Shape shape_;
  size_t axis_;
  int64_t outer_;
  int64_t inner_;
  Value value_;
};

struct Grouping {
  int64_t radix;
  int64_t codes;
  int64_t bits;
};

Grouping grouping_of(const Node& node) {
  const int64_t bits = node.integer("bits", 0);
  if (bits >= 1 && bits <= 8 && !node.has("radix")) return {int64_t{1} << bits, 1, bits};
  Grouping group{node.integer("radix", 0), node.integer("group_size", 0), 0};
  bool is_valid = bits == 0 && group.radix >= 2 && group.radix <= 256 && group.codes >= 1;
  int64_t range = 1;
  for (int64_t i = 0; is_valid && i < group.codes; ++i) {
    is_valid = range <= INT64_MAX / group.radix;
    if (is_valid) range *= group.radix;
  }
  if (!is_valid) fail(ErrorKind::format, {"Its bits, radix or group_size is out of range."});
  while ((range - 1) >> group.bits != 0) ++group.bits;
  return group;
}

int64_t word_bits(DType type) {
  if (type != DType::u8 && type != DType::u32) misfit({"Its words must be uint8 or uint32."});
  return type == DType::u8 ? 8 : 32;
}

Values expand_pack(const Call& call, Expansion& e) {
  const Grouping group = grouping_of(call.node);
  const DType word = type_setting(call.node, "output_type", DType::u8);
  Digits digits(call, e);
  digits.join(group.radix, group.codes);
  digits.divide(2, group.bits);
  digits.join(2, word_bits(word));
  return {digits.as(word)};
}

Values expand_unpack(const Call& call, Expansion& e) {
  const Grouping group = grouping_of(call.node);
  const Ints count = call.list("", 1).value_or(Ints{});
  Digits digits(call, e);
  digits.divide(2, word_bits(call.inputs[0].dtype()));
  if (count.size() != 1 || count[0] < 0 || count[0] > digits.length() / group.bits * group.codes)
    misfit({"Its count must be one number, of codes that its words hold."});
  digits.join(2, group.bits);
  digits.divide(group.radix, group.codes);
  digits.resize(count[0]);
  return {digits.as(DType::u8)};
}

}  // namespace

void declare_packing(Table& table) {
  table.push_back(
      expanded("Pack", 29, {1, 1}, "axis bits group_size output_type radix", expand_pack));
  table.push_back(expanded("Unpack", 29, {2, 2}, "axis bits group_size radix", expand_unpack));
}

}  // namespace ferry::ops::composite
