// From floats to codes and back. Quantising works in float32 on every path, so that equal inputs
// always get equal codes.
#include <algorithm>
#include <cmath>

#include "core/narrow_types.h"
#include "core/progress.h"
#include "ops/quantized/coding.h"
#include "ops/quantized/families.h"

namespace ferry::ops::quantized {
namespace {

Coding coding_of(const Call& call) {
  return {call, 0, 1, call.node.integer("axis", 1), call.node.integer("block_size", 0)};
}

DType type_setting(const Node& node, std::string_view setting, DType fallback) {
  return dtype_of_onnx_code(node.integer(setting, 0)).value_or(fallback);
}

std::string type_limitation(const Node& node) {
  for (const char* setting : {"output_dtype", "precision"}) {
    const int64_t code = node.integer(setting, 0);
    if (code != 0 && !dtype_of_onnx_code(code)) return cat({"the element type ", code});
  }
  return "";
}

Types infer_dequantize(const Call& call) {
  call.require_float(1);
  coding_of(call);
  const DType scale = call.inputs[1].dtype();
  const DType type = type_setting(call.node, "output_dtype", is_narrow(scale) ? DType::f32 : scale);
  if (!is_float(type) || is_narrow(type)) misfit({"It cannot give ", name_of(type), "."});
  return {{type, call.shape(0)}};
}

void run_dequantize(const Call& call, const Outputs& out) {
  coding_of(call).decode(0, out[0].count(), out[0], 0);
}

Types infer_quantize(const Call& call) {
  coding_of(call);
  const DType stated = type_setting(call.node, "output_dtype", DType::u8);
  const DType type = call.has(2) ? call.inputs[2].dtype() : stated;
  if (call.node.integer("output_dtype", 0) != 0 && stated != type)
    misfit({"Its zero point must be ", name_of(stated), ", not ", name_of(type), "."});
  if ((!is_narrow(type) && (is_float(type) || bits_of(type) > 32)) || type == DType::boolean)
    misfit({"It cannot give ", name_of(type), "."});
  return {{type, call.shape(0)}};
}

std::pair<double, double> limits_of(DType integers) {
  const double codes = std::ldexp(1.0, bits_of(integers));
  const DType type = unpacked_type(integers);
  const bool is_signed = type == DType::i8 || type == DType::i16 || type == DType::i32;
  return is_signed ? std::pair(-codes / 2, codes / 2 - 1) : std::pair(0.0, codes - 1);
}

// NaN is taken for zero.
double nearest_code(double quotient, double zero, std::pair<double, double> limits) {
  if (std::isnan(quotient)) return zero;
  return std::clamp(std::nearbyint(quotient) + zero, limits.first, limits.second);
}

void round_to(DType type, double* numbers, int64_t count) {
  double rounded[kChunk];
  convert_elements(DType::f64, numbers, type, rounded, count);
  convert_elements(type, rounded, DType::f64, numbers, count);
}

void run_quantize(const Call& call, const Outputs& out) {
  const Coding coding = coding_of(call);
  const DType type = out[0].dtype();
  const DType precision = type_setting(call.node, "precision", DType::f32);
  const Rounding rounding{call.node.integer("saturate", 1) != 0};
  const auto limits = limits_of(type);
  double numbers[kChunk];
  double scales[kChunk];
  double zeros[kChunk];
  for (int64_t first = 0; first < out[0].count(); first += kChunk, progress::beat()) {
    const int64_t count = std::min(kChunk, out[0].count() - first);
    convert_range(call.inputs[0].dtype(), call.inputs[0].data(), first, DType::f64, numbers, count);
    coding.scale.read(first, count, scales);
    coding.zero.read(first, count, zeros);
    round_to(precision, numbers, count);
    round_to(precision, scales, count);
    for (int64_t i = 0; i < count; ++i) numbers[i] /= scales[i];
    round_to(precision, numbers, count);
    if (is_float(type)) {
      for (int64_t i = 0; i < count; ++i) {
        const double shifted = zeros[i] == 0 ? numbers[i] : numbers[i] + zeros[i];
        append_code(out[0].data(), bits_of(type), first + i, narrow_code(type, shifted, rounding));
      }
      continue;
    }
    for (int64_t i = 0; i < count; ++i) numbers[i] = nearest_code(numbers[i], zeros[i], limits);
    convert_elements(DType::f64, numbers, type, out[0].data() + bytes_for(type, first), count);
  }
}

Carriage carry_coding(const Call& call, size_t rank) {
  const Coding coding = coding_of(call);
  Carriage carriage = keeping_axes(first_axes(rank));
  const int64_t axis = rank == 1 ? 0 : call.node.integer("axis", 1);
  for (const Spread* spread : {&coding.scale, &coding.zero}) {
    Ints& labels = carriage.inputs.emplace_back();
    if (spread->kind == Spread::Kind::by_position)
      labels = {static_cast<int64_t>(resolve_axis(axis, static_cast<int64_t>(rank)))};
    if (spread->kind == Spread::Kind::by_block)
      carriage.inputs[0] = labels = axes_but(rank, axis, kUnknown);
  }
  return carriage;
}

// Only finite numbers count, so that one example's NaN or infinity does not reach the others.
Steps steps_for(const double* x, int64_t count, bool is_row) {
  float low = 0;
  float high = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto value = static_cast<float>(x[i]);
    if (!std::isfinite(value)) continue;
    low = std::min(low, value);
    high = std::max(high, value);
  }
  return is_row ? Steps::of_row(low, high) : Steps(low, high);
}

double code_among(const Steps& steps, double value) {
  return nearest_code(static_cast<float>(value) / steps.scale, steps.zero, {0, 255});
}

Types infer_dynamic(const Call& call) {
  call.require_float(0);
  return {{DType::u8, call.shape(0)}, {DType::f32, {}}, {DType::u8, {}}};
}

void run_dynamic(const Call& call, const Outputs& out) {
  const auto* x = call.inputs[0].data<double>();
  const Steps steps = steps_for(x, out[0].count(), false);
  for (int64_t i = 0; i < out[0].count(); ++i)
    out[0].data<int64_t>()[i] = static_cast<int64_t>(code_among(steps, x[i]));
  if (out.size() > 1) *out[1].data<double>() = steps.scale;
  if (out.size() > 2) *out[2].data<int64_t>() = static_cast<int64_t>(steps.zero);
}

Carriage carry_dynamic(const Call& /*call*/, size_t rank) {
  Carriage carriage = keeping_axes(first_axes(rank));
  carriage.noise = {1, 2};
  return carriage;
}

Types infer_rounding(const Call& call) {
  call.require_float(0);
  return {call.inputs[0].type()};
}

// DynamicQuantizeLinear and then DequantizeLinear, but NaN and infinities stay what they are.
void run_rounding(const Call& call, const Outputs& out) {
  round_dynamically(call.inputs[0].data<double>(), out[0].data<double>(), out[0].count(), false);
}

}  // namespace

