#include "core/dtype.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/narrow_types.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "ferry needs a little-endian machine."
#endif

namespace ferry {
namespace {

struct DTypeFacts {
  const char* name;
  int bits;
  int onnx_code;
};

// In the order of the enumeration.
constexpr DTypeFacts kDTypes[] = {{"float32", 32, 1},      {"float64", 64, 11},
                                  {"float16", 16, 10},     {"bfloat16", 16, 16},
                                  {"int8", 8, 3},          {"int16", 16, 5},
                                  {"int32", 32, 6},        {"int64", 64, 7},
                                  {"uint8", 8, 2},         {"uint16", 16, 4},
                                  {"uint32", 32, 12},      {"uint64", 64, 13},
                                  {"bool", 8, 9},          {"string", 64, 8},
                                  {"float8e4m3fn", 8, 17}, {"float8e4m3fnuz", 8, 18},
                                  {"float8e5m2", 8, 19},   {"float8e5m2fnuz", 8, 20},
                                  {"float8e8m0", 8, 24},   {"float6e2m3", 6, 27},
                                  {"float6e3m2", 6, 28},   {"float4e2m1", 4, 23},
                                  {"int4", 4, 22},         {"uint4", 4, 21},
                                  {"int2", 2, 26},         {"uint2", 2, 25}};

// A 16-bit float: a sign bit, an exponent, and `Fraction` bits.
template <int Fraction>
struct ShortFloat {
  static constexpr int kBias = (1 << (14 - Fraction)) - 1;
  static constexpr int kInfinity = (2 * kBias + 1) << Fraction;

  static double decode(uint16_t bits) {
    const int magnitude = bits & 0x7FFF;
    const int exponent = magnitude >> Fraction;
    const int fraction = (magnitude & ((1 << Fraction) - 1)) | (exponent > 0 ? 1 << Fraction : 0);
    double value = std::ldexp(fraction, std::max(exponent, 1) - kBias - Fraction);
    if (magnitude >= kInfinity) value = magnitude == kInfinity ? HUGE_VAL : NAN;
    return (bits & 0x8000) != 0 ? -value : value;
  }

  static uint16_t encode(double value) {
    int bits = std::isnan(value) ? kInfinity | 1 << (Fraction - 1) : kInfinity;
    if (std::isfinite(value)) {
      const int exponent = std::max(std::ilogb(value), 1 - kBias);
      // Counted in units of the last place, so that rounding carries into the exponent.
      const auto units = std::lrint(std::ldexp(std::fabs(value), Fraction - exponent));
      bits = std::min(kInfinity, ((exponent + kBias - 1) << Fraction) + static_cast<int>(units));
    }
    return static_cast<uint16_t>(bits | (std::signbit(value) ? 0x8000 : 0));
  }
};
using Half = ShortFloat<10>;
using BrainFloat = ShortFloat<7>;

template <class To, class From>
To cast_element(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::isnan(value)) return 0;
    if (value >= 0x1p63) return static_cast<To>(std::numeric_limits<int64_t>::max());
    return static_cast<To>(static_cast<int64_t>(std::max(value, From(-0x1p63))));
  } else {
    return static_cast<To>(value);
  }
}

template <class From, class To, class Change>
void map_elements(const void* source, void* target, int64_t count, Change change) {
  for (int64_t i = 0; i < count; ++i) {
    From from;
    std::memcpy(&from, static_cast<const char*>(source) + i * sizeof(From), sizeof(From));
    const auto to = cast_element<To>(change(from));
    std::memcpy(static_cast<char*>(target) + i * sizeof(To), &to, sizeof(To));
  }
}

constexpr auto kUnchanged = [](auto value) { return value; };
constexpr auto kNonZero = [](auto value) { return value != 0; };

template <class Wide>
void widen(DType from, const char* source, int64_t first, void* out, int64_t n) {
  if (is_narrow(from)) {
    const float* values = narrow_values(from);
    const int bits = bits_of(from);
    for (int64_t i = 0; i < n; ++i) {
      const auto value = static_cast<Wide>(values[code_at(source, bits, first + i)]);
      std::memcpy(static_cast<char*>(out) + i * sizeof(Wide), &value, sizeof(Wide));
    }
    return;
  }
  const char* in = source + first * size_of(from);
  switch (from) {
    case DType::f32: return map_elements<float, Wide>(in, out, n, kUnchanged);
    case DType::f64: return map_elements<double, Wide>(in, out, n, kUnchanged);
    case DType::f16: return map_elements<uint16_t, Wide>(in, out, n, Half::decode);
    case DType::bf16: return map_elements<uint16_t, Wide>(in, out, n, BrainFloat::decode);
    case DType::i8: return map_elements<int8_t, Wide>(in, out, n, kUnchanged);
    case DType::i16: return map_elements<int16_t, Wide>(in, out, n, kUnchanged);
    case DType::i32: return map_elements<int32_t, Wide>(in, out, n, kUnchanged);
    case DType::string:
    case DType::i64: return map_elements<int64_t, Wide>(in, out, n, kUnchanged);
    case DType::u8: return map_elements<uint8_t, Wide>(in, out, n, kUnchanged);
    case DType::u16: return map_elements<uint16_t, Wide>(in, out, n, kUnchanged);
    case DType::u32: return map_elements<uint32_t, Wide>(in, out, n, kUnchanged);
    case DType::u64: return map_elements<uint64_t, Wide>(in, out, n, kUnchanged);
    default: return map_elements<uint8_t, Wide>(in, out, n, kNonZero);
  }
}

