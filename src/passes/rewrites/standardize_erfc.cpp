// Keras writes Erfc, which is not ONNX's, and which other engines refuse. It becomes 1 - Erf.
#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

std::optional<Patch> standardize_erfc(const NodeSite& site) {
  const Node& node = site.call.node;
  // Only CastLike can give the 1 a type that is not known here.
  if (node.opset < 15) return std::nullopt;
  const std::string erf = site.unused_name(node.outputs[0] + "/erf");
  const std::string one = site.unused_name(node.outputs[0] + "/one");
  const std::string typed = site.unused_name(node.outputs[0] + "/typed");
  return Patch{{{"", "Erf", node.opset, node.inputs, {erf}, {}},
                {"", "CastLike", node.opset, {one, erf}, {typed}, {}},
                {node.name, "Sub", node.opset, {typed, erf}, node.outputs, {}}},
               {{one, Tensor::of_reals(DType::f32, {}, {1})}}};
}

}  // namespace

extern const Rewrite kStandardizeErfc{"standardize_erfc", "Restated Erfc in ONNX's own operators",
                                      "Erfc", standardize_erfc};

}  // namespace ferry::passes
