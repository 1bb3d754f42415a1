#include "passes/balancing.h"

#include <algorithm>
#include <cmath>

namespace ferry::passes {
namespace {

using Sizes = std::vector<double>;

double median_of(Sizes sizes) {
  const auto middle = sizes.begin() + static_cast<int64_t>(sizes.size() / 2);
  std::nth_element(sizes.begin(), middle, sizes.end());
  return *middle;
}

// The node's first constant with a finite number for each input, as their magnitudes.
Sizes list_in(const NodeSite& site, const Node* node, int64_t inputs) {
  for (size_t i = 0; node != nullptr && i < node->inputs.size(); ++i) {
    const Tensor* list = site.weight(node->inputs[i]);
    if (list == nullptr || list->rank() == 0 || list->count() != inputs ||
        list->shape().back() != inputs || !is_float(list->dtype()))
      continue;
    Sizes sizes = list->to_reals();
    for (double& size : sizes) size = std::isfinite(size) ? std::fabs(size) : 0;
    return sizes;
  }
  return {};
}

// The gains of the normalisation that makes the layer's input, whether or not it is spelled out.
Sizes gains_before(const NodeSite& site, int64_t inputs) {
  constexpr std::string_view kScalings =
      "LayerNormalization RMSNormalization SimplifiedLayerNormalization Mul";
  const std::string& input = site.call.node.inputs[0];
  const Node* shift = site.maker(input, "Add");
  if (shift == nullptr || list_in(site, shift, inputs).empty())
    return list_in(site, site.maker(input, kScalings), inputs);
  const size_t side = site.weight(shift->inputs[0]) != nullptr ? 1 : 0;
  return list_in(site, site.maker(shift->inputs[side], kScalings), inputs);
}

// A transformer's outlying activations are in the channels that its norms give a high gain.
Sizes factors_against(Sizes gains) {
  constexpr double kLeastFactor = 1.0 / 8;  // beyond which the weights would lose more
  const double usual = median_of(gains);
  if (usual == 0 || *std::max_element(gains.begin(), gains.end()) < 1.75 * usual) return {};
  for (double& gain : gains) gain = gain > usual ? std::max(usual / gain, kLeastFactor) : 1;
  return gains;
}

// A first layer's inputs may each have a unit of their own. Its weights are then small for those
// that are large.
Sizes factors_for_units(const Tensor& weights, size_t axis) {
  constexpr double kWideSpread = 32;
  const Tensor floats = weights.converted(DType::f32);
  const int64_t width = weights.shape()[1];
  Sizes sizes(weights.shape()[1 - axis], 0);
  for (int64_t i = 0; i < floats.count(); ++i) {
    double& size = sizes[axis == 0 ? i % width : i / width];
    size = std::max<double>(size, std::fabs(floats.data<float>()[i]));
  }
  const auto [least, most] = std::minmax_element(sizes.begin(), sizes.end());
  const double largest = *most;
  if (largest <= kWideSpread * *least || !std::isfinite(largest)) return {};
  // A half-precision float holds nothing much smaller.
  const double least_factor = weights.dtype() == DType::f16 ? 0x1p-10 : 0x1p-40;
  for (double& size : sizes) size = std::max(size / largest, least_factor);
  return sizes;
}

bool follows_a_layer(const NodeSite& site) {
  return std::any_of(site.before.nodes.begin(), site.before.nodes.end(), [](const Node& node) {
    const ops::Operator& op = ops::operator_of(node);
    return op.quantizes || op.kind == ops::Kind::codes;
  });
}

}  // namespace

std::vector<double> balancing_factors(const NodeSite& site, size_t axis) {
  const Tensor& weights = site.call.inputs[1];
  const Sizes gains = gains_before(site, weights.shape()[1 - axis]);
  Sizes factors = gains.empty() ? Sizes() : factors_against(gains);
  if (factors.empty() && !follows_a_layer(site)) factors = factors_for_units(weights, axis);
  for (double& factor : factors) factor = std::exp2(std::round(std::log2(factor)));
  return factors;
}

}  // namespace ferry::passes
