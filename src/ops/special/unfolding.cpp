// Operators that put what sliding windows took from an image back into one.
#include <algorithm>

#include "core/progress.h"
#include "ops/special/families.h"
#include "ops/window.h"

namespace ferry::ops::special {
namespace {

// The window of a pooling with the call's settings, as if it were given an image of this size.
Window window_on(const Call& call, Shape image, const Ints& kernel) {
  Node node = call.node;
  node.inputs.resize(1);
  node.attributes["kernel_shape"] = Attribute::of_ints(kernel);
  image.insert(image.begin(), {1, 1});
  element_count(image);
  return window_of({node, {Tensor::placeholder({DType::f32, image})}});
}

Window window_of_blocks(const Call& call) {
  return window_on(call, call.list("", 1).value_or(Ints{}), call.list("", 2).value_or(Ints{}));
}

Types infer_blocks(const Call& call) {
  call.require_float(0);
  const Window window = window_of_blocks(call);
  const Shape& blocks = call.shape(0);
  const int64_t count = element_count(window.output_shape(1, 1));
  if (blocks.size() != 3 || blocks[1] % window.taps != 0 || blocks[2] != count) {
    misfit({"It needs ", count, " blocks of ", window.taps, " cells, but got shape ",
            format_shape(blocks), "."});
  }
  Shape shape{blocks[0], blocks[1] / window.taps};
  for (const WindowAxis& axis : window.axes) shape.push_back(axis.input);
  return {{call.inputs[0].dtype(), shape}};
}

void run_blocks(const Call& call, const Outputs& out) {
  const Window window = window_of_blocks(call);
  const int64_t count = call.shape(0)[2];
  const int64_t planes = size_between(out[0].shape(), 0, 2);
  const int64_t cells = out[0].count() / planes;
  std::fill_n(out[0].data<double>(), out[0].count(), 0);
  Ints offsets;
  for (int64_t block = 0; block < count; ++block) {
    window.locate_taps(block, offsets);
    for (int64_t i = 0; i < planes * window.taps; ++i) {
      const int64_t offset = offsets[i % window.taps];
      if (offset < 0) continue;
      out[0].data<double>()[i / window.taps * cells + offset] +=
          call.inputs[0].data<double>()[i * count + block];
    }
    progress::beat();
  }
}

Types infer_unpooling(const Call& call) {
  call.require_float(0);
  call.require_integer(1);
  if (call.shape(1) != call.shape(0)) misfit({"It needs an index for each value."});
  Node node = call.node;
  node.inputs.resize(1);
  Shape shape = call.shape(0);
  const Window window = window_settings({node, {call.inputs[0]}});
  for (size_t i = 0; i < window.axes.size(); ++i) {
    const WindowAxis& axis = window.axes[i];
    shape[2 + i] = (axis.input - 1) * axis.stride + axis.kernel - axis.pad_before - axis.pad_after;
  }
  const Shape stated = call.list("", 2).value_or(shape);
  if (stated.size() != shape.size()) misfit({"Its output must have as many axes as its input."});
  return {{call.inputs[0].dtype(), stated}};
}

// Indices count through the whole output, as MaxPool's count through its input.
void run_unpooling(const Call& call, const Outputs& out) {
  std::fill_n(out[0].data<double>(), out[0].count(), 0);
  for (int64_t i = 0; i < call.inputs[0].count(); ++i) {
    const int64_t place = call.inputs[1].data<int64_t>()[i];
    if (place < 0 || place >= out[0].count()) misfit({"Index ", place, " is outside its output."});
    out[0].data<double>()[place] = call.inputs[0].data<double>()[i];
  }
}

}  // namespace

void declare_unfolding(Table& table) {
  table.push_back({"Col2Im",
                   18,
                   {3, 3},
                   "dilations pads strides",
                   Kind::computes,
                   infer_blocks,
                   run_blocks,
                   [](const Call&, size_t) {
                     return Carriage{{{0}}, {{0}}};
                   }});
  // Only the indices' values could show that each example stays in its own part.
  table.push_back({"MaxUnpool",
                   9,
                   {2, 3},
                   "kernel_shape pads strides",
                   Kind::computes,
                   infer_unpooling,
                   run_unpooling});
}

}  // namespace ferry::ops::special
