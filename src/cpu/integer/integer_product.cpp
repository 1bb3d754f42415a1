// Dense layers and convolutions that multiply bytes. Each row is an output pixel, which reads its
// window of the coded image where it lies.
#include <algorithm>
#include <array>

#include "cpu/chain.h"
#include "cpu/convolution.h"
#include "cpu/integer/byte_panels.h"
#include "cpu/integer/rounded_winograd.h"
#include "cpu/rules.h"
#include "ops/quantized/integer_layers.h"

namespace ferry::cpu {
namespace {

constexpr int64_t kMostByteRows = 240;  // in a block; every kernel's tile divides it

// A task is a block of rows times a range of panels.
struct IntegerProductStep {
  struct Block {
    std::array<int64_t, kMostByteRows> offsets;
    std::array<RowCoding, kMostByteRows> codings;
    std::array<uint32_t, kMostByteRows> totals;
  };

  void choose_blocks(int threads) {
    const auto panel_count = static_cast<int64_t>(weights.panels.size());
    const auto terms = static_cast<int64_t>(weights.run_offsets.size()) * weights.quads * kQuad;
    // Each thread gets several tasks, so that threads finish together. Tiny tasks are avoided.
    constexpr double kLeastWork = 1 << 20;
    const double work = static_cast<double>(rows) * static_cast<double>(terms * weights.filters);
    const auto tasks = static_cast<int64_t>(
        std::clamp(work / kLeastWork, 1.0, threads == 1 ? 1.0 : 8.0 * threads));
    // A block's codes and results stay in the core's own cache, if enough rows then share each
    // reading of the weights.
    constexpr int64_t kCachedBytes = 1 << 18;
    const int64_t tallest =
        std::clamp<int64_t>(kCachedBytes / (terms + 4 * weights.filters), 60, kMostByteRows);
    const int64_t blocks = std::max(ceil_div(rows, tallest), ceil_div(tasks, panel_count));
    block_rows = round_up(ceil_div(rows, blocks), kernels.tile_rows);
    panels_per_task =
        std::max<int64_t>(panel_count / ceil_div(tasks, ceil_div(rows, block_rows)), 1);
  }

  void operator()(const Frame& frame) const {
    const auto panel_count = static_cast<int64_t>(weights.panels.size());
    const int64_t ranges = ceil_div(panel_count, panels_per_task);
    frame.pool.run(ceil_div(rows, block_rows) * ranges, [&](int64_t task, int /*thread*/) {
      const int64_t first = task / ranges * block_rows;
      const int64_t count = std::min(block_rows, rows - first);
      const int64_t start = task % ranges * panels_per_task;
      const BytePanels::Panel* begin = &weights.panels[start];
      const BytePanels::Panel* last = begin + std::min(panels_per_task, panel_count - start) - 1;
      multiply(frame, first, count, begin, last);
      tail(frame, first, count, begin->column, last->column + last->columns - begin->column);
    });
  }

  void locate_rows(const Frame& frame, int64_t first, int64_t count, Block& block) const {
    const auto lines = static_cast<int64_t>(line_offsets.size());
    int64_t pixel = first % width;
    int64_t line = first / width % lines;
    int64_t example = first / width / lines;
    for (int64_t r = 0; r < count; ++r) {
      block.offsets[r] = example * example_bytes + line_offsets[line] + pixel * pixel_step;
      block.codings[r] = frame.at<RowCoding>(image.codings)[example];
      if (++pixel < width) continue;
      pixel = 0;
      if (++line < lines) continue;
      line = 0;
      ++example;
    }
  }

  void multiply(const Frame& frame, int64_t first, int64_t count, const BytePanels::Panel* begin,
                const BytePanels::Panel* last) const {
    Block block;
    locate_rows(frame, first, count, block);
    for (const BytePanels::Panel* panel = begin; panel <= last; ++panel) {
      IntegerProduct product{frame.at<uint8_t>(image.codes) + panel->group * weights.group_channels,
                             block.offsets.data(),
                             weights.run_offsets.data(),
                             count,
                             static_cast<int64_t>(weights.run_offsets.size()),
                             weights.quads,
                             block.codings.data()};
      if (weights.ones) {
        if (panel == begin || panel->group != panel[-1].group) total_rows(frame, product, block);
        product.row_totals = block.totals.data();
      }
      weights.select(frame, *panel, product);
      const int64_t corner = first * weights.filters + panel->column;
      if (scales != kNoBuffer) {
        product.scales = frame.at(scales) + panel->column;
        product.bias = frame.at(bias) + panel->column;
      }
      if (residual != kNoBuffer) product.residual = frame.at(residual) + corner;
      std::tie(product.low, product.high) = clamp_bounds(activation);
      product.output = frame.at(output) + corner;
      product.output_stride = weights.filters;
      kernels.multiply(product);
    }
  }

