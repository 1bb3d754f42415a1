// The mask that dropout multiplies by while a model trains, forwards and backwards.
#pragma once

#include "core/error.h"
#include "core/noise.h"

namespace ferry::ops::gradients {

class DropoutMask {
 public:
  // Takes the next draw of the thread that runs the model.
  DropoutMask(std::string_view layer, const Shape& shape, double ratio)
      : draw_(layer, shape), length_(shape.empty() ? 1 : shape.back()), ratio_(ratio) {
    if (!(ratio >= 0 && ratio <= 1)) fail(ErrorKind::format, {"Its ratio must be from 0 to 1."});
  }

  // Of a line, which runs along the last axis.
  int64_t length() const { return length_; }

  // A hash for each element would be slow. So a line has one, which starts a linear congruential
  // generator (Knuth's MMIX), and each step's top 32 bits decide an element.
  template <class T>
  void fill(int64_t first_line, int64_t last_line, T* mask) const {
    const auto threshold = static_cast<uint64_t>(ratio_ * 0x1p32);
    const T factors[] = {0, static_cast<T>(ratio_ < 1 ? 1 / (1 - ratio_) : 0)};
    for (int64_t start = first_line * length_; start < last_line * length_; start += length_) {
      auto state = static_cast<uint64_t>(draw_.uniform(start) * 0x1p52);
      for (T* y = mask + start; y < mask + start + length_; ++y) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        *y = factors[(state >> 32) >= threshold ? 1 : 0];
      }
    }
  }

 private:
  noise::Draw draw_;
  int64_t length_;
  double ratio_;
};

}  // namespace ferry::ops::gradients
