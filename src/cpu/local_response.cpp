// LRN, in the plain layout, where the channels that a value is compared with are whole planes.
#include <algorithm>

#include "cpu/rules.h"

namespace ferry::cpu {
namespace {

// The power is taken through a logarithm, so its base must be positive.
bool has_positive_base(const ops::Call& call) {
  constexpr double kLeastBias = 1e-30;
  return call.node.real("bias", 1) > kLeastBias && call.node.real("alpha", 1e-4F) > 0 &&
         call.node.real("beta", 0.75) != 0;
}

struct LocalResponse {
  static constexpr int64_t kRun = 512;

  int64_t channels;
  int64_t plane;
  int64_t size;
  float bias;
  float alpha;  // for each channel of the window
  float power;

  // `count` floats of one channel, which `x` and `y` point to.
  void rescale(const Kernels& kernels, int64_t channel, const float* x, float* y,
               int64_t count) const {
    using Kind = passes::Activation::Kind;
    float sums[kRun];
    std::fill_n(sums, count, bias);
    const int64_t last = std::min(size / 2, channels - 1 - channel);
    for (int64_t i = -std::min((size - 1) / 2, channel); i <= last; ++i) {
      kernels.activate({Kind::square}, x + i * plane, y, count);
      kernels.add_scaled(y, alpha, sums, count);
    }
    kernels.activate({Kind::log}, sums, sums, count);
    kernels.combine(Arithmetic::multiply, sums, 1, &power, 0, sums, count);
    kernels.activate({Kind::exp}, sums, sums, count);
    kernels.combine(Arithmetic::multiply, x, 1, sums, 1, y, count);
  }
};

void lower_local_response(CpuLowering& lowering, const FusedOperation& fused) {
  const Node& node = fused.call.node;
  const Shape& shape = fused.call.shape(0);
  const int64_t size = node.integer("size");
  const LocalResponse response{
      shape[1],
      size_between(shape, 2, shape.size()),
      size,
      static_cast<float>(node.real("bias", 1)),
      static_cast<float>(node.real("alpha", 1e-4F) / static_cast<double>(size)),
      static_cast<float>(-node.real("beta", 0.75))};
  const BufferId input = lowering.read(fused.operation.inputs[0], Layout::plain);
  const BufferId output = lowering.write(fused.epilogue.output, Layout::plain);
  lowering.emit([=, planes = shape[0] * shape[1]](const Frame& frame) {
    frame.pool.run_ranges(planes, 4 * response.plane, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const int64_t end = (i + 1) * response.plane;
        for (int64_t at = i * response.plane; at < end; at += LocalResponse::kRun) {
          response.rescale(frame.kernels, i % response.channels, frame.at(input) + at,
                           frame.at(output) + at, std::min(LocalResponse::kRun, end - at));
        }
      }
    });
  });
}

}  // namespace

const Rule kLocalResponseRule{has_positive_base, lower_local_response};

}  // namespace ferry::cpu
