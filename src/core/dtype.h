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
  string
};

int64_t size_of(DType type);
bool is_float(DType type);

// Names as users know them: "float32", "int64", "bool".
const char* name_of(DType type);
std::optional<DType> dtype_named(std::string_view name);

// Operators have ONNX's meaning, so their attributes name types by ONNX's codes.
std::optional<DType> dtype_of_onnx_code(int64_t code);
int64_t onnx_code_of(DType type);

// float64 for a float, and int64 for any other number. Reference kernels compute in these.
DType widest_type(DType type);

// The width in which a model's floats are computed.
enum class Precision { float32, float64 };

// Neither pointer need be aligned. Floats round to the nearest float, and are truncated on the
// way to an integer (NaN gives 0). Integers wrap. A string is taken for its id.
void convert_elements(DType from, const void* source, DType to, void* target, int64_t count);

}  // namespace ferry
