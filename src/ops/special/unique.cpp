// The distinct elements of a tensor, or its distinct slices along an axis.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/progress.h"
#include "core/strings.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/special/families.h"

namespace ferry::ops::special {
namespace {

// Gives -1, 0 or 1 for two elements. NaN comes last, and equals itself.
using Comparison = std::function<int(int64_t, int64_t)>;

template <class T>
int order_of(const T& a, const T& b) {
  return a < b ? -1 : b < a ? 1 : 0;
}

Comparison comparison_for(const Tensor& x) {
  if (x.dtype() == DType::string) {
    return [texts = texts_of(x)](int64_t i, int64_t j) { return order_of(texts[i], texts[j]); };
  }
  if (is_float(x.dtype())) {
    return [values = x.to_reals()](int64_t i, int64_t j) {
      const int by_nan = order_of(std::isnan(values[i]), std::isnan(values[j]));
      return by_nan != 0 ? by_nan : order_of(values[i], values[j]);
    };
  }
  const int64_t top_bit = x.dtype() == DType::u64 ? INT64_MIN : 0;
  return [values = x.to_ints(), top_bit](int64_t i, int64_t j) {
    return order_of(values[i] ^ top_bit, values[j] ^ top_bit);
  };
}

Strands unique_strands(const Call& call) {
  return call.node.has("axis") ? strands_along(call.shape(0), call.node.integer("axis"))
                               : Strands{1, call.inputs[0].count(), 1};
}

struct Groups {
  Ints firsts;    // where each group first appears
  Ints of_slice;  // the group of each slice
  Ints counts;
};

Groups groups_of(const Call& call) {
  const Strands strands = unique_strands(call);
  const Comparison compare_elements = comparison_for(call.constant(0));
  const auto compare = [&](int64_t i, int64_t j) {
    int order = 0;
    for (int64_t strand = 0; order == 0 && strand < strands.count(); ++strand) {
      const int64_t start = strands.start(strand);
      order = compare_elements(start + i * strands.inner, start + j * strands.inner);
    }
    if (i % 1024 == 0) progress::beat();
    return order;
  };
  Ints order = first_axes(strands.length);
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t i, int64_t j) { return compare(i, j) < 0; });
  Ints first_equal(order.size());
  Groups groups;
  for (size_t i = 0; i < order.size(); ++i) {
    if (i == 0 || compare(order[i - 1], order[i]) != 0) groups.firsts.push_back(order[i]);
    first_equal[order[i]] = groups.firsts.back();
  }
  if (call.node.integer("sorted", 1) == 0) std::sort(groups.firsts.begin(), groups.firsts.end());
  groups.of_slice.resize(order.size());
  groups.counts.resize(groups.firsts.size());
  for (size_t group = 0; group < groups.firsts.size(); ++group)
    groups.of_slice[groups.firsts[group]] = static_cast<int64_t>(group);
  for (size_t i = 0; i < order.size(); ++i)
    ++groups.counts[groups.of_slice[i] = groups.of_slice[first_equal[i]]];
  return groups;
}

Types infer_unique(const Call& call) {
  const int64_t slices = unique_strands(call).length;
  if (slices > call.inputs[0].count()) misfit({"Its slices have no elements."});
  const auto count = static_cast<int64_t>(groups_of(call).firsts.size());
  Shape shape = call.node.has("axis") ? call.shape(0) : Shape{0};
  shape[resolve_axis(call.node.integer("axis", 0), static_cast<int64_t>(shape.size()))] = count;
  return {{call.inputs[0].dtype(), shape},
          {DType::i64, {count}},
          {DType::i64, {slices}},
          {DType::i64, {count}}};
}

void run_unique(const Call& call, const Outputs& out) {
  const Strands strands = unique_strands(call);
  const Groups groups = groups_of(call);
  int64_t written = 0;
  for (int64_t outer = 0; outer < strands.outer; ++outer) {
    for (const int64_t slice : groups.firsts) {
      copy_run(call.inputs[0], (outer * strands.length + slice) * strands.inner, out[0], written,
               strands.inner);
      written += strands.inner;
    }
  }
  const Ints* lists[] = {&groups.firsts, &groups.of_slice, &groups.counts};
  for (size_t i = 1; i < out.size(); ++i) out[i].assign(Tensor::of_ints(*lists[i - 1]));
}

}  // namespace

void declare_unique(Table& table) {
  table.push_back({"Unique", 11, {1, 1, 4}, "axis sorted", Kind::moves, infer_unique, run_unique});
  table.back().near_zero = NearZero::steep;
}

}  // namespace ferry::ops::special
