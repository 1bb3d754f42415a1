// Operators that pool regions of interest to a fixed size.
#include <algorithm>
#include <cmath>

#include "core/limits.h"
#include "core/progress.h"
#include "ops/special/families.h"
#include "ops/special/taps.h"

namespace ferry::ops::special {
namespace {

Types pooled_regions(const Call& call, int64_t columns, const Ints& size) {
  call.require_float(0);
  call.require_float(1);
  const Shape& regions = call.shape(1);
  if (call.inputs[0].rank() != 4 || size_between(call.shape(0), 2, 4) == 0)
    misfit({"It needs images, but got shape ", format_shape(call.shape(0)), "."});
  if (regions.size() != 2 || regions[1] != columns)
    misfit({"Its regions need ", columns, " columns, but have shape ", format_shape(regions), "."});
  if (size.size() != 2 || size[0] < 1 || size[1] < 1)
    fail(ErrorKind::format, {"Its output's size is out of range."});
  return {{call.inputs[0].dtype(), {regions[0], call.shape(0)[1], size[0], size[1]}}};
}

const double* image_of_region(const Call& call, double number) {
  if (!(number >= 0 && number < static_cast<double>(call.shape(0)[0])))
    misfit({"A region belongs to none of the ", call.shape(0)[0], " images."});
  return call.inputs[0].data<double>() +
         static_cast<int64_t>(number) * size_between(call.shape(0), 1, 4);
}

Types infer_region_align(const Call& call) {
  call.require_integer(2);
  Types types = pooled_regions(
      call, 4, {call.node.integer("output_height", 1), call.node.integer("output_width", 1)});
  if (call.inputs[2].count() != call.shape(1)[0])
    misfit({"It needs the number of an image for each region."});
  return types;
}

// For each of the `bins` on one side of a region, the taps of each of its samples. A sample that is
// more than a cell outside the image has weights of 0.
std::vector<std::vector<Taps>> samples_along(const Node& node, double from, double to, int64_t bins,
                                             int64_t size) {
  const bool is_centered =
      node.string("coordinate_transformation_mode",
                  node.opset < 16 ? "output_half_pixel" : "half_pixel") == "half_pixel";
  // In float32, so that a bin gets as many samples as in other libraries.
  const auto cells = [&](double x) {
    const auto scaled = static_cast<float>(x * node.real("spatial_scale", 1));
    return is_centered ? scaled - 0.5F : scaled;
  };
  const float length = std::max(cells(to) - cells(from), is_centered ? -HUGE_VALF : 1);
  const double bin = length / static_cast<float>(bins);
  const auto ratio = static_cast<double>(node.integer("sampling_ratio", 0));
  const double count = ratio > 0 ? ratio : std::isnan(bin) ? 1 : std::max(std::ceil(bin), 0.0);
  if (count * static_cast<double>(bins) > limits::kWindow)
    misfit({"A region's side is past the limit of ", limits::kWindow, " samples."});
  const auto last = static_cast<double>(size - 1);
  std::vector<std::vector<Taps>> all(bins);
  for (int64_t i = 0; i < bins; ++i) {
    for (int64_t j = 0; j < static_cast<int64_t>(count); ++j) {
      const double x =
          cells(from) + (static_cast<double>(i) + (static_cast<double>(j) + 0.5) / count) * bin;
      if (!(x >= -1 && x <= last + 1)) {
        all[i].push_back({{0, std::isnan(x) ? x : 0}});
        continue;
      }
      const double inside = std::clamp(x, 0.0, last);
      const auto cell = static_cast<int64_t>(inside);
      const double share = inside - static_cast<double>(cell);
      all[i].push_back({{cell, 1 - share}, {std::min(cell + 1, size - 1), share}});
    }
  }
  return all;
}

// The maximum is that of the weighted cells, as in ONNX's cases and ONNX Runtime.
double largest_term(const double* plane, const Taps& taps) {
  double largest = -HUGE_VAL;
  for (const Tap& tap : taps) largest = std::max(largest, tap.weight * plane[tap.place]);
  return largest;
}

void run_region_align(const Call& call, const Outputs& out) {
  const Shape& image = call.shape(0);
  const Shape& shape = out[0].shape();
  const int64_t bins = shape[2] * shape[3];
  const bool averages = call.node.string("mode", "avg") == "avg";
  Taps taps;
  for (int64_t region = 0; region < shape[0]; ++region) {
    const double* box = call.inputs[1].data<double>() + 4 * region;
    const double* planes =
        image_of_region(call, static_cast<double>(call.inputs[2].data<int64_t>()[region]));
    const auto down = samples_along(call.node, box[1], box[3], shape[2], image[2]);
    const auto across = samples_along(call.node, box[0], box[2], shape[3], image[3]);
    const size_t width = across[0].size();
    const size_t samples = down[0].size() * width;
    double* y = out[0].data<double>() + region * shape[1] * bins;
    std::fill_n(y, shape[1] * bins, averages || samples == 0 ? 0 : -HUGE_VAL);
    for (int64_t bin = 0; bin < bins; ++bin) {
      for (size_t i = 0; i < samples; ++i) {
        taps = down[bin / shape[3]][i / width];
        cross_taps(taps, across[bin % shape[3]][i % width], image[3]);
        for (int64_t channel = 0; channel < shape[1]; ++channel) {
          const double* plane = planes + channel * image[2] * image[3];
          double& total = y[channel * bins + bin];
          total = averages ? total + weighted_sum(plane, taps) / static_cast<double>(samples)
                           : std::max(total, largest_term(plane, taps));
        }
        progress::beat();
      }
    }
  }
}

// Each region picks its image by number, as Gather would.
Carriage carry_regions(const Call& /*call*/, size_t /*rank*/) {
  return {{{kUnknown, 1}, {0, kCombined}, {0}}, {{0, 1}}};
}

std::string region_align_limitation(const Node& node) {
  const std::string mode = unknown_choice(node, "mode", "avg max");
  return mode.empty() ? unknown_choice(node, "coordinate_transformation_mode",
                                       "half_pixel output_half_pixel")
                      : mode;
}

Types infer_region_pool(const Call& call) {
  return pooled_regions(call, 5, call.node.integers("pooled_shape"));
}

// The cells [first, end) of one of the `bins` on a side. They are found in float32, as elsewhere.
std::pair<int64_t, int64_t> cells_of_bin(const Node& node, double from, double to, int64_t bin,
                                         int64_t bins, int64_t size) {
  const auto rounded = [&](double x) {
    return std::round(static_cast<float>(x * node.real("spatial_scale", 1)));
  };
  const float each = std::max(rounded(to) - rounded(from) + 1, 1.0F) / static_cast<float>(bins);
  const auto inside = [&](float offset) {
    const double cell = rounded(from) + offset;
    return static_cast<int64_t>(cell > 0 ? std::min(cell, static_cast<double>(size)) : 0);
  };
  return {inside(std::floor(static_cast<float>(bin) * each)),
          inside(std::ceil(static_cast<float>(bin + 1) * each))};
}

void run_region_pool(const Call& call, const Outputs& out) {
  const Shape& image = call.shape(0);
  const Shape& shape = out[0].shape();
  const int64_t bins = shape[2] * shape[3];
  for (int64_t i = 0; i < shape[0] * bins; ++i) {
    const double* box = call.inputs[1].data<double>() + 5 * (i / bins);
    const double* plane = image_of_region(call, box[0]);
    const int64_t bin = i % bins;
    const auto [top, bottom] =
        cells_of_bin(call.node, box[2], box[4], bin / shape[3], shape[2], image[2]);
    const auto [left, right] =
        cells_of_bin(call.node, box[1], box[3], bin % shape[3], shape[3], image[3]);
    for (int64_t channel = 0; channel < shape[1]; ++channel, plane += image[2] * image[3]) {
      double largest = top < bottom && left < right ? -HUGE_VAL : 0;
      for (int64_t row = top; row < bottom; ++row) {
        for (int64_t column = left; column < right; ++column)
          largest = std::max(largest, plane[row * image[3] + column]);
      }
      out[0].data<double>()[(i / bins * shape[1] + channel) * bins + bin] = largest;
    }
    progress::beat();
  }
}

}  // namespace

void declare_regions(Table& table) {
  table.push_back({"MaxRoiPool",
                   1,
                   {2, 2},
                   "pooled_shape spatial_scale",
                   Kind::computes,
                   infer_region_pool,
                   run_region_pool,
                   carry_regions});
  table.push_back({"RoiAlign",
                   10,
                   {3, 3},
                   "coordinate_transformation_mode mode output_height output_width sampling_ratio "
                   "spatial_scale",
                   Kind::computes,
                   infer_region_align,
                   run_region_align,
                   carry_regions,
                   region_align_limitation});
}

}  // namespace ferry::ops::special
