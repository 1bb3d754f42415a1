// Element types, and conversion between them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace ferry {

// Those after `boolean` came after ferry 0.1.0. A string is an id; see core/strings.h.
enum class DType : uint8_t {
  f32,
  f64,
  f16,
  bf16,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  boolean,
  string,
  // The narrow types; see core/narrow_types.h.
  f8e4m3fn,
  f8e4m3fnuz,
  f8e5m2,
  f8e5m2fnuz,
  f8e8m0,
  f6e2m3,
  f6e3m2,
  f4e2m1,
  i4,
  u4,
  i2,
  u2
};

bool is_float(DType type);
inline bool is_narrow(DType type) { return type > DType::string; }

// Elements of fewer than 8 bits are packed, and have no address. Only constants are stored so.
int bits_of(DType type);
inline bool is_packed(DType type) { return type >= DType::f6e2m3; }
int64_t size_of(DType type);  // 1 if it is packed
inline int64_t bytes_for(DType type, int64_t count) { return (count * bits_of(type) + 7) / 8; }

// The smallest type that holds the same numbers and is not packed.
DType unpacked_type(DType type);

// Names as users know them: "float32", "int64", "bool".
const char* name_of(DType type);
std::optional<DType> dtype_named(std::string_view name);

// Operators have ONNX's meaning, so their attributes name types by ONNX's codes.
std::optional<DType> dtype_of_onnx_code(int64_t code);
int64_t onnx_code_of(DType type);

// float64 for a float, and int64 for any other number. Reference kernels compute in these.
DType widest_type(DType type);

// The width in which a model's floats are computed. `mixed` is float32, but for what is declared as
// float64.
enum class Precision { float32, float64, mixed };

// Neither pointer need be aligned. Floats round to the nearest float, and are truncated on the
// way to an integer (NaN gives 0). Integers wrap. A string is taken for its id.
void convert_elements(DType from, const void* source, DType to, void* target, int64_t count);

// The same, from element number `first` of the source on, which may lie within a byte.
void convert_range(DType from, const void* source, int64_t first, DType to, void* target,
                   int64_t count);

}  // namespace ferry
