#include "cuda/scaled_weights.h"

#include <algorithm>
#include <cmath>

#include "core/progress.h"
#include "core/strided.h"

namespace ferry::cuda {
namespace {

struct ScaledSource {
  // Calls visit(first, values) for a few elements at a time, so that no whole copy is needed.
  template <class Visit>
  void each_part(Visit visit) const {
    constexpr int64_t kPart = 1 << 14;
    const int64_t run = size_between(source.shape(), axis + 1, source.shape().size());
    std::vector<double> values;
    for (int64_t first = 0; first < source.count(); first += kPart, progress::beat()) {
      const int64_t count = std::min(kPart, source.count() - first);
      values.resize(count);
      convert_range(source.dtype(), source.data(), first, DType::f64, values.data(), count);
      for (int64_t i = 0; i < count && !scale.empty();) {
        const int64_t position = (first + i) / run;
        const double factor = scale[position % source.shape()[axis]];
        for (const int64_t end = std::min((position + 1) * run - first, count); i < end; ++i)
          values[i] *= factor;
      }
      visit(first, values);
    }
  }

  // A power of two, which rounds nothing. It puts the largest weight between 2^13 and 2^14.
  float unit_for_halves() const {
    double largest = 0;
    each_part([&](int64_t /*first*/, const std::vector<double>& values) {
      for (const double value : values)
        largest = std::isfinite(value) ? std::max(largest, std::fabs(value)) : largest;
    });
    return largest == 0 ? 1 : std::ldexp(1.0F, std::clamp(std::ilogb(largest) - 13, -100, 120));
  }

  void write(DType type, double unit, char* target) const {
    each_part([&](int64_t first, std::vector<double>& values) {
      for (double& value : values) value *= 1 / unit;
      convert_elements(DType::f64, values.data(), type, target + first * size_of(type),
                       static_cast<int64_t>(values.size()));
    });
  }

  Tensor source;
  size_t axis;
  std::vector<double> scale;
};

}  // namespace

lowering::Weights scaled_weights(const Tensor& source, DType type, const Order& order, size_t axis,
                                 const std::vector<double>& scale) {
  const auto unit = std::make_shared<float>(1);
  const auto pack = [=, scaled = ScaledSource{source, axis, scale}](char* target) {
    if (type == DType::f16) *unit = scaled.unit_for_halves();
    const Shape& shape = scaled.source.shape();
    const Ints declared = row_major_strides(shape);
    if (is_dense_in(shape, declared, order)) return scaled.write(type, *unit, target);
    const Tensor plain(type, shape);
    scaled.write(type, *unit, plain.data());
    StridedCopy(shape, declared, dense_strides(shape, order), size_of(type))
        .run(plain.data(), target);
  };
  lowering::Weights weights(source, type, source.count(), pack);
  weights.unit = unit;
  return weights;
}

}  // namespace ferry::cuda
