// The discrete Fourier transform of any length, in O(n log n) steps.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

namespace ferry::ops::special {

// A transform's tables take up to 200 bytes for each point.
constexpr int64_t kLongestTransform = 1 << 22;

using Complex = std::complex<double>;
using Signal = std::vector<Complex>;

class Fourier {
 public:
  explicit Fourier(int64_t length);

  // The signal has that length.
  void forward(Signal& signal) const;
  void inverse(Signal& signal) const;

 private:
  void in_halves(Signal& signal) const;

  Signal roots_;  // the first half of those of unity, for a length that is a power of two
  // Any other length is a convolution with a chirp, by Bluestein's method.
  Signal chirp_;
  Signal chirp_spectrum_;
};

}  // namespace ferry::ops::special
