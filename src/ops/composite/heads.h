// The steps that all kinds of attention share. Masks are floats that are added to the scores, and
// positions are floats too, so that every step has a fast kernel.
#pragma once

#include <cmath>

#include "ops/composite/families.h"

namespace ferry::ops::composite {

// Queries, keys or values, as [batch, count, length, width].
struct Heads {
  Value value;
  int64_t batch = 0;
  int64_t count = 0;
  int64_t length = 0;
  int64_t width = 0;

  Heads holding(Value other) const { return {std::move(other), batch, count, length, width}; }
};

// `x` has that shape, or else [batch, length, count * width].
Heads heads_of(Expansion& e, const Value& x, const Shape& shape, int64_t count);
Heads input_heads(const Call& call, Expansion& e, size_t input, int64_t count);

// To [batch, length, count * width].
Value merged(Expansion& e, const Heads& x);

// The `past`, followed by `x`.
Heads appended(Expansion& e, const Heads& past, const Heads& x);

// scale * q * k', as [batch, q.count, q.length, k.length]. Neighbouring heads of `q` may share one
// of `k`. A scale of 0 stands for 1 / sqrt(width).
Value scores_of(Expansion& e, const Heads& q, const Heads& k, double scale);

// No change unless `cap` is positive.
Value soft_capped(Expansion& e, const Value& scores, double cap);

// The values, averaged by `weights`, which are shaped as the scores are.
Heads attended(Expansion& e, const Value& weights, const Heads& q, const Heads& k, const Heads& v);

// Refuses an input that does not stretch over the scores.
void require_score_shape(const Shape& shape, const Heads& q, const Heads& k);

// 0 where `condition` holds, and `penalty` elsewhere.
Value mask_unless(Expansion& e, const Value& condition, double penalty = -HUGE_VAL);

// Either may be "".
Value both_masks(Expansion& e, const Value& a, const Value& b);

// A number for each example, as [batch, 1, 1, 1].
Value per_example(Expansion& e, const Value& numbers, int64_t batch);

// Where the keys stand, as [length]; and the queries, as a column that starts at `offset`.
Value key_positions(Expansion& e, const Heads& k);
Value query_positions(Expansion& e, const Heads& q, const Value& offset);

// Hides the keys that are more than `before` behind a query, or more than `after` ahead of it.
// A negative bound is none, and with neither this gives "".
Value window_mask(Expansion& e, const Heads& q, const Heads& k, const Value& offset, int64_t before,
                  int64_t after);

struct Rotation {
  Value cosines;  // [batch or 1, length, angles]
  Value sines;
  int64_t angles = 0;  // each turns two of a head's numbers, and any others stay
  bool is_interleaved = false;
};

// From tables with a row for each position, which are inputs `tables` and `tables` + 1.
Rotation rotation_at(Expansion& e, size_t tables, const Value& positions, bool is_interleaved);
Heads rotated(Expansion& e, const Heads& x, const Rotation& rotation);

}  // namespace ferry::ops::composite
