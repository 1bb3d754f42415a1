#include "ops/composite/heads.h"

#include "ops/broadcast.h"

namespace ferry::ops::composite {
namespace {

// The queries that share keys are stacked, so that the keys need not be repeated.
Value product_by_group(Expansion& e, const Value& left, const Heads& q, int64_t groups,
                       int64_t depth, const Value& right, int64_t width) {
  if (groups == q.count) return e.step("MatMul", {left, right});
  const Value stacked = e.shaped(left, {q.batch, groups, q.count / groups * q.length, depth});
  return e.shaped(e.step("MatMul", {stacked, right}), {q.batch, q.count, q.length, width});
}

std::string shape_text(const Heads& x) {
  return format_shape({x.batch, x.count, x.length, x.width});
}

}  // namespace

Heads heads_of(Expansion& e, const Value& x, const Shape& shape, int64_t count) {
  if (shape.size() == 4 && shape[1] > 0) return {x, shape[0], shape[1], shape[2], shape[3]};
  if (shape.size() != 3 || count < 1 || shape[2] < count || shape[2] % count != 0)
    misfit({"Shape ", format_shape(shape), " does not divide into ", count, " heads."});
  const int64_t width = shape[2] / count;
  return {e.transpose(e.shaped(x, {shape[0], shape[1], count, width}), {0, 2, 1, 3}), shape[0],
          count, shape[1], width};
}

Heads input_heads(const Call& call, Expansion& e, size_t input, int64_t count) {
  const Shape& shape = e.shape_of(input, call.has(input) && call.inputs[input].rank() == 3 ? 3 : 4);
  call.require_float(input);
  return heads_of(e, e.operand(input), shape, count);
}

Value merged(Expansion& e, const Heads& x) {
  return e.shaped(e.transpose(x.value, {0, 2, 1, 3}), {x.batch, x.length, x.count * x.width});
}

Heads appended(Expansion& e, const Heads& past, const Heads& x) {
  if (past.batch != x.batch || past.count != x.count || past.width != x.width)
    misfit({"A cache of shape ", shape_text(past), " does not suit shape ", shape_text(x), "."});
  if (past.length == 0) return x;
  return {e.concat({past.value, x.value}, 2), x.batch, x.count, past.length + x.length, x.width};
}

Value scores_of(Expansion& e, const Heads& q, const Heads& k, double scale) {
  if (k.batch != q.batch || k.width != q.width || q.count % k.count != 0)
    misfit({"Keys of shape ", shape_text(k), " do not suit queries of shape ", shape_text(q), "."});
  const Value queries =
      e.scaled(q.value, scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(q.width)));
  return product_by_group(e, queries, q, k.count, q.width, e.transpose(k.value, {0, 1, 3, 2}),
                          k.length);
}

Value soft_capped(Expansion& e, const Value& scores, double cap) {
  return cap > 0 ? e.scaled(e.step("Tanh", {e.scaled(scores, 1 / cap)}), cap) : scores;
}

Heads attended(Expansion& e, const Value& weights, const Heads& q, const Heads& k, const Heads& v) {
  if (v.batch != k.batch || v.count != k.count || v.length != k.length)
    misfit({"Values of shape ", shape_text(v), " do not suit keys of shape ", shape_text(k), "."});
  return {product_by_group(e, weights, q, v.count, v.length, v.value, v.width), q.batch, q.count,
          q.length, v.width};
}

void require_score_shape(const Shape& shape, const Heads& q, const Heads& k) {
  require_broadcast(shape, {q.batch, q.count, q.length, k.length});
}

Value mask_unless(Expansion& e, const Value& condition, double penalty) {
  return e.step("Where", {condition, e.number(0), e.number(penalty)});
}

Value both_masks(Expansion& e, const Value& a, const Value& b) {
  return a.empty() ? b : e.plus(a, b);
}

Value per_example(Expansion& e, const Value& numbers, int64_t batch) {
  return e.shaped(e.cast(numbers, DType::f32), {batch, 1, 1, 1});
}

Value key_positions(Expansion& e, const Heads& k) { return e.counting(k.length, DType::f32); }

Value query_positions(Expansion& e, const Heads& q, const Value& offset) {
  return e.plus(e.shaped(e.counting(q.length, DType::f32), {q.length, 1}), offset);
}

Value window_mask(Expansion& e, const Heads& q, const Heads& k, const Value& offset, int64_t before,
                  int64_t after) {
  Value mask;
  for (const bool is_ahead : {false, true}) {
    const auto reach = static_cast<double>(is_ahead ? after : before);
    if (reach < 0) continue;
    const Value bound = e.plus(query_positions(e, q, offset), e.real(is_ahead ? reach : -reach));
    const char* test = is_ahead ? "LessOrEqual" : "GreaterOrEqual";
    mask = both_masks(e, mask, mask_unless(e, e.step(test, {key_positions(e, k), bound})));
  }
  return mask;
}

Rotation rotation_at(Expansion& e, size_t tables, const Value& positions, bool is_interleaved) {
  const Shape& shape = e.shape_of(tables, 2);
  if (e.shape_of(tables + 1, 2) != shape) misfit({"Its sines and cosines differ in shape."});
  return {e.step("Gather", {e.operand(tables), positions}),
          e.step("Gather", {e.operand(tables + 1), positions}), shape[1], is_interleaved};
}

Heads rotated(Expansion& e, const Heads& x, const Rotation& rotation) {
  const int64_t angles = rotation.angles;
  if (angles < 1 || 2 * angles > x.width)
    misfit({"It cannot turn a head of ", x.width, " by ", angles, " angles."});
  const auto half = [&](int64_t which) {
    if (!rotation.is_interleaved) return e.slice(x.value, 3, which * angles, (which + 1) * angles);
    return e.step("Slice", {x.value, e.integers({which}), e.integers({2 * angles}), e.integers({3}),
                            e.integers({2})});
  };
  const auto with_axis = [&](const Value& y, int64_t axis) {
    return e.step("Unsqueeze", {y, e.integers({axis})});
  };
  const Value real = half(0);
  const Value imaginary = half(1);
  const Value cosines = with_axis(rotation.cosines, 1);
  const Value sines = with_axis(rotation.sines, 1);
  Values parts{e.step("Sub", {e.step("Mul", {real, cosines}), e.step("Mul", {imaginary, sines})}),
               e.step("Add", {e.step("Mul", {real, sines}), e.step("Mul", {imaginary, cosines})})};
  if (rotation.is_interleaved) {
    const Value pairs = e.concat({with_axis(parts[0], 4), with_axis(parts[1], 4)}, 4);
    parts = {e.shaped(pairs, {x.batch, x.count, x.length, 2 * angles})};
  }
  if (2 * angles < x.width) parts.push_back(e.slice(x.value, 3, 2 * angles, x.width));
  return x.holding(e.concat(parts, 3));
}

}  // namespace ferry::ops::composite
