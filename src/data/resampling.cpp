#include "data/resampling.h"

#include <algorithm>
#include <cmath>

namespace ferry::data {
namespace {

using Rgba = float __attribute__((vector_size(16)));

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
    for (int64_t at = first; at < end; ++at) {
      // Pillow's weights have 22 bits after the point.
      const double share = weight(at) / total;
      taps.weights.push_back(
          static_cast<float>(framing.as_pillow ? std::round(share * 0x1p22) * 0x1p-22 : share));
    }
  }
  return all;
}

// The baseline processor cannot shift each lane by its own amount, so a packed pixel's colours stay
// where they are, and each has its own value for white.
constexpr Rgba kPackedWhite{0xFF, 0xFF00, 0xFF0000, 0xFF};

Rgba unpack(uint32_t pixel) {
  using Words = uint32_t __attribute__((vector_size(16)));
  using Lanes = int32_t __attribute__((vector_size(16)));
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

// The pixels row by row, from 0 to 1, with no rounding. Going down first is the faster order.
std::vector<Rgba> resize_smoothly(const Pixels& pixels, const Framing& framing) {
  const std::vector<Taps> down = taps_along(pixels.height, framing, 0);
  const std::vector<Taps> across = taps_along(pixels.width, framing, 1);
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

// Pillow resizes one axis at a time, and rounds each pass to the image's whole levels. That is
// copied exactly, since some models show a difference of one level in a few pixels.
class PillowResize {
 public:
  PillowResize(const Pixels& pixels, const Framing& framing)
      : pixels_(pixels),
        down_(taps_along(pixels.height, framing, 0)),
        across_(taps_along(pixels.width, framing, 1)),
        top_(pixels.packed != nullptr ? 0xFF : 0xFFFF) {
    // Pillow 13 goes down first if the height shrinks much more than the width.
    const int64_t lost_width = pixels.width - framing.resized[1];
    goes_down_first_ = pixels.height - framing.resized[0] > std::max<int64_t>(2 * lost_width, 0);
  }

  // The pixels row by row, from 0 to 1.
  std::vector<Rgba> run() const {
    std::vector<Line> narrowed(goes_down_first_ ? 0 : down_.back().end());
    for (auto row = static_cast<size_t>(down_.front().first); row < narrowed.size(); ++row)
      narrowed[row] = go_across(source_row(static_cast<int64_t>(row)));
    std::vector<Rgba> result;
    result.reserve(down_.size() * across_.size());
    for (const Taps& rows : down_) {
      const Line line = goes_down_first_
                            ? go_across(go_down(rows, [&](int64_t y) { return source_row(y); }))
                            : go_down(rows, [&](int64_t y) -> const Line& { return narrowed[y]; });
      for (const Levels& pixel : line) {
        Rgba& stored = result.emplace_back();
        for (int c = 0; c < 4; ++c) stored[c] = static_cast<float>(pixel[c]) / top_;
      }
    }
    return result;
  }

 private:
  using Levels = std::array<double, 4>;  // doubles keep weighted sums of levels exact
  using Line = std::vector<Levels>;

  static void add_weighted(Levels& sum, double weight, const Levels& pixel) {
    for (size_t c = 0; c < sum.size(); ++c) sum[c] += weight * pixel[c];
  }

  void round_levels(Line& line) const {
    for (Levels& pixel : line) {
      for (double& level : pixel)
        level = static_cast<int32_t>(std::clamp<double>(level + 0.5, 0, top_));
    }
  }

  Line source_row(int64_t row) const {
    std::vector<Rgba> values(across_.back().end(), Rgba{});
    add_row(pixels_, row, 1, across_.front().first, across_.back().end(), values.data());
    const Rgba to_levels = top_ / white_of(pixels_);
    Line line(values.size());
    for (size_t x = 0; x < line.size(); ++x) {
      const Rgba pixel = values[x] * to_levels;
      line[x] = {pixel[0], pixel[1], pixel[2], pixel[3]};
    }
    return line;
  }

  Line go_across(const Line& source) const {
    Line line;
    line.reserve(across_.size());
    for (const Taps& columns : across_) {
      Levels sum{};
      for (size_t i = 0; i < columns.weights.size(); ++i)
        add_weighted(sum, columns.weights[i], source[columns.first + i]);
      line.push_back(sum);
    }
    round_levels(line);
    return line;
  }

  template <class RowAt>
  Line go_down(const Taps& rows, RowAt row_at) const {
    Line line;
    for (int64_t y = rows.first; y < rows.end(); ++y) {
      const Line& source = row_at(y);
      line.resize(source.size());
      for (size_t x = 0; x < line.size(); ++x)
        add_weighted(line[x], rows.weights[y - rows.first], source[x]);
    }
    round_levels(line);
    return line;
  }

  const Pixels& pixels_;
  std::vector<Taps> down_;
  std::vector<Taps> across_;
  float top_;  // the level of white
  bool goes_down_first_;
};

}  // namespace

std::vector<float> frame_image(const Pixels& pixels, const Framing& framing) {
  const auto [height, width] = framing.size;
  const std::vector<Rgba> resized =
      framing.as_pillow ? PillowResize(pixels, framing).run() : resize_smoothly(pixels, framing);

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
