// An embedding's table becomes int8, with a scale for each row.
#include "ops/quantized/coding.h"
#include "passes/weight_codes.h"

namespace ferry::passes {
namespace {

std::optional<Patch> quantize_table(const NodeSite& site) {
  const Node& node = site.call.node;
  const Tensor& table = site.call.inputs[0];
  if (node.integer("axis", 0) != 0 || table.rank() != 2 || !is_worth_coding(table, 0))
    return std::nullopt;
  const std::optional<WeightCodes> coded = code_weights(table, 0);
  if (!coded) return std::nullopt;
  PatchBuilder patch(site);
  const Node decoder = decoder_of(*coded, node.inputs[0], 0, patch);
  return patch.finish(ops::quantized::with_coded_weights(node, decoder));
}

}  // namespace

extern const Rewrite kQuantizeTable{"quantize_table", "Gave an embedding an int8 table", "Gather",
                                    quantize_table};

}  // namespace ferry::passes
