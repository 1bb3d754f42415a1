// The gradient of a convolution's filters. It is the convolution's product turned on its side: a
// row is one tap of one channel, its terms are the output's pixels, and the panels are slices of
// the output's gradient. So the image is again read where it lies.
#include <algorithm>
#include <array>

#include "core/progress.h"
#include "core/strided.h"
#include "cpu/convolution.h"
#include "cpu/kernels/training.h"
#include "cpu/training/rules.h"
#include "ops/training/layers.h"

namespace ferry::cpu {
namespace {

// A tile is a panel of filters by a range of channels, with all their taps. If tiles are too few
// for the threads, the pixels are divided into parts. Each part has sums of its own, which are
// added in a fixed order, so that the result does not depend on which thread took which.
struct FilterGradientStep {
  static constexpr int64_t kSlice = 128;     // pixels
  static constexpr int64_t kTallest = 1152;  // rows of a tile, whose sums stay in cache

  RowSource source;
  std::vector<Panel> panels;
  int64_t pixels = 0;
  int64_t filters = 0;
  int64_t channels = 0;  // of one group
  int64_t taps = 0;
  int64_t width = 0;  // of the widest panel, in whole vectors
  int64_t range = 0;
  int64_t parts = 1;
  BufferId row_offsets = kNoBuffer;  // [range][tap][channel]
  BufferId gradient = kNoBuffer;
  BufferId sums = kNoBuffer;
  BufferId slices = kNoBuffer;
  BufferId output = kNoBuffer;

  struct Tile {
    const Panel& panel;
    int64_t channel;
    int64_t channels;
  };

  int64_t ranges() const { return ceil_div(channels, range); }
  int64_t tiles() const { return ranges() * static_cast<int64_t>(panels.size()); }
  int64_t tile_floats() const { return range * taps * width; }
  Tile tile(int64_t index) const {
    const int64_t channel = index % ranges() * range;
    return {panels[index / ranges()], channel, std::min(range, channels - channel)};
  }

  void choose_blocks(int threads) {
    range = ceil_div(channels, ceil_div(channels, std::max<int64_t>(kTallest / taps, 1)));
    const int64_t tasks = threads == 1 ? 1 : 4 * int64_t{threads};
    parts = std::min(ceil_div(tasks, tiles()), ceil_div(pixels, 2 * kSlice));
  }

  Ints list_rows() const {
    Ints offsets(channels * taps);
    ops::StridedView terms = source.terms;
    for (int64_t first = 0; first < channels; first += range) {
      const int64_t count = terms.shape.back() = std::min(range, channels - first);
      list_offsets(terms, 0, count * taps, &offsets[first * taps]);
    }
    return offsets;
  }

  void operator()(const Frame& frame) const {
    frame.pool.run(tiles() * parts, [&](int64_t task, int thread) {
      float* own = frame.at(sums) + (parts > 1 ? task : thread) * tile_floats();
      const int64_t part = task % parts;
      add_up(frame, tile(task / parts), pixels * part / parts, pixels * (part + 1) / parts, own,
             frame.at(slices) + thread * kSlice * width);
      if (parts == 1) store(frame, tile(task), own);
    });
    if (parts == 1) return;
    frame.pool.run(tiles(), [&](int64_t index, int /*thread*/) {
      float* total = frame.at(sums) + index * parts * tile_floats();
      const int64_t count = tile(index).channels * taps * width;
      for (int64_t part = 1; part < parts; ++part)
        frame.kernels.add_scaled(total + part * tile_floats(), 1, total, count);
      store(frame, tile(index), total);
    });
  }

  // Over the pixels [first, last).
  void add_up(const Frame& frame, const Tile& at, int64_t first, int64_t last, float* totals,
              float* slice) const {
    const float* image = frame.at(source.buffer) + source.rows.offset +
                         at.panel.group * source.group_stride +
                         at.channel * source.terms.strides.back();
    const Rows rows{image, 0, at.channels * taps, 0, totals, width};
    if (at.panel.columns < width) std::fill_n(totals, rows.count * width, 0.0F);
    std::array<int64_t, kSlice> places;
    PanelProduct product = rows.times(slice, 0, round_up(at.panel.columns, frame.kernels.lanes));
    product.row_offsets = frame.at<int64_t>(row_offsets) + at.channel * taps;
    product.term_offsets = places.data();
    const int64_t length = ceil_div(last - first, ceil_div(last - first, kSlice));
    for (; first < last; first += length, product.adds = true, progress::beat()) {
      product.terms = std::min(length, last - first);
      list_offsets(source.rows, first, product.terms, places.data());
      frame.kernels.training->pack_rows(frame.at(gradient) + first * filters + at.panel.column,
                                        filters, product.terms, at.panel.columns, slice);
      // The next slice reads about as much of the image again, from where this one stops.
      product.ahead = image + places[product.terms - 1] + product.row_offsets[rows.count - 1];
      product.ahead_floats = std::max<int64_t>(places[product.terms - 1] - places[0], 0);
      frame.kernels.multiply_panel(product);
    }
  }

  void store(const Frame& frame, const Tile& at, const float* totals) const {
    StridedCopy({at.panel.columns, at.channels, taps}, {1, width, at.channels * width},
                {channels * taps, taps, 1}, sizeof(float))
        .run(totals, frame.at(output) + (at.panel.column * channels + at.channel) * taps);
  }
};

bool is_filter_gradient(const ops::Call& call) {
  return can_pad(call.shape(0), ops::training::filter_gradient_window(call));
}

void lower_filter_gradient(CpuLowering& lowering, const FusedOperation& fused) {
  const ops::Window window = ops::training::filter_gradient_window(fused.call);
  Filters sizes;
  sizes.count = fused.call.shape(1)[1];
  sizes.groups = fused.call.node.integer("group", 1);
  FilterGradientStep step;
  step.filters = sizes.count;
  step.channels = fused.call.shape(0)[1] / sizes.groups;
  step.taps = window.taps;
  step.source = window_rows(lowering, fused.operation.inputs[0], window, step.channels);
  step.pixels = element_count(step.source.rows.shape);
  step.panels = divide_filters(sizes, lowering.kernels());
  for (const Panel& panel : step.panels)
    step.width = std::max(step.width, round_up(panel.columns, lowering.kernels().lanes));
  step.choose_blocks(lowering.threads());
  step.row_offsets = lowering.table(Tensor::of_ints(step.list_rows()));
  step.gradient = lowering.read(fused.operation.inputs[1], Layout::channels_last);
  const int64_t owners = step.parts > 1 ? step.tiles() * step.parts : lowering.threads();
  step.sums = lowering.scratch(DType::f32, owners * step.tile_floats());
  step.slices =
      lowering.scratch(DType::f32, lowering.threads() * FilterGradientStep::kSlice * step.width);
  step.output = lowering.write(fused.epilogue.output, Layout::plain);
  lowering.keep(step.source.buffer);
  lowering.emit(std::move(step));
}

}  // namespace

const Rule kFilterGradientRule{is_filter_gradient, lower_filter_gradient};

}  // namespace ferry::cpu
