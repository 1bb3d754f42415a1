#include "ops/special/fourier.h"

#include <algorithm>
#include <cmath>

#include "core/progress.h"

namespace ferry::ops::special {
namespace {

// exp(-2 pi i * part / whole)
Complex turned_by(int64_t part, int64_t whole) {
  return std::polar(1.0, -2 * M_PI * static_cast<double>(part) / static_cast<double>(whole));
}

}  // namespace

Fourier::Fourier(int64_t length) {
  const bool is_power = (length & (length - 1)) == 0;
  int64_t size = 1;
  while (size < (is_power ? length : 2 * length - 1)) size *= 2;
  for (int64_t i = 0; i < size / 2; ++i) roots_.push_back(turned_by(i, size));
  if (is_power) return;
  chirp_spectrum_.resize(size);
  for (int64_t i = 0; i < length; ++i) {
    chirp_.push_back(turned_by(i * i % (2 * length), 2 * length));
    chirp_spectrum_[i] = chirp_spectrum_[(size - i) % size] =
        std::conj(chirp_[i]) / static_cast<double>(size);
  }
  in_halves(chirp_spectrum_);
}

// Cooley and Tukey's method, in place.
void Fourier::in_halves(Signal& signal) const {
  const size_t size = signal.size();
  for (size_t i = 1, reversed = 0; i < size; ++i) {
    size_t bit = size / 2;
    for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
    reversed |= bit;
    if (i < reversed) std::swap(signal[i], signal[reversed]);
  }
  for (size_t half = 1; half < size; half *= 2) {
    const size_t stride = size / (2 * half);
    for (size_t start = 0; start < size; start += 2 * half) {
      for (size_t i = 0; i < half; ++i) {
        const Complex odd = signal[start + half + i] * roots_[i * stride];
        signal[start + half + i] = signal[start + i] - odd;
        signal[start + i] += odd;
      }
    }
  }
  progress::beat();
}

void Fourier::forward(Signal& signal) const {
  if (chirp_.empty()) return in_halves(signal);
  const bool is_real =
      std::all_of(signal.begin(), signal.end(), [](const Complex& x) { return x.imag() == 0; });
  for (size_t i = 0; i < chirp_.size(); ++i) signal[i] *= chirp_[i];
  signal.resize(chirp_spectrum_.size());
  in_halves(signal);
  // Between conjugates, the forward transform is the inverse.
  for (size_t i = 0; i < signal.size(); ++i) signal[i] = std::conj(signal[i] * chirp_spectrum_[i]);
  in_halves(signal);
  signal.resize(chirp_.size());
  for (size_t i = 0; i < chirp_.size(); ++i) signal[i] = std::conj(signal[i]) * chirp_[i];
  // These terms are then real, and the sign of a rounding error would flip their phase.
  if (is_real) signal[0].imag(0);
  if (is_real && signal.size() % 2 == 0) signal[signal.size() / 2].imag(0);
}

void Fourier::inverse(Signal& signal) const {
  for (Complex& x : signal) x = std::conj(x);
  forward(signal);
  for (Complex& x : signal) x = std::conj(x) / static_cast<double>(signal.size());
}

}  // namespace ferry::ops::special
