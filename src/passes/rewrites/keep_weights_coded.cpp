// A layer whose weights come from DequantizeLinear takes their codes instead, and decodes only what
// it is about to use.
#include "ops/quantized/coding.h"
#include "passes/rewrites/quantizers.h"

namespace ferry::passes {
namespace {

std::optional<Patch> keep_weights_coded(const NodeSite& site) {
  Node node = site.call.node;
  const bool gathers = ops::is_one_of(node, "Gather");
  const bool takes_batches = ops::is_one_of(node, "MatMul");
  const Node* weights = dequantizer_of(site, node.inputs[gathers ? 0 : 1]);
  // PyTorch turns the weights of a dense layer after it dequantises them.
  const Node* turn = site.maker(node.inputs[1], "Transpose");
  if (takes_batches && turn != nullptr && turn->integers("perm", {1, 0}) == Ints{1, 0}) {
    weights = dequantizer_of(site, turn->inputs[0]);
    node.attributes["transB"] = Attribute::of_int(1);
  }
  if (weights == nullptr) return std::nullopt;
  if (takes_batches && site.call_of(*weights).inputs[0].rank() != 2) return std::nullopt;
  // A table's type is its scale's, unless it states another.
  if (gathers && weights->integer("output_dtype", 0) != 0) {
    Node cast{node.name,    "Cast",
              node.opset,   {site.unused_name(node.outputs[0])},
              node.outputs, {{"to", Attribute::of_int(weights->integer("output_dtype"))}}};
    node.outputs = cast.inputs;
    return Patch{{ops::quantized::with_coded_weights(std::move(node), *weights), std::move(cast)}};
  }
  return Patch{{ops::quantized::with_coded_weights(std::move(node), *weights)}};
}

}  // namespace

extern const Rewrite kKeepWeightsCoded{"keep_weights_coded",
                                       "Let a layer read its quantised weights as they are",
                                       "Conv Gather Gemm MatMul", keep_weights_coded};

}  // namespace ferry::passes
