// Convolution, on any number of axes, as a product whose rows are output pixels. Each row reads the
// image where it lies, so nothing is unfolded.
#include <algorithm>

#include "core/limits.h"
#include "cpu/packed_product.h"
#include "cpu/rules.h"
#include "cpu/winograd.h"

namespace ferry::cpu {
namespace {

ops::Padding padding_under(const ops::Window& window) {
  ops::Padding padding{{0, 0}, {0, 0}};
  for (const ops::WindowAxis& axis : window.axes) {
    padding.before.push_back(axis.pad_before);
    padding.after.push_back(
        std::max<int64_t>(axis.source(axis.output - 1, axis.kernel - 1) + 1 - axis.input, 0));
  }
  return padding;
}

bool is_convolution(const ops::Call& call) {
  if (!call.constant_from(1)) return false;
  const ops::Padding padding = padding_under(ops::window_of(call));
  double padded = 1;
  for (size_t i = 0; i < padding.before.size(); ++i)
    padded *= static_cast<double>(call.shape(0)[i] + padding.before[i] + padding.after[i]);
  // This rule copies the input with its padding. It declines a layer whose padded copy would be
  // huge, since that copy alone could exhaust memory.
  constexpr int64_t kSmallExample = 1 << 26;
  const int64_t examples = call.shape(0)[0];
  const int64_t allowed = std::max(16 * call.inputs[0].count() / examples, kSmallExample);
  return padded <= static_cast<double>(examples * std::min(allowed, limits::kElements / examples));
}

void lower_convolution(CpuLowering& lowering, const FusedOperation& fused) {
  const Filters filters = convolution_filters(fused);
  const bool may_grow = lowering.may_grow_weights() && !filters.coding;
  if (const int side = may_grow ? winograd_side(fused.call) : 0)
    return emit_winograd(lowering, fused, side);
  const ops::Window window = ops::window_of(fused.call);

  // A few planes, as in a first layer, stay in cache however they lie.
  constexpr int64_t kFewChannels = 8;
  const ValueId input = fused.operation.inputs[0];
  const Layout layout =
      fused.call.shape(0)[1] <= kFewChannels ? lowering.layout_of(input) : Layout::channels_last;
  const View image = lowering.padded(input, layout, padding_under(window), 0);
  RowSource source{image.buffer,
                   {{image.shape[0]}, {image.strides[0]}, image.offset},
                   {},
                   filters.channels * image.strides[1]};
  for (size_t i = 0; i < window.axes.size(); ++i) {
    const ops::WindowAxis& axis = window.axes[i];
    source.rows.shape.push_back(axis.output);
    source.rows.strides.push_back(axis.stride * image.strides[i + 2]);
    source.terms.shape.push_back(axis.kernel);
    source.terms.strides.push_back(axis.dilation * image.strides[i + 2]);
  }
  source.terms.shape.push_back(filters.channels);
  source.terms.strides.push_back(image.strides[1]);
  emit_product(lowering, fused, Layout::channels_last, filters, fused.bias(1), source);
}

}  // namespace

const Rule kConvolutionRule{is_convolution, lower_convolution, 1};
const Rule kExactConvolutionRule{is_convolution, lower_convolution};

}  // namespace ferry::cpu
