#include "ops/resize.h"

#include <algorithm>
#include <cmath>

#include "core/limits.h"
#include "core/progress.h"
#include "ops/families.h"
#include "ops/gradients/rules.h"
#include "ops/movement.h"

namespace ferry::ops {
namespace {

struct AxisScaling {
  int64_t input = 0;
  int64_t output = 0;
  double scale = 1;
  double exact_output = 0;  // before it is rounded to a size
  double crop_start = 0;
  double crop_end = 1;

  bool changes() const { return scale != 1 || crop_start != 0 || crop_end != 1; }
};

// Before opset 11 there were no regions, sizes or coordinate modes.
bool is_old_resize(const Node& node) { return node.op == "Upsample" || node.opset < 11; }

std::string coordinate_mode(const Node& node) {
  return node.string("coordinate_transformation_mode",
                     is_old_resize(node) ? "asymmetric" : "half_pixel");
}

std::vector<double> listed_reals(const Call& call, size_t input, size_t expected) {
  if (!call.has(input) || call.inputs[input].count() == 0) return {};
  if (call.inputs[input].count() != static_cast<int64_t>(expected))
    misfit({"Input ", input + 1, " must have ", expected, " values, not ",
            call.inputs[input].count(), "."});
  return call.constant(input).to_reals();
}

std::vector<AxisScaling> scalings_of(const Call& call) {
  const Node& node = call.node;
  std::vector<AxisScaling> all;
  for (const int64_t size : call.shape(0))
    all.push_back({size, size, 1, static_cast<double>(size)});
  const Ints axes = node.integers("axes", first_axes(all.size()));
  axis_mask(axes, call.inputs[0].rank());
  const std::vector<double> scales =
      node.has("scales") ? node.reals("scales")
                         : listed_reals(call, is_old_resize(node) ? 1 : 2, axes.size());
  const std::vector<double> sizes = listed_reals(call, 3, axes.size());
  if (scales.size() + sizes.size() != axes.size())
    misfit({"It needs either a scale or a size for each axis."});
  const std::vector<double> region = coordinate_mode(node) == "tf_crop_and_resize"
                                         ? listed_reals(call, 1, 2 * axes.size())
                                         : std::vector<double>();

  const std::string policy =
      sizes.empty() ? "stretch" : node.string("keep_aspect_ratio_policy", "stretch");
  double common = policy == "not_larger" ? HUGE_VAL : 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    AxisScaling& axis = all[resolve_axis(axes[i], call.inputs[0].rank())];
    axis.scale = sizes.empty()                      ? scales[i]
                 : axis.input == 0 && sizes[i] == 0 ? 1
                                                    : sizes[i] / axis.exact_output;
    common = policy == "not_larger" ? std::min(common, axis.scale) : std::max(common, axis.scale);
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    AxisScaling& axis = all[resolve_axis(axes[i], call.inputs[0].rank())];
    if (policy != "stretch") axis.scale = common;
    axis.exact_output =
        sizes.empty() || policy != "stretch" ? axis.exact_output * axis.scale : sizes[i];
    if (!(axis.scale > 0 && axis.exact_output < limits::kElements))
      misfit({"Its scales or sizes are out of range."});
    // A scale is a float32, so 10 x 0.7 must come to 7, as it does in float32.
    axis.output = static_cast<int64_t>(sizes.empty() ? static_cast<float>(axis.exact_output)
                                                     : axis.exact_output + 0.5);
    if (region.empty()) continue;
    axis.crop_start = region[i];
    axis.crop_end = region[axes.size() + i];
  }
  return all;
}

// Corners are those of the output as it is made. ONNX's text has its size before rounding, but
// PyTorch and ONNX Runtime do not.
template <class Real>
Real source_coordinate(const AxisScaling& axis, int64_t position, std::string_view mode) {
  constexpr Real kHalf = 0.5;
  const auto x = static_cast<Real>(position);
  const auto scale = static_cast<Real>(axis.scale);
  const auto last = static_cast<Real>(axis.input - 1);
  const auto steps = static_cast<Real>(axis.output - 1);
  if (mode == "asymmetric") return x / scale;
  if (mode == "tf_half_pixel_for_nn") return (x + kHalf) / scale;
  if (mode == "align_corners") return steps == 0 ? 0 : x * last / steps;
  if (mode == "tf_crop_and_resize") {
    const auto span = static_cast<Real>(axis.crop_end - axis.crop_start);
    return static_cast<Real>(axis.crop_start) * last +
           (steps == 0 ? span * last / 2 : x * span * last / steps);
  }
  if (mode == "pytorch_half_pixel" && steps == 0) return 0;
  const Real lost =
      mode == "half_pixel_symmetric" ? 1 - (steps + 1) / static_cast<Real>(axis.exact_output) : 0;
  return (last + 1) / 2 * lost + (x + kHalf) / scale - kHalf;
}

// Many coordinates lie on a boundary, where rounding chooses the neighbour. So this works in
// float32, as ONNX Runtime does.
double nearest_position(const AxisScaling& axis, int64_t position, std::string_view mode,
                        std::string_view rounding) {
  const auto x = source_coordinate<float>(axis, position, mode);
  const float below = std::floor(x);
  if (rounding == "ceil") return std::ceil(x);
  if (rounding != "floor") {
    const bool is_tie = std::fabs(x - below - 0.5F) <= 1e-6F;
    return is_tie ? below + (rounding == "round_prefer_ceil" ? 1.0F : 0.0F) : std::round(x);
  }
  if (mode != "asymmetric") return below;
  // These are PyTorch's settings, and it multiplies by the inverse. Where that picks another
  // neighbour, one of the two has fallen just short of the boundary.
  const float product = static_cast<float>(position) * static_cast<float>(1 / axis.scale);
  return std::max(below, std::floor(product));
}

// Keys' cubic convolution kernel.
double cubic_weight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

Resampling resampling_of(const Node& node, size_t index, const AxisScaling& axis) {
  const std::string mode = node.string("mode", "nearest");
  const std::string coordinates = coordinate_mode(node);
  const std::string rounding =
      node.string("nearest_mode", !is_old_resize(node) ? "round_prefer_floor"
                                  : axis.scale < 1     ? "ceil"
                                                       : "floor");
  const double a = node.real("cubic_coeff_a", -0.75);
  const bool excludes = node.integer("exclude_outside", 0) != 0;
  const double squeeze = node.integer("antialias", 0) != 0 ? std::min(axis.scale, 1.0) : 1;
  const auto reach = static_cast<int64_t>(std::ceil((mode == "cubic" ? 2 : 1) / squeeze));
  const auto last = static_cast<double>(axis.input - 1);

  Resampling table{index, axis.output, mode == "nearest" ? 1 : 2 * reach, {}, {}};
  for (int64_t position = 0; position < axis.output; ++position) {
    const auto x = source_coordinate<double>(axis, position, coordinates);
    const bool outside = coordinates == "tf_crop_and_resize" && !(x > -1e-6 && x < last + 1e-6);
    const double first = mode == "nearest" ? nearest_position(axis, position, coordinates, rounding)
                                           : std::floor(x) - static_cast<double>(reach - 1);
    double total = 0;
    for (int64_t tap = 0; tap < table.taps; ++tap) {
      const double source = first + static_cast<double>(tap);
      const double distance = std::fabs(source - x) * squeeze;
      const double weight = mode == "nearest"                           ? 1
                            : excludes && (source < 0 || source > last) ? 0
                            : mode == "cubic"                           ? cubic_weight(distance, a)
                                              : std::max(1 - distance, 0.0);
      table.sources.push_back(outside ? -1 : static_cast<int64_t>(std::clamp(source, 0.0, last)));
      total += table.weights.emplace_back(weight);
    }
    std::for_each(table.weights.end() - table.taps, table.weights.end(),
                  [&](double& w) { w /= total; });
  }
  return table;
}

Types infer_resize(const Call& call) {
  Shape shape;
  for (const AxisScaling& axis : scalings_of(call)) shape.push_back(axis.output);
  return {{call.inputs[0].dtype(), shape}};
}

// ferry.Resample is given the sources and the weights of one table, with a row for each position.
Resampling stated_resampling(const Call& call) {
  call.require_float(0);
  const size_t axis = resolve_axis(call.node.integer("axis"), call.inputs[0].rank());
  const Shape& shape = call.shape(1);
  if (shape.size() != 2 || shape[1] == 0 || call.shape(2) != shape)
    misfit({"Its sources and weights must be matrices of one shape."});
  Resampling table{axis, shape[0], shape[1], call.constant(1).to_ints(),
                   call.constant(2).to_reals()};
  for (int64_t& source : table.sources) source = resolve_index(source, call.shape(0)[axis]);
  return table;
}

Types infer_resample(const Call& call) {
  const Resampling table = stated_resampling(call);
  TensorType type = call.inputs[0].type();
  type.shape[table.axis] = table.output;
  return {type};
}

Tensor resample(const Tensor& x, const Resampling& table, double fill) {
  Shape shape = x.shape();
  const int64_t length = std::exchange(shape[table.axis], table.output);
  const int64_t inner = size_between(shape, table.axis + 1, shape.size());
  Tensor result(DType::f64, shape);
  for (int64_t row = 0; row < result.count() / inner; ++row) {
    const int64_t first = row % table.output * table.taps;
    double* y = result.data<double>() + row * inner;
    std::fill_n(y, inner, table.sources[first] < 0 ? fill : 0);
    for (int64_t tap = first; tap < first + table.taps && table.sources[first] >= 0; ++tap) {
      const double* source =
          x.data<double>() + (row / table.output * length + table.sources[tap]) * inner;
      for (int64_t i = 0; i < inner && table.weights[tap] != 0; ++i)
        y[i] += table.weights[tap] * source[i];
    }
    progress::beat();
  }
  return result;
}

void run_resize(const Call& call, const Outputs& out) {
  Tensor x = call.inputs[0].converted(DType::f64);
  for (const Resampling& table : resamplings_of(call))
    x = resample(x, table, call.node.real("extrapolation_value", 0));
  out[0].assign(x);
}

Carriage carry_resize(const Call& call, size_t /*rank*/) {
  std::vector<bool> resized;
  for (const AxisScaling& axis : scalings_of(call)) resized.push_back(axis.changes());
  Carriage carriage = keeping_axes(axes_but(resized, kUnknown));
  if (call.node.string("keep_aspect_ratio_policy", "stretch") == "stretch") carriage.sizing = {3};
  return carriage;
}

std::string resize_limitation(const Node& node) {
  constexpr std::pair<const char*, const char*> kChoices[] = {
      {"mode", "nearest linear cubic"},
      {"nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil"},
      {"keep_aspect_ratio_policy", "stretch not_larger not_smaller"},
      {"coordinate_transformation_mode",
       "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
       "tf_half_pixel_for_nn tf_crop_and_resize"}};
  for (const auto& [setting, choices] : kChoices) {
    std::string gap = unknown_choice(node, setting, choices);
    if (!gap.empty()) return gap;
  }
  return "";
}

}  // namespace

