#include "cpu/integer/byte_image.h"

#include <algorithm>
#include <cstring>

#include "ops/quantized/integer_layers.h"

namespace ferry::cpu {
namespace {

using ops::quantized::Steps;

struct ValueRange {
  void merge(const ValueRange& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
    is_finite = is_finite && other.is_finite;
  }

  float low = 0;
  float high = 0;
  bool is_finite = true;
};

// The lines of the input, along its last axis, and where they go among the padding.
struct ImageLines {
  int64_t each() const { return static_cast<int64_t>(starts.size()); }
  int64_t count() const { return examples * each(); }

  // Fills the padding between the line and the one before, or the example's edges.
  uint8_t* padded_place(const Frame& frame, int64_t example, int64_t line) const {
    uint8_t* codes = frame.at<uint8_t>(target.codes) + example * example_bytes;
    if (example_bytes > each() * length) {
      const auto zero = static_cast<uint8_t>(frame.at<RowCoding>(target.codings)[example].zero);
      std::fill(codes + (line == 0 ? 0 : starts[line - 1] + length), codes + starts[line], zero);
      if (line + 1 == each()) std::fill(codes + starts[line] + length, codes + example_bytes, zero);
    }
    return codes + starts[line];
  }

  BufferId source;
  CodedImage target;
  int64_t examples;
  int64_t example_bytes;
  int64_t length;
  Ints starts;  // within an example
  bool as_signed;
};

struct RoundingStep {
  void operator()(const Frame& frame) const {
    ranges == kNoBuffer ? take_examples(frame) : take_lines(frame);
  }

  // Each is rounded while it is still in the cache.
  void take_examples(const Frame& frame) const {
    const int64_t size = lines.each() * lines.length;
    frame.pool.run_ranges(lines.examples, size, [&](int64_t first, int64_t last) {
      for (int64_t example = first; example < last; ++example) {
        const ValueRange range = measure(frame, example * size, size);
        set_coding(frame, example, Steps::of_row(range.low, range.high), range.is_finite);
        for (int64_t line = 0; line < lines.each(); ++line) round(frame, example, line);
      }
    });
  }

  void take_lines(const Frame& frame) const {
    auto* all = frame.at<ValueRange>(ranges);
    frame.pool.run_ranges(lines.count(), lines.length, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i)
        all[i] = measure(frame, i * lines.length, lines.length);
    });
    ValueRange batch;
    for (int64_t i = 0; i < lines.count(); ++i) batch.merge(all[i]);
    const Steps shared(batch.low, batch.high);
    for (int64_t example = 0; example < lines.examples; ++example) {
      ValueRange own;
      for (int64_t line = 0; line < lines.each(); ++line) own.merge(*all++);
      set_coding(frame, example, by_row ? Steps::of_row(own.low, own.high) : shared, own.is_finite);
    }
    frame.pool.run_ranges(lines.count(), lines.length, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) round(frame, i / lines.each(), i % lines.each());
    });
  }

  ValueRange measure(const Frame& frame, int64_t first, int64_t count) const {
    ValueRange range;
    range.is_finite =
        frame.kernels.extend_range(frame.at(lines.source) + first, count, &range.low, &range.high);
    return range;
  }

  void set_coding(const Frame& frame, int64_t example, Steps steps, bool is_finite) const {
    frame.at<RowCoding>(lines.target.codings)[example] = {
        is_finite ? steps.scale : NAN,
        static_cast<int32_t>(steps.zero) - (lines.as_signed ? 128 : 0)};
  }

  void round(const Frame& frame, int64_t example, int64_t line) const {
    const RowCoding coding = frame.at<RowCoding>(lines.target.codings)[example];
    frame.kernels.quantize({coding.scale, static_cast<float>(coding.zero), lines.as_signed},
                           frame.at(lines.source) + (example * lines.each() + line) * lines.length,
                           lines.padded_place(frame, example, line), lines.length);
  }

  ImageLines lines;
  bool by_row;
  BufferId ranges;  // one for each line, unless a thread takes whole examples
};

// Flipping its top bit turns a signed code into an unsigned one, or back.
void copy_flipped(const uint8_t* source, uint8_t* target, int64_t count) {
  using Sixteen = uint8_t __attribute__((vector_size(16)));
  int64_t i = 0;
  for (Sixteen some; i + 16 <= count; i += 16) {
    std::memcpy(&some, source + i, sizeof some);
    some ^= 0x80;
    std::memcpy(target + i, &some, sizeof some);
  }
  for (; i < count; ++i) target[i] = source[i] ^ 0x80;
}

