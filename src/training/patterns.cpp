#include "training/patterns.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace ferry::training {
namespace {

std::vector<double> elements_from(const Tensor& tensor, int64_t first, int64_t most) {
  std::vector<double> values(std::min(most, tensor.count() - first));
  convert_range(tensor.dtype(), tensor.data(), first, DType::f64, values.data(),
                static_cast<int64_t>(values.size()));
  return values;
}

// A mask has zeros and one other number, or has numbers that swamp any score.
bool is_mask(const std::vector<double>& values) {
  constexpr double kSwamping = 1e4;
  double other = 0;
  bool has_zero = false;
  bool has_third = false;
  for (const double value : values) {
    if (value <= -kSwamping) return true;
    has_zero = has_zero || value == 0;
    has_third = has_third || (value != 0 && other != 0 && value != other);
    if (value != 0) other = value;
  }
  return has_zero && other != 0 && !has_third;
}

// The fastest wave of such a table turns by one radian for each position.
bool is_wave_table(const std::vector<double>& values) {
  const auto has = [&](double wanted, double error) {
    return std::any_of(values.begin(), values.end(),
                       [&](double value) { return std::fabs(value - wanted) <= error; });
  };
  constexpr double kHalfError = 1e-3;
  return std::all_of(values.begin(), values.end(), [](double x) { return std::fabs(x) <= 1; }) &&
         (has(0, 0) || has(1, 0)) &&
         ((has(std::sin(1), kHalfError) && has(std::sin(2), kHalfError)) ||
          (has(std::cos(1), kHalfError) && has(std::cos(2), kHalfError)));
}

}  // namespace

bool is_uniform(const Tensor& tensor) {
  const int64_t size = size_of(tensor.dtype());
  return tensor.bytes() <= size ||
         std::memcmp(tensor.data(), tensor.data() + size, tensor.bytes() - size) == 0;
}

bool is_designed(const Tensor& tensor) {
  constexpr int64_t kSample = 1 << 16;
  const std::vector<double> values = elements_from(tensor, 0, kSample);
  return is_mask(values) || is_wave_table(values);
}

int64_t padding_row(const Tensor& table) {
  const int64_t rows = table.shape()[0];
  const int64_t width = table.shape()[1];
  const auto starts_with_zeros = [&](int64_t row, int64_t count) {
    const std::vector<double> values = elements_from(table, row * width, count);
    return std::all_of(values.begin(), values.end(), [](double value) { return value == 0; });
  };
  int64_t found = -1;
  for (int64_t row = 0; row < rows && rows > 1; ++row) {
    if (!starts_with_zeros(row, 1) || !starts_with_zeros(row, width)) continue;
    if (found >= 0) return -1;
    found = row;
  }
  return found;
}

}  // namespace ferry::training
