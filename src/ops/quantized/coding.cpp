#include "ops/quantized/coding.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace ferry::ops::quantized {
namespace {

Tensor zero_points(const Call& call, size_t scale_input) {
  if (!call.has(scale_input + 1)) return {};
  const Tensor& zero = call.inputs[scale_input + 1];
  const Tensor& scale = call.inputs[scale_input];
  return zero.count() == scale.count() ? zero.reshaped(scale.shape()) : zero;
}

}  // namespace

Spread::Spread(Tensor table, const Shape& shape, int64_t axis, int64_t block)
    : values(std::move(table)) {
  if (values.count() == 1 || values.shape().empty()) return;
  const size_t along =
      shape.size() == 1 ? 0 : resolve_axis(axis, static_cast<int64_t>(shape.size()));
  size = shape[along];
  inner = size_between(shape, along + 1, shape.size());
  Shape expected{size};
  kind = Kind::by_position;
  if (block > 0) {
    kind = Kind::by_block;
    block_size = std::min(block, std::max<int64_t>(size, 1));
    expected = shape;
    expected[along] = ceil_div(size, block_size);
  }
  if (values.shape() != expected) {
    misfit({"It needs scales and zero points of shape ", format_shape(expected), ", but has ",
            format_shape(values.shape()), "."});
  }
}

int64_t Spread::place(int64_t element) const {
  if (kind == Kind::whole) return 0;
  const int64_t position = element / inner % size;
  if (kind == Kind::by_position) return position;
  const int64_t block = element / inner / size * ceil_div(size, block_size) + position / block_size;
  return block * inner + element % inner;
}

void Spread::read(int64_t first, int64_t count, double* entries) const {
  if (values.count() == 0) return std::fill(entries, entries + count, 0.0);
  // Along a run, the entry either stays or advances.
  const bool advances = kind == (inner == 1 ? Kind::by_position : Kind::by_block);
  for (const int64_t end = first + count; first < end;) {
    int64_t run = inner > 1 ? inner - first % inner : size - first % size;
    if (kind == Kind::by_block && inner == 1)
      run = std::min(run, block_size - first % size % block_size);
    run = kind == Kind::whole ? end - first : std::min(run, end - first);
    convert_range(values.dtype(), values.data(), place(first), DType::f64, entries,
                  advances ? run : 1);
    if (!advances) std::fill(entries + 1, entries + run, *entries);
    first += run;
    entries += run;
  }
}

Coding::Coding(const Call& call, size_t input, size_t scale_input, int64_t axis, int64_t block)
    : codes(call.inputs[input]),
      scale(call.inputs[scale_input], codes.shape(), axis, block),
      zero(zero_points(call, scale_input), codes.shape(), axis, block) {}

void Coding::decode(int64_t first, int64_t count, const Tensor& out, int64_t to) const {
  double numbers[kChunk];
  double scales[kChunk];
  double zeros[kChunk];
  for (int64_t done = 0; done < count; done += kChunk) {
    const int64_t some = std::min(kChunk, count - done);
    convert_range(codes.dtype(), codes.data(), first + done, DType::f64, numbers, some);
    scale.read(first + done, some, scales);
    zero.read(first + done, some, zeros);
    for (int64_t i = 0; i < some; ++i) numbers[i] = (numbers[i] - zeros[i]) * scales[i];
    convert_elements(DType::f64, numbers, out.dtype(),
                     out.data() + bytes_for(out.dtype(), to + done), some);
  }
}

Tensor Coding::decoded(DType type) const {
  Tensor result(type, codes.shape());
  decode(0, codes.count(), result, 0);
  return result;
}

bool stays_coded(const Shape& shape) {
  constexpr int64_t kFewWeights = 256;
  constexpr int64_t kWidestFilter = 1024;
  if (shape.size() < 2 || element_count(shape) <= kFewWeights) return false;
  return shape.size() == 2 || shape[1] > 1 || size_between(shape, 2, shape.size()) > kWidestFilter;
}

Steps::Steps(float low, float high) : scale((high - low) / 255) {
  if (scale == 0) scale = 1;
  zero = std::nearbyint(std::clamp(-low / scale, 0.0F, 255.0F));
}

Steps Steps::of_row(float low, float high) {
  Steps steps;
  steps.scale = high / kRowSteps - low / kRowSteps + FLT_MIN;
  steps.zero = std::nearbyint(-low / steps.scale);
  return steps;
}

}  // namespace ferry::ops::quantized
