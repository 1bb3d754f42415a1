// The layer, RMS, instance and group normalisations.
#include <algorithm>
#include <cmath>

#include "cpu/chain.h"
#include "cpu/groups.h"
#include "cpu/rules.h"
#include "ops/standardization.h"

namespace ferry::cpu {
namespace {

// The instructions that finish a norm, and what they read.
struct NormFinish {
  explicit NormFinish(const View& x) : inputs{x}, result(instructions.input(0)) {}

  void then(Arithmetic how, const View& operand) {
    inputs.push_back(operand.broadcast(inputs[0].shape));
    result = instructions.apply(how, result, instructions.input(inputs.size() - 1));
  }

  ChainRunner into(const View& y, const Order& order) const {
    if (inputs.size() == 1) return {};
    return {instructions, inputs, {{result, y}}, order};
  }

  ops::Instructions instructions;
  std::vector<View> inputs;
  int result;
};

// A scale or a bias, which broadcasts as `shape` to that of the result.
struct NormWeight {
  Arithmetic how;
  ValueId id;
  Shape shape;
};

View dense_as(BufferId buffer, const Shape& shape) {
  return {{shape, row_major_strides(shape)}, DType::f32, buffer, {}};
}

// Runs go through all the steps this many elements at a time, to stay in cache.
constexpr int64_t kNormBlock = 4096;

void emit_plain_norm(CpuLowering& lowering, const FusedOperation& fused, const passes::Norm& norm,
                     const Shape& shape, const std::vector<NormWeight>& weights) {
  const BufferId input = lowering.read(norm.input, Layout::plain);
  const View y = dense_as(lowering.write(norm.output, Layout::plain), shape);
  NormFinish finish(y);
  for (const NormWeight& weight : weights)
    finish.then(weight.how, dense_as(lowering.read(weight.id, Layout::plain), weight.shape));
  const Tail tail(lowering, fused, Layout::plain);
  lowering.emit([=, affine = finish.into(y, row_major(shape.size()))](const Frame& frame) {
    const int64_t length = norm.length;
    const int64_t block = ceil_div(kNormBlock, length) * length;
    frame.pool.run_ranges(y.count() / length, 4 * length + 64, [&](int64_t first, int64_t last) {
      for (int64_t start = first * length; start < last * length; start += block) {
        const int64_t end = std::min(start + block, last * length);
        for (int64_t at = start; at < end; at += length) {
          frame.kernels.standardize(frame.at(input) + at, frame.at(y) + at, length, norm.centers,
                                    norm.epsilon);
        }
        affine.run(frame, start, end);
        tail(frame, start, end);
      }
    });
  });
}

// The mean and the scale of each group of channels of a channels-last image.
struct ImageStatistics {
  // Sums in float32 are of this many pixels, less the first of them, and so lose little.
  static constexpr int64_t kChunk = 32;

  BufferId image;
  int64_t examples;
  int64_t pixels;
  int64_t channels;
  int64_t group;  // its channels
  double epsilon;
  BufferId moments = kNoBuffer;  // [examples][chunks][3][channels]
  BufferId results = kNoBuffer;  // the mean in two parts, and the scale: [3][examples][channels]

  int64_t chunks() const { return ceil_div(pixels, kChunk); }

  void operator()(const Frame& frame) const {
    frame.pool.run_ranges(examples * chunks(), kChunk * channels, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const int64_t pixel = i % chunks() * kChunk;
        frame.kernels.column_moments(frame.at(image) + (i / chunks() * pixels + pixel) * channels,
                                     std::min(kChunk, pixels - pixel), channels,
                                     frame.at(moments) + i * 3 * channels);
      }
    });
    frame.pool.run_ranges(examples * channels / group, 16 * chunks() * group,
                          [&](int64_t first, int64_t last) {
                            for (int64_t i = first; i < last; ++i) join_chunks(frame, i * group);
                          });
  }

  // `start` counts the channels of all examples.
  void join_chunks(const Frame& frame, int64_t start) const {
    const float* chunk =
        frame.at(moments) + start / channels * chunks() * 3 * channels + start % channels;
    const double origin = chunk[0];
    double sum = 0;
    double squares = 0;
    for (int64_t pixel = 0; pixel < pixels; pixel += kChunk, chunk += 3 * channels) {
      const auto count = static_cast<double>(std::min(kChunk, pixels - pixel));
      for (int64_t c = 0; c < group; ++c) {
        const double shift = chunk[c] - origin;
        const double own = chunk[channels + c];
        sum += own + count * shift;
        squares += chunk[2 * channels + c] + shift * (2 * own + count * shift);
      }
    }
    const auto count = static_cast<double>(pixels * group);
    const double offset = sum / count;
    const auto mean = static_cast<float>(origin + offset);
    const double variance = std::max(squares / count - offset * offset, 0.0);
    float* target = frame.at(results) + start;
    for (const double value :
         {double{mean}, origin - mean + offset, 1 / std::sqrt(variance + epsilon)}) {
      std::fill_n(target, group, static_cast<float>(value));
      target += examples * channels;
    }
  }
};

