// A convolution whose output is divided into square patches: where each patch lies, what it reads,
// and how to make one without Winograd's method.
#pragma once

#include <array>

#include "cpu/winograd_weights.h"

namespace ferry::cpu {

struct WinogradLayer {
  static constexpr int64_t kMostCells = 16;  // outputs of a patch

  PointWeights layout{};
  Filters filters;
  ops::WindowAxis height;
  ops::WindowAxis width;
  passes::Activation activation;
  BufferId image = kNoBuffer;
  BufferId zeros = kNoBuffer;  // one pixel, which stands for the padding
  BufferId bias = kNoBuffer;
  BufferId residual = kNoBuffer;
  BufferId output = kNoBuffer;

  // A patch's first output.
  struct Corner {
    int64_t example;
    int64_t y;
    int64_t x;
  };

  int64_t span() const { return layout.side - 2; }
  int64_t across() const { return ceil_div(width.output, span()); }
  int64_t down() const { return ceil_div(height.output, span()); }
  Corner corner(int64_t patch) const {
    return {patch / across() / down(), patch / across() % down() * span(),
            patch % across() * span()};
  }

  Corner after(Corner at) const {
    if (at.x + span() < width.output) return {at.example, at.y, at.x + span()};
    if (at.y + span() < height.output) return {at.example, at.y + span(), 0};
    return {at.example + 1, 0, 0};
  }

  int64_t lines_at(Corner at) const { return std::min(span(), height.output - at.y); }
  int64_t columns_at(Corner at) const { return std::min(span(), width.output - at.x); }
  int64_t output_offset(Corner at) const {
    return ((at.example * height.output + at.y) * width.output + at.x) * layout.filters;
  }

  std::array<const float*, kMostPoints> pixels_at(const Frame& frame, Corner at) const {
    std::array<const float*, kMostPoints> pixels;
    const float* example =
        frame.at(image) + at.example * height.input * width.input * layout.channels;
    const int64_t top = height.source(at.y, 0);
    const int64_t left = width.source(at.x, 0);
    const int64_t bottom = std::min(top + layout.side, height.input);
    const int64_t right = std::min(left + layout.side, width.input);
    if (top < 0 || left < 0 || bottom < top + layout.side || right < left + layout.side)
      pixels.fill(frame.at(zeros));
    const int64_t step = layout.channels;
    for (int64_t y = std::max<int64_t>(top, 0); y < bottom; ++y) {
      int64_t cell = (y - top) * layout.side + std::max<int64_t>(-left, 0);
      int64_t offset = (y * width.input + std::max<int64_t>(left, 0)) * step;
      for (const int64_t end = (y * width.input + right) * step; offset < end; offset += step)
        pixels[cell++] = example + offset;
    }
    return pixels;
  }

  // For a patch with a huge value, which would spoil the rounding of all the patch's outputs.
  // `panels` is scratch of direct_floats().
  void convolve_directly(const Frame& frame, Corner at, float* panels) const;
  int64_t direct_floats() const { return filters.terms() * (kMostCells + kTileRows); }

 private:
  void unfold(const Frame& frame, Corner at, int64_t across, float* panels) const;
};

}  // namespace ferry::cpu
