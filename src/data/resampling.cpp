#include "data/resampling.h"

#include <algorithm>
#include <cmath>

namespace ferry::data {
namespace {

using Rgba = float __attribute__((vector_size(16)));
using Lanes = int32_t __attribute__((vector_size(16)));

struct Taps {
  int64_t first;
  std::vector<float> weights;

  int64_t end() const { return first + static_cast<int64_t>(weights.size()); }

  Rgba apply(const std::vector<Rgba>& line) const {
    Rgba sum{};
    for (size_t i = 0; i < weights.size(); ++i) sum += weights[i] * line[first + i];
    return sum;
  }
};

// The weight of a source at this distance. The cubic is Keys's, with a = -0.5.
double filter_weight(Filter filter, double distance) {
  if (filter == Filter::bilinear) return 1 - distance;
  if (distance < 1) return (1.5 * distance - 2.5) * distance * distance + 1;
  return ((-0.5 * distance + 2.5) * distance - 4) * distance + 2;
}

// When shrinking, the filter widens to cover every source, as Pillow's and torchvision's do.
std::vector<Taps> taps_along(int64_t length, const Framing& framing, int axis) {
  const double step = static_cast<double>(length) / static_cast<double>(framing.resized[axis]);
  const double widening = std::max(step, 1.0);
  const double reach = framing.filter == Filter::bicubic ? 2 * widening : widening;
  std::vector<Taps> all;
  for (int64_t i = 0; i < framing.size[axis]; ++i) {
    const double centre = (static_cast<double>(framing.offset[axis] + i) + 0.5) * step - 0.5;
    const auto first = std::max<int64_t>(std::lround(std::floor(centre - reach)) + 1, 0);
    const auto end = std::min<int64_t>(std::lround(std::ceil(centre + reach)), length);
    const auto weight = [&](int64_t at) {
      return filter_weight(framing.filter, std::abs(static_cast<double>(at) - centre) / widening);
    };
    double total = 0;
    for (int64_t at = first; at < end; ++at) total += weight(at);
    Taps& taps = all.emplace_back(Taps{first, {}});
    for (int64_t at = first; at < end; ++at)
      taps.weights.push_back(static_cast<float>(weight(at) / total));
  }
  return all;
}

// The baseline processor cannot shift each lane by its own amount, so a packed pixel's colours stay
// where they are, and each has its own value for white.
constexpr Rgba kPackedWhite{0xFF, 0xFF00, 0xFF0000, 0xFF};

Rgba unpack(uint32_t pixel) {
  using Words = uint32_t __attribute__((vector_size(16)));
  const Words copies{pixel, pixel, pixel, pixel};
  const Words values =
      (copies & Words{0xFF, 0xFF00, 0xFF0000, 0}) | (copies >> 24 & Words{0, 0, 0, 0xFF});
  return __builtin_convertvector(__builtin_convertvector(values, Lanes), Rgba);
}

void add_row(const Pixels& pixels, int64_t row, float weight, int64_t begin, int64_t end,
             Rgba* line) {
  if (pixels.packed != nullptr) {
    const uint32_t* source = pixels.packed + row * pixels.width;
    for (int64_t x = begin; x < end; ++x) line[x] += weight * unpack(source[x]);
    return;
  }
  const int64_t step = pixels.depth < 3 ? 0 : 1;
  for (int64_t x = begin; x < end; ++x) {
    const auto plane = [&](int64_t index) {
      return static_cast<float>(pixels.planes[(index * pixels.width + x) * pixels.height + row]);
    };
    line[x] += weight * Rgba{plane(0), plane(step), plane(2 * step),
                             pixels.depth % 2 == 0 ? plane(pixels.depth - 1) : 1};
  }
}

Rgba white_of(const Pixels& pixels) {
  return pixels.packed != nullptr ? kPackedWhite : Rgba{1, 1, 1, 1};
}

// These two give the pixels row by row, from 0 to 1. Going down first is the faster order.
std::vector<Rgba> resize_exactly(const Pixels& pixels, const std::vector<Taps>& down,
                                 const std::vector<Taps>& across) {
  const Rgba white = white_of(pixels);
  std::vector<Rgba> result;
  result.reserve(down.size() * across.size());
  std::vector<Rgba> line;
  for (const Taps& rows : down) {
    line.assign(across.back().end(), Rgba{});
    for (int64_t row = rows.first; row < rows.end(); ++row) {
      add_row(pixels, row, rows.weights[row - rows.first], across.front().first,
              across.back().end(), line.data());
    }
    for (const Taps& columns : across) result.push_back(columns.apply(line) / white);
  }
  return result;
}

// The nearest whole level from 0 to `top`.
Rgba nearest_level(Rgba pixel, float top) {
  for (int c = 0; c < 4; ++c) pixel[c] = std::clamp(pixel[c], 0.0F, top);
  return __builtin_convertvector(__builtin_convertvector(pixel + 0.5F, Lanes), Rgba);
}

// Pillow goes across and then down, and stores each pass in the image's own depth. That clips the
// cubic's overshoot twice, so the order matters.
std::vector<Rgba> resize_as_pillow(const Pixels& pixels, const std::vector<Taps>& down,
                                   const std::vector<Taps>& across) {
  const float top = pixels.packed != nullptr ? 0xFF : 0xFFFF;
  const Rgba level = white_of(pixels) / top;
  const int64_t first_row = down.front().first;
  const size_t width = across.size();
  std::vector<Rgba> narrowed;
  narrowed.reserve((down.back().end() - first_row) * width);
  std::vector<Rgba> line;
  for (int64_t row = first_row; row < down.back().end(); ++row) {
    line.assign(across.back().end(), Rgba{});
    add_row(pixels, row, 1, across.front().first, across.back().end(), line.data());
    for (const Taps& columns : across)
      narrowed.push_back(nearest_level(columns.apply(line) / level, top));
  }
  std::vector<Rgba> result;
  result.reserve(down.size() * width);
  for (const Taps& rows : down) {
    line.assign(width, Rgba{});
    const Rgba* source = &narrowed[(rows.first - first_row) * width];
    for (const float weight : rows.weights) {
      for (Rgba& sum : line) sum += weight * *source++;
    }
    for (const Rgba& sum : line) result.push_back(nearest_level(sum, top) / top);
  }
  return result;
}

}  // namespace

std::vector<float> frame_image(const Pixels& pixels, const Framing& framing) {
  const auto [height, width] = framing.size;
  const auto resize = framing.filter == Filter::bicubic ? resize_as_pillow : resize_exactly;
  const std::vector<Rgba> resized =
      resize(pixels, taps_along(pixels.height, framing, 0), taps_along(pixels.width, framing, 1));

  // Transparency is dropped unless it is asked for. Grey is ITU-R 601's luma.
  const bool is_grey = framing.channels == "grey";
  const bool is_reversed = framing.channels == "bgr";
  const auto depth = static_cast<int64_t>(is_grey ? 1 : framing.channels.size());
  const auto black = static_cast<float>(framing.range[0]);
  const auto span = static_cast<float>(framing.range[1] - framing.range[0]);
  const int64_t pixel_stride = framing.channels_first ? depth : 1;
  const int64_t channel_stride = framing.channels_first ? 1 : height * width;
  std::vector<float> example(depth * height * width);
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      Rgba pixel = resized[y * width + x];
      if (is_grey && pixels.depth >= 3)
        pixel[0] = 0.299F * pixel[0] + 0.587F * pixel[1] + 0.114F * pixel[2];
      pixel = black + pixel * span;
      for (int64_t c = 0; c < depth; ++c)
        example[(x * height + y) * pixel_stride + c * channel_stride] =
            pixel[is_reversed ? 2 - c : c];
    }
  }
  return example;
}

}  // namespace ferry::data
