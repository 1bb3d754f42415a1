// An epilogue takes in an operation that scales and shifts each channel by constants.
#include <algorithm>
#include <cmath>

#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

std::optional<Absorption> fuse_scaling(const FusionSite& site) {
  const auto& as_affine = ops::operator_of(site.call.node).as_affine;
  // The residual is added after the scaling, and so would miss it.
  if (!as_affine || site.readers().size() != 1 || site.epilogue.residual != kNoValue)
    return std::nullopt;
  std::optional<ops::ChannelAffine> affine = as_affine(site.call, site.side(), site.channel_axis);
  // An infinite scale inside a sum would turn infinities into NaN.
  const auto is_moderate = [](double scale) { return std::fabs(scale) < 1e30; };
  if (!affine || !std::all_of(affine->scale.begin(), affine->scale.end(), is_moderate))
    return std::nullopt;
  return Absorption{site.readers(), std::move(affine)};
}

}  // namespace

extern const Rewrite kFuseScaling{"fuse_scaling",
                                  "Merged a batch norm, scale or bias into the layer before it",
                                  kEveryOperator, fuse_scaling};

}  // namespace ferry::passes
