#include "core/dtype.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "ferry needs a little-endian machine."
#endif

namespace ferry {
namespace {

struct DTypeFacts {
  const char* name;
  int size;
  int onnx_code;
};

// In the order of the enumeration.
constexpr DTypeFacts kDTypes[] = {{"float32", 4, 1},   {"float64", 8, 11}, {"float16", 2, 10},
                                  {"bfloat16", 2, 16}, {"int8", 1, 3},     {"int16", 2, 5},
                                  {"int32", 4, 6},     {"int64", 8, 7},    {"uint8", 1, 2},
                                  {"uint16", 2, 4},    {"uint32", 4, 12},  {"uint64", 8, 13},
                                  {"bool", 1, 9},      {"string", 8, 8}};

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
void widen(DType from, const void* in, void* out, int64_t n) {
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
    case DType::boolean: return map_elements<uint8_t, Wide>(in, out, n, kNonZero);
  }
}

template <class Wide>
void narrow(const void* in, DType to, void* out, int64_t n) {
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
    case DType::boolean: return map_elements<Wide, uint8_t>(in, out, n, kNonZero);
  }
}

// Going through a wide type needs 13 + 13 loops instead of 13 x 13.
template <class Wide>
void convert_through(DType from, const char* source, DType to, char* target, int64_t count) {
  constexpr DType kWide = std::is_integral_v<Wide> ? DType::i64 : DType::f64;
  if (from == kWide) return narrow<Wide>(source, to, target, count);
  if (to == kWide) return widen<Wide>(from, source, target, count);
  constexpr int64_t kBlock = 512;
  Wide block[kBlock];
  for (int64_t done = 0; done < count; done += kBlock) {
    const int64_t n = std::min(kBlock, count - done);
    widen<Wide>(from, source + done * size_of(from), block, n);
    narrow<Wide>(block, to, target + done * size_of(to), n);
  }
}

template <class Matches>
std::optional<DType> find_dtype(Matches matches) {
  const auto* found = std::find_if(std::begin(kDTypes), std::end(kDTypes), matches);
  if (found == std::end(kDTypes)) return std::nullopt;
  return static_cast<DType>(found - kDTypes);
}

}  // namespace

int64_t size_of(DType type) { return kDTypes[static_cast<int>(type)].size; }

bool is_float(DType type) { return type <= DType::bf16; }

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
  if (count == 0) return;
  const auto* in = static_cast<const char*>(source);
  auto* out = static_cast<char*>(target);
  if (from == to) {
    std::memmove(out, in, count * size_of(to));
  } else if (is_float(from) || is_float(to)) {
    convert_through<double>(from, in, to, out, count);
  } else {
    convert_through<int64_t>(from, in, to, out, count);
  }
}

}  // namespace ferry