bool resizes(const Node& node) { return is_one_of(node, "Resize Upsample ferry.Resample"); }

bool can_tabulate(const Call& call, int64_t longest) {
  const auto is_short = [longest](const Shape& shape) {
    return std::all_of(shape.begin(), shape.end(), [=](int64_t size) { return size <= longest; });
  };
  return is_float(call.inputs[0].dtype()) && call.constant_from(1) && is_short(call.shape(0)) &&
         is_short(infer(call)[0].shape);
}

std::vector<Resampling> resamplings_of(const Call& call) {
  if (call.node.op == "ferry.Resample") return {stated_resampling(call)};
  const std::vector<AxisScaling> axes = scalings_of(call);
  std::vector<Resampling> tables;
  // PyTorch and ONNX Runtime both copy an input that keeps its shape, except by cubics.
  const auto keeps_size = [](const AxisScaling& axis) {
    return axis.output == axis.input && axis.crop_start == 0 && axis.crop_end == 1;
  };
  if (std::all_of(axes.begin(), axes.end(), keeps_size) &&
      call.node.string("mode", "nearest") != "cubic")
    return tables;
  // Axes that shrink go first, so that no step is larger than both the input and the output.
  for (const bool shrinking : {true, false}) {
    for (size_t i = 0; i < axes.size(); ++i) {
      if (axes[i].changes() && (axes[i].scale < 1) == shrinking)
        tables.push_back(resampling_of(call.node, i, axes[i]));
    }
  }
  return tables;
}

void declare_resize(Table& table) {
  table.push_back(
      {"ferry.Resample", 1, {3, 3}, "axis", Kind::computes, infer_resample, run_resize});
  table.push_back({"Resize",
                   10,
                   {1, 4},
                   "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
                   "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
                   Kind::computes,
                   infer_resize,
                   run_resize,
                   carry_resize,
                   resize_limitation});
  table.back().gradient = gradients::of_resize;
  table.back().near_zero = NearZero::stays_tiny;
  table.push_back({"Upsample",
                   7,
                   {1, 2},
                   "mode scales",
                   Kind::computes,
                   infer_resize,
                   run_resize,
                   carry_resize,
                   resize_limitation});
  table.back().gradient = gradients::of_resize;
}

}  // namespace ferry::ops
