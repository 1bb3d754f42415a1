// Flipping and cropping images at random.
#pragma once

#include "data/records.h"

namespace ferry::data {

// A row's elements are in R's order: `inner` channels for each pixel, then the pixels of a column,
// then the columns, and then any other channels.
struct ImageAxes {
  int64_t inner;
  int64_t height;
  int64_t width;
};

struct Moves {
  bool flips;  // half of the images, from left to right
  bool crops;  // a window of the image's size, up to an eighth of each side off centre
  uint64_t seed;
  int64_t epoch;
};

// What happens to a row depends only on the `moves` and its id, so its mask moves as it does. Past
// an image's edge, the edge repeats.
void move_images(Records& images, const ImageAxes& axes, const Moves& moves, const Ints& ids);

}  // namespace ferry::data