// Whether each run is some whole channels of an image that lies channels-last.
bool is_image_norm(CpuLowering& lowering, const passes::Norm& norm) {
  constexpr int64_t kFewestChannels = 8;
  const Shape& shape = lowering.tensor(norm.input).shape();
  if (!norm.centers || lowering.layout_of(norm.input) != Layout::channels_last) return false;
  const int64_t pixels = size_between(shape, 2, shape.size());
  return shape[1] >= kFewestChannels && norm.length % pixels == 0 &&
         shape[1] % (norm.length / pixels) == 0;
}

// The weights have a number for each channel.
void emit_image_norm(CpuLowering& lowering, const FusedOperation& fused, const passes::Norm& norm,
                     const std::vector<NormWeight>& weights) {
  const Shape& shape = lowering.tensor(norm.input).shape();
  const int64_t pixels = size_between(shape, 2, shape.size());
  ImageStatistics statistics{lowering.read(norm.input, Layout::channels_last),
                             shape[0],
                             pixels,
                             shape[1],
                             norm.length / pixels,
                             norm.epsilon};
  statistics.moments = lowering.scratch(DType::f32, shape[0] * statistics.chunks() * 3 * shape[1]);
  statistics.results = lowering.scratch(DType::f32, 3 * shape[0] * shape[1]);
  const Shape stored{shape[0], pixels, shape[1]};
  NormFinish finish(dense_as(statistics.image, stored));
  View statistic = dense_as(statistics.results, {shape[0], 1, shape[1]});
  for (const Arithmetic how : {Arithmetic::subtract, Arithmetic::subtract, Arithmetic::multiply}) {
    finish.then(how, statistic);
    statistic.offset += statistic.count();
  }
  for (const NormWeight& weight : weights)
    finish.then(weight.how, dense_as(lowering.read(weight.id, Layout::plain), {shape[1]}));
  const View y = dense_as(lowering.write(norm.output, Layout::channels_last), stored);
  const Tail tail(lowering, fused, Layout::channels_last);
  lowering.emit([=, runner = finish.into(y, row_major(3))](const Frame& frame) {
    statistics(frame);
    const int64_t width = statistics.channels;
    const int64_t block = ceil_div(kNormBlock, width) * width;
    frame.pool.run_ranges(y.count() / width, 4 * width, [&](int64_t first, int64_t last) {
      for (int64_t start = first * width; start < last * width; start += block) {
        const int64_t end = std::min(start + block, last * width);
        runner.run(frame, start, end);
        tail(frame, start, end);
      }
    });
  });
}

void lower_standardization(CpuLowering& lowering, const FusedOperation& fused) {
  const ops::Standardization how = ops::standardization_of(fused.call);
  const std::vector<ValueId>& inputs = fused.operation.inputs;
  const passes::Norm norm{inputs[0], fused.epilogue.output, how.length, how.centers, how.epsilon};
  std::vector<NormWeight> weights{{Arithmetic::multiply, inputs[1], how.scale_shape}};
  if (fused.call.has(2)) weights.push_back({Arithmetic::add, inputs[2], how.bias_shape});
  const auto is_by_channel = [&](const NormWeight& weight) {
    return how.shape.size() == 3 && weight.shape == Shape{fused.call.shape(0)[1], 1};
  };
  if (is_image_norm(lowering, norm) && std::all_of(weights.begin(), weights.end(), is_by_channel))
    return emit_image_norm(lowering, fused, norm, weights);
  emit_plain_norm(lowering, fused, norm, how.shape, weights);
}

}  // namespace

void emit_norm(CpuLowering& lowering, const FusedOperation& fused, const passes::Norm& norm) {
  if (is_image_norm(lowering, norm)) return emit_image_norm(lowering, fused, norm, {});
  emit_plain_norm(lowering, fused, norm, lowering.tensor(norm.input).shape(), {});
}

const Rule kStandardizationRule{ops::is_plain_standardization, lower_standardization};

}  // namespace ferry::cpu
