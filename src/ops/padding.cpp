#include "ops/padding.h"

#include <algorithm>

#include "core/limits.h"
#include "core/progress.h"
#include "ops/families.h"
#include "ops/gradients/rules.h"
#include "ops/movement.h"

namespace ferry::ops {
namespace {

Types infer_pad(const Call& call) {
  call.require_rank(0, 1);
  if (call.has(2) && call.inputs[2].count() > 1)
    misfit({"Its padding value must be a single number."});
  const Padding padding = padding_of(call);
  Shape shape = call.shape(0);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 0 && call.node.string("mode", "constant") != "constant")
      misfit({"It cannot extend an empty axis."});
    shape[i] += padding.before[i] + padding.after[i];
    if (shape[i] < 0) misfit({"It crops more than shape ", format_shape(call.shape(0)), " has."});
  }
  return {{call.inputs[0].dtype(), shape}};
}

void run_pad(const Call& call, const Outputs& out) {
  const std::string mode = call.node.string("mode", "constant");
  const Padding padding = padding_of(call);
  const Tensor fill = pad_value(call).converted(out[0].dtype());
  const Shape& from = call.shape(0);
  const Ints strides = row_major_strides(from);
  const int64_t width = out[0].shape().back();
  Ints row(from.size() - 1, 0);
  int64_t written = 0;
  do {
    int64_t start = 0;
    for (size_t axis = 0; axis < row.size() && start >= 0; ++axis) {
      const int64_t source = pad_source(row[axis] - padding.before[axis], from[axis], mode);
      start = source < 0 ? -1 : start + source * strides[axis];
    }
    for (int64_t x = 0; x < width;) {
      const int64_t position = x - padding.before.back();
      const int64_t source = start < 0 ? -1 : pad_source(position, from.back(), mode);
      const int64_t run =
          source >= 0 && source == position ? std::min(width - x, from.back() - source) : 1;
      copy_run(source < 0 ? fill : call.inputs[0], source < 0 ? 0 : start + source, out[0],
               written + x, run);
      x += run;
    }
    written += width;
    progress::beat();
  } while (next_index(row, out[0].shape()));
}

Carriage carry_pad(const Call& call, size_t rank) {
  const Padding padding = padding_of(call);
  std::vector<bool> padded(rank);
  for (size_t i = 0; i < rank; ++i) padded[i] = padding.before[i] != 0 || padding.after[i] != 0;
  return keeping_axes(axes_but(padded, kUnknown));
}

std::string pad_limitation(const Node& node) {
  return unknown_choice(node, "mode", "constant edge reflect wrap");
}

}  // namespace

int64_t pad_source(int64_t position, int64_t size, std::string_view mode) {
  if (position >= 0 && position < size) return position;
  if (mode == "constant") return -1;
  if (mode == "edge" || size == 1) return position < 0 ? 0 : size - 1;
  const int64_t period = mode == "wrap" ? size : 2 * (size - 1);
  const int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase;
}

Tensor pad_value(const Call& call) {
  const bool given = call.has(2) && call.inputs[2].count() == 1;
  return given ? call.inputs[2] : Tensor::of_reals(DType::f64, {}, {call.node.real("value", 0)});
}

Padding padding_of(const Call& call) {
  const size_t rank = call.shape(0).size();
  const Ints amounts = call.list("pads", 1).value_or(Ints{});
  const Ints axes = call.list("", 3).value_or(first_axes(rank));
  if (amounts.size() != 2 * axes.size()) {
    misfit({"It pads ", amounts.size() / 2, " axes, but got shape ", format_shape(call.shape(0)),
            "."});
  }
  for (const int64_t amount : amounts) {
    if (amount < -limits::kElements || amount > limits::kElements)
      misfit({"Its padding is out of range."});
  }
  Padding padding{Ints(rank, 0), Ints(rank, 0)};
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = resolve_axis(axes[i], call.inputs[0].rank());
    padding.before[axis] = amounts[i];
    padding.after[axis] = amounts[axes.size() + i];
  }
  return padding;
}

void declare_padding(Table& table) {
  table.push_back({"Pad",
                   2,
                   {1, 4},
                   "mode pads value",
                   Kind::moves,
                   infer_pad,
                   run_pad,
                   carry_pad,
                   pad_limitation});
  table.back().gradient = gradients::of_pad;
}

}  // namespace ferry::ops
