// x / sqrt(mean(x^2) + epsilon) becomes an RMS norm, or a layer norm where x is a value less its
// mean. Any scale and bias that follow are left to a chain.
#include <algorithm>

#include "ops/reductions.h"
#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

// Each method goes back over one step. It gives that step's operand, or kNoValue if the value is
// made in another way or is kNoValue itself.
struct NormFinder {
  ValueId before_identities(ValueId id) {
    for (auto maker = site.maker(id); maker && ops::is_identity(site.call_at(*maker));
         maker = site.maker(id)) {
      if (site.program().values[id].readers.size() > 1) break;
      id = site.operation(members.emplace_back(*maker)).inputs[0];
    }
    return id;
  }

  const Operation* step(ValueId id, std::string_view operators) {
    const std::optional<size_t> maker = site.maker(id, operators);
    return maker ? &site.operation(members.emplace_back(*maker)) : nullptr;
  }

  ValueId base_of(ValueId id, double exponent) {
    const std::optional<size_t> power = site.maker(id, "Pow");
    if (!power || site.number(site.operation(*power).inputs[1]) != exponent) return kNoValue;
    return site.operation(members.emplace_back(*power)).inputs[0];
  }

  ValueId under_root(ValueId id) {
    const Operation* root = step(id, "Sqrt");
    return root != nullptr ? root->inputs[0] : base_of(id, 0.5);
  }

  ValueId under_inverse_root(ValueId id) {
    if (const Operation* inverse = step(id, "Reciprocal")) return under_root(inverse->inputs[0]);
    const Operation* quotient = step(id, "Div");
    if (quotient == nullptr) return base_of(id, -0.5);
    return site.number(quotient->inputs[0]) == 1 ? under_root(quotient->inputs[1]) : kNoValue;
  }

  ValueId before_epsilon(ValueId id) {
    const Operation* sum = step(id, "Add");
    for (size_t side = 0; sum != nullptr && side < 2; ++side) {
      epsilon = site.number(sum->inputs[side]).value_or(-1);
      if (epsilon >= 0) return sum->inputs[1 - side];
    }
    return kNoValue;
  }

  // The mean must be over the last axes, and keep them. Every mean must be of as many elements.
  ValueId averaged(ValueId id) {
    const Operation* mean = step(id, "ReduceMean");
    if (mean == nullptr) return kNoValue;
    const ops::Call call = site.program().call(*mean);
    const std::vector<bool> reduced = ops::reduced_axes(call);
    const int64_t terms = call.inputs[0].count() / site.program().tensor(id).count();
    if (!std::is_sorted(reduced.begin(), reduced.end()) ||
        site.shape(id).size() != reduced.size() || (length != 0 && length != terms))
      return kNoValue;
    length = terms;
    return before_identities(mean->inputs[0]);
  }

  ValueId squared(ValueId id) {
    const Operation* product = step(id, "Mul");
    if (product == nullptr) return before_identities(base_of(id, 2));
    return product->inputs[0] == product->inputs[1] ? product->inputs[0] : kNoValue;
  }

  ValueId before_centring(ValueId id) {
    const Operation* difference = step(id, "Sub");
    if (difference == nullptr) return kNoValue;
    return averaged(difference->inputs[1]) == difference->inputs[0] ? difference->inputs[0]
                                                                    : kNoValue;
  }

  const GroupSite& site;
  std::vector<size_t> members;
  int64_t length = 0;
  double epsilon = 0;
};

// `side` is the operand that is normalised.
std::optional<Group> norm_of_operand(const GroupSite& site, size_t side) {
  const Operation& last = site.operation(site.index);
  NormFinder finder{site, {site.index}};
  const ValueId factor = finder.before_identities(last.inputs[1 - side]);
  const ValueId variance = ops::is_one_of(*last.node, "Div") ? finder.under_root(factor)
                                                             : finder.under_inverse_root(factor);
  const ValueId spread = finder.squared(finder.averaged(finder.before_epsilon(variance)));
  const ValueId x = finder.before_identities(last.inputs[side]);
  if (spread == kNoValue || site.shape(spread) != site.shape(last.outputs[0]) ||
      !is_float(site.program().tensor(spread).dtype()))
    return std::nullopt;
  // Some exporters subtract the mean twice, once for each use.
  NormFinder centred = finder;
  const ValueId source = centred.before_centring(x);
  if (source != kNoValue && centred.before_centring(spread) == source &&
      site.close(centred.members))
    return Group{centred.members,
                 Norm{source, last.outputs[0], finder.length, true, finder.epsilon}};
  if (spread != x || !site.close(finder.members)) return std::nullopt;
  return Group{finder.members, Norm{x, last.outputs[0], finder.length, false, finder.epsilon}};
}

std::optional<Group> fuse_layer_norm(const GroupSite& site) {
  std::optional<Group> group = norm_of_operand(site, 0);
  return group || ops::is_one_of(site.call.node, "Div") ? group : norm_of_operand(site, 1);
}

}  // namespace

extern const Rewrite kFuseLayerNorm{"fuse_layer_norm",
                                    "Made one layer of the steps of a layer norm or RMS norm",
                                    "Div Mul", fuse_layer_norm};

}  // namespace ferry::passes
