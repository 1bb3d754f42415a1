// ConvTranspose and Resize, which keep an image channels-last.
#include <algorithm>

#include "cpu/panels.h"
#include "cpu/rules.h"
#include "ops/resize.h"

namespace ferry::cpu {
namespace {

bool is_transposed_convolution(const ops::Call& call) {
  return has_constant_weights(call, "ConvTranspose") && call.inputs[0].rank() <= 4 &&
         call.node.integer("group", 1) == 1;
}

// A task makes one line of the output. Each tap adds a line of the input, times its own matrix.
void lower_transposed_convolution(Lowering& lowering, const Job& job) {
  // The axes' `input` is this operator's output.
  const ops::Window window = ops::mirrored_window(job.call);
  const ops::WindowAxis height = window.axes.size() == 2 ? window.axes[0] : ops::WindowAxis();
  const ops::WindowAxis width = window.axes.back();
  const int64_t channels = job.call.shape(1)[0];
  const int64_t filters = job.call.shape(1)[1];
  const PackedMatrices taps(lowering, job.call.inputs[1], {window.taps, channels, filters},
                            {1, filters * window.taps, window.taps});
  const BufferId bias = lowering.floats(job.call.has(2) ? job.call.inputs[2].to_reals()
                                                        : std::vector<double>(filters));
  const BufferId input = lowering.read(job.operation.inputs[0], Layout::channels_last);
  const BufferId output = lowering.write(job.epilogue.output, Layout::channels_last);
  lowering.emit([=, examples = job.call.shape(0)[0]](const Frame& frame) {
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

bool is_resize(const ops::Call& call) {
  if (call.node.op != "Resize" && call.node.op != "Upsample") return false;
  if (!is_float(call.inputs[0].dtype()) || !call.constant_from(1)) return false;
  // The tables are made while planning, before memory is checked.
  const Shape result = ops::infer(call)[0].shape;
  const auto is_short = [](int64_t size) { return size > 0 && size <= 1 << 14; };
  return std::all_of(result.begin(), result.end(), is_short) &&
         std::all_of(call.shape(0).begin(), call.shape(0).end(), is_short);
}

// One position of the table's axis, whose elements are `inner` floats each.
void resample(const Kernels& kernels, const ops::Resampling& table, int64_t position,
              const float* x, float* y, int64_t inner, float fill) {
  const int64_t start = position * table.taps;
  std::fill_n(y, inner, table.sources[start] < 0 ? fill : 0.0F);
  for (int64_t tap = start; table.sources[start] >= 0 && tap < start + table.taps; ++tap) {
    if (table.weights[tap] != 0)
      kernels.add_scaled(x + table.sources[tap] * inner, static_cast<float>(table.weights[tap]), y,
                         inner);
  }
}

void lower_resize(Lowering& lowering, const Job& job) {
  const ValueId from = job.operation.inputs[0];
  const Layout layout = lowering.layout_of(from);
  const std::vector<ops::Resampling> tables = ops::resamplings_of(job.call);
  if (tables.empty()) return lowering.define(job.epilogue.output, lowering.view(from));
  const auto fill = static_cast<float>(job.call.node.real("extrapolation_value", 0));
  Shape shape = job.call.shape(0);
  BufferId input = lowering.read(from, layout);
  for (const ops::Resampling& table : tables) {
    const int64_t length = std::exchange(shape[table.axis], table.output);
    const size_t axis = layout == Layout::plain || table.axis == 0 ? table.axis
                        : table.axis == 1                          ? shape.size() - 1
                                                                   : table.axis - 1;
    const int64_t inner = size_between(stored_shape(shape, layout), axis + 1, shape.size());
    const int64_t count = element_count(shape);
    const BufferId output = &table == &tables.back() ? lowering.write(job.epilogue.output, layout)
                                                     : lowering.temporary(count * 4);
    lowering.keep(input);
    lowering.emit([=](const Frame& frame) {
      frame.pool.run_ranges(count / inner, (inner + 8) * table.taps,
                            [&](int64_t first, int64_t last) {
                              for (int64_t i = first; i < last; ++i) {
                                resample(frame.kernels, table, i % table.output,
                                         frame.at(input) + i / table.output * length * inner,
                                         frame.at(output) + i * inner, inner, fill);
                              }
                            });
    });
    input = output;
  }
}

}  // namespace

const Rule kTransposedConvolutionRule{is_transposed_convolution, lower_transposed_convolution};
const Rule kResizeRule{is_resize, lower_resize};

}  // namespace ferry::cpu
