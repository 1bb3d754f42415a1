#include "cpu/integer/byte_panels.h"

#include <algorithm>
#include <cstring>

#include "ops/quantized/integer_layers.h"

namespace ferry::cpu {

std::vector<double> filter_scales(const FusedOperation& fused) {
  const std::vector<double> own = fused.call.inputs[ops::quantized::kWeightScale].to_reals();
  const double alpha = fused.call.node.real("alpha", 1);
  std::vector<double> scales = fused.epilogue.affine.scale;
  for (size_t i = 0; i < scales.size(); ++i) scales[i] *= alpha * own[own.size() == 1 ? 0 : i];
  return scales;
}

// A term is a channel at one tap. Flipping its top bit makes an unsigned code signed.
struct BytePanels::Source {
  Tensor codes;
  uint8_t flip;
  Ints zeros;  // of the signed codes, for each filter
  int64_t filter_stride;
  int64_t channel_stride;
  int64_t tap_stride;
};

BytePanels::BytePanels(CpuLowering& lowering, const ops::Call& call, const ByteImage& image,
                       const IntegerKernels& kernels)
    : lanes_(kernels.lanes) {
  const Tensor& codes = call.inputs[1];
  const bool filters_are_rows = ops::quantized::filter_axis(call.node, codes) == 0;
  filters = codes.shape()[filters_are_rows ? 0 : 1];
  group_channels = codes.shape()[filters_are_rows ? 1 : 0];
  const int64_t terms = codes.count() / filters;
  const int64_t groups = image.channels / group_channels;

  const bool joins_taps = groups == 1 && image.axes.back().dilation == 1;
  run_offsets = image.grid(image.axes.size() - (joins_taps ? 1 : 0), &ops::WindowAxis::kernel,
                           &ops::WindowAxis::dilation);
  run_length_ = terms / static_cast<int64_t>(run_offsets.size());
  quads = ceil_div(run_length_, kQuad);

  int64_t words = 0;
  for (int64_t column = 0, each = filters / groups; column < filters;) {
    const int64_t columns = std::min<int64_t>(each - column % each, kernels.panel_columns);
    words += words_in(panels.emplace_back(Panel{column / each, column, columns, words}));
    column += columns;
  }

  const bool is_unsigned = codes.dtype() == DType::u8;
  Source source{codes,
                static_cast<uint8_t>(is_unsigned ? 0x80 : 0),
                call.has(ops::quantized::kWeightScale + 1)
                    ? call.inputs[ops::quantized::kWeightScale + 1].to_ints()
                    : Ints{0},
                filters_are_rows ? terms : 1,
                filters_are_rows ? terms / group_channels : filters,
                1};
  for (int64_t& zero : source.zeros) zero -= source.flip;
  const std::string recipe = "bytes" +
                             recipe_of(Ints{filters, groups, group_channels, run_length_,
                                            source.filter_stride, source.flip}) +
                             recipe_of(source.zeros);
  source.zeros.resize(filters, Ints::value_type{source.zeros[0]});
  if (std::count(source.zeros.begin(), source.zeros.end(), 0) < filters)
    words += words_in(ones.emplace(Panel{0, 0, 1, words}));

  const auto pack_all = [layout = *this, source](char* memory, ThreadPool& pool) {
    auto* target = reinterpret_cast<uint32_t*>(memory);
    pool.run(static_cast<int64_t>(layout.panels.size()), [&](int64_t index, int /*thread*/) {
      layout.pack(source, layout.panels[index], target + layout.panels[index].offset);
    });
    if (layout.ones) {
      layout.pack({Tensor::of_reals(DType::i8, {}, {1}), 0, {0}, 0, 0, 0}, *layout.ones,
                  target + layout.ones->offset);
    }
  };
  words_ = lowering.packed(codes, recipe, DType::u32, words, pack_all);
}

void BytePanels::pack(const Source& source, const Panel& panel, uint32_t* target) const {
  const int64_t width = width_of(panel);
  const int64_t stride = source.filter_stride;
  const uint8_t flip = source.flip;
  const uint8_t* corner = source.codes.data<uint8_t>() + panel.column * stride;
  uint32_t* totals = target + lines() * width;
  bool has_small_pairs = true;
  for (int64_t line = 0; line < lines(); ++line, target += width) {
    // A term past the end of the run repeats the last, and is then masked to 0.
    const uint8_t* starts[kQuad];
    int masks[kQuad];
    for (int64_t i = 0; i < kQuad; ++i) {
      const int64_t place = line % quads * kQuad + i;
      const int64_t term = line / quads * run_length_ + std::min(place, run_length_ - 1);
      starts[i] = corner + term / group_channels * source.tap_stride +
                  term % group_channels * source.channel_stride;
      masks[i] = place < run_length_ ? -1 : 0;
    }
    for (int64_t j = 0; j < panel.columns; ++j) {
      const auto weight = [&](int i) {
        return static_cast<int8_t>((starts[i][j * stride] ^ flip) & masks[i]);
      };
      const int8_t quad[] = {weight(0), weight(1), weight(2), weight(3)};
      std::memcpy(target + j, quad, sizeof quad);
      totals[j] += static_cast<uint32_t>(quad[0] + quad[1] + quad[2] + quad[3]);
      has_small_pairs &= std::max(std::abs(quad[0] + quad[1]), std::abs(quad[2] + quad[3])) <=
                         ops::quantized::kLargestPair;
    }
  }
  const int64_t terms = static_cast<int64_t>(run_offsets.size()) * run_length_;
  for (int64_t j = 0; j < panel.columns; ++j) {
    totals[j] -= static_cast<uint32_t>(terms * source.zeros[panel.column + j]);
    totals[width + j] = static_cast<uint32_t>(source.zeros[panel.column + j]);
  }
  totals[2 * width] = has_small_pairs ? 1 : 0;
}

void BytePanels::select(const Frame& frame, const Panel& panel, IntegerProduct& product) const {
  const int64_t width = width_of(panel);
  product.columns = panel.columns;
  product.weights = frame.at<uint32_t>(words_) + panel.offset;
  product.weight_totals = product.weights + lines() * width;
  product.weight_zeros = product.weight_totals + width;
  product.has_small_pairs = product.weight_zeros[width] != 0;
}

}  // namespace ferry::cpu
