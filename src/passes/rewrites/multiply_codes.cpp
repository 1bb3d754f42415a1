// A layer whose weights are bytes takes its input's codes as well, if those are bytes with one
// scale, and multiplies the two as integers.
#include "ops/quantized/integer_layers.h"
#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

// Before shapes are known, only the zero point tells the type of the codes.
bool decodes_bytes(const ops::Call& call) {
  return call.has(2) && call.constant_from(1) && call.inputs[1].count() == 1 &&
         call.inputs[2].count() == 1 && ops::quantized::is_byte(call.inputs[2].dtype()) &&
         call.node.integer("output_dtype", 0) == 0;
}

std::optional<Patch> multiply_codes(const NodeSite& site) {
  if (!ops::quantized::suits_integers(site.call)) return std::nullopt;
  Node layer = site.call.node;
  if (const Node* rounding = site.maker(layer.inputs[0], "ferry.RoundDynamically")) {
    layer.inputs[0] = rounding->inputs[0];
    return Patch{{ops::quantized::with_rounded_input(std::move(layer), false)}};
  }
  const Node* input =
      site.maker(layer.inputs[0], "DequantizeLinear com.microsoft.DequantizeLinear");
  if (input == nullptr || !decodes_bytes(site.call_of(*input))) return std::nullopt;
  return Patch{{ops::quantized::with_coded_input(std::move(layer), input->inputs)}};
}

}  // namespace

extern const Rewrite kMultiplyCodes{"multiply_codes", "Let a layer multiply bytes, and not floats",
                                    "ferry.CodedConv ferry.CodedGemm ferry.CodedMatMul",
                                    multiply_codes};

}  // namespace ferry::passes
