#include "cpu/winograd_weights.h"

#include <array>

#include "runtime/subnormal_mode.h"

namespace ferry::cpu {
namespace {

using Floats = float __attribute__((vector_size(16)));

// From a filter's three taps, `from` apart, to its values at the points, `to` apart.
template <int Side>
void transform_taps(const Floats* g, int64_t from, Floats* points, int64_t to) {
  const Floats first = g[0], middle = g[from], last = g[2 * from];
  const auto put_pair = [&](int64_t i, Floats even, Floats odd) {
    points[i * to] = even + odd;
    points[(i + 1) * to] = even - odd;
  };
  points[0] = Side == 4 ? -first : first;
  points[(Side - 1) * to] = last;
  if (Side == 4) return put_pair(1, (first + last) / 2, middle / 2);
  put_pair(1, (first + first + last) / -3, middle * (kNearPoint / -1.5F));
  put_pair(3, (first + last + last) / 6, middle * (kFarPoint / 6));
}

// Of one panel. `squares` gets the sum of its squared weights for each channel.
template <int Side>
void pack_points(const PointWeights& layout, const Filters& source, int64_t first, float* target,
                 float* squares) {
  const int64_t channels = layout.channels;
  const int64_t across = round_up(layout.columns(first), layout.lanes) / 4;
  std::array<Floats*, kMostPoints> planes{};
  for (int64_t point = 0; point < layout.points(); ++point)
    planes[point] = reinterpret_cast<Floats*>(target + layout.offset(first, point));
  std::vector<Floats> taps(9 * channels * across);
  pack_panel(source, {0, first, layout.columns(first), 0}, 4 * across,
             reinterpret_cast<float*>(taps.data()));
  for (int64_t channel = 0; channel < channels; ++channel) {
    Floats sum{};
    for (int64_t tap = channel; tap < 9 * channels; tap += channels) {
      for (int64_t i = tap * across; i < (tap + 1) * across; ++i) sum += taps[i] * taps[i];
    }
    squares[channel] = sum[0] + sum[1] + sum[2] + sum[3];
  }
  // A few rows at a time, since the planes all compete for one set of the cache.
  constexpr int64_t kRun = 64;
  Floats runs[Side * Side * kRun];
  const int64_t total = channels * across;
  for (int64_t start = 0; start < total; start += kRun) {
    const int64_t count = std::min(kRun, total - start);
    for (int64_t i = 0; i < count; ++i) {
      Floats lines[Side * 3];
      for (int64_t k = 0; k < 3; ++k)
        transform_taps<Side>(&taps[k * total + start + i], 3 * total, &lines[k], 3);
      for (int64_t j = 0; j < Side; ++j)
        transform_taps<Side>(&lines[3 * j], 1, &runs[j * Side * kRun + i], kRun);
    }
    for (int64_t point = 0; point < layout.points(); ++point)
      std::copy_n(&runs[point * kRun], count, planes[point] + start);
  }
}

}  // namespace

void PointWeights::pack(const Filters& source, float* target, ThreadPool& pool) const {
  const runtime::SubnormalMode mode(true);
  const int64_t panels = ceil_div(filters, panel_columns);
  std::vector<float> squares(panels * channels);
  pool.run(panels, [&](int64_t panel, int /*thread*/) {
    const int64_t first = panel * panel_columns;
    side == 4 ? pack_points<4>(*this, source, first, target, &squares[panel * channels])
              : pack_points<6>(*this, source, first, target, &squares[panel * channels]);
  });
  for (int64_t i = channels; i < panels * channels; ++i) squares[i % channels] += squares[i];
  const float most = *std::max_element(squares.begin(), squares.begin() + channels);
  // Even in a channel that no filter uses, a value that may overflow must be noticed.
  constexpr float kLeastImportance = 1e-12F;
  for (int64_t i = 0; i < channels; ++i)
    target[floats() + i] = std::max(kLeastImportance, std::sqrt(squares[i] / most));
}

}  // namespace ferry::cpu
