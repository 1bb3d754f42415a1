#include "data/image_moves.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "core/mixing.h"

namespace ferry::data {
namespace {

int64_t shift_along(int64_t side, uint64_t bits) {
  const int64_t most = std::min((side + 7) / 8, side - 1);
  return static_cast<int64_t>(bits % static_cast<uint64_t>(2 * most + 1)) - most;
}

void copy_shifted(const char* source, int64_t height, int64_t shift, int64_t pixel, char* target) {
  const int64_t above = std::max<int64_t>(-shift, 0);
  const int64_t below = std::max<int64_t>(shift, 0);
  std::memcpy(target + above * pixel, source + below * pixel, (height - above - below) * pixel);
  for (int64_t y = 0; y < above; ++y) std::memcpy(target + y * pixel, source, pixel);
  for (int64_t y = height - below; y < height; ++y)
    std::memcpy(target + y * pixel, source + (height - 1) * pixel, pixel);
}

}  // namespace

void move_images(Records& images, const ImageAxes& axes, const Moves& moves, const Ints& ids) {
  const int64_t pixel = axes.inner * size_of(images.type);
  const int64_t column = pixel * axes.height;
  const int64_t plane = column * axes.width;
  if (plane <= 0 || images.row_bytes() % plane != 0)
    fail(ErrorKind::input, {"The images do not have that size."});
  std::string original;
  for (int64_t row = 0; row < images.rows; ++row) {
    const uint64_t key = mixed(mixed(mixed(moves.seed, -3), moves.epoch), ids.at(row));
    const bool is_flipped = moves.flips && mixed(key, 0) % 2 == 1;
    const int64_t down = moves.crops ? shift_along(axes.height, mixed(key, 1)) : 0;
    const int64_t across = moves.crops ? shift_along(axes.width, mixed(key, 2)) : 0;
    original = images.row(row);
    char* target = images.bytes.data() + row * images.row_bytes();
    for (int64_t start = 0; start < images.row_bytes(); start += plane) {
      for (int64_t x = 0; x < axes.width; ++x, target += column) {
        const int64_t shifted = std::clamp<int64_t>(x + across, 0, axes.width - 1);
        const int64_t from = is_flipped ? axes.width - 1 - shifted : shifted;
        copy_shifted(original.data() + start + from * column, axes.height, down, pixel, target);
      }
    }
  }
}

}  // namespace ferry::data
