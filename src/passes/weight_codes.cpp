#include "passes/weight_codes.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "core/progress.h"
#include "ops/quantized/integer_layers.h"

namespace ferry::passes {
namespace {

// Rounding adds at most one to a pair's sum.
constexpr double kLargestCode = ops::quantized::kLargestPair - 1;

// The weights that share a scale, as they lie from the first of them.
struct SharedTerms {
  Ints offsets;
  std::vector<double> multipliers;
  size_t pair_step = 0;  // from one pair of terms to the next; 0 if pairs do not matter
};

// The least number of that type that is no smaller, so that no code is cut off.
double scale_at_least(double wanted, DType type) {
  double scale = 0;
  for (double margin = 0; scale < wanted; margin = std::max(2 * margin, double{FLT_EPSILON}))
    scale = Tensor::of_reals(type, {}, {wanted * (1 + margin)}).to_reals()[0];
  return scale;
}

double reach_of(const std::vector<double>& values, size_t pair_step) {
  double reach = 0;
  const double* x = values.data();
  for (size_t i = 0, count = values.size(); i < count; ++i) {
    if (!std::isfinite(x[i])) return HUGE_VAL;
    reach = std::max(reach, std::fabs(x[i]));
  }
  for (size_t i = 1, count = values.size(); pair_step > 0 && i < count; i += pair_step)
    reach = std::max(reach, std::fabs(x[i - 1] + x[i]));
  return reach;
}

std::optional<WeightCodes> code_terms(const Tensor& weights, size_t axis,
                                      const SharedTerms& terms) {
  const Shape& shape = weights.shape();
  const int64_t stride = size_between(shape, axis + 1, shape.size());
  const Tensor floats = weights.converted(DType::f32);
  const Tensor codes(DType::i8, shape);
  const size_t count = terms.offsets.size();
  const int64_t* offsets = terms.offsets.data();
  const double* multipliers = terms.multipliers.data();
  std::vector<double> values(count);
  double* x = values.data();
  std::vector<double> scales;
  for (int64_t position = 0; position < shape[axis]; ++position, progress::beat()) {
    const float* source = floats.data<float>() + position * stride;
    for (size_t i = 0; i < count; ++i) x[i] = source[offsets[i]] * multipliers[i];
    const double reach = reach_of(values, terms.pair_step);
    if (reach > FLT_MAX) return std::nullopt;
    const double scale = scales.emplace_back(
        scale_at_least(std::max<double>(reach / kLargestCode, FLT_MIN), weights.dtype()));
    int8_t* target = codes.data<int8_t>() + position * stride;
    for (size_t i = 0; i < count; ++i)
      target[offsets[i]] = static_cast<int8_t>(x[i] / scale + std::copysign(0.5, x[i]));
  }
  return WeightCodes{codes, Tensor::of_reals(weights.dtype(), {shape[axis]}, scales)};
}

// Term by term of a grid of `outer` x `inner`, whose steps are given.
SharedTerms terms_on_grid(int64_t outer, int64_t outer_step, int64_t inner, int64_t inner_step) {
  SharedTerms terms;
  for (int64_t i = 0; i < outer * inner; ++i)
    terms.offsets.push_back(i / inner * outer_step + i % inner * inner_step);
  terms.multipliers.assign(terms.offsets.size(), 1);
  return terms;
}

}  // namespace

bool is_worth_coding(const Tensor& weights, size_t axis) {
  constexpr int64_t kFewestQuantized = 4096;
  constexpr int64_t kFewestSharing = 8;
  return weights.has_data() && is_float(weights.dtype()) && !is_narrow(weights.dtype()) &&
         weights.count() >= kFewestQuantized && weights.rank() > 1 &&
         weights.count() / weights.shape()[axis] >= kFewestSharing;
}

std::optional<WeightCodes> code_weights(const Tensor& weights, size_t axis) {
  const Shape& shape = weights.shape();
  const int64_t inner = size_between(shape, axis + 1, shape.size());
  return code_terms(weights, axis,
                    terms_on_grid(size_between(shape, 0, axis), shape[axis] * inner, inner, 1));
}

std::optional<WeightCodes> code_filters(const Tensor& weights, size_t axis,
                                        const std::vector<double>& factors) {
  const Shape& shape = weights.shape();
  const int64_t taps = size_between(shape, 2, shape.size());
  const int64_t channels = shape[1 - axis];
  // Kernels take the channels of one tap after another. With an odd number of those, a pair may
  // start at any term.
  SharedTerms terms = terms_on_grid(taps, 1, channels, axis == 0 ? taps : shape[1]);
  terms.pair_step = channels % 2 == 0 || taps == 1 ? 2 : 1;
  for (size_t i = 0; i < factors.size(); ++i) terms.multipliers[i] = 1 / factors[i];
  return code_terms(weights, axis, terms);
}

Node decoder_of(const WeightCodes& coded, const std::string& name, size_t axis,
                PatchBuilder& patch) {
  Node node;
  node.op = "ferry.Decode";
  node.inputs = {patch.weight(name + "/codes", coded.codes),
                 patch.weight(name + "/scales", coded.scales)};
  node.attributes["axis"] = Attribute::of_int(static_cast<int64_t>(axis));
  return node;
}

}  // namespace ferry::passes