struct CopyingStep {
  void operator()(const Frame& frame) const {
    RowCoding coding{*frame.at(scale), 0};
    if (zero != kNoBuffer)
      convert_elements(type, frame.at<char>(zero), DType::i32, &coding.zero, 1);
    const bool flips = (type == DType::i8) != lines.as_signed;
    if (flips) coding.zero += lines.as_signed ? -128 : 128;
    std::fill_n(frame.at<RowCoding>(lines.target.codings), lines.examples, coding);
    frame.pool.run_ranges(lines.count(), lines.length / 4, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const uint8_t* line = frame.at<uint8_t>(lines.source) + i * lines.length;
        uint8_t* place = lines.padded_place(frame, i / lines.each(), i % lines.each());
        if (flips) {
          copy_flipped(line, place, lines.length);
        } else {
          std::memcpy(place, line, lines.length);
        }
      }
    });
  }

  ImageLines lines;
  DType type;
  BufferId scale;
  BufferId zero;
};

}  // namespace

ByteImage::ByteImage(const ops::Call& call) {
  const bool is_dense = call.inputs[1].rank() == 2;
  axes = is_dense ? std::vector<ops::WindowAxis>(1) : ops::window_of(call).axes;
  channels = is_dense ? call.shape(0).back() : call.shape(0)[1];
  examples = is_dense ? call.inputs[0].count() / channels : call.shape(0)[0];
  layout = is_dense ? Layout::plain : Layout::channels_last;
}

int64_t ByteImage::padded_side(const ops::WindowAxis& axis) {
  return axis.pad_before + std::max(axis.input, axis.source(axis.output - 1, axis.kernel - 1) + 1);
}

Ints ByteImage::strides() const {
  Ints all(axes.size(), channels);
  for (size_t i = axes.size() - 1; i > 0; --i) all[i - 1] = all[i] * padded_side(axes[i]);
  return all;
}

Ints ByteImage::grid(size_t count, Measure size, Measure step) const {
  const Ints all = strides();
  Ints offsets{0};
  for (size_t i = 0; i < count; ++i) {
    const int64_t distance = all[i] * (step == nullptr ? 1 : axes[i].*step);
    for (const int64_t start : std::exchange(offsets, {})) {
      for (int64_t j = 0; j < axes[i].*size; ++j) offsets.push_back(start + j * distance);
    }
  }
  return offsets;
}

CodedImage emit_coded_image(CpuLowering& lowering, const FusedOperation& fused,
                            const ByteImage& image, bool as_signed) {
  const std::vector<ValueId>& inputs = fused.operation.inputs;
  const CodedImage target{
      lowering.scratch(DType::u8, image.examples * image.example_bytes() + kQuad),
      lowering.scratch(DType::u8, image.examples * int64_t{sizeof(RowCoding)})};
  ImageLines lines{lowering.read(inputs[0], image.layout),
                   target,
                   image.examples,
                   image.example_bytes(),
                   image.axes.back().input * image.channels,
                   image.grid(image.axes.size() - 1, &ops::WindowAxis::input, nullptr),
                   as_signed};
  const Ints strides = image.strides();
  for (int64_t& start : lines.starts) {
    for (size_t i = 0; i < strides.size(); ++i) start += image.axes[i].pad_before * strides[i];
  }
  const DType type = lowering.type_of(inputs[0]);
  if (!is_float(type)) {
    constexpr size_t kScale = ops::quantized::kInputScale;
    lowering.emit(CopyingStep{
        std::move(lines), type, lowering.read(inputs[kScale], Layout::plain),
        fused.call.has(kScale + 1) ? lowering.read(inputs[kScale + 1], Layout::plain) : kNoBuffer});
    return target;
  }
  const bool by_row = ops::quantized::rounds_by_row(fused.call.node);
  const bool has_enough = lines.each() == 1 || image.examples > 4 * int64_t{lowering.threads() - 1};
  const BufferId ranges =
      by_row && has_enough
          ? kNoBuffer
          : lowering.scratch(DType::u8, lines.count() * int64_t{sizeof(ValueRange)});
  lowering.emit(RoundingStep{std::move(lines), by_row, ranges});
  return target;
}

}  // namespace ferry::cpu
