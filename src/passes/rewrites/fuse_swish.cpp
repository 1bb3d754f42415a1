// An epilogue ends with x * sigmoid(x), which is how PyTorch writes SiLU.
#include <algorithm>

#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

std::optional<Absorption> fuse_swish(const FusionSite& site) {
  if (site.readers().size() != 2) return std::nullopt;
  const Operation& product = site.reader(1);
  const ValueId gate = site.reader(0).outputs[0];
  if (!ops::is_one_of(*product.node, "Mul") ||
      std::count(product.inputs.begin(), product.inputs.end(), gate) != 1 ||
      site.segment.program.values[gate].readers.size() != 1 || site.segment.exports(gate))
    return std::nullopt;
  Absorption absorption{site.readers()};
  absorption.activation = {Activation::Kind::swish, 1};
  return absorption;
}

}  // namespace

extern const Rewrite kFuseSwish{"fuse_swish", "Merged x * sigmoid(x) into the layer before it",
                                "Sigmoid", fuse_swish};

}  // namespace ferry::passes
