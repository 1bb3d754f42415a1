// Between floats and bytes with one scale, in whichever layout they lie.
#include <mutex>

#include "cpu/rules.h"
#include "ops/quantized/integer_layers.h"

namespace ferry::cpu {
namespace {

using ops::quantized::is_byte;

bool has_one_coding(const ops::Call& call, DType codes) {
  return is_byte(codes) && is_float(call.inputs[1].dtype()) && call.inputs[1].count() == 1 &&
         (!call.has(2) || (call.inputs[2].count() == 1 && call.inputs[2].dtype() == codes));
}

// The scale and the zero point of a call, which may be known only as it runs.
struct CodingSource {
  CodingSource(CpuLowering& lowering, const FusedOperation& fused, DType codes)
      : scale(lowering.read(fused.operation.inputs[1], Layout::plain)),
        zero(fused.call.has(2) ? lowering.read(fused.operation.inputs[2], Layout::plain)
                               : kNoBuffer),
        type(codes) {}

  ByteCoding in(const Frame& frame) const {
    ByteCoding coding{*frame.at(scale), 0, type == DType::i8};
    if (zero != kNoBuffer)
      convert_elements(type, frame.at<char>(zero), DType::f32, &coding.zero, 1);
    return coding;
  }

  BufferId scale;
  BufferId zero;
  DType type;
};

// The first input and the first output of an operation that maps one to the other.
struct Mapping {
  Mapping(CpuLowering& lowering, const FusedOperation& fused)
      : layout(lowering.layout_of(fused.operation.inputs[0])),
        input(lowering.read(fused.operation.inputs[0], layout)),
        output(lowering.write(fused.operation.outputs[0], layout)),
        count(fused.call.inputs[0].count()) {}

  template <class From, class To>
  void apply(const Frame& frame, void (*kernel)(ByteCoding, const From*, To*, int64_t),
             ByteCoding coding) const {
    frame.pool.run_ranges(count, 1, [&](int64_t first, int64_t last) {
      kernel(coding, frame.at<From>(input) + first, frame.at<To>(output) + first, last - first);
    });
  }

  ByteCoding dynamic_coding(const Frame& frame) const {
    float low = 0;
    float high = 0;
    std::mutex mutex;
    frame.pool.run_ranges(count, 1, [&](int64_t first, int64_t last) {
      float least = 0;
      float most = 0;
      frame.kernels.extend_range(frame.at(input) + first, last - first, &least, &most);
      const std::lock_guard lock(mutex);
      low = std::min(low, least);
      high = std::max(high, most);
    });
    const ops::quantized::Steps steps(low, high);
    return {steps.scale, steps.zero, false};
  }

