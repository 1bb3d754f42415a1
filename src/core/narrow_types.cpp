#include "core/narrow_types.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ferry {
namespace {

// A sign bit, an exponent and a fraction. Codes here leave out the sign.
struct Minifloat {
  int fraction_bits;
  int bias;
  int largest;
  int infinity;  // 0 if it has none
  int nan;       // likewise. One that is the sign bit alone takes the place of -0
};

Minifloat minifloat(DType type) {
  switch (type) {
    case DType::f8e4m3fn: return {3, 7, 0x7E, 0, 0x7F};
    case DType::f8e4m3fnuz: return {3, 8, 0x7F, 0, 0x80};
    case DType::f8e5m2: return {2, 15, 0x7B, 0x7C, 0x7E};
    case DType::f8e5m2fnuz: return {2, 16, 0x7F, 0, 0x80};
    case DType::f6e2m3: return {3, 1, 0x1F, 0, 0};
    case DType::f6e3m2: return {2, 3, 0x1F, 0, 0};
    default: return {1, 1, 0x7, 0, 0};
  }
}

constexpr int kPowerBias = 127;
constexpr int kPowerNan = 0xFF;

int power_code(double value, Rounding rounding) {
  const double magnitude = std::fabs(value);
  if (std::isnan(value)) return kPowerNan;
  if (magnitude < 0x1p-127) return rounding.saturates ? 0 : kPowerNan;
  if (magnitude > 0x1p127) return rounding.saturates ? kPowerNan - 1 : kPowerNan;
  const int exponent = std::ilogb(magnitude);
  const double significand = std::ldexp(magnitude, -exponent);
  const bool goes_up = (rounding.mode == Rounding::Mode::up && significand > 1) ||
                       (rounding.mode == Rounding::Mode::nearest && significand >= 1.5);
  return exponent + kPowerBias + (goes_up ? 1 : 0);
}

int minifloat_code(const Minifloat& format, int sign_bit, double value, bool saturates) {
  if (std::isnan(value)) return format.nan;
  int code = format.largest + 1;
  if (std::isfinite(value)) {
    const int exponent = std::max(std::ilogb(value), 1 - format.bias);
    // Counted in units of the last place, so that rounding carries into the exponent.
    const auto units = std::lrint(std::ldexp(std::fabs(value), format.fraction_bits - exponent));
    code = ((exponent + format.bias - 1) << format.fraction_bits) + static_cast<int>(units);
  }
  if (code > format.largest) {
    const int beyond = format.infinity != 0 ? format.infinity : format.nan;
    code = saturates || beyond == 0 ? format.largest : beyond;
  }
  const bool has_sign = std::signbit(value) && !(code == 0 && format.nan == sign_bit);
  return has_sign ? code | sign_bit : code;
}

double value_of_code(DType type, int code) {
  const int sign_bit = 1 << (bits_of(type) - 1);
  if (type == DType::u4 || type == DType::u2) return code;
  if (!is_float(type)) return (code ^ sign_bit) - sign_bit;
  if (type == DType::f8e8m0) return code == kPowerNan ? NAN : std::ldexp(1.0, code - kPowerBias);
  const Minifloat format = minifloat(type);
  const int magnitude = code & (sign_bit - 1);
  const int exponent = magnitude >> format.fraction_bits;
  const int one = 1 << format.fraction_bits;
  double value = std::ldexp((magnitude & (one - 1)) | (exponent > 0 ? one : 0),
                            std::max(exponent, 1) - format.bias - format.fraction_bits);
  if (magnitude > format.largest) value = magnitude == format.infinity ? HUGE_VAL : NAN;
  if (code == sign_bit && format.nan == sign_bit) return NAN;
  return (code & sign_bit) != 0 ? -value : value;
}

}  // namespace

uint8_t narrow_code(DType type, double value, Rounding rounding) {
  const int bits = bits_of(type);
  if (type == DType::f8e8m0) return static_cast<uint8_t>(power_code(value, rounding));
  if (is_float(type)) {
    return static_cast<uint8_t>(
        minifloat_code(minifloat(type), 1 << (bits - 1), value, rounding.saturates));
  }
  const int whole = std::isfinite(value) ? static_cast<int>(std::fmod(value, 256)) : 0;
  return static_cast<uint8_t>(whole & ((1 << bits) - 1));
}

const float* narrow_values(DType type) {
  constexpr int kFirst = static_cast<int>(DType::f8e4m3fn);
  static const auto tables = [] {
    std::array<std::array<float, 256>, static_cast<int>(DType::u2) + 1 - kFirst> all{};
    for (size_t i = 0; i < all.size(); ++i) {
      const auto each = static_cast<DType>(kFirst + i);
      for (int code = 0; code < 1 << bits_of(each); ++code)
        all[i][code] = static_cast<float>(value_of_code(each, code));
    }
    return all;
  }();
  return tables[static_cast<int>(type) - kFirst].data();
}

void append_code(void* data, int bits, int64_t index, uint8_t code) {
  auto* first = static_cast<uint8_t*>(data) + index * bits / 8;
  const auto shift = static_cast<int>(index * bits % 8);
  first[0] = static_cast<uint8_t>((shift == 0 ? 0 : first[0]) | code << shift);
  if (shift + bits > 8) first[1] = static_cast<uint8_t>(code >> (8 - shift));
}

}  // namespace ferry
