// PyTorch writes a group norm as an instance norm between two reshapes, which would each reorder an
// image that lies channels-last.
#include <algorithm>

#include "ops/standardization.h"
#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

bool is_filled_with(const Tensor& constant, double number) {
  if (!constant.has_data()) return false;
  const std::vector<double> values = constant.to_reals();
  return std::all_of(values.begin(), values.end(), [&](double x) { return x == number; });
}

std::optional<Group> fuse_group_norm(const GroupSite& site) {
  const Operation& last = site.operation(site.index);
  const std::optional<size_t> norm = site.maker(last.inputs[0], "InstanceNormalization");
  if (!norm) return std::nullopt;
  const ops::Call call = site.call_at(*norm);
  const std::optional<size_t> first = site.maker(site.operation(*norm).inputs[0], "Reshape");
  if (!first || !is_filled_with(call.inputs[1], 1) || !is_filled_with(call.inputs[2], 0))
    return std::nullopt;
  const ValueId input = site.operation(*first).inputs[0];
  std::vector<size_t> members{*first, *norm, site.index};
  if (site.shape(input) != site.shape(last.outputs[0]) || !site.close(members)) return std::nullopt;
  const ops::Standardization how = ops::standardization_of(call);
  return Group{members, Norm{input, last.outputs[0], how.length, true, how.epsilon}};
}

}  // namespace

extern const Rewrite kFuseGroupNorm{
    "fuse_group_norm", "Made one layer of the steps of a group norm", "Reshape", fuse_group_norm};

}  // namespace ferry::passes
