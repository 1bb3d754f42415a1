// An epilogue takes in one addition of another value of its own shape.
#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

std::optional<Absorption> fuse_residual(const FusionSite& site) {
  const ops::Call& call = site.call;
  if (site.readers().size() != 1 || site.epilogue.residual != kNoValue || call.inputs.size() != 2 ||
      call.shape(0) != call.shape(1))
    return std::nullopt;
  Absorption absorption{site.readers()};
  absorption.residual = site.reader(0).inputs[1 - site.side()];
  return absorption;
}

}  // namespace

extern const Rewrite kFuseResidual{"fuse_residual",
                                   "Merged a skip connection's sum into the layer before it",
                                   "Add Sum", fuse_residual};

}  // namespace ferry::passes
