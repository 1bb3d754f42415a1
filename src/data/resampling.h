// From decoded pixels to one example.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace ferry::data {

// As png and jpeg give them: either `packed`, or `planes`.
struct Pixels {
  int64_t height = 0;
  int64_t width = 0;
  int64_t depth = 0;                 // grey, grey and alpha, RGB or RGBA
  const uint32_t* packed = nullptr;  // row by row, with red in the low byte and alpha in the high
  const double* planes = nullptr;    // column-major, from 0 to 1
};

enum class Filter { bilinear, bicubic };

// Sizes and offsets are for the height and then the width.
struct Framing {
  std::array<int64_t, 2> resized;
  std::array<int64_t, 2> offset;  // of the part that is kept
  std::array<int64_t, 2> size;
  std::string channels;  // "grey", "rgb", "bgr" or "rgba"
  bool channels_first;
  std::array<double, 2> range;  // black and white
  Filter filter = Filter::bilinear;
  bool as_pillow = false;  // whether pixels are rounded to whole levels, as Pillow rounds them
};

// A resize and a crop, as a column-major tensor: that is how examples reach the worker.
std::vector<float> frame_image(const Pixels& pixels, const Framing& framing);

}  // namespace ferry::data
