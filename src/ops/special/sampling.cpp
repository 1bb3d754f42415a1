// Operators that read an image at positions that are themselves data.
#include <algorithm>
#include <cmath>

#include "core/progress.h"
#include "ops/linear_algebra.h"
#include "ops/special/families.h"
#include "ops/special/taps.h"
#include "ops/window.h"

namespace ferry::ops::special {
namespace {

// The taps multiply with each axis.
constexpr int64_t kMostSampledAxes = 6;

enum class Blend { nearest, linear, cubic };
enum class Outside { zeros, border, reflection };

struct Sampler {
  Blend blend = Blend::linear;
  Outside outside = Outside::zeros;
  bool aligns_corners = false;

  // From [-1, 1] to cells. Nearest neighbours are chosen in float32, as other libraries do.
  double position_of(double x, int64_t size) const {
    const auto cells = [&](auto unit) {
      const auto side = static_cast<decltype(unit)>(size);
      return aligns_corners ? (unit + 1) / 2 * (side - 1) : ((unit + 1) * side - 1) / 2;
    };
    return blend == Blend::nearest ? cells(static_cast<float>(x)) : cells(x);
  }

  double reflected(double x, int64_t size) const {
    const double low = aligns_corners ? 0 : -0.5;
    const double span = static_cast<double>(size - 1) - 2 * low;
    return span > 0 ? low + span - std::fabs(std::fmod(std::fabs(x - low), 2 * span) - span) : 0;
  }

  // Keys's kernel, with a = -0.75.
  double weight_at(double distance) const {
    if (blend != Blend::cubic) return blend == Blend::linear ? 1 - distance : 1;
    return distance <= 1 ? (1.25 * distance - 2.25) * distance * distance + 1
                         : -0.75 * (distance - 1) * (distance - 2) * (distance - 2);
  }