void round_dynamically(const double* x, double* y, int64_t count, bool is_row) {
  const Steps steps = steps_for(x, count, is_row);
  for (int64_t i = 0; i < count; ++i) {
    y[i] = std::isfinite(static_cast<float>(x[i]))
               ? (code_among(steps, x[i]) - steps.zero) * steps.scale
               : x[i];
  }
}

void declare_linear(Table& table) {
  for (const auto& [name, opset] :
       {std::pair{"QuantizeLinear", 10}, {"com.microsoft.QuantizeLinear", 1}}) {
    table.push_back({name,
                     opset,
                     {2, 3},
                     "axis block_size output_dtype precision saturate",
                     Kind::codes,
                     infer_quantize,
                     run_quantize,
                     carry_coding,
                     type_limitation});
    table.back().quantizes = table.back().keeps_shape = true;
  }
  for (const auto& [name, opset] : {std::pair{"DequantizeLinear", 10},
                                    {"com.microsoft.DequantizeLinear", 1},
                                    {"ferry.Decode", 1}}) {
    table.push_back({name,
                     opset,
                     {2, 3},
                     "axis block_size output_dtype",
                     Kind::codes,
                     infer_dequantize,
                     run_dequantize,
                     carry_coding,
                     type_limitation});
    table.back().keeps_shape = true;
    table.back().stays_unfolded = [](const Call& call) { return stays_coded(call.shape(0)); };
  }
  table.push_back({"DynamicQuantizeLinear",
                   11,
                   {1, 1, 3},
                   "",
                   Kind::computes,
                   infer_dynamic,
                   run_dynamic,
                   carry_dynamic});
  table.back().quantizes = table.back().keeps_shape = true;
  table.push_back({"ferry.RoundDynamically",
                   1,
                   {1, 1},
                   "",
                   Kind::computes,
                   infer_rounding,
                   run_rounding,
                   elementwise});
  table.back().quantizes = table.back().keeps_shape = true;
}

}  // namespace ferry::ops::quantized