  void total_rows(const Frame& frame, IntegerProduct product, Block& block) const {
    // With no zero point taken from them, the sums are those of the codes themselves.
    static constexpr std::array<RowCoding, kMostByteRows> kPlain{};
    weights.select(frame, *weights.ones, product);
    product.codings = kPlain.data();
    product.output = reinterpret_cast<float*>(block.totals.data());
    product.output_stride = 1;
    kernels.multiply(product);
  }

  const IntegerKernels& kernels;
  CodedImage image;
  BytePanels weights;
  int64_t example_bytes;
  Ints line_offsets;  // where the first window of each line of output starts, within an example
  int64_t width;      // of such a line
  int64_t pixel_step;
  int64_t rows;
  passes::Activation activation;
  BufferId scales = kNoBuffer;  // unless the output is whole numbers
  BufferId bias = kNoBuffer;
  BufferId residual = kNoBuffer;
  BufferId output = kNoBuffer;
  Tail tail = {};
  int64_t block_rows = 0;
  int64_t panels_per_task = 0;
};

bool multiplies_bytes(const ops::Call& call) {
  const bool bias_is_one_row =
      !call.has(2) ||
      (call.inputs[2].has_data() && (call.inputs[2].rank() < 2 || call.shape(2)[0] == 1));
  return bias_is_one_row && ops::quantized::has_byte_operands(call) &&
         (call.inputs[1].rank() == 2 || can_pad(call.shape(0), ops::window_of(call)));
}

bool multiplies_bytes_to_floats(const ops::Call& call) {
  return multiplies_bytes(call) && ops::quantized::suits_integers(call);
}

// For each filter, and then for a vector more.
void add_scaling(CpuLowering& lowering, const FusedOperation& fused, IntegerProductStep& step) {
  std::vector<double> scales = filter_scales(fused);
  std::vector<double> bias = fused.bias(fused.call.node.real("beta", 1));
  scales.resize(scales.size() + step.kernels.lanes);
  bias.resize(scales.size());
  step.scales = lowering.floats(scales);
  step.bias = lowering.floats(bias);
}

void lower_integer_product(CpuLowering& lowering, const FusedOperation& fused) {
  const IntegerKernels& kernels = integer_kernels_for(lowering.kernels());
  const bool is_scaled = is_float(lowering.type_of(fused.operation.outputs[0]));
  if (is_scaled && !kernels.has_dot_product && emit_rounded_winograd(lowering, fused)) return;
  const ByteImage image(fused.call);
  const ops::WindowAxis& last = image.axes.back();
  IntegerProductStep step{
      kernels,
      emit_coded_image(lowering, fused, image, kernels.takes_signed),
      BytePanels(lowering, fused.call, image, kernels),
      image.example_bytes(),
      image.grid(image.axes.size() - 1, &ops::WindowAxis::output, &ops::WindowAxis::stride),
      last.output,
      last.stride * image.channels,
      0,
      fused.epilogue.activation};
  step.rows = lowering.tensor(fused.epilogue.output).count() / step.weights.filters;
  step.choose_blocks(lowering.threads());
  if (is_scaled) add_scaling(lowering, fused, step);
  step.residual = lowering.read(fused.epilogue.residual, image.layout);
  step.output = lowering.write(fused.epilogue.output, image.layout);
  step.tail = Tail(lowering, fused, image.layout);
  lowering.keep(step.image.codes);
  lowering.keep(step.image.codings);
  lowering.count_product(step.rows, fused.call.inputs[1].count());
  lowering.emit(std::move(step));
}

}  // namespace

const Rule kIntegerDenseRule{multiplies_bytes_to_floats, lower_integer_product, -1};
const Rule kIntegerConvolutionRule{multiplies_bytes_to_floats, lower_integer_product, 1};
const Rule kExactProductRule{multiplies_bytes, lower_integer_product};

}  // namespace ferry::cpu
