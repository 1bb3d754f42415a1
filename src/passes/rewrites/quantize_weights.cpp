// A layer that cannot multiply bytes still has its large weights stored as int8.
#include "ops/quantized/integer_layers.h"
#include "passes/weight_codes.h"

namespace ferry::passes {
namespace {

// The axis of an input whose positions each get a scale, or nothing if the input stays as it is.
std::optional<size_t> scaled_axis(const ops::Call& call, size_t input) {
  const Tensor& weights = call.inputs[input];
  if (weights.rank() < 2) return std::nullopt;
  if (ops::is_one_of(call.node, "ConvTranspose GRU LSTM RNN"))
    return input <= 2 ? std::optional<size_t>(1) : std::nullopt;
  if (ops::is_one_of(call.node, "Einsum")) return weights.shape().size() - 1;
  // Depthwise filters are few, and sensitive to rounding.
  const bool is_layer = input == 1 && ops::quantized::stays_coded(weights.shape()) &&
                        (weights.rank() == 2 || ops::is_one_of(call.node, "Conv"));
  return is_layer ? std::optional(ops::quantized::filter_axis(call.node, weights)) : std::nullopt;
}

std::optional<Patch> quantize_weights(const NodeSite& site) {
  Node layer = site.call.node;
  PatchBuilder patch(site);
  for (size_t i = 1; i < layer.inputs.size(); ++i) {
    const std::optional<size_t> axis = scaled_axis(site.call, i);
    if (!axis || !is_worth_coding(site.call.inputs[i], *axis)) continue;
    if (const std::optional<WeightCodes> coded = code_weights(site.call.inputs[i], *axis)) {
      const Node decoder = decoder_of(*coded, layer.inputs[i], *axis, patch);
      layer.inputs[i] = patch.step(decoder.op.c_str(), decoder.inputs, decoder.attributes);
    }
  }
  if (layer.inputs == site.call.node.inputs) return std::nullopt;
  return patch.finish(std::move(layer));
}

}  // namespace

extern const Rewrite kQuantizeWeights{
    "quantize_weights", "Stored a layer's weights as int8",
    "Conv ConvTranspose Einsum GRU Gemm LSTM MatMul RNN com.microsoft.Attention", quantize_weights};

}  // namespace ferry::passes
