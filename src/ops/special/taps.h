// A value between an image's cells is a weighted sum of the cells around it.
#pragma once

#include <cstdint>
#include <vector>

namespace ferry::ops::special {

struct Tap {
  int64_t place;
  double weight;
};
using Taps = std::vector<Tap>;

// Extends taps on the axes so far by those on the next, which has `size` cells.
inline void cross_taps(Taps& taps, const Taps& next, int64_t size) {
  const size_t before = taps.size();
  for (size_t i = 0; i < before; ++i) {
    for (const Tap& tap : next)
      taps.push_back({taps[i].place * size + tap.place, taps[i].weight * tap.weight});
  }
  taps.erase(taps.begin(), taps.begin() + static_cast<int64_t>(before));
}

inline double weighted_sum(const double* plane, const Taps& taps) {
  double sum = 0;
  for (const Tap& tap : taps) sum += tap.weight * plane[tap.place];
  return sum;
}

}  // namespace ferry::ops::special
