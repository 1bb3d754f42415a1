// Batch norm while it trains. With channels last, a value is rows with a column for each channel.
// Forwards and backwards, one pass sums the columns and a second scales them.
#include <algorithm>
#include <array>

#include "core/progress.h"
#include "cpu/chain.h"
#include "cpu/kernels/training.h"
#include "cpu/training/rules.h"

namespace ferry::cpu {
namespace {

// Short runs of rows are summed in float32, and the runs in float64. Each part of the rows has
// totals of its own, which are added in a fixed order.
class ColumnTotals {
 public:
  ColumnTotals(CpuLowering& lowering, const Shape& shape)
      : columns_(shape[1]),
        rows_(element_count(shape) / columns_),
        parts_(std::min({ceil_div(rows_, kRun), ceil_div(rows_ * columns_, 1 << 15),
                         4 * int64_t{lowering.threads()}})),
        totals_(lowering.scratch(DType::f64, 2 * parts_ * columns_)) {}

  double rows() const { return static_cast<double>(rows_); }

  // Both give each column's sum, and then each one's second figure.
  const double* with_squares(const Frame& frame, const float* x) const {
    return add_up(frame, x, x, nullptr);
  }
  const double* with_products(const Frame& frame, const float* a, const float* b,
                              const float* b_center) const {
    return add_up(frame, a, b, b_center);
  }

 private:
  static constexpr int64_t kRun = 256;
  static constexpr int64_t kWidest = 1024;

  const double* add_up(const Frame& frame, const float* a, const float* b,
                       const float* b_center) const {
    auto* totals = frame.at<double>(totals_);
    const int64_t bands = ceil_div(columns_, kWidest);
    frame.pool.run(parts_ * bands, [&](int64_t task, int /*thread*/) {
      const int64_t part = task / bands;
      const int64_t column = task % bands * kWidest;
      const int64_t count = std::min(kWidest, columns_ - column);
      double* own = totals + 2 * part * columns_ + column;
      std::fill_n(own, count, 0);
      std::fill_n(own + columns_, count, 0);
      const int64_t last = rows_ * (part + 1) / parts_;
      for (int64_t row = rows_ * part / parts_; row < last; row += kRun, progress::beat()) {
        const int64_t at = row * columns_ + column;
        add_run(frame, a + at, b + at, b_center == nullptr ? nullptr : b_center + column,
                std::min(kRun, last - row), count, own);
      }
    });
    for (int64_t part = 1; part < parts_; ++part) {
      for (int64_t i = 0; i < 2 * columns_; ++i) totals[i] += totals[2 * part * columns_ + i];
    }
    return totals;
  }

  // Squares are summed about the run's first row, or a large mean would drown the variance.
  void add_run(const Frame& frame, const float* a, const float* b, const float* b_center,
               int64_t rows, int64_t count, double* totals) const {
    static constexpr std::array<float, kWidest> kZeros{};
    const bool squares = b_center == nullptr;
    const float* center = squares ? a : kZeros.data();
    alignas(64) std::array<float, kWidest> sums{};
    alignas(64) std::array<float, kWidest> products{};
    frame.kernels.training->sum_columns({a, center, b, squares ? b : b_center, rows, count,
                                         columns_, sums.data(), products.data()});
    for (int64_t i = 0; i < count; ++i) {
      const double sum = sums[i] + static_cast<double>(rows) * center[i];
      totals[i] += sum;
      totals[columns_ + i] += products[i] + center[i] * (sum + sums[i]);
    }
  }

  int64_t columns_;
  int64_t rows_;
  int64_t parts_;
  BufferId totals_;
};

void scale_all_columns(const Frame& frame, const ColumnScaling& whole, const Tail* tail = nullptr) {
  constexpr int64_t kCachedFloats = 1 << 14;  // so that the tail finds them near
  const int64_t block = ceil_div(kCachedFloats, whole.columns);
  frame.pool.run_ranges(whole.rows, whole.columns, [&](int64_t first, int64_t last) {
    for (; first < last; first += block) {
      ColumnScaling part = whole;
      const int64_t at = first * whole.columns;
      part.x += at;
      part.y += at;
      if (part.other != nullptr) part.other += at;
      part.rows = std::min(block, last - first);
      frame.kernels.training->scale_columns(part);
      if (tail != nullptr) (*tail)(frame, at, at + part.rows * part.columns);
    }
  });
}

// The inputs of a batch norm, and of its gradient.
struct NormInputs {
  NormInputs(CpuLowering& lowering, const FusedOperation& fused)
      : channels(fused.call.shape(0)[1]),
        rows(fused.call.inputs[0].count() / channels),
        epsilon(fused.call.node.real("epsilon", 1e-5F)),
        x(lowering.read(fused.operation.inputs[0], Layout::channels_last)),
        scale(lowering.read(fused.operation.inputs[1], Layout::plain)),
        mean(lowering.read(fused.operation.inputs[3], Layout::plain)),
        variance(lowering.read(fused.operation.inputs[4], Layout::plain)),
        factors(lowering.scratch(DType::f32, 4 * channels)) {}

