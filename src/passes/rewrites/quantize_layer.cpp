// A dense layer or a convolution gets int8 weights, and rounds each row of its input to bytes.
#include "ops/quantized/integer_layers.h"
#include "passes/balancing.h"
#include "passes/weight_codes.h"

namespace ferry::passes {
namespace {

// Rounding a row would take longer than it saves for very few filters.
bool gains_from_bytes(const ops::Call& call, size_t axis) {
  constexpr int64_t kFewestFilters = 8;
  const Tensor& weights = call.inputs[1];
  const bool is_convolution = ops::is_one_of(call.node, "Conv");
  if (!call.constant_from(1) || call.inputs[0].has_data() || !is_worth_coding(weights, axis) ||
      is_convolution != (weights.rank() > 2) || call.node.integer("transA", 0) != 0 ||
      call.node.has("broadcast"))
    return false;
  const int64_t filters = weights.shape()[axis];
  const bool bias_is_one_row = !call.has(2) || call.inputs[2].rank() < 2 || call.shape(2)[0] == 1;
  return bias_is_one_row && ops::quantized::stays_coded(weights.shape()) &&
         filters >= kFewestFilters && weights.count() / filters <= ops::quantized::kMostByteTerms;
}

std::optional<Patch> quantize_layer(const NodeSite& site) {
  Node layer = site.call.node;
  const Tensor& weights = site.call.inputs[1];
  const size_t axis = ops::quantized::filter_axis(layer, weights);
  if (!gains_from_bytes(site.call, axis)) return std::nullopt;
  const std::vector<double> factors =
      weights.rank() == 2 ? balancing_factors(site, axis) : std::vector<double>();
  const std::optional<WeightCodes> coded = code_filters(weights, axis, factors);
  if (!coded) return std::nullopt;
  PatchBuilder patch(site);
  if (!factors.empty()) {
    const Tensor list = Tensor::of_reals(weights.dtype(), {weights.shape()[1 - axis]}, factors);
    layer.inputs[0] = patch.step("Mul", {layer.inputs[0], patch.weight(list)});
  }
  const Node decoder = decoder_of(*coded, layer.inputs[1], axis, patch);
  return patch.finish(ops::quantized::with_rounded_input(
      ops::quantized::with_coded_weights(std::move(layer), decoder), true));
}

}  // namespace

extern const Rewrite kQuantizeLayer{"quantize_layer", "Gave a layer int8 weights and products",
                                    "Conv Gemm MatMul", quantize_layer};

}  // namespace ferry::passes
