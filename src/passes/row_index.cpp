#include "passes/row_index.h"

#include <algorithm>

#include "core/limits.h"

namespace ferry::passes {
namespace {

// Of an input that has one index for all its elements, or none.
RowIndex sole_index(const Tensor& input, const RowIndices& indices) {
  if (!indices.empty()) return indices[0];
  if (!input.has_data() || input.count() == 0) return {};
  const std::vector<double> values = input.to_reals();
  const auto [low, high] = std::minmax_element(values.begin(), values.end());
  return {0, *low, *high};
}

RowIndices product_of(RowIndex a, RowIndex b) {
  if (a.step == 0) std::swap(a, b);
  if (b.step != 0 || b.low != b.high || b.low <= 0) return {};
  return {{a.step * b.low, a.low * b.low, a.high * b.low}};
}

}  // namespace

RowIndices indices_of_range(const ops::Call& range, int64_t run) {
  const double start = range.inputs[0].to_reals()[0];
  const double delta = range.inputs[2].to_reals()[0];
  const double step = delta * static_cast<double>(run);
  return {{step, std::min(start, start + step - delta), std::max(start, start + step - delta)}};
}

RowIndices carry_indices(const ops::Call& call, ops::Arithmetic arithmetic,
                         const std::vector<RowIndices>& inputs) {
  using ops::Arithmetic;
  if (arithmetic == Arithmetic::copy && ops::operator_of(call.node).kind == ops::Kind::casts)
    return inputs[0];
  if (std::any_of(inputs.begin(), inputs.end(), [](const auto& one) { return one.size() > 1; }))
    return {};
  const auto operand = [&](size_t i) { return sole_index(call.inputs[i], inputs[i]); };
  if (arithmetic == Arithmetic::copy) return inputs[0];
  if (arithmetic == Arithmetic::product) return product_of(operand(0), operand(1));
  if (arithmetic == Arithmetic::sum) {
    RowIndex total{0, 0, 0};
    for (size_t i = 0; i < inputs.size(); ++i) {
      const RowIndex term = operand(i);
      total = {total.step + term.step, total.low + term.low, total.high + term.high};
    }
    return {total};
  }
  RowIndices columns;
  for (size_t i = 0; arithmetic == Arithmetic::stack && i < inputs.size(); ++i) {
    if (call.shape(i).back() > limits::kRank) return {};
    columns.insert(columns.end(), call.shape(i).back(), operand(i));
  }
  return columns;
}

}  // namespace ferry::passes
