// ConvTranspose, on an image with channels last.
#include <algorithm>

#include "cpu/panels.h"
#include "cpu/rules.h"

namespace ferry::cpu {
namespace {

bool is_transposed_convolution(const ops::Call& call) {
  return call.constant_from(1) && call.inputs[0].rank() <= 4 && call.node.integer("group", 1) == 1;
}

// A task makes one line of the output. Each tap adds a line of the input, times its own matrix.
void lower_transposed_convolution(CpuLowering& lowering, const FusedOperation& fused) {
  // The axes' `input` is this operator's output.
  const ops::Window window = ops::mirrored_window(fused.call);
  const ops::WindowAxis height = window.axes.size() == 2 ? window.axes[0] : ops::WindowAxis();
  const ops::WindowAxis width = window.axes.back();
  const int64_t channels = fused.call.shape(1)[0];
  const int64_t filters = fused.call.shape(1)[1];
  const PackedMatrices taps(lowering, fused.call.inputs[1], {window.taps, channels, filters},
                            {1, filters * window.taps, window.taps});
  const BufferId bias = lowering.floats(fused.call.has(2) ? fused.call.inputs[2].to_reals()
                                                          : std::vector<double>(filters));
  const BufferId input = lowering.read(fused.operation.inputs[0], Layout::channels_last);
  const BufferId output = lowering.write(fused.epilogue.output, Layout::channels_last);
  lowering.emit([=, examples = fused.call.shape(0)[0]](const Frame& frame) {
    frame.pool.run(examples * height.input, [&](int64_t line, int /*thread*/) {
      float* y = frame.at(output) + line * width.input * filters;
      for (int64_t i = 0; i < width.input; ++i)
        std::copy_n(frame.at(bias), filters, y + i * filters);
      for (int64_t tap = 0; tap < height.kernel * width.kernel; ++tap) {
        const int64_t down = line % height.input - height.source(0, tap / width.kernel);
        if (down < 0 || down % height.stride != 0 || down / height.stride >= height.output)
          continue;
        const int64_t left = width.source(0, tap % width.kernel);
        const int64_t first = ceil_div(std::max<int64_t>(-left, 0), width.stride);
        const int64_t last = std::min(
            width.output, ceil_div(std::max<int64_t>(width.input - left, 0), width.stride));
        if (first >= last) continue;
        const int64_t source = line / height.input * height.output + down / height.stride;
        taps.add_product(
            frame, tap,
            {frame.at(input) + (source * width.output + first) * channels, channels, last - first,
             channels, y + (left + first * width.stride) * filters, width.stride * filters});
      }
    });
  });
}

}  // namespace

const Rule kTransposedConvolutionRule{is_transposed_convolution, lower_transposed_convolution};

}  // namespace ferry::cpu
