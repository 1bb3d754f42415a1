#include "cpu/convolution.h"

#include <algorithm>

#include "core/limits.h"
#include "cpu/plane_convolution.h"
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

// `image` starts where the first window does.
RowSource rows_over(const View& image, const ops::Window& window, int64_t channels) {
  RowSource source{image.buffer,
                   {{image.shape[0]}, {image.strides[0]}, image.offset},
                   window_terms(image, window, channels),
                   channels * image.strides[1]};
  for (size_t i = 0; i < window.axes.size(); ++i) {
    source.rows.shape.push_back(window.axes[i].output);
    source.rows.strides.push_back(window.axes[i].stride * image.strides[i + 2]);
  }
  return source;
}

// What RowSource::taps_inside takes, if skipping the padding is worth the shorter runs of rows. It
// is where the dilation is wide, or the image tiny. Otherwise this gives nothing.
std::vector<uint64_t> taps_worth_clipping(const ops::Window& window, const Filters& filters) {
  constexpr int64_t kMostPixels = 1 << 14;
  constexpr int64_t kLeastChannels = 32;
  constexpr int64_t kShortestRun = 4;  // fewer rows take as long
  constexpr double kLargestShare = 0.75;
  const int64_t pixels = element_count(window.output_shape(1, 1));
  double least_inside = 1;
  for (const ops::WindowAxis& axis : window.axes) {
    const int64_t margin = std::max(axis.pad_before, axis.pad_after);
    least_inside *=
        std::max(1 - static_cast<double>(margin) / static_cast<double>(axis.input), 0.0);
  }
  // Each tap must start at a whole pair of bfloat16 weights.
  if (least_inside > kLargestShare || window.taps > 64 || pixels > kMostPixels || filters.coding ||
      filters.channels < kLeastChannels || filters.channels % 2 == 1)
    return {};
  std::vector<uint64_t> inside(pixels);
  Ints offsets;
  Ints runs(window.taps, 0);
  int64_t cost = 0;
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    window.locate_taps(pixel, offsets);
    for (int64_t tap = 0; tap < window.taps; ++tap) {
      runs[tap] = offsets[tap] < 0 ? 0 : runs[tap] + 1;
      cost += runs[tap] == 1 ? kShortestRun : runs[tap] > kShortestRun ? 1 : 0;
      if (runs[tap] > 0) inside[pixel] |= uint64_t{1} << tap;
    }
  }
  if (static_cast<double>(cost) > kLargestShare * static_cast<double>(pixels * window.taps))
    return {};
  return inside;
}

RowSource product_rows(CpuLowering& lowering, ValueId input, const ops::Window& window,
                       const Filters& filters) {
  std::vector<uint64_t> inside = taps_worth_clipping(window, filters);
  if (inside.empty()) return window_rows(lowering, input, window, filters.channels);
  View image = lowering.dense(input, channels_last(window.axes.size() + 2));
  for (size_t i = 0; i < window.axes.size(); ++i)
    image.offset -= window.axes[i].pad_before * image.strides[i + 2];
  RowSource source = rows_over(image, window, filters.channels);
  source.taps_inside = std::move(inside);
  return source;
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

ops::StridedView window_terms(const View& image, const ops::Window& window, int64_t channels) {
  ops::StridedView terms;
  for (size_t i = 0; i < window.axes.size(); ++i) {
    terms.shape.push_back(window.axes[i].kernel);
    terms.strides.push_back(window.axes[i].dilation * image.strides[i + 2]);
  }
  terms.shape.push_back(channels);
  terms.strides.push_back(image.strides[1]);
  return terms;
}

RowSource window_rows(CpuLowering& lowering, ValueId input, const ops::Window& window,
                      int64_t channels) {
  // A few planes, as in a first layer, stay in cache however they lie. Rows that are to be rounded
  // are read in runs, which planes lack.
  constexpr int64_t kFewChannels = 8;
  const bool takes_planes = lowering.tensor(input).shape()[1] <= kFewChannels &&
                            lowering.rounding().pair_kernels == nullptr;
  const Layout layout = takes_planes ? lowering.layout_of(input) : Layout::channels_last;
  return rows_over(lowering.padded(input, layout, padding_under(window), 0), window, channels);
}

void emit_convolution(CpuLowering& lowering, const FusedOperation& fused, const ops::Window& window,
                      const Filters& filters) {
  const ValueId input = fused.operation.inputs[0];
  const bool may_grow = lowering.may_grow_weights() && !filters.coding;
  const int side = may_grow ? winograd_side(window, filters, fused.call.shape(0)[0]) : 0;
  // Training's other kernels all want channels last.
  if (!filters.is_live() && !filters.coding &&
      prefers_planes(lowering.kernels(), window, filters, lowering.layout_of(input), side)) {
    const View image = lowering.padded(input, Layout::plain, padding_under(window), 0);
    return emit_plane_convolution(lowering, fused, window, filters,
                                  lowering.dense(image, row_major(image.shape.size())));
  }
  if (side != 0) {
    return emit_winograd(lowering, fused, window, filters, side,
                         lowering.read(input, Layout::channels_last));
  }
  const RowSource source = product_rows(lowering, input, window, filters);
  emit_product(lowering, fused, Layout::channels_last, filters, pack_bias(lowering, fused), source);
}

const Rule kConvolutionRule{is_convolution, lower_convolution, 1};

}  // namespace ferry::cpu
