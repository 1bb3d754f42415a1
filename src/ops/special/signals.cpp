// Spectra. A signal's last axis has a real number, or a complex one's two parts.
#include <algorithm>
#include <cmath>

#include "core/progress.h"
#include "ops/normalization.h"
#include "ops/special/families.h"
#include "ops/special/fourier.h"
#include "ops/type_setting.h"

namespace ferry::ops::special {
namespace {

const Tensor& single_number(const Call& call, size_t input) {
  if (call.inputs[input].count() != 1) misfit({"Input ", input + 1, " must be a single number."});
  return call.constant(input);
}

int64_t single_integer(const Call& call, size_t input, int64_t fallback = 0) {
  return call.has(input) ? single_number(call, input).to_ints()[0] : fallback;
}

int64_t checked_length(int64_t length) {
  if (length < 1 || length > kLongestTransform)
    misfit({"A transform's length must be from 1 to ", kLongestTransform, ", not ", length, "."});
  return length;
}

Complex element_at(const Tensor& signal, int64_t parts, int64_t i) {
  const double* x = signal.data<double>() + i * parts;
  return {x[0], parts == 2 ? x[1] : 0};
}

void put_element(const Tensor& signal, int64_t i, Complex value) {
  const int64_t parts = signal.shape().back();
  signal.data<double>()[i * parts] = value.real();
  if (parts == 2) signal.data<double>()[i * parts + 1] = value.imag();
}

struct Transform {
  size_t axis;
  int64_t length;
  bool is_inverse;
  bool is_one_sided;
};

Transform transform_of(const Call& call) {
  call.require_float(0);
  call.require_rank(0, 2);
  const Shape& shape = call.shape(0);
  const int64_t axis =
      call.node.opset < 20 ? call.node.integer("axis", 1) : single_integer(call, 2, -2);
  Transform how{resolve_axis(axis, call.inputs[0].rank()), 0, call.node.integer("inverse", 0) != 0,
                call.node.integer("onesided", 0) != 0};
  const bool has_right_parts = how.is_one_sided ? shape.back() == (how.is_inverse ? 2 : 1)
                                                : shape.back() == 1 || shape.back() == 2;
  if (how.axis + 1 == shape.size() || !has_right_parts)
    misfit({"Its settings do not suit a signal of shape ", format_shape(shape), "."});
  const int64_t given = shape[how.axis];
  how.length = checked_length(
      single_integer(call, 1, how.is_one_sided && how.is_inverse ? 2 * (given - 1) : given));
  return how;
}

Types infer_transform(const Call& call) {
  const Transform how = transform_of(call);
  Shape shape = call.shape(0);
  shape[how.axis] = how.is_one_sided && !how.is_inverse ? how.length / 2 + 1 : how.length;
  shape.back() = how.is_one_sided && how.is_inverse ? 1 : 2;
  return {{call.inputs[0].dtype(), shape}};
}

void run_transform(const Call& call, const Outputs& out) {
  const Transform how = transform_of(call);
  const auto strands_of = [&](const Shape& shape) {
    return strands_along({shape.begin(), shape.end() - 1}, static_cast<int64_t>(how.axis));
  };
  const Strands from = strands_of(call.shape(0));
  const Strands to = strands_of(out[0].shape());
  const Fourier fourier(how.length);
  Signal signal;
  for (int64_t strand = 0; strand < to.count(); ++strand) {
    signal.assign(how.length, 0);
    for (int64_t i = 0; i < std::min(from.length, how.length); ++i)
      signal[i] =
          element_at(call.inputs[0], call.shape(0).back(), from.start(strand) + i * from.inner);
    for (int64_t i = how.length / 2 + 1; how.is_one_sided && how.is_inverse && i < how.length; ++i)
      signal[i] = std::conj(signal[how.length - i]);
    how.is_inverse ? fourier.inverse(signal) : fourier.forward(signal);
    for (int64_t i = 0; i < to.length; ++i)
      put_element(out[0], to.start(strand) + i * to.inner, signal[i]);
  }
}

Carriage carry_transform(const Call& call, size_t rank) {
  const auto axis = static_cast<int64_t>(transform_of(call).axis);
  return keeping_axes(axes_but(axis_mask({axis, -1}, static_cast<int64_t>(rank)), kCombined));
}

int64_t frame_length_of(const Call& call) {
  return checked_length(
      single_integer(call, 3, call.has(2) ? call.inputs[2].count() : call.shape(0)[1]));
}

// PyTorch leaves out the last axis of a real signal.
int64_t parts_of_signal(const Call& call) {
  return size_between(call.shape(0), 2, call.shape(0).size());
}

Types infer_short_time(const Call& call) {
  call.require_float(0);
  call.require_rank(0, 2);
  const Shape& shape = call.shape(0);
  const int64_t length = frame_length_of(call);
  const int64_t step = single_integer(call, 1);
  const int64_t parts = parts_of_signal(call);
  if (shape.size() > 3 || parts < 1 || parts > 2 || step < 1 || length > shape[1]) {
    misfit({"Frames of ", length, " at steps of ", step, " do not suit a signal of shape ",
            format_shape(shape), "."});
  }
  if (call.has(2)) call.require_float(2);
  if (call.has(2) && call.inputs[2].count() != length)
    misfit({"Its window must be as long as a frame, ", length, "."});
  const int64_t bins = call.node.integer("onesided", 1) != 0 ? length / 2 + 1 : length;
  return {{call.inputs[0].dtype(), {shape[0], (shape[1] - length) / step + 1, bins, 2}}};
}

void run_short_time(const Call& call, const Outputs& out) {
  const Shape& shape = out[0].shape();
  const int64_t length = frame_length_of(call);
  const int64_t step = single_integer(call, 1);
  const int64_t parts = parts_of_signal(call);
  const std::vector<double> window =
      call.has(2) ? call.inputs[2].to_reals() : std::vector<double>(length, 1);
  const Fourier fourier(length);
  Signal signal(length);
  for (int64_t frame = 0; frame < shape[0] * shape[1]; ++frame) {
    const int64_t start = frame / shape[1] * call.shape(0)[1] + frame % shape[1] * step;
    for (int64_t i = 0; i < length; ++i)
      signal[i] = element_at(call.inputs[0], parts, start + i) * window[i];
    fourier.forward(signal);
    for (int64_t i = 0; i < shape[2]; ++i) put_element(out[0], frame * shape[2] + i, signal[i]);
  }
}

Types infer_mel_weights(const Call& call) {
  for (const size_t input : {2, 3, 4}) single_number(call, input);
  const int64_t bands = single_integer(call, 0);
  if (bands < 0) misfit({"It cannot make ", bands, " bands."});
  return {{type_setting(call.node, "output_datatype", DType::f32),
           {checked_length(single_integer(call, 1)) / 2 + 1, bands}}};
}

// Each band is a triangle between whole bins.
void run_mel_weights(const Call& call, const Outputs& out) {
  const auto number = [&](size_t input) { return call.inputs[input].to_reals()[0]; };
  const int64_t bins = out[0].shape()[0];
  const int64_t bands = out[0].shape()[1];
  const double low = std::log1p(number(3) / 700);
  const double step = (std::log1p(number(4) / 700) - low) / static_cast<double>(bands + 2);
  const auto corner = [&](int64_t i) {
    // An exact lower edge could otherwise round into the bin below.
    const double hertz = i == 0 ? number(3) : 700 * std::expm1(low + step * static_cast<double>(i));
    const double bin = std::floor((number(1) + 1) * hertz / number(2));
    if (!(bin >= 0 && bin <= static_cast<double>(bins) && step >= 0))
      misfit({"Its edges must rise from 0 to at most half the sample rate."});
    return static_cast<int64_t>(bin);
  };
  std::vector<double> weights(out[0].count());
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t left = corner(band);
    const int64_t peak = corner(band + 1);
    const int64_t right = corner(band + 2);
    for (int64_t bin = left; bin < std::min(std::max(right, peak + 1), bins); ++bin) {
      const int64_t foot = bin < peak ? left : right;
      weights[bin * bands + band] = bin == peak ? 1
                                                : static_cast<double>(std::abs(bin - foot)) /
                                                      static_cast<double>(std::abs(peak - foot));
    }
    progress::beat();
  }
  out[0].assign(Tensor::of_reals(DType::f64, out[0].shape(), weights));
}

}  // namespace

void declare_signals(Table& table) {
  table.push_back({"DFT",
                   17,
                   {1, 3},
                   "axis inverse onesided",
                   Kind::computes,
                   infer_transform,
                   run_transform,
                   carry_transform});
  table.push_back({"MelWeightMatrix",
                   17,
                   {5, 5},
                   "output_datatype",
                   Kind::computes,
                   infer_mel_weights,
                   run_mel_weights});
  table.push_back({"STFT",
                   17,
                   {2, 4},
                   "onesided",
                   Kind::computes,
                   infer_short_time,
                   run_short_time,
                   [](const Call&, size_t) {
                     return Carriage{{{0, kCombined}}, {{0}}};
                   }});
}

}  // namespace ferry::ops::special
