// Convolution as a product whose rows are output pixels. Each row points into the channels-last
// image, so nothing is unfolded.
#include <algorithm>

#include "cpu/packed_product.h"
#include "cpu/rules.h"
#include "cpu/winograd.h"

namespace ferry::cpu {
namespace {

struct PixelLocator {
  ops::WindowAxis height;
  ops::WindowAxis width;
  int64_t channels;
  // With few channels, one run for each tap would be too short to pay for its pointer. Then a run
  // is a whole line of the window, which is copied only where it overhangs the image's side.
  bool by_lines;
  BufferId image;
  BufferId zeros;

  int64_t runs() const { return by_lines ? height.kernel : height.kernel * width.kernel; }

  void operator()(const Frame& frame, int64_t first, int64_t count, const float** table,
                  float* scratch) const {
    const float* padding = frame.at(zeros);
    int64_t x = first % width.output;
    int64_t y = first / width.output % height.output;
    int64_t example = first / width.output / height.output;
    for (int64_t row = 0; row < count; ++row) {
      const float** slot = table + table_slot(row, 0, runs());
      for (int64_t i = 0; i < height.kernel; ++i) {
        const int64_t source_y = height.source(y, i);
        const bool inside = source_y >= 0 && source_y < height.input;
        const float* line =
            inside ? frame.at(image) + (example * height.input + source_y) * width.input * channels
                   : nullptr;
        for (int64_t j = 0; j < (by_lines ? 1 : width.kernel); ++j, slot += kTileRows) {
          *slot = inside ? run_in(line, width.source(x, j), padding, scratch) : padding;
        }
      }
      if (++x < width.output) continue;
      x = 0;
      if (++y < height.output) continue;
      y = 0;
      ++example;
    }
  }

  const float* run_in(const float* line, int64_t start, const float* padding,
                      float*& scratch) const {
    const int64_t pixels = by_lines ? width.kernel : 1;
    if (start >= 0 && start + pixels <= width.input) return line + start * channels;
    const int64_t from = std::max<int64_t>(start, 0);
    const int64_t to = std::min(start + pixels, width.input);
    if (from >= to) return padding;
    std::fill_n(scratch, pixels * channels, 0.0F);
    std::copy(line + from * channels, line + to * channels, scratch + (from - start) * channels);
    return std::exchange(scratch, scratch + pixels * channels);
  }
};

bool is_convolution(const ops::Call& call) {
  return has_constant_weights(call, "Conv") && call.inputs[0].rank() <= 4;
}

void lower_convolution(Lowering& lowering, const Job& job) {
  if (const int side = lowering.may_grow_weights() ? winograd_side(job.call) : 0)
    return emit_winograd(lowering, job, side);
  constexpr int64_t kFewChannels = 32;
  const auto [height, width] = ops::planar_window(job.call);
  const Shape& input = job.call.shape(0);
  const Shape& weights = job.call.shape(1);
  const int64_t groups = input[1] / weights[1];
  const int64_t taps = height.kernel * width.kernel;
  const Filters filters{job.call.inputs[1],
                        weights[0],
                        groups,
                        taps,
                        weights[1],
                        weights[0] / groups * weights[1] * taps,
                        weights[1] * taps,
                        1,
                        taps,
                        job.epilogue.affine.scale,
                        job.bias(1)};

  const bool by_lines = groups == 1 && width.dilation == 1 && input[1] < kFewChannels;
  const PixelLocator locator{
      height,
      width,
      input[1],
      by_lines,
      lowering.read(job.operation.inputs[0], Layout::channels_last),
      lowering.floats(std::vector<double>(input[1] * (by_lines ? width.kernel : 1), 0))};
  emit_product(lowering, job, Layout::channels_last, filters,
               {input[0] * height.output * width.output, locator.runs(),
                by_lines ? taps * input[1] : 0, locator});
}

}  // namespace

const Rule kConvolutionRule{is_convolution, lower_convolution, 1};

}  // namespace ferry::cpu
