// An epilogue ends with the activation that follows it.
#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

std::optional<Absorption> fuse_activation(const FusionSite& site) {
  if (site.readers().size() != 1) return std::nullopt;
  Absorption absorption{site.readers()};
  absorption.activation = ops::activation_of(site.call);
  if (absorption.activation.kind == Activation::Kind::none) return std::nullopt;
  return absorption;
}

}  // namespace

extern const Rewrite kFuseActivation{"fuse_activation",
                                     "Merged an activation into the layer before it",
                                     kEveryOperator, fuse_activation};

}  // namespace ferry::passes