  void find_taps(double x, int64_t size, Taps& taps) const {
    taps.clear();
    const auto last = static_cast<double>(size - 1);
    x = outside == Outside::reflection ? reflected(x, size) : std::clamp(x, -4.0, last + 4);
    if (std::isnan(x)) return taps.push_back({0, x});
    const int count = blend == Blend::cubic ? 4 : blend == Blend::linear ? 2 : 1;
    const double first = count == 1 ? std::nearbyint(x) : std::floor(x) - (count == 4 ? 1 : 0);
    for (int i = 0; i < count; ++i) {
      const double cell = outside == Outside::reflection ? reflected(first + i, size) : first + i;
      if (outside == Outside::zeros && (cell < 0 || cell > last)) continue;
      taps.push_back(
          {static_cast<int64_t>(std::clamp(cell, 0.0, last)), weight_at(std::fabs(x - first - i))});
    }
  }
};

void require_sampled_image(const Call& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (call.has(i)) call.require_float(i);
  }
  call.require_rank(0, 3);
  const Shape& image = call.shape(0);
  if (call.inputs[0].rank() > 2 + kMostSampledAxes)
    fail(ErrorKind::unsupported, {"ferry samples along at most ", kMostSampledAxes, " axes."});
  if (size_between(image, 2, image.size()) == 0) misfit({"Its image has no cells."});
}

Types infer_grid_sample(const Call& call) {
  require_sampled_image(call);
  const Shape& image = call.shape(0);
  Shape shape = call.shape(1);
  if (shape.size() != image.size() || shape[0] != image[0] ||
      shape.back() != call.inputs[0].rank() - 2) {
    misfit({"A grid of shape ", format_shape(shape), " does not suit shape ", format_shape(image),
            "."});
  }
  shape.pop_back();
  shape.insert(shape.begin() + 1, image[1]);
  return {{call.inputs[0].dtype(), shape}};
}

void run_grid_sample(const Call& call, const Outputs& out) {
  const std::string mode = call.node.string("mode", "linear");
  const std::string padding = call.node.string("padding_mode", "zeros");
  const Sampler sampler{mode == "nearest"          ? Blend::nearest
                        : ends_with(mode, "cubic") ? Blend::cubic
                                                   : Blend::linear,
                        padding == "zeros"    ? Outside::zeros
                        : padding == "border" ? Outside::border
                                              : Outside::reflection,
                        call.node.integer("align_corners", 0) != 0};
  const Shape& image = call.shape(0);
  const int64_t axes = call.shape(1).back();
  const int64_t cells = size_between(image, 2, image.size());
  const int64_t points = size_between(out[0].shape(), 2, image.size());
  Taps taps;
  Taps along;
  for (int64_t point = 0; point < image[0] * points; ++point) {
    taps.assign(1, {0, 1});
    for (int64_t axis = 0; axis < axes; ++axis) {
      // A point lists its coordinates from the last axis to the first.
      const double x = call.inputs[1].data<double>()[(point + 1) * axes - 1 - axis];
      sampler.find_taps(sampler.position_of(x, image[2 + axis]), image[2 + axis], along);
      cross_taps(taps, along, image[2 + axis]);
    }
    for (int64_t channel = 0; channel < image[1]; ++channel) {
      const int64_t plane = point / points * image[1] + channel;
      out[0].data<double>()[plane * points + point % points] =
          weighted_sum(call.inputs[0].data<double>() + plane * cells, taps);
    }
    progress::beat();
  }
}

Carriage carry_grid_sample(const Call& /*call*/, size_t rank) {
  Ints image(rank, kUnknown);
  image[0] = 0;
  image[1] = 1;
  Ints grid = first_axes(rank);
  grid.erase(grid.begin() + 1);
  grid.push_back(kCombined);
  return {{image, grid}, {first_axes(rank)}};
}

std::string grid_sample_limitation(const Node& node) {
  const std::string mode = unknown_choice(node, "mode", "linear nearest cubic bilinear bicubic");
  return mode.empty() ? unknown_choice(node, "padding_mode", "zeros border reflection") : mode;
}

Types infer_deformable(const Call& call) {
  require_sampled_image(call);
  const Window window = window_of(call);
  const Shape& image = call.shape(0);
  const Shape& filters = call.shape(1);
  const int64_t groups = call.node.integer("group", 1);
  const int64_t offset_groups = call.node.integer("offset_group", 1);
  const auto divides = [&](int64_t count) {
    return count >= 1 && count <= image[1] && image[1] % count == 0;
  };
  if (!divides(groups) || !divides(offset_groups) || filters[0] % groups != 0 ||
      filters[1] != image[1] / groups)
    misfit({"Its groups and weights do not suit ", image[1], " channels."});
  const int64_t shifts = offset_groups * window.taps;
  const Shape wanted[] = {window.output_shape(image[0], shifts * (call.inputs[0].rank() - 2)),
                          {filters[0]},
                          window.output_shape(image[0], shifts)};
  for (size_t i = 2; i < 5; ++i) {
    if (call.has(i) && call.shape(i) != wanted[i - 2])
      misfit({"Input ", i + 1, " must have shape ", format_shape(wanted[i - 2]), "."});
  }
  return {{call.inputs[0].dtype(), window.output_shape(image[0], filters[0])}};
}

// What the window at one of the output's `points` reads: channel by channel, and then tap by tap.
void read_deformed(const Call& call, const Window& window, int64_t example, int64_t point,
                   int64_t points, double* patch) {
  const Shape& image = call.shape(0);
  const int64_t cells = size_between(image, 2, image.size());
  const auto axes = static_cast<int64_t>(window.axes.size());
  const int64_t shifts = call.shape(2)[1] / axes;
  const int64_t channels = image[1] / (shifts / window.taps);  // that share their offsets
  Taps taps;
  Taps along;
  for (int64_t shift = 0; shift < shifts; ++shift) {
    const int64_t plane = example * shifts + shift;
    taps.assign(1, {0, call.has(4) ? call.inputs[4].data<double>()[plane * points + point] : 1});
    int64_t later_points = points;
    int64_t later_taps = window.taps;
    for (int64_t i = 0; i < axes; ++i) {
      const WindowAxis& axis = window.axes[i];
      later_points /= axis.output;
      later_taps /= axis.kernel;
      const int64_t cell =
          axis.source(point / later_points % axis.output, shift / later_taps % axis.kernel);
      const double offset = call.inputs[2].data<double>()[(plane * axes + i) * points + point];
      Sampler().find_taps(static_cast<double>(cell) + offset, axis.input, along);
      cross_taps(taps, along, axis.input);
    }
    const int64_t first = shift / window.taps * channels;
    for (int64_t channel = first; channel < first + channels; ++channel) {
      patch[channel * window.taps + shift % window.taps] = weighted_sum(
          call.inputs[0].data<double>() + (example * image[1] + channel) * cells, taps);
    }
  }
}

void run_deformable(const Call& call, const Outputs& out) {
  const Window window = window_of(call);
  const Shape& shape = out[0].shape();
  const int64_t points = size_between(shape, 2, shape.size());
  const int64_t groups = call.node.integer("group", 1);
  const int64_t filters = shape[1] / groups;
  const int64_t depth = call.shape(1)[1] * window.taps;
  std::vector<double> patch(groups * depth);
  for (int64_t i = 0; i < shape[0] * points; ++i) {
    read_deformed(call, window, i / points, i % points, points, patch.data());
    double* y = out[0].data<double>() + i / points * shape[1] * points + i % points;
    for (int64_t group = 0; group < groups; ++group) {
      multiply_transposed(call.inputs[1].data<double>() + group * filters * depth,
                          &patch[group * depth], y + group * filters * points, filters, 1, depth,
                          points);
    }
    for (int64_t j = 0; call.has(3) && j < shape[1]; ++j)
      y[j * points] += call.inputs[3].data<double>()[j];
    progress::beat();
  }
}

}  // namespace

void declare_sampling(Table& table) {
  table.push_back({"DeformConv",
                   19,
                   {3, 5},
                   "dilations group kernel_shape offset_group pads strides",
                   Kind::computes,
                   infer_deformable,
                   run_deformable,
                   [](const Call&, size_t) {
                     return Carriage{{{0}, {}, {0}, {}, {0}}, {{0}}};
                   }});
  table.push_back({"GridSample",
                   16,
                   {2, 2},
                   "align_corners mode padding_mode",
                   Kind::computes,
                   infer_grid_sample,
                   run_grid_sample,
                   carry_grid_sample,
                   grid_sample_limitation});
}

}  // namespace ferry::ops::special