  Layout layout;
  BufferId input;
  BufferId output;
  int64_t count;
};

bool quantizes_to_bytes(const ops::Call& call) {
  return is_float(call.inputs[0].dtype()) && call.node.integer("precision", 0) == 0 &&
         has_one_coding(call, ops::infer(call)[0].dtype);
}

void lower_quantize(CpuLowering& lowering, const FusedOperation& fused) {
  const Mapping mapping(lowering, fused);
  const CodingSource coding(lowering, fused, lowering.type_of(fused.epilogue.output));
  lowering.emit(
      [=](const Frame& frame) { mapping.apply(frame, frame.kernels.quantize, coding.in(frame)); });
}

bool dequantizes_bytes(const ops::Call& call) {
  return has_one_coding(call, call.inputs[0].dtype());
}

void lower_dequantize(CpuLowering& lowering, const FusedOperation& fused) {
  const Mapping mapping(lowering, fused);
  const CodingSource coding(lowering, fused, fused.call.inputs[0].dtype());
  lowering.emit([=](const Frame& frame) {
    mapping.apply(frame, frame.kernels.dequantize, coding.in(frame));
  });
}

void lower_dynamic_quantize(CpuLowering& lowering, const FusedOperation& fused) {
  const Mapping mapping(lowering, fused);
  const std::vector<ValueId>& outputs = fused.operation.outputs;
  const BufferId scale = outputs.size() > 1 ? lowering.write(outputs[1], Layout::plain) : kNoBuffer;
  const BufferId zero = outputs.size() > 2 ? lowering.write(outputs[2], Layout::plain) : kNoBuffer;
  lowering.emit([=](const Frame& frame) {
    const ByteCoding coding = mapping.dynamic_coding(frame);
    mapping.apply(frame, frame.kernels.quantize, coding);
    if (scale != kNoBuffer) *frame.at(scale) = coding.scale;
    if (zero != kNoBuffer) *frame.at<uint8_t>(zero) = static_cast<uint8_t>(coding.zero);
  });
}

void lower_dynamic_rounding(CpuLowering& lowering, const FusedOperation& fused) {
  lowering.emit([mapping = Mapping(lowering, fused)](const Frame& frame) {
    mapping.apply(frame, frame.kernels.round_to_codes, mapping.dynamic_coding(frame));
  });
}

bool pools_bytes(const ops::Call& call) {
  return is_byte(call.inputs[0].dtype()) && call.node.outputs.size() == 1 &&
         call.inputs[0].rank() <= 4;
}

// Each image goes through floats, for the kernel that pools those.
void lower_byte_pooling(CpuLowering& lowering, const FusedOperation& fused) {
  const auto [height, width] = ops::planar_window(fused.call);
  const int64_t channels = fused.call.shape(0)[1];
  const int64_t image = height.input * width.input * channels;
  const int64_t line = width.output * channels;
  const ByteCoding coding{1, 0, fused.call.inputs[0].dtype() == DType::i8};
  const BufferId input = lowering.read(fused.operation.inputs[0], Layout::channels_last);
  const BufferId output = lowering.write(fused.epilogue.output, Layout::channels_last);
  const BufferId scratch = lowering.scratch(DType::f32, (image + line) * lowering.threads());
  lowering.emit([=, height = height, width = width,
                 examples = fused.call.shape(0)[0]](const Frame& frame) {
    frame.pool.run(examples, [&](int64_t example, int thread) {
      float* floats = frame.at(scratch) + thread * (image + line);
      frame.kernels.dequantize(coding, frame.at<uint8_t>(input) + example * image, floats, image);
      for (int64_t y = 0; y < height.output; ++y) {
        frame.kernels.slide_window({WindowRow::Kind::maximum, height, width, channels, floats, y,
                                    nullptr, nullptr, floats + image, -HUGE_VALF, HUGE_VALF});
        frame.kernels.quantize(coding, floats + image,
                               frame.at<uint8_t>(output) + (example * height.output + y) * line,
                               line);
      }
    });
  });
}

bool picks_rows_of_bytes(const ops::Call& call) {
  const Tensor& table = call.inputs[0];
  if (!table.has_data() || !is_byte(table.dtype()) || table.rank() != 2 || !call.constant_from(2) ||
      call.node.integer("axis", 0) != 0 || call.has(ops::quantized::kWeightScale + 1))
    return false;
  return call.inputs[ops::quantized::kWeightScale].count() == 1 ||
         (call.node.integer("coded_axis", 1) == 0 && call.node.integer("block_size", 0) == 0);
}

// The table is read where it lies, and has one scale, or one for each row.
void lower_coded_table(CpuLowering& lowering, const FusedOperation& fused) {
  const Tensor table = fused.call.inputs[0];
  const ValueId scale = fused.operation.inputs[ops::quantized::kWeightScale];
  const int64_t scale_step = lowering.tensor(scale).count() == 1 ? 0 : 1;
  const BufferId indices = lowering.read_as(fused.operation.inputs[1], DType::i64);
  const BufferId scales = lowering.read(scale, Layout::plain);
  const BufferId output = lowering.write(fused.epilogue.output, Layout::plain);
  lowering.emit([=, count = fused.call.inputs[1].count()](const Frame& frame) {
    const int64_t width = table.shape()[1];
    frame.pool.run_ranges(count, width, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const int64_t row = ops::resolve_index(frame.at<int64_t>(indices)[i], table.shape()[0]);
        frame.kernels.dequantize(
            {frame.at(scales)[row * scale_step], 0, table.dtype() == DType::i8},
            table.data<uint8_t>() + row * width, frame.at(output) + i * width, width);
      }
    });
  });
}

}  // namespace

const Rule kCodedTableRule{picks_rows_of_bytes, lower_coded_table};
const Rule kQuantizeRule{quantizes_to_bytes, lower_quantize};
const Rule kDequantizeRule{dequantizes_bytes, lower_dequantize};
const Rule kDynamicQuantizeRule{nullptr, lower_dynamic_quantize};
const Rule kDynamicRoundingRule{nullptr, lower_dynamic_rounding};
const Rule kBytePoolingRule{pools_bytes, lower_byte_pooling};

}  // namespace ferry::cpu