  double deviation(const Frame& frame, int64_t i) const {
    return std::sqrt(frame.at(variance)[i] + epsilon);
  }

  // As ColumnScaling has them. The center is the mean.
  void set_factors(const Frame& frame, int64_t i, double x_scale, double shift,
                   double other_scale) const {
    float* at = frame.at(factors) + i;
    at[0] = frame.at(mean)[i];
    at[channels] = static_cast<float>(x_scale);
    at[2 * channels] = static_cast<float>(shift);
    at[3 * channels] = static_cast<float>(other_scale);
  }

  int64_t channels;
  int64_t rows;
  double epsilon;
  BufferId x, scale, mean, variance, factors;
};

// kNoBuffer if the operation does not list that output.
BufferId write_if_listed(CpuLowering& lowering, const FusedOperation& fused, size_t i) {
  const std::vector<ValueId>& outputs = fused.operation.outputs;
  return i < outputs.size() ? lowering.write(outputs[i], Layout::channels_last) : kNoBuffer;
}

void lower_moments(CpuLowering& lowering, const FusedOperation& fused) {
  const ColumnTotals totals(lowering, fused.call.shape(0));
  const BufferId x = lowering.read(fused.operation.inputs[0], Layout::channels_last);
  const BufferId means = write_if_listed(lowering, fused, 0);
  const BufferId variances = write_if_listed(lowering, fused, 1);
  lowering.emit([=, channels = fused.call.shape(0)[1]](const Frame& frame) {
    const double* sums = totals.with_squares(frame, frame.at(x));
    for (int64_t i = 0; i < channels; ++i) {
      const double mean = sums[i] / totals.rows();
      const double variance = std::max(sums[channels + i] / totals.rows() - mean * mean, 0.0);
      frame.at(means)[i] = static_cast<float>(mean);
      if (variances != kNoBuffer) frame.at(variances)[i] = static_cast<float>(variance);
    }
  });
}

void lower_live_batch_norm(CpuLowering& lowering, const FusedOperation& fused) {
  const NormInputs in(lowering, fused);
  const BufferId bias = lowering.read(fused.operation.inputs[2], Layout::plain);
  const BufferId residual = lowering.read(fused.epilogue.residual, Layout::channels_last);
  const BufferId output = lowering.write(fused.epilogue.output, Layout::channels_last);
  const Tail tail(lowering, fused, Layout::channels_last);
  lowering.emit([=, after = fused.epilogue.affine,
                 activation = fused.epilogue.activation](const Frame& frame) {
    for (int64_t i = 0; i < in.channels; ++i) {
      in.set_factors(frame, i, frame.at(in.scale)[i] / in.deviation(frame, i) * after.scale[i],
                     frame.at(bias)[i] * after.scale[i] + after.shift[i], 1);
    }
    const auto [low, high] = clamp_bounds(activation);
    scale_all_columns(frame,
                      {frame.at(in.x), frame.at(residual), frame.at(output), in.rows, in.channels,
                       frame.at(in.factors), low, high},
                      &tail);
  });
}

void lower_norm_gradient(CpuLowering& lowering, const FusedOperation& fused) {
  const NormInputs in(lowering, fused);
  const ColumnTotals totals(lowering, fused.call.shape(0));
  const BufferId dy = lowering.read(fused.operation.inputs[2], Layout::channels_last);
  const BufferId for_scale = write_if_listed(lowering, fused, 0);
  const BufferId for_bias = write_if_listed(lowering, fused, 1);
  const BufferId dx = write_if_listed(lowering, fused, 2);
  if (dx != kNoBuffer) lowering.allow_overwriting(in.x, dx);
  lowering.emit([=](const Frame& frame) {
    const double* sums =
        totals.with_products(frame, frame.at(dy), frame.at(in.x), frame.at(in.mean));
    for (int64_t i = 0; i < in.channels; ++i) {
      const double deviation = in.deviation(frame, i);
      const double slope = frame.at(in.scale)[i] / deviation;
      const double product = sums[in.channels + i] / deviation;
      frame.at(for_scale)[i] = static_cast<float>(product);
      if (for_bias != kNoBuffer) frame.at(for_bias)[i] = static_cast<float>(sums[i]);
      in.set_factors(frame, i, -slope * product / deviation / totals.rows(),
                     -slope * sums[i] / totals.rows(), slope);
    }
    if (dx == kNoBuffer) return;
    scale_all_columns(frame, {frame.at(in.x), frame.at(dy), frame.at(dx), in.rows, in.channels,
                              frame.at(in.factors), -HUGE_VALF, HUGE_VALF});
  });
}

}  // namespace

const Rule kMomentsRule{nullptr, lower_moments};
const Rule kLiveBatchNormRule{nullptr, lower_live_batch_norm, 1};
const Rule kNormGradientRule{nullptr, lower_norm_gradient};

}  // namespace ferry::cpu
