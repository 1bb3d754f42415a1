// Some kernels are fast only on constant floats, so their quantised weights are decoded once.
#include "passes/rewrites/quantizers.h"

namespace ferry::passes {
namespace {

std::optional<Patch> decode_weights(const NodeSite& site) {
  Patch patch{{site.call.node}};
  std::vector<std::string>& inputs = patch.nodes[0].inputs;
  for (size_t i = 1; i < inputs.size(); ++i) {
    const Node* maker = dequantizer_of(site, inputs[i]);
    if (maker == nullptr) continue;
    const ops::Call call = site.call_of(*maker);
    const ops::Types types = relabelled(ErrorKind::input, ErrorKind::format, [&] {
      return in_layer(maker->label(), [&] { return ops::infer(call); });
    });
    inputs[i] = site.unused_name(inputs[i]);
    const Tensor& floats = patch.weights[inputs[i]] = Tensor(types[0].dtype, types[0].shape);
    ops::evaluate(call, types, {floats});
  }
  if (patch.weights.empty()) return std::nullopt;
  return patch;
}

}  // namespace

extern const Rewrite kDecodeWeights{
    "decode_weights", "Widened the quantised weights of a layer that needs floats",
    "ConvTranspose Einsum GRU LSTM RNN com.microsoft.Attention", decode_weights};

}  // namespace ferry::passes
