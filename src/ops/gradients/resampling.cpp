// Slice, Pad and Resize make each position of an axis from a few others. Their gradient does the
// same, by the transpose of that table.
#include <algorithm>

#include "ops/gradients/rules.h"
#include "ops/gradients/term.h"
#include "ops/movement.h"
#include "ops/padding.h"
#include "ops/resize.h"

namespace ferry::ops::gradients {
namespace {

// `size` is that of the axis which the table reads.
Value spread_back(Gradient& g, const Value& dy, const Resampling& table, int64_t size) {
  const auto for_each_tap = [&](const std::function<void(int64_t source, int64_t tap)>& visit) {
    for (int64_t tap = 0; tap < table.output * table.taps; ++tap) {
      if (table.sources[tap] >= 0 && table.weights[tap] != 0) visit(table.sources[tap], tap);
    }
  };
  Ints readers(size, 0);
  for_each_tap([&](int64_t source, int64_t) { ++readers[source]; });
  // A table with a single tap would be taken for one that only copies.
  const int64_t taps = std::max<int64_t>(*std::max_element(readers.begin(), readers.end()), 2);
  Ints sources(element_count({size, taps}), 0);
  std::vector<double> weights(sources.size(), 0);
  std::fill(readers.begin(), readers.end(), 0);
  for_each_tap([&](int64_t source, int64_t tap) {
    const int64_t place = source * taps + readers[source]++;
    sources[place] = tap / table.taps;
    weights[place] = table.weights[tap];
  });
  return g.step("ferry.Resample",
                {dy, g.constant(Tensor::of_ints(sources).reshaped({size, taps})),
                 g.constant(Tensor::of_reals(DType::f64, {size, taps}, weights))},
                {{"axis", Attribute::of_int(static_cast<int64_t>(table.axis))}});
}

Resampling picking(size_t axis, int64_t count, const std::function<int64_t(int64_t)>& source) {
  Resampling table{axis, count, 1, {}, std::vector<double>(count, 1)};
  for (int64_t i = 0; i < count; ++i) table.sources.push_back(source(i));
  return table;
}

}  // namespace

Values of_slice(const Call& call, Gradient& g) {
  const Shape& whole = call.shape(0);
  Value dx = g.incoming();
  Ints pads(2 * whole.size(), 0);
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    // With these strides, the view tells where this axis starts, and its step.
    Ints along(whole.size(), 0);
    along[axis] = 1;
    const StridedView view = strided_views(call, along)[0];
    const int64_t step = view.strides[axis];
    if (step == 1 || view.shape[axis] == 1) {
      pads[axis] = view.offset;
      pads[whole.size() + axis] = whole[axis] - view.offset - view.shape[axis];
    } else {
      const auto source = [&](int64_t i) { return view.offset + i * step; };
      dx = spread_back(g, dx, picking(axis, view.shape[axis], source), whole[axis]);
    }
  }
  return {pads == Ints(pads.size(), 0) ? dx : g.step("Pad", {dx, g.integers(pads)})};
}

Values of_pad(const Call& call, Gradient& g) {
  const Padding padding = padding_of(call);
  const std::string mode = call.node.string("mode", "constant");
  const Shape& shape = call.shape(0);
  if (call.inputs[0].count() == 0) return {};
  Value dx = g.incoming();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t before = padding.before[axis];
    if (before == 0 && padding.after[axis] == 0) continue;
    const auto source = [&](int64_t i) { return pad_source(i - before, shape[axis], mode); };
    dx = mode == "constant" && before >= 0 && padding.after[axis] >= 0
             ? g.slice(dx, static_cast<int64_t>(axis), before, before + shape[axis])
             : spread_back(g, dx, picking(axis, g.result_shape()[axis], source), shape[axis]);
  }
  if (!g.needs(2) || mode != "constant") return {dx, "", Gradient::kNone};
  const Ints all = first_axes(shape.size());
  const Term in_padding = Term(g, g.incoming()).sum(all) - Term(g, dx).sum(all);
  return {dx, "", in_padding.shaped(call.shape(2)).name()};
}

Values of_resize(const Call& call, Gradient& g) {
  const std::vector<Resampling> tables = resamplings_of(call);
  Value dx = g.incoming();
  for (auto table = tables.rbegin(); table != tables.rend(); ++table)
    dx = spread_back(g, dx, *table, call.shape(0)[table->axis]);
  return {dx};
}

}  // namespace ferry::ops::gradients
