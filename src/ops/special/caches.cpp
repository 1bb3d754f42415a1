// TensorScatter, which writes each example's new keys or values into its cache.
#include "core/progress.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/special/families.h"

namespace ferry::ops::special {
namespace {

size_t cache_axis(const Call& call) {
  return resolve_axis(call.node.integer("axis", -2), call.inputs[0].rank());
}

Types infer_cache_update(const Call& call) {
  call.require_same_type(0, 1);
  const size_t axis = cache_axis(call);
  Shape update = call.shape(1);
  const bool fits = axis > 0 && update.size() == call.shape(0).size() &&
                    std::exchange(update[axis], call.shape(0)[axis]) <= call.shape(0)[axis];
  if (!fits || update != call.shape(0)) {
    misfit({"An update of shape ", format_shape(call.shape(1)), " does not suit a cache of shape ",
            format_shape(call.shape(0)), "."});
  }
  if (call.has(2)) call.require_integer(2);
  if (call.has(2) && call.shape(2) != Shape{update[0]})
    misfit({"It needs one position for each example."});
  return {call.inputs[0].type()};
}

void run_cache_update(const Call& call, const Outputs& out) {
  const auto axis = static_cast<int64_t>(cache_axis(call));
  const Strands cache = strands_along(call.shape(0), axis);
  const int64_t length = call.shape(1)[axis];
  const int64_t examples = call.shape(0)[0];
  const Ints starts = call.has(2) ? call.inputs[2].to_ints() : Ints(examples, 0);
  const bool wraps = call.node.string("mode", "linear") == "circular";
  out[0].assign(call.inputs[0]);
  for (int64_t outer = 0; outer < cache.outer; ++outer) {
    const int64_t start = starts[outer / (cache.outer / examples)];
    if (start < 0 || (!wraps && start > cache.length - length))
      misfit({"A cache of ", cache.length, " has no room for ", length, " at ", start, "."});
    for (int64_t i = 0; i < length; ++i) {
      const int64_t position = (start % cache.length + i) % cache.length;
      copy_run(call.inputs[1], (outer * length + i) * cache.inner, out[0],
               (outer * cache.length + position) * cache.inner, cache.inner);
    }
    progress::beat();
  }
}

Carriage carry_cache_update(const Call& call, size_t rank) {
  const Ints labels = axes_but(rank, static_cast<int64_t>(cache_axis(call)), kUnknown);
  return {{labels, labels, {0}}, {labels}};
}

}  // namespace

void declare_caches(Table& table) {
  table.push_back(
      {"TensorScatter",
       24,
       {2, 3},
       "axis mode",
       Kind::moves,
       infer_cache_update,
       run_cache_update,
       carry_cache_update,
       [](const Node& node) { return unknown_choice(node, "mode", "linear circular"); }});
}

}  // namespace ferry::ops::special
