#include "cpu/convolution.h"

#include <algorithm>

#include "core/limits.h"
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
  return has_packable_weights(call) && can_pad(call.shape(0), ops::window_of(call));
}

void lower_convolution(CpuLowering& lowering, const FusedOperation& fused) {
  emit_convolution(lowering, fused, ops::window_of(fused.call),
                   convolution_filters(lowering, fused));
}

}  // namespace

bool can_pad(const Shape& input, const ops::Window& window) {
  const ops::Padding padding = padding_under(window);
  double padded = 1;
  for (size_t i = 0; i < padding.before.size(); ++i)
    padded *= static_cast<double>(input[i] + padding.before[i] + padding.after[i]);
  constexpr int64_t kSmallExample = 1 << 26;
  const int64_t examples = input[0];
  const int64_t allowed = std::max(16 * element_count(input) / examples, kSmallExample);
  return padded <= static_cast<double>(examples * std::min(allowed, limits::kElements / examples));
}

RowSource window_rows(CpuLowering& lowering, ValueId input, const ops::Window& window,
                      int64_t channels) {
  // A few planes, as in a first layer, stay in cache however they lie.
  constexpr int64_t kFewChannels = 8;
  const Layout layout = lowering.tensor(input).shape()[1] <= kFewChannels
                            ? lowering.layout_of(input)
                            : Layout::channels_last;
  const View image = lowering.padded(input, layout, padding_under(window), 0);
  RowSource source{image.buffer,
                   {{image.shape[0]}, {image.strides[0]}, image.offset},
                   {},
                   channels * image.strides[1]};
  for (size_t i = 0; i < window.axes.size(); ++i) {
    const ops::WindowAxis& axis = window.axes[i];
    source.rows.shape.push_back(axis.output);
    source.rows.strides.push_back(axis.stride * image.strides[i + 2]);
    source.terms.shape.push_back(axis.kernel);
    source.terms.strides.push_back(axis.dilation * image.strides[i + 2]);
  }
  source.terms.shape.push_back(channels);
  source.terms.strides.push_back(image.strides[1]);
  return source;
}

void emit_convolution(CpuLowering& lowering, const FusedOperation& fused, const ops::Window& window,
                      const Filters& filters) {
  const bool may_grow = lowering.may_grow_weights() && !filters.coding;
  if (const int side = may_grow ? winograd_side(window, filters, fused.call.shape(0)[0]) : 0)
    return emit_winograd(lowering, fused, window, filters, side);
  const RowSource source =
      window_rows(lowering, fused.operation.inputs[0], window, filters.channels);
  emit_product(lowering, fused, Layout::channels_last, filters, pack_bias(lowering, fused), source);
}

const Rule kConvolutionRule{is_convolution, lower_convolution, 1};
const Rule kExactConvolutionRule{is_convolution, lower_convolution};

}  // namespace ferry::cpu