template <class Wide>
void narrow(const void* in, DType to, char* target, int64_t first, int64_t n) {
  if (is_narrow(to)) {
    for (int64_t i = 0; i < n; ++i) {
      Wide value;
      std::memcpy(&value, static_cast<const char*>(in) + i * sizeof(Wide), sizeof(Wide));
      if constexpr (std::is_integral_v<Wide>) value &= 0xFF;  // a double might lose the low bits
      append_code(target, bits_of(to), first + i, narrow_code(to, static_cast<double>(value)));
    }
    return;
  }
  char* out = target + first * size_of(to);
  switch (to) {
    case DType::f32: return map_elements<Wide, float>(in, out, n, kUnchanged);
    case DType::f64: return map_elements<Wide, double>(in, out, n, kUnchanged);
    case DType::f16: return map_elements<Wide, uint16_t>(in, out, n, Half::encode);
    case DType::bf16: return map_elements<Wide, uint16_t>(in, out, n, BrainFloat::encode);
    case DType::i8:
    case DType::u8: return map_elements<Wide, uint8_t>(in, out, n, kUnchanged);
    case DType::i16:
    case DType::u16: return map_elements<Wide, uint16_t>(in, out, n, kUnchanged);
    case DType::i32:
    case DType::u32: return map_elements<Wide, uint32_t>(in, out, n, kUnchanged);
    case DType::string:
    case DType::i64:
    case DType::u64: return map_elements<Wide, uint64_t>(in, out, n, kUnchanged);
    default: return map_elements<Wide, uint8_t>(in, out, n, kNonZero);
  }
}

// Going through a wide type needs two loops for each type, and not one for each pair.
template <class Wide>
void convert_through(DType from, const char* source, int64_t first, DType to, char* target,
                     int64_t count) {
  constexpr DType kWide = std::is_integral_v<Wide> ? DType::i64 : DType::f64;
  if (from == kWide) return narrow<Wide>(source + first * sizeof(Wide), to, target, 0, count);
  if (to == kWide) return widen<Wide>(from, source, first, target, count);
  constexpr int64_t kBlock = 512;
  Wide block[kBlock];
  for (int64_t done = 0; done < count; done += kBlock) {
    const int64_t n = std::min(kBlock, count - done);
    widen<Wide>(from, source, first + done, block, n);
    narrow<Wide>(block, to, target, done, n);
  }
}

template <class Matches>
std::optional<DType> find_dtype(Matches matches) {
  const auto* found = std::find_if(std::begin(kDTypes), std::end(kDTypes), matches);
  if (found == std::end(kDTypes)) return std::nullopt;
  return static_cast<DType>(found - kDTypes);
}

}  // namespace

bool is_float(DType type) { return type <= DType::bf16 || (is_narrow(type) && type < DType::i4); }

int bits_of(DType type) { return kDTypes[static_cast<int>(type)].bits; }

int64_t size_of(DType type) { return (bits_of(type) + 7) / 8; }

DType unpacked_type(DType type) {
  if (!is_packed(type)) return type;
  if (is_float(type)) return DType::f8e4m3fn;
  return type == DType::i4 || type == DType::i2 ? DType::i8 : DType::u8;
}

const char* name_of(DType type) { return kDTypes[static_cast<int>(type)].name; }

std::optional<DType> dtype_named(std::string_view name) {
  return find_dtype([&](const DTypeFacts& facts) { return name == facts.name; });
}

std::optional<DType> dtype_of_onnx_code(int64_t code) {
  return find_dtype([&](const DTypeFacts& facts) { return code == facts.onnx_code; });
}

int64_t onnx_code_of(DType type) { return kDTypes[static_cast<int>(type)].onnx_code; }

DType widest_type(DType type) {
  if (type == DType::string) return type;
  return is_float(type) ? DType::f64 : DType::i64;
}

void convert_elements(DType from, const void* source, DType to, void* target, int64_t count) {
  convert_range(from, source, 0, to, target, count);
}

void convert_range(DType from, const void* source, int64_t first, DType to, void* target,
                   int64_t count) {
  if (count == 0) return;
  const auto* in = static_cast<const char*>(source);
  auto* out = static_cast<char*>(target);
  if (from == to && first * bits_of(from) % 8 == 0) {
    std::memmove(out, in + bytes_for(from, first), bytes_for(to, count));
  } else if (is_float(from) || is_float(to)) {
    convert_through<double>(from, in, first, to, out, count);
  } else {
    convert_through<int64_t>(from, in, first, to, out, count);
  }
}

}  // namespace ferry
